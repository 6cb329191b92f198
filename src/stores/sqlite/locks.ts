import { randomInt } from 'node:crypto';
import { Descriptor } from './descriptor.ts';
import type { ByteRange, Lock } from './descriptor.ts';
import { SqliteStoreError } from './errors.ts';

/** SQLite locks nothing this near the start of the file. */
const TURN: ByteRange = { start: 0, length: 1 };
/** SQLite's SHARED lock. A connection that closes and finds no other holder deletes the log. */
const FILE_IN_USE: ByteRange = { start: 2 ** 30 + 2, length: 510 };
/** Its "dead man switch", in the `-shm` file. A connection that opens and finds no other holder empties that file. */
const INDEX_IN_USE: ByteRange = { start: 128, length: 1 };
/** Each open store locks one byte of its own, far past any data, for as long as it is open. */
const HOLDERS = { from: 2 ** 48, to: 2 ** 49 - 1 };

/**
 * SQLite has only POSIX locks, and a process loses all of those on a file when it closes any descriptor of that file.
 * A tool that searches the store's folder does so, perhaps on another thread in the middle of a commit. So nothing rests
 * on SQLite's locks, and these stand in for them:
 *
 * - For those of a transaction: SQLite is called only while we have the turn, which readers share and a writer doesn't.
 * - For the two that last as long as a connection: `stay` locks the same bytes, so any program sees that we are here.
 */
export class Locks {
  /** Names this store in the lines that it joins. */
  readonly holder = randomInt(HOLDERS.from, HOLDERS.to);
  readonly #path: string;
  readonly #file: Descriptor;
  #index: Descriptor | undefined;

  /** `path` is for errors. */
  constructor(path: string, realPath: string, access: 'read' | 'write') {
    this.#path = path;
    this.#file = new Descriptor(realPath, access === 'read' ? 'r' : 'r+');
  }

  withTurn<T>(kind: 'read' | 'write', work: () => T): T {
    this.#take(this.#file, kind === 'read' ? 'shared' : 'exclusive', TURN);
    try {
      return work();
    } finally {
      this.#file.tryLock('none', TURN);
    }
  }

  /** Call it once SQLite has opened the index. Any sooner, and SQLite would trust one that a crash had left. */
  stay(indexPath: string): void {
    this.#take(this.#file, 'shared', FILE_IN_USE);
    this.#index = new Descriptor(indexPath, 'r');
    this.#take(this.#index, 'shared', INDEX_IN_USE);
    this.#take(this.#file, 'exclusive', { start: this.holder, length: 1 });
  }

  /** Whether a holder's store is still open. The kernel knows, whatever the holder's pid, thread or container. */
  isHeld(holder: number, pid: number): boolean {
    if (holder === this.holder) return true;
    if (process.platform === 'win32') return isRunning(pid);
    const byte = { start: holder, length: 1 };
    if (!this.#file.tryLock('shared', byte)) return true;
    this.#file.tryLock('none', byte);
    return false;
  }

  /** Lets SQLite remove the log as it detaches, but only if we can have the turn. Otherwise the log stays, which is safe. */
  close(detach?: () => void): void {
    try {
      if (detach && this.#file.tryLock('exclusive', TURN)) this.#file.tryLock('none', FILE_IN_USE);
      detach?.();
    } finally {
      this.#index?.close();
      this.#file.close();
    }
  }

  #take(descriptor: Descriptor, lock: Lock, range: ByteRange): void {
    if (!descriptor.tryLock(lock, range)) throw new SqliteStoreError(this.#path, 'locked');
  }
}

/** For Windows, where we take no locks. */
function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
