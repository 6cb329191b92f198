import type { ClientBase } from 'pg';
import { PostgresStoreError } from './errors.ts';
import { toFormat3 } from './format-3.ts';

/**
 * Each step takes the quoted schema from one format to the next. A released step is never edited.
 *
 * Text columns hold JSON, names and scopes too: `text` has no NUL, and `jsonb` would also reorder keys. Names, keys and
 * boxes are looked up by their SHA-256, since an index entry must fit in a third of a page.
 */
const MIGRATIONS: readonly ((client: ClientBase, schema: string) => Promise<unknown>)[] = [
  (client, s) =>
    client.query(`
CREATE TABLE ${s}.conversations (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  digest bytea NOT NULL UNIQUE,
  name text NOT NULL,
  owner bigint NOT NULL DEFAULT 1,
  serial bigint NOT NULL DEFAULT 0,
  length bigint NOT NULL DEFAULT 0,
  state text NOT NULL DEFAULT '{}'
);
CREATE TABLE ${s}.messages (
  conversation bigint NOT NULL,
  position bigint NOT NULL,
  message text NOT NULL,
  PRIMARY KEY (conversation, position)
);
CREATE TABLE ${s}.journal (
  conversation bigint NOT NULL,
  id bigint GENERATED ALWAYS AS IDENTITY,
  scope text NOT NULL,
  fact text NOT NULL,
  PRIMARY KEY (conversation, id)
);
CREATE TABLE ${s}.attachments (
  conversation bigint NOT NULL,
  digest bytea NOT NULL,
  key text NOT NULL,
  text text NOT NULL,
  PRIMARY KEY (conversation, digest)
);
CREATE TABLE ${s}.audit (
  conversation bigint NOT NULL,
  id bigint GENERATED ALWAYS AS IDENTITY,
  record text NOT NULL,
  PRIMARY KEY (conversation, id)
);

-- Claims and writes are functions so that each is one round trip, and no client can stall while it holds a row's lock.
CREATE FUNCTION ${s}.standing(_digest bytea) RETURNS TABLE (owner bigint, length bigint, state text, journal text)
LANGUAGE sql STABLE AS $$
  SELECT c.owner, c.length, c.state,
    (SELECT string_agg('{"scope":' || j.scope || ',"fact":' || j.fact || '}', ',' ORDER BY j.id)
     FROM ${s}.journal j WHERE j.conversation = c.id)
  FROM ${s}.conversations c WHERE c.digest = _digest
$$;

CREATE FUNCTION ${s}.claim(_digest bytea, _name text) RETURNS TABLE (owner bigint, length bigint, state text, journal text)
LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO ${s}.conversations AS c (digest, name) VALUES (_digest, _name)
  ON CONFLICT (digest) DO UPDATE SET owner = c.owner + 1, serial = 0;
  -- A statement of its own, so that it sees the write that the one above may have waited for.
  RETURN QUERY SELECT * FROM ${s}.standing(_digest);
END $$;

CREATE FUNCTION ${s}.write(
  _digest bytea, _owner bigint, _serial bigint, _messages text[], _clear text[], _scopes text[], _facts text[],
  _state text, _keys text[], _texts text[], _audit text[]
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE c record;
BEGIN
  SELECT id, owner, serial, length INTO c FROM ${s}.conversations WHERE digest = _digest FOR NO KEY UPDATE;
  IF NOT FOUND OR c.owner <> _owner THEN RETURN false; END IF;
  IF _serial <= c.serial THEN RETURN true; END IF;
  INSERT INTO ${s}.messages SELECT c.id, c.length + n - 1, m FROM unnest(_messages) WITH ORDINALITY AS u (m, n);
  DELETE FROM ${s}.journal WHERE conversation = c.id AND scope = ANY (_clear);
  INSERT INTO ${s}.journal (conversation, scope, fact) SELECT c.id, * FROM unnest(_scopes, _facts);
  INSERT INTO ${s}.attachments SELECT c.id, sha256(convert_to(k, 'UTF8')), k, t FROM unnest(_keys, _texts) AS u (k, t)
  ON CONFLICT (conversation, digest) DO UPDATE SET text = excluded.text;
  INSERT INTO ${s}.audit (conversation, record) SELECT c.id, * FROM unnest(_audit);
  UPDATE ${s}.conversations
  SET serial = _serial, length = length + cardinality(_messages), state = coalesce(_state, state) WHERE id = c.id;
  RETURN true;
END $$;`),

  (client, s) =>
    client.query(`
CREATE TABLE ${s}.letters (
  box bytea NOT NULL,
  place bigint GENERATED ALWAYS AS IDENTITY,
  id uuid NOT NULL UNIQUE,
  body text NOT NULL,
  expires timestamptz,
  PRIMARY KEY (box, place)
);
CREATE INDEX ON ${s}.letters (expires);`),

  toFormat3,
];

/** "Turn" in ASCII: the first half of the advisory lock that migrations take. */
const LOCK_CLASS = 0x5475726e;

/** Brings a schema up to date, in one transaction. One that is up to date is only read. */
export async function migrate(client: ClientBase, schema: string): Promise<void> {
  if ((await formatOf(client, schema)) === MIGRATIONS.length) return;
  const s = `"${schema}"`;
  await client.query('BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 30000');
  await client.query('SELECT pg_advisory_xact_lock($1, hashtext($2))', [LOCK_CLASS, schema]);
  // Another process may have done it while we waited.
  const format = await formatOf(client, schema);
  if (format === undefined) await client.query(`CREATE SCHEMA ${s}`);
  if (!format) {
    await client.query(
      `CREATE TABLE ${s}.turnwright_migrations (format int PRIMARY KEY, at timestamptz DEFAULT now())`,
    );
  }
  for (const [index, step] of MIGRATIONS.entries()) {
    if (index >= (format ?? 0)) {
      await step(client, s);
      await client.query(`INSERT INTO ${s}.turnwright_migrations VALUES (${index + 1})`);
    }
  }
  await client.query('COMMIT');
}

/** Undefined if there is no such schema, and 0 if it is empty. Throws if this code must not touch it. */
async function formatOf(client: ClientBase, schema: string): Promise<number | undefined> {
  const { rows } = await client.query<{ encoding: string; found: boolean; tables: string[] }>(
    `SELECT current_setting('server_encoding') AS encoding,
       EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS found,
       ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = $1) AS tables`,
    [schema],
  );
  const { encoding, found, tables = [] } = rows[0] ?? {};
  if (encoding !== 'UTF8') throw new PostgresStoreError(schema, 'encoding', encoding);
  if (tables.length === 0) return found ? 0 : undefined;
  if (!tables.includes('turnwright_migrations')) throw new PostgresStoreError(schema, 'not_a_store');
  const applied = await client.query(`SELECT FROM "${schema}".turnwright_migrations`);
  if (applied.rows.length > MIGRATIONS.length) throw new PostgresStoreError(schema, 'newer_format');
  return applied.rows.length;
}
