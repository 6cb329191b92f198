const EXPLANATIONS = {
  missing: 'the file or its folder does not exist',
  denied: 'this user may not read or write the file or its folder',
  not_a_store: 'the file is not a turnwright store',
  newer_format: 'a newer version of turnwright wrote it',
  damaged: 'the file is damaged',
  locked: 'another connection has kept the file locked',
  full: 'the disk is full',
  io: 'reading or writing failed; the disk may be full or faulty, or the file may have reached a size limit',
  read_only: 'it was opened read-only',
  closed: 'it has been closed',
};

/** Why the file could not be used. */
export type SqliteStoreErrorCode = keyof typeof EXPLANATIONS;

/** The store's file could not be used. The message names the file and the cause. */
export class SqliteStoreError extends Error {
  override readonly name = 'SqliteStoreError';
  readonly code: SqliteStoreErrorCode;
  readonly path: string;

  constructor(path: string, code: SqliteStoreErrorCode, detail?: string, options?: ErrorOptions) {
    super(
      `Cannot use the store ${JSON.stringify(path)}: ${EXPLANATIONS[code]}${detail ? ` (${detail})` : ''}`,
      options,
    );
    this.code = code;
    this.path = path;
  }
}

/** By Node's error code, or by SQLite's primary result code. libsql has no name for some of the extended ones. */
const CODES: Record<string | number, SqliteStoreErrorCode> = {
  ENOENT: 'missing',
  ENOTDIR: 'missing',
  EACCES: 'denied',
  EPERM: 'denied',
  EROFS: 'denied',
  ENOSPC: 'full',
  EDQUOT: 'full',
  1: 'damaged', // SQLITE_ERROR: a table or column is gone
  5: 'locked', // SQLITE_BUSY
  8: 'denied', // SQLITE_READONLY
  11: 'damaged', // SQLITE_CORRUPT
  13: 'full', // SQLITE_FULL
  15: 'locked', // SQLITE_PROTOCOL
  26: 'not_a_store', // SQLITE_NOTADB
};

/** Turns a failure of SQLite or the file system into a `SqliteStoreError`. Any other error is returned as it is. */
export function explained(path: string, error: unknown): unknown {
  const { code = '', rawCode, syscall } = error as NodeJS.ErrnoException & { rawCode?: number };
  if (rawCode === undefined && syscall === undefined) return error;
  const kind = rawCode === undefined ? code : rawCode & 0xff;
  return new SqliteStoreError(path, CODES[kind] ?? 'io', code, { cause: error });
}

export function isLocked(error: unknown): boolean {
  return error instanceof SqliteStoreError && error.code === 'locked';
}
