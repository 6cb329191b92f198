import { closeSync, openSync } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';

export type Lock = 'shared' | 'exclusive' | 'none';

export interface ByteRange {
  start: number;
  length: number;
}

/** `F_OFD_SETLK`, the kinds of lock, and `struct flock`, as each system's <fcntl.h> has them. */
const LINUX = {
  command: 37,
  types: { shared: 0, exclusive: 1, none: 2 },
  flock: { type: 'short', whence: 'short', start: 'int64', length: 'int64', pid: 'int' },
};
const MACOS = {
  command: 90,
  types: { shared: 1, exclusive: 3, none: 2 },
  flock: { start: 'int64', length: 'int64', pid: 'int', type: 'short', whence: 'short' },
};

/** SQLite's locks on Windows belong to a handle already, so there every lock of ours is simply granted. */
const setLock = process.platform === 'win32' ? () => 0 : bindFcntl(process.platform === 'darwin' ? MACOS : LINUX);

/** Node has no file locks. The function that this gives returns 0, or the call's errno. */
function bindFcntl({ command, types, flock }: typeof LINUX): (fd: number, lock: Lock, range: ByteRange) => number {
  const fcntl = koffi.load(null).func(process.arch === 'arm' ? 'fcntl64' : 'fcntl', 'int', ['int', 'int', '...']);
  const pointer = koffi.pointer(koffi.struct(flock));
  return (fd, lock, { start, length }) =>
    fcntl(fd, command, pointer, { type: types[lock], whence: 0, start, length, pid: 0 }) === 0 ? 0 : koffi.errno();
}

/**
 * An open file with locks of its own ("open file description" locks). They conflict with POSIX locks, those of this
 * process included, and end only with this descriptor or with the process.
 */
export class Descriptor {
  readonly #fd: number;

  constructor(path: string, flags: 'r' | 'r+') {
    this.#fd = openSync(path, flags);
  }

  /** False if someone else's lock is in the way. It never waits. */
  tryLock(lock: Lock, range: ByteRange): boolean {
    const errno = setLock(this.#fd, lock, range);
    if (errno === 0) return true;
    const code = getSystemErrorName(-errno);
    if (code === 'EAGAIN') return false;
    throw Object.assign(new Error(`${code}: a file could not be locked`), { code, syscall: 'fcntl' });
  }

  close(): void {
    closeSync(this.#fd);
  }
}
