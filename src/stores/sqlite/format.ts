import { sortKey } from '../range.ts';
import type { Connection } from './connection.ts';
import { bytes } from './json.ts';
import type { Decode } from './json.ts';

/** "Turn" in ASCII. It is the `application_id` of every store. */
export const APPLICATION_ID = 0x5475726e;

/** The `user_version` of the stores that this code reads and writes. 0 is a store whose tables aren't made yet. */
export const FORMAT = 2;

// TEXT columns hold JSON, names and keys too: libsql cuts a string at NUL and replaces lone surrogates.
// State has its own table because each write rewrites the conversation's row, and state may be large.
const FORMAT_1 = `
CREATE TABLE store.conversations (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  owner INTEGER NOT NULL,
  serial INTEGER NOT NULL,
  length INTEGER NOT NULL
) STRICT;

CREATE TABLE store.messages (
  conversation INTEGER NOT NULL,
  position INTEGER NOT NULL,
  message TEXT NOT NULL,
  PRIMARY KEY (conversation, position)
) STRICT;

CREATE TABLE store.journal (
  id INTEGER PRIMARY KEY,
  conversation INTEGER NOT NULL,
  scope TEXT NOT NULL,
  fact TEXT NOT NULL
) STRICT;
CREATE INDEX store.journal_by_scope ON journal (conversation, scope);

CREATE TABLE store.states (
  conversation INTEGER PRIMARY KEY,
  state TEXT NOT NULL
) STRICT;

CREATE TABLE store.attachments (
  conversation INTEGER NOT NULL,
  key TEXT NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (conversation, key)
) STRICT;

CREATE TABLE store.audit (
  id INTEGER PRIMARY KEY,
  conversation INTEGER NOT NULL,
  record TEXT NOT NULL
) STRICT;
CREATE INDEX store.audit_by_conversation ON audit (conversation);
`;

const FORMAT_2 = `
ALTER TABLE store.messages ADD COLUMN stored_at REAL;
ALTER TABLE store.conversations ADD COLUMN updated_at REAL NOT NULL DEFAULT 0;
ALTER TABLE store.conversations ADD COLUMN sort_key TEXT NOT NULL DEFAULT '';
CREATE INDEX store.conversations_in_order ON conversations (sort_key);

CREATE TABLE store.places (
  name TEXT NOT NULL,
  place TEXT NOT NULL,
  holder INTEGER NOT NULL,
  pid INTEGER NOT NULL,
  rank INTEGER NOT NULL,
  PRIMARY KEY (name, place)
) STRICT, WITHOUT ROWID;

CREATE TABLE store.joins (
  counter INTEGER PRIMARY KEY,
  count INTEGER NOT NULL
) STRICT;

CREATE TABLE store.mail (
  place INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  box TEXT NOT NULL,
  name TEXT,
  expires REAL NOT NULL,
  body TEXT NOT NULL
) STRICT;
CREATE INDEX store.mail_by_box ON mail (box);
CREATE INDEX store.mail_by_name ON mail (name);
CREATE INDEX store.mail_by_expiry ON mail (expires);

CREATE TABLE store.deletions (
  last_owner INTEGER NOT NULL,
  needs_vacuum INTEGER NOT NULL
) STRICT;
`;

/** Brings a store up to date, inside the caller's transaction. */
export function migrate(sql: Connection, decode: Decode, format: number): void {
  if (format === FORMAT) return;
  if (format === 0) sql.exec(FORMAT_1);
  sql.exec(FORMAT_2);
  // Format 1 was written without `secure_delete`, so its free space holds old text.
  sql.run('INSERT INTO deletions VALUES (0, ?)', Number(format === 1));
  const now = Date.now();
  for (const [id, name] of sql.rows<[number, Buffer]>(`SELECT id, ${bytes('name')} FROM conversations`)) {
    sql.run('UPDATE conversations SET sort_key = ?, updated_at = ? WHERE id = ?', sortKey(decode(name)), now, id);
  }
  sql.exec(`PRAGMA store.user_version = ${FORMAT}`);
}
