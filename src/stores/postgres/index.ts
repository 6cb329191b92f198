import type { PoolConfig } from 'pg';
import { z } from 'zod';
import { parseOptions } from '../../options.ts';
import type { SharedStore } from '../shared.ts';
import { parseRange } from '../range.ts';
import { SupersededError } from '../store.ts';
import type { Standing } from '../store.ts';
import { Database, digest } from './database.ts';
import { PostgresMailbox } from './mailbox.ts';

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

const json = (value: unknown): string => JSON.stringify(value);

/** Keeps conversations in Postgres, where many machines can share them. It connects and migrates on first use. */
export function postgresStore(connection: string | PoolConfig, options: PostgresStoreOptions = {}): SharedStore {
  parseOptions('postgresStore', connectionSchema, { connection });
  const { schema } = parseOptions('postgresStore', optionsSchema, options);
  const database = new Database(typeof connection === 'string' ? { connectionString: connection } : connection, schema);
  const mailbox = new PostgresMailbox(database);
  const s = `"${schema}"`;
  const named = `conversation = (SELECT id FROM ${s}.conversations WHERE digest = $1)`;

  async function values<Value>(query: string, name: string, ...more: unknown[]): Promise<Value[]> {
    return (await database.rows<[string]>(query, digest(name), ...more)).map(([text]) => JSON.parse(text));
  }

  return {
    mailbox,
    async claim(name) {
      const query = `SELECT * FROM ${s}.claim($1, $2)`;
      const [row = UNCLAIMED] = await database.rows<StandingRow>(query, digest(name), json(name));
      return { owner: Number(row[0]), ...standingOf(row) };
    },
    async write(name, { owner, serial, messages = [], clear = [], journal = [], state, attachments = [], audit = [] }) {
      // One statement can't set a key twice.
      const texts = new Map(attachments.map(({ key, text }) => [key, text]));
      const [row] = await database.rows<[boolean]>(
        `SELECT ${s}.write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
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
      );
      if (!row?.[0]) throw new SupersededError(name);
    },
    async history(name, range) {
      const { from, limit } = parseRange('history', range);
      const query = `SELECT message FROM ${s}.messages WHERE ${named} AND position >= $2 AND position < $3 ORDER BY position`;
      return values(query, name, ...[from, from + limit].map((bound) => Math.min(bound, Number.MAX_SAFE_INTEGER)));
    },
    async peek(name) {
      const [row = UNCLAIMED] = await database.rows<StandingRow>(`SELECT * FROM ${s}.standing($1)`, digest(name));
      return standingOf(row);
    },
    async attachment(name, key) {
      const query = `SELECT text FROM ${s}.attachments WHERE ${named} AND digest = $2`;
      return (await values<string>(query, name, digest(key)))[0];
    },
    audit: (name) => values(`SELECT record FROM ${s}.audit WHERE ${named} ORDER BY id`, name),
    async conversations() {
      const rows = await database.rows<[string, string, boolean]>(
        `SELECT name, length, EXISTS (SELECT FROM ${s}.journal WHERE conversation = c.id) FROM ${s}.conversations c`,
      );
      return rows
        .map(([name, length, unfinished]) => ({ conversation: JSON.parse(name), length: Number(length), unfinished }))
        .sort((a, b) => (a.conversation < b.conversation ? -1 : 1));
    },
    async close() {
      await Promise.all([mailbox.close(), database.close()]);
    },
  };
}

function standingOf([, length, state, journal]: StandingRow): Standing {
  return { length: Number(length), state: JSON.parse(state), journal: JSON.parse(`[${journal ?? ''}]`) };
}
