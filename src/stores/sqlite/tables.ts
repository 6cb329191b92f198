import { isUtf8 } from 'node:buffer';
import { parseJson } from '../../messages/json.ts';
import type { JsonObject } from '../../messages/json.ts';
import type { Message } from '../../messages/messages.ts';
import { SupersededError } from '../store.ts';
import type { AuditRecord, Claim, ConversationSummary, Standing, Write } from '../store.ts';
import type { Connection } from './connection.ts';
import { SqliteStoreError } from './errors.ts';

type ConversationRow = [id: number, owner: number, serial: number, length: number];

/** No row has this id, so it reads as empty. */
const UNCLAIMED: ConversationRow = [0, 0, 0, 0];

const json = JSON.stringify;

/** Text is selected as bytes, because libsql aborts the process when a damaged row isn't UTF-8. */
const bytes = (column: string): string => `CAST(${column} AS BLOB)`;

/** The store's operations as SQL. Each runs inside one transaction. */
export class Tables {
  readonly #sql: Connection;
  readonly #path: string;

  constructor(connection: Connection, path: string) {
    this.#sql = connection;
    this.#path = path;
  }

  claim(name: string): Claim {
    this.#sql.run(
      `INSERT INTO conversations (name, owner, serial, length) VALUES (?, 1, 0, 0)
       ON CONFLICT (name) DO UPDATE SET owner = owner + 1, serial = 0`,
      json(name),
    );
    const [, owner] = this.#find(name);
    return { owner, ...this.peek(name) };
  }

  write(name: string, write: Write): void {
    const sql = this.#sql;
    const row = this.#find(name);
    const [id, owner, serial, length] = row;
    if (row === UNCLAIMED || write.owner !== owner) throw new SupersededError(name);
    if (write.serial <= serial) return;

    let position = length;
    for (const message of write.messages ?? []) {
      sql.run('INSERT INTO messages VALUES (?, ?, ?)', id, position++, json(message));
    }
    for (const scope of write.clear ?? []) {
      sql.run('DELETE FROM journal WHERE conversation = ? AND scope = ?', id, json(scope));
    }
    for (const { scope, fact } of write.journal ?? []) {
      sql.run('INSERT INTO journal VALUES (NULL, ?, ?, ?)', id, json(scope), json(fact));
    }
    if (write.state) sql.run('REPLACE INTO states VALUES (?, ?)', id, json(write.state));
    for (const { key, text } of write.attachments ?? []) {
      sql.run('REPLACE INTO attachments VALUES (?, ?, ?)', id, json(key), json(text));
    }
    for (const record of write.audit ?? []) sql.run('INSERT INTO audit VALUES (NULL, ?, ?)', id, json(record));
    sql.run('UPDATE conversations SET serial = ?, length = ? WHERE id = ?', write.serial, position, id);
  }

  history(name: string, from: number, to: number): Message[] {
    const [id] = this.#find(name);
    return this.#values(
      `SELECT ${bytes('message')} FROM messages
       WHERE conversation = ? AND position >= ? AND position < ? ORDER BY position`,
      id,
      from,
      to,
    );
  }

  peek(name: string): Standing {
    const [id, , , length] = this.#find(name);
    const [state = {}] = this.#values<JsonObject>(`SELECT ${bytes('state')} FROM states WHERE conversation = ?`, id);
    const journal = this.#sql
      .rows<[Buffer, Buffer]>(
        `SELECT ${bytes('scope')}, ${bytes('fact')} FROM journal WHERE conversation = ? ORDER BY id`,
        id,
      )
      .map(([scope, fact]) => ({ scope: this.#parse<string>(scope), fact: this.#parse<JsonObject>(fact) }));
    return { length, state, journal };
  }

  attachment(name: string, key: string): string | undefined {
    const [id] = this.#find(name);
    const query = `SELECT ${bytes('text')} FROM attachments WHERE conversation = ? AND key = ?`;
    return this.#values<string>(query, id, json(key))[0];
  }

  audit(name: string): AuditRecord[] {
    const [id] = this.#find(name);
    return this.#values(`SELECT ${bytes('record')} FROM audit WHERE conversation = ? ORDER BY id`, id);
  }

  conversations(): ConversationSummary[] {
    return this.#sql
      .rows<[Buffer, number, number]>(
        `SELECT ${bytes('name')}, length, EXISTS (SELECT 1 FROM journal WHERE conversation = conversations.id)
         FROM conversations`,
      )
      .map(([name, length, open]) => ({ conversation: this.#parse<string>(name), length, unfinished: open === 1 }))
      .sort((a, b) => (a.conversation < b.conversation ? -1 : 1));
  }

  #find(name: string): ConversationRow {
    const query = 'SELECT id, owner, serial, length FROM conversations WHERE name = ?';
    return this.#sql.row<ConversationRow>(query, json(name)) ?? UNCLAIMED;
  }

  #values<T>(query: string, ...parameters: (string | number)[]): T[] {
    return this.#sql.rows<[Buffer]>(query, ...parameters).map(([text]) => this.#parse<T>(text));
  }

  #parse<T>(text: Buffer): T {
    const value = isUtf8(text) ? parseJson(text.toString()) : undefined;
    if (value === undefined) throw new SqliteStoreError(this.#path, 'damaged', 'a row is not JSON');
    return value as T;
  }
}
