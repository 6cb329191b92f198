import type { JsonObject } from '../../messages/json.ts';
import type { Message } from '../../messages/messages.ts';
import type { AuditRecord, JournalRecord, Standing, Write } from '../store.ts';

/** All that the memory store keeps of one conversation. */
export class Conversation {
  owner: number;
  serial = 0;
  state: JsonObject = {};
  updatedAt = Date.now();
  /** By scope, so that clearing one costs the same however many messages wait in others. */
  readonly journal = new Map<string, { order: number; record: JournalRecord }[]>();
  readonly history: Message[] = [];
  readonly times: (number | null)[] = [];
  readonly audit: AuditRecord[] = [];
  attachments: Map<string, string> | undefined;
  #recorded = 0;

  constructor(owner: number) {
    this.owner = owner;
  }

  apply({ truncate, messages, times, clear, journal, state, attachments, audit }: Partial<Write>): void {
    if (truncate !== undefined && truncate < this.history.length) {
      this.history.length = this.times.length = truncate;
      this.updatedAt = Date.now();
    }
    if (messages?.length) this.updatedAt = Date.now();
    messages?.forEach((message, index) => {
      this.history.push(message);
      this.times.push(times?.[index] === undefined ? this.updatedAt : times[index]);
    });
    clear?.forEach((scope) => this.journal.delete(scope));
    journal?.forEach((record) => this.#record(record));
    if (state) this.state = state;
    attachments?.forEach(({ key, text }) => (this.attachments ??= new Map()).set(key, text));
    audit?.forEach((record) => this.audit.push(record));
  }

  standing(): Standing {
    const inOrder = [...this.journal.values()].flat().sort((a, b) => a.order - b.order);
    return { length: this.history.length, state: this.state, journal: inOrder.map(({ record }) => record) };
  }

  #record(record: JournalRecord): void {
    const entry = { order: this.#recorded++, record };
    const inScope = this.journal.get(record.scope);
    if (inScope) inScope.push(entry);
    else this.journal.set(record.scope, [entry]);
  }
}
