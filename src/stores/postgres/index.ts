import type { PoolConfig } from 'pg';
import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import type { SharedStore } from '../shared.ts';
import { digest } from '../digest.ts';
import { parsePage, parseRange, sortKey, sortKeysOf } from '../range.ts';
import { SupersededError } from '../store.ts';
import type { Standing } from '../store.ts';
import { Changes } from './changes.ts';
import { Database } from './database.ts';
import { Lines } from './lines.ts';
import { postgresMailbox } from './mailbox.ts';

export type { MailItem, Mailbox, SharedStore } from '../shared.ts';
export { PostgresStoreError } from './errors.ts';
export type { PostgresStoreErrorCode } from './errors.ts';

/** The options of `postgresStore`. */
export interface PostgresStoreOptions {
  /** The schema that holds the store's tables and nothing else. It is created if need be. Default `turnwright`. */
  schema?: string;
}

/** A bare `/`, `?` or `#` in a password ends the host early: a part of it would be looked up, and quoted in errors. */
const SPLIT_PASSWORD = /^[^/]*\/\/[^/?#]*(?=[/?#])[^?]*(?:\?[^=]*)?@/;

const isUrl = (text: string): boolean =>
  /^postgres(ql)?:\/\//.test(text) && URL.canParse(text.replace('@/', '@host/')) && !SPLIT_PASSWORD.test(text);
const isConfig = (value: unknown): boolean =>
  value instanceof Object &&
  !('query' in value) &&
  Object.values(value).some((each) => each !== undefined) &&
  !SPLIT_PASSWORD.test((value as PoolConfig).connectionString ?? '');

// `pg` would read a missing or odd value as "try localhost".
const connectionSchema = z.object({
  connection: z.custom<string | PoolConfig>(
    (value) => (typeof value === 'string' ? isUrl(value) : isConfig(value)),
    "expected a postgres:// URL with its password percent-encoded, or the options of pg's Pool",
  ),
});

const optionsSchema = z.strictObject({
  schema: z
    .string()
    .regex(/^[a-z_][a-z0-9_]{0,62}$/, 'expected up to 63 lowercase letters, digits and underscores')
    .default('turnwright'),
});

type StandingRow = [owner: string, length: string, state: string, journal: string | null];

const UNCLAIMED: StandingRow = ['0', '0', '{}', null];

const bounded = (count: number): number => Math.min(count, Number.MAX_SAFE_INTEGER);

const json = (value: unknown): string => JSON.stringify(value);

/** Keeps conversations in Postgres, where many machines can share them. It connects and migrates on first use. */
export function postgresStore(connection: string | PoolConfig, options: PostgresStoreOptions = {}): SharedStore {
  parseOptions('postgresStore', connectionSchema, { connection });
  const { schema } = parseOptions('postgresStore', optionsSchema, options);
  const database = new Database(typeof connection === 'string' ? { connectionString: connection } : connection, schema);
  const changes = new Changes(database);
  const lines = new Lines(database, changes);
  const s = `"${schema}"`;
  const named = `conversation = (SELECT id FROM ${s}.conversations WHERE digest = $1)`;

  async function values<Value>(query: string, name: string, ...more: unknown[]): Promise<Value[]> {
    return (await database.rows<[string]>(query, digest(name), ...more)).map(([text]) => JSON.parse(text));
  }

  /** One column of a range of messages. */
  async function column<Value>(
    column: string,
    name: string,
    { from, limit }: { from: number; limit: number },
  ): Promise<Value[]> {
    const query = `SELECT ${column} FROM ${s}.messages WHERE ${named} AND position >= $2 AND position < $3 ORDER BY position`;
    return values(query, name, bounded(from), bounded(from + limit));
  }

  return {
    line: lines.line,
    mailbox: postgresMailbox(database, changes),
    async claim(name) {
      const query = `SELECT * FROM ${s}.claim($1, $2, $3)`;
      const [row = UNCLAIMED] = await database.rows<StandingRow>(query, digest(name), json(name), sortKey(name));
      return { owner: Number(row[0]), ...standingOf(row) };
    },
    async write(name, write) {
      const { owner, serial, messages = [], clear = [], journal = [], state, attachments = [], audit = [] } = write;
      // One statement can't set a key twice.
      const texts = new Map(attachments.map(({ key, text }) => [key, text]));
      const [row] = await database.rows<[boolean]>(
        `SELECT ${s}.write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
        digest(name),
        owner,
        serial,
        messages.map(json),
        clear.map(json),
        journal.map(({ scope }) => json(scope)),
        journal.map(({ fact }) => json(fact)),
        state && json(state),
        Array.from(texts.keys(), json),
        Array.from(texts.values(), json),
        audit.map(json),
        write.truncate,
        write.times,
      );
      if (!row?.[0]) throw new SupersededError(name);
    },
    history: async (name, range) => column('message', name, parseRange('history', range)),
    times: async (name, range) => column("coalesce(stored_at::text, 'null')", name, parseRange('times', range)),
    async peek(name) {
      const [row = UNCLAIMED] = await database.rows<StandingRow>(`SELECT * FROM ${s}.standing($1)`, digest(name));
      return standingOf(row);
    },
    async attachment(name, key) {
      const query = `SELECT text FROM ${s}.attachments WHERE ${named} AND digest = $2`;
      return (await values<string>(query, name, digest(key)))[0];
    },
    audit: (name) => values(`SELECT record FROM ${s}.audit WHERE ${named} ORDER BY id`, name),
    async conversations(page) {
      const range = parsePage(page);
      const rows = await database.rows<[string, string, boolean, number]>(
        `SELECT * FROM ${s}.page($1, $2, $3)`,
        ...sortKeysOf(range),
        bounded(range.limit),
      );
      return rows.map(([name, length, unfinished, updatedAt]) => ({
        conversation: JSON.parse(name),
        length: Number(length),
        unfinished,
        updatedAt,
      }));
    },
    delete: (name) => lines.emptying(name, () => database.rows(`SELECT ${s}.delete($1)`, digest(name))),
    async close() {
      await Promise.all([changes.close(), lines.close().finally(() => database.close())]);
    },
  };
}

function standingOf([, length, state, journal]: StandingRow): Standing {
  return { length: Number(length), state: JSON.parse(state), journal: JSON.parse(`[${journal ?? ''}]`) };
}
