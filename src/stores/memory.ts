import type { JsonObject } from '../rounds/json.ts';
import type { Message } from '../rounds/messages.ts';
import { SupersededError } from './store.ts';
import type { AuditRecord, JournalRecord, Standing, Store, Write } from './store.ts';

class Conversation {
  owner = 0;
  serial = 0;
  state: JsonObject = {};
  journal: JournalRecord[] = [];
  readonly history: Message[] = [];
  readonly audit: AuditRecord[] = [];
  readonly attachments = new Map<string, string>();

  apply({ serial, messages, clear, journal, state, attachments, audit }: Write): void {
    this.serial = serial;
    if (clear) this.journal = this.journal.filter(({ scope }) => !clear.includes(scope));
    if (state) this.state = state;
    messages?.forEach((message) => this.history.push(message));
    journal?.forEach((record) => this.journal.push(record));
    attachments?.forEach(({ key, text }) => this.attachments.set(key, text));
    audit?.forEach((record) => this.audit.push(record));
  }

  standing(): Standing {
    return { length: this.history.length, state: this.state, journal: [...this.journal] };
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
          unfinished: journal.length > 0,
        })),
    async close() {},
  };
}
