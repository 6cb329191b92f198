/** "Turn" in ASCII. It is the `application_id` of every store. */
export const APPLICATION_ID = 0x5475726e;

/** The `user_version` of the stores that this code reads and writes. 0 is a store whose tables aren't made yet. */
export const FORMAT = 1;

// Every TEXT column holds JSON, names and keys too: libsql cuts a string at NUL and replaces lone surrogates.
// State has its own table because each write rewrites the conversation's row, and state may be large.
export const SCHEMA = `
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

PRAGMA store.user_version = ${FORMAT};
`;
