import { accessSync, chmodSync, constants, existsSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { Connection } from './connection.ts';
import { SqliteStoreError } from './errors.ts';
import { APPLICATION_ID, FORMAT, migrate } from './format.ts';
import { decoderOf } from './json.ts';
import { Locks } from './locks.ts';
import { MOST_PAGES, scrub } from './scrub.ts';

const PRIVATE = 0o600;

/** The log is folded into the file once it is longer than this, and cut back to this length by the next write. */
const LOG_BYTES = 4 * 2 ** 20;

/** On Linux, asking for the log's length makes its next fsync dearer by half. */
const WRITES_PER_LOG_CHECK = 16;

/** A file that is open for writing. */
interface Opened {
  /** With links followed. */
  path: string;
  inode: bigint;
  locks: Locks;
}

/** Creates, recognises and opens a store's file. Nothing here waits: a lock is an error, and the caller tries again. */
export class StoreFile {
  readonly #connection: Connection;
  readonly #path: string;
  readonly #synchronous: string;
  #opened: Opened | undefined;
  #doorkeeper: Connection | undefined;
  #writes = 0;
  #syncing = '';

  constructor(connection: Connection, path: string, synchronous: 'full' | 'normal') {
    this.#connection = connection;
    this.#path = path;
    this.#synchronous = synchronous;
  }

  /**
   * Runs a transaction on the file, which is created if need be and then stays open.
   * An unsynced write is for what a power cut makes void anyway.
   */
  transact<T>(kind: 'read' | 'write' | 'unsynced', work: (locks: Locks, format: number) => T): T {
    const opened = (this.#opened ??= this.#openForWriting());
    const access = kind === 'read' ? 'read' : 'write';
    return opened.locks.withTurn(access, () => {
      if (access === 'write') {
        this.#checkStillThere(opened);
        this.#sync(kind === 'unsynced' ? 'normal' : this.#synchronous);
        this.#tendLog(opened.path);
      }
      // A newer version in another process may have upgraded the file since it was opened.
      return this.#connection.transaction(access, () => work(opened.locks, this.#knownFormat()));
    });
  }

  /** Removes every deleted row's bytes from the file and its log. `secure_delete` has zeroed most of them. */
  erase(): void {
    const { path, locks } = (this.#opened ??= this.#openForWriting());
    const connection = this.#connection;
    locks.withTurn('write', () => {
      this.#emptyLog(path);
      const { pageBytes, canScrub, needsVacuum } = connection.transaction('read', () => ({
        pageBytes: this.#header('page_size'),
        // On Windows the turn keeps nobody out.
        canScrub:
          process.platform !== 'win32' && !this.#header('auto_vacuum') && this.#header('page_count') < MOST_PAGES,
        needsVacuum: connection.row('SELECT 1 FROM deletions WHERE needs_vacuum') !== undefined,
      }));
      if (needsVacuum || !canScrub) {
        connection.exec('VACUUM store; UPDATE deletions SET needs_vacuum = 0');
        this.#emptyLog(path);
      }
      if (canScrub) scrub(path, pageBytes);
      // A cached page would bring its old bytes back. Other connections drop theirs when they find the log emptied.
      connection.exec('PRAGMA shrink_memory');
    });
  }

  /** Reads the store without creating or changing anything, and lets go of it again. */
  visit<T>(read: (locks: Locks, format: number) => T): T {
    const path = this.#locate(constants.R_OK);
    const locks = new Locks(this.#path, path, 'read');
    const readStore = (): T => {
      const format = this.#knownFormat();
      if (format === 0) throw new SqliteStoreError(this.#path, 'not_a_store', 'it is empty');
      return read(locks, format);
    };
    try {
      return locks.withTurn('read', () => this.#look(path, readStore));
    } finally {
      locks.close();
    }
  }

  close(): void {
    this.#opened?.locks.close(() => this.#connection.detach());
    this.#opened = undefined;
    this.#connection.close();
    this.#doorkeeper?.close();
  }

  #openForWriting(): Opened {
    createIfAbsent(this.#path);
    const path = this.#locate(constants.R_OK | constants.W_OK);
    const locks = new Locks(this.#path, path, 'write');
    try {
      return locks.withTurn('write', () => this.#attach(path, locks));
    } catch (error) {
      locks.close();
      throw error;
    }
  }

  #attach(path: string, locks: Locks): Opened {
    const { size, ino } = statSync(path, { bigint: true });
    // SQLite gives the log and its index the file's own mode.
    if (size === 0n) chmodSync(path, PRIVATE);
    // A connection that may write would fold the log into a file that we are about to refuse.
    else this.#look(path, () => this.#knownFormat());
    this.#connection.attach(path, 'mode=rw');
    try {
      this.#setUp();
      locks.stay(`${path}-shm`);
    } catch (error) {
      this.#connection.detach();
      throw error;
    }
    return { path, inode: ino, locks };
  }

  /** Each step is atomic and may be repeated, so a creation that another process died in is finished. */
  #setUp(): void {
    const connection = this.#connection;
    const header = (field: HeaderField): number => connection.transaction('read', () => this.#header(field));
    if (header('application_id') === 0) connection.exec(`PRAGMA store.application_id = ${APPLICATION_ID}`);
    connection.exec(`
      PRAGMA store.journal_mode = WAL;
      PRAGMA store.journal_size_limit = ${LOG_BYTES};
      PRAGMA wal_autocheckpoint = 0;
      PRAGMA store.synchronous = ${this.#synchronous};
      PRAGMA store.secure_delete = ON;
      PRAGMA fullfsync = ON;
    `);
    this.#syncing = this.#synchronous;
    if (header('user_version') === FORMAT) return;
    connection.transaction('write', () => migrate(connection, decoderOf(this.#path), this.#knownFormat()));
  }

  #sync(synchronous: string): void {
    if (synchronous !== this.#syncing) this.#connection.exec(`PRAGMA store.synchronous = ${synchronous}`);
    this.#syncing = synchronous;
  }

  /** This kind of checkpoint keeps writers out by itself. Another program's reader can hold it up. */
  #emptyLog(path: string): void {
    this.#connection.exec('PRAGMA store.wal_checkpoint(TRUNCATE)');
    if (statSync(`${path}-wal`).size > 0) throw new SqliteStoreError(this.#path, 'locked');
  }

  /** SQLite would go on acknowledging writes to a store that has been deleted, moved or replaced. */
  #checkStillThere({ path, inode }: Opened): void {
    accessSync(`${path}-wal`);
    if (statSync(path, { bigint: true }).ino !== inode)
      throw new SqliteStoreError(this.#path, 'missing', 'another file has taken its place');
  }

  #tendLog(path: string): void {
    if (this.#writes % WRITES_PER_LOG_CHECK === 0 && statSync(`${path}-wal`).size > LOG_BYTES) this.#checkpoint(path);
    this.#writes++;
  }

  /**
   * Before SQLite 3.51.3, a checkpoint that races another process's write can lose commits (the "WAL-reset bug"), and
   * libsql is built on 3.45. So automatic checkpoints are off, and ours run while a second connection keeps writers out.
   */
  #checkpoint(path: string): void {
    const doorkeeper = (this.#doorkeeper ??= new Connection());
    doorkeeper.attach(path, 'mode=rw');
    try {
      doorkeeper.transaction('write', () => this.#connection.exec('PRAGMA store.wal_checkpoint(PASSIVE)'));
    } finally {
      doorkeeper.detach();
    }
  }

  /**
   * Even a read-only connection creates a log where there is none. But with no log there is no writer either,
   * so the file is read without locks, and the result counts only if no writer came meanwhile.
   */
  #look<T>(path: string, read: () => T): T {
    const before = stampAtRest(path);
    if (before === undefined) return this.#readOnce(path, 'mode=ro', read);
    const checkUndisturbed = (): void => {
      if (stampAtRest(path) !== before) throw new SqliteStoreError(this.#path, 'locked');
    };
    try {
      return this.#readOnce(path, 'immutable=1', read);
    } finally {
      checkUndisturbed();
    }
  }

  #readOnce<T>(path: string, access: 'mode=ro' | 'immutable=1', read: () => T): T {
    this.#connection.attach(path, access);
    try {
      return this.#connection.transaction('read', () => {
        if (this.#header('application_id') !== APPLICATION_ID) throw new SqliteStoreError(this.#path, 'not_a_store');
        return read();
      });
    } finally {
      this.#connection.detach();
    }
  }

  /** Follows links, since the log lies beside the real file. SQLite wouldn't say why it can't open one. */
  #locate(permissions: number): string {
    const path = realpathSync(this.#path);
    if (!statSync(path).isFile()) throw new SqliteStoreError(this.#path, 'not_a_store', 'it is a folder or a device');
    accessSync(path, permissions);
    return path;
  }

  #knownFormat(): number {
    const format = this.#header('user_version');
    if (format <= FORMAT) return format;
    throw new SqliteStoreError(this.#path, 'newer_format', `its format is ${format}, and this version reads ${FORMAT}`);
  }

  #header(field: HeaderField): number {
    return this.#connection.row<[number]>(`PRAGMA store.${field}`)?.[0] ?? 0;
  }
}

type HeaderField = 'application_id' | 'user_version' | 'auto_vacuum' | 'page_size' | 'page_count';

function createIfAbsent(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx', mode: PRIVATE });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** Changes whenever the file does. It is `undefined` while the file has a log. */
function stampAtRest(path: string): string | undefined {
  const { size, mtimeNs } = statSync(path, { bigint: true });
  return existsSync(`${path}-wal`) ? undefined : `${size} ${mtimeNs}`;
}
