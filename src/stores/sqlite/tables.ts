import type { JsonObject } from '../../messages/json.ts';
import type { Message } from '../../messages/messages.ts';
import { sortKey, sortKeysOf } from '../range.ts';
import type { NameRange } from '../range.ts';
import { SupersededError } from '../store.ts';
import type { AuditRecord, Claim, ConversationSummary, JournalRecord, Standing, Write } from '../store.ts';
import type { Connection } from './connection.ts';
import { bytes, json } from './json.ts';
import type { Decode } from './json.ts';

type ConversationRow = [id: number, owner: number, serial: number, length: number];

/** No row has this id, so it reads as empty. */
const UNCLAIMED: ConversationRow = [0, 0, 0, 0];

const SUMMARY = `${bytes('name')}, length, EXISTS (SELECT 1 FROM journal WHERE conversation = conversations.id)`;

/** The store's operations as SQL. Each runs inside one transaction. */
export class Tables {
  readonly #sql: Connection;
  readonly #decode: Decode;

  constructor(connection: Connection, decode: Decode) {
    this.#sql = connection;
    this.#decode = decode;
  }

  claim(name: string): Claim {
    const found = this.#find(name);
    if (found === UNCLAIMED) this.#create(name);
    else this.#sql.run('UPDATE conversations SET owner = owner + 1, serial = 0 WHERE id = ?', found[0]);
    const [, owner] = this.#find(name);
    return { owner, ...this.peek(name) };
  }

  write(name: string, write: Write): void {
    const sql = this.#sql;
    const row = this.#find(name);
    const [id, owner, serial, length] = row;
    if (row === UNCLAIMED || write.owner !== owner) throw new SupersededError(name);
    if (write.serial <= serial) return;

    const { truncate = length, messages = [], times = [] } = write;
    const now = Date.now();
    let position = Math.min(truncate, length);
    if (position < length) sql.run('DELETE FROM messages WHERE conversation = ? AND position >= ?', id, position);
    for (const [index, message] of messages.entries()) {
      const time = times[index] === undefined ? now : times[index];
      sql.run('INSERT INTO messages VALUES (?, ?, ?, ?)', id, position++, json(message), time);
    }
    this.#record(id, write.clear ?? [], write.journal ?? []);
    if (write.state) sql.run('REPLACE INTO states VALUES (?, ?)', id, json(write.state));
    for (const { key, text } of write.attachments ?? []) {
      sql.run('REPLACE INTO attachments VALUES (?, ?, ?)', id, json(key), json(text));
    }
    for (const record of write.audit ?? []) sql.run('INSERT INTO audit VALUES (NULL, ?, ?)', id, json(record));
    sql.run(
      'UPDATE conversations SET serial = ?, length = ?, updated_at = coalesce(?, updated_at) WHERE id = ?',
      write.serial,
      position,
      truncate < length || messages.length > 0 ? now : null,
      id,
    );
  }

  /** Whoever the owner is, and even if there is none yet. */
  replaceRecords(name: string, journal: readonly JournalRecord[]): void {
    if (this.#find(name) === UNCLAIMED) this.#create(name);
    const scopes = journal.map(({ scope }) => scope);
    this.#record(this.#find(name)[0], scopes, journal);
  }

  delete(name: string): void {
    const sql = this.#sql;
    const [id, owner] = this.#find(name);
    for (const table of ['messages', 'journal', 'states', 'attachments', 'audit']) {
      sql.run(`DELETE FROM ${table} WHERE conversation = ?`, id);
    }
    for (const table of ['conversations', 'places', 'mail']) sql.run(`DELETE FROM ${table} WHERE name = ?`, json(name));
    sql.run('UPDATE deletions SET last_owner = max(last_owner, ?)', owner);
  }

  times(name: string, from: number, to: number, format: number): (number | null)[] {
    const query = `SELECT ${format === 1 ? 'NULL' : 'stored_at'} FROM messages
      WHERE conversation = ? AND position >= ? AND position < ? ORDER BY position`;
    return this.#sql.rows<[number | null]>(query, this.#find(name)[0], from, to).map(([time]) => time);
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
    // As one value: each message that waits is a row, and libsql's cost for a row is several times that of parsing it.
    const list = `concat('[', group_concat('{"scope":' || scope || ',"fact":' || fact || '}', ',' ORDER BY id), ']')`;
    const [journal] = this.#sql.row(`SELECT ${bytes(list)} FROM journal WHERE conversation = ?`, id) as [Buffer];
    return { length, state, journal: this.#decode(journal) };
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

  conversations(range: NameRange): Required<ConversationSummary>[] {
    return this.#summaries(
      `SELECT ${SUMMARY}, updated_at FROM conversations WHERE sort_key >= ? AND sort_key < ? ORDER BY sort_key LIMIT ?`,
      ...sortKeysOf(range),
      Math.min(range.limit, Number.MAX_SAFE_INTEGER),
    );
  }

  /** Format 1 has neither sort keys nor times. */
  conversationsOfFormat1({ prefix, first, limit }: NameRange, updatedAt: number): Required<ConversationSummary>[] {
    return this.#summaries(`SELECT ${SUMMARY}, ? FROM conversations`, updatedAt)
      .filter(({ conversation }) => conversation >= first && conversation.startsWith(prefix))
      .sort((a, b) => (a.conversation < b.conversation ? -1 : 1))
      .slice(0, limit);
  }

  #summaries(query: string, ...parameters: (string | number)[]): Required<ConversationSummary>[] {
    return this.#sql
      .rows<[Buffer, number, number, number]>(query, ...parameters)
      .map(([name, length, open, updatedAt]) => ({
        conversation: this.#decode<string>(name),
        length,
        unfinished: open === 1,
        updatedAt,
      }));
  }

  #create(name: string): void {
    const query = 'INSERT INTO conversations SELECT NULL, ?, last_owner + 1, 0, 0, ?, ? FROM deletions';
    this.#sql.run(query, json(name), Date.now(), sortKey(name));
  }

  #record(id: number, clear: readonly string[], journal: readonly JournalRecord[]): void {
    for (const scope of clear)
      this.#sql.run('DELETE FROM journal WHERE conversation = ? AND scope = ?', id, json(scope));
    for (const { scope, fact } of journal) {
      this.#sql.run('INSERT INTO journal VALUES (NULL, ?, ?, ?)', id, json(scope), json(fact));
    }
  }

  #find(name: string): ConversationRow {
    const query = 'SELECT id, owner, serial, length FROM conversations WHERE name = ?';
    return this.#sql.row<ConversationRow>(query, json(name)) ?? UNCLAIMED;
  }

  #values<T>(query: string, ...parameters: (string | number)[]): T[] {
    return this.#sql.rows<[Buffer]>(query, ...parameters).map(([text]) => this.#decode<T>(text));
  }
}
