const EXPLANATIONS = {
  unreachable: 'the server could not be reached',
  denied: 'the server refused this role or its password',
  missing: 'the database does not exist',
  not_a_store: 'the schema holds tables that are not a turnwright store',
  newer_format: 'a newer version of turnwright wrote it',
  encoding: "the database's encoding is not UTF8",
  failed: 'the server refused a statement',
  closed: 'it has been closed',
};

/** The cause of a `PostgresStoreError`. */
export type PostgresStoreErrorCode = keyof typeof EXPLANATIONS;

/** The database could not be used. The message names the schema and the cause, and holds no password and no row. */
export class PostgresStoreError extends Error {
  override readonly name = 'PostgresStoreError';
  readonly code: PostgresStoreErrorCode;

  constructor(schema: string, code: PostgresStoreErrorCode, detail?: string) {
    super(`Cannot use the Postgres store "${schema}": ${EXPLANATIONS[code]}${detail ? ` (${detail})` : ''}`);
    this.code = code;
  }
}

/** By SQLSTATE, or by its class. */
const CODES: Record<string, PostgresStoreErrorCode> = {
  '08': 'unreachable',
  '28': 'denied',
  '42501': 'denied',
  '3D000': 'missing',
  '53300': 'unreachable',
  '57P01': 'unreachable',
  '57P03': 'unreachable',
};

/** The driver's error is not kept as a cause, since its `detail` and `where` can quote a row. */
export function explained(schema: string, error: unknown): PostgresStoreError {
  if (error instanceof PostgresStoreError) return error;
  const { code = '', severity, message } = error as { code?: string; severity?: string; message: string };
  const kind = severity === undefined ? 'unreachable' : (CODES[code] ?? CODES[code.slice(0, 2)] ?? 'failed');
  return new PostgresStoreError(schema, kind, message || code);
}
