import type { JsonObject } from '../../messages/json.ts';
import type { Message } from '../../messages/messages.ts';
import { sortKey, sortKeysOf } from '../range.ts';
import type { NameRange } from '../range.ts';
import { SupersededError } from '../store.ts';
import type { AuditRecord, Claim, ConversationSummary, JournalRecord, Standing, Write } from '../store.ts';
import type { Connection } from './connection.ts';
import { bytes, json, listOf } from './json.ts';
import type { Decode } from './json.ts';

type ConversationRow = [id: number, owner: number, serial: number, length: number];

/** No row has this id, so it reads as empty. */
const UNCLAIMED: ConversationRow = [0, 0, 0, 0];

const SUMMARY = `${bytes('name')}, length, EXISTS (SELECT 1 FROM journal WHERE conversation = conversations.id)`;

const IN_RANGE = 'FROM messages WHERE conversation = ? AND position >= ? AND position < ? ORDER BY position';

/** A page is one string, so these two bound it far below the longest that Node can hold. */
const PAGE_MESSAGES = 1000;
const LARGEST_IN_PAGE = 16_384;

const PAGE = listOf(`SELECT iif(octet_length(message) > ${LARGEST_IN_PAGE}, 'null', message) AS item ${IN_RANGE}`);
const MESSAGE = `SELECT ${bytes('message')} FROM messages WHERE conversation = ? AND position = ?`;
/** Only `quote` gives every digit. */
const TIMES = listOf(`SELECT lower(quote(stored_at)) AS item ${IN_RANGE}`);
/** Through the ids, so that only they are sorted. */
const JOURNAL = listOf(`SELECT concat('{"scope":', scope, ',"fact":', fact, '}') AS item FROM journal
  WHERE id IN (SELECT id FROM journal WHERE conversation = ?) ORDER BY id`);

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
    const query = format === 1 ? listOf(`SELECT 'null' AS item ${IN_RANGE}`) : TIMES;
    return this.#value(query, this.#find(name)[0], from, to) ?? [];
  }

  history(name: string, from: number, to: number): Message[] {
    const [id, , , length] = this.#find(name);
    const messages: Message[] = [];
    for (let start = from; start < Math.min(to, length); start += PAGE_MESSAGES) {
      const page = this.#value<(Message | null)[]>(PAGE, id, start, Math.min(start + PAGE_MESSAGES, to));
      page?.forEach((message, at) => messages.push(message ?? (this.#value(MESSAGE, id, start + at) as Message)));
    }
    return messages;
  }

  peek(name: string): Standing {
    const [id, , , length] = this.#find(name);
    const state = this.#value<JsonObject>(`SELECT ${bytes('state')} FROM states WHERE conversation = ?`, id) ?? {};
    return { length, state, journal: this.#value(JOURNAL, id) ?? [] };
  }

  attachment(name: string, key: string): string | undefined {
    const [id] = this.#find(name);
    return this.#value(`SELECT ${bytes('text')} FROM attachments WHERE conversation = ? AND key = ?`, id, json(key));
  }

  audit(name: string): AuditRecord[] {
    const query = `SELECT ${bytes('record')} FROM audit WHERE conversation = ? ORDER BY id`;
    return this.#sql.rows<[Buffer]>(query, this.#find(name)[0]).map(([text]) => this.#decode<AuditRecord>(text));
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

  #value<T>(query: string, ...parameters: (string | number)[]): T | undefined {
    const row = this.#sql.row<[Buffer]>(query, ...parameters);
    return row && this.#decode<T>(row[0]);
  }
}
