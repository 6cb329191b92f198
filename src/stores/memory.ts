import type { JsonObject } from '../messages/json.ts';
import type { Message } from '../messages/messages.ts';
import { SupersededError } from './store.ts';
import type { AuditRecord, JournalRecord, Standing, Store, Write } from './store.ts';

class Conversation {
  owner = 0;
  serial = 0;
  state: JsonObject = {};
  /** By scope, so that clearing one costs the same however many messages wait in others. */
  readonly journal = new Map<string, { order: number; record: JournalRecord }[]>();
  readonly history: Message[] = [];
  readonly audit: AuditRecord[] = [];
  readonly attachments = new Map<string, string>();
  #recorded = 0;

  apply({ serial, messages, clear, journal, state, attachments, audit }: Write): void {
    this.serial = serial;
    clear?.forEach((scope) => this.journal.delete(scope));
    if (state) this.state = state;
    messages?.forEach((message) => this.history.push(message));
    journal?.forEach((record) => this.#record(record));
    attachments?.forEach(({ key, text }) => this.attachments.set(key, text));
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

/** Keeps conversations for as long as the store is referenced. Several agents may share one. */
export function memoryStore(): Store {
  const conversations = new Map<string, Conversation>();
  const read = (name: string): Conversation => conversations.get(name) ?? new Conversation();
  return {
    async claim(name) {
      const conversation = read(name);
      conversations.set(name, conversation);
      conversation.serial = 0;
      return { owner: ++conversation.owner, ...conversation.standing() };
    },
    async write(name, write) {
      const conversation = conversations.get(name);
      if (conversation?.owner !== write.owner) throw new SupersededError(name);
      if (write.serial > conversation.serial) conversation.apply(write);
    },
    history: async (name, { from = 0, limit = Infinity } = {}) => read(name).history.slice(from, from + limit),
    peek: async (name) => read(name).standing(),
    attachment: async (name, key) => read(name).attachments.get(key),
    audit: async (name) => [...read(name).audit],
    conversations: async () =>
      [...conversations]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([conversation, { history, journal }]) => ({
          conversation,
          length: history.length,
          unfinished: journal.size > 0,
        })),
    async close() {},
  };
}
