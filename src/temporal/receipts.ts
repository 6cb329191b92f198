import { inputScope } from '../agent/journal.ts';
import { SupersededError } from '../stores/store.ts';
import type { Attachment, Store, Write } from '../stores/store.ts';

/** Proves that a request took effect, because it is stored in the same write as that effect. */
export function receiptFor(request: string): Attachment {
  return { key: `request:${request}`, text: '' };
}

/** A session's way to the store. It adds a receipt to the first write that holds a request's message. */
export class Receipts {
  /** Once set, the session can neither write nor take the conversation back from its successor. */
  fenced = false;
  readonly store: Store;
  /** By the journal scope of the message. */
  readonly #expected = new Map<string, { request: string; stored: () => void }>();

  constructor(store: Store) {
    const open = (conversation: string): Store => {
      if (this.fenced) throw new SupersededError(conversation);
      return store;
    };
    this.store = {
      claim: async (conversation) => open(conversation).claim(conversation),
      write: async (conversation, write) => this.#write(open(conversation), conversation, write),
      history: (conversation, range) => store.history(conversation, range),
      peek: (conversation) => store.peek(conversation),
      attachment: (conversation, key) => store.attachment(conversation, key),
      audit: (conversation) => store.audit(conversation),
      conversations: () => store.conversations(),
      close: () => store.close(),
    };
  }

  expect(request: string, stored: () => void): void {
    this.#expected.set(inputScope(request), { request, stored });
  }

  async #write(store: Store, conversation: string, write: Write): Promise<void> {
    // A message that must wait is journaled in its scope, and one that enters the history clears it.
    const scopes = [...(write.clear ?? []), ...(write.journal ?? []).map(({ scope }) => scope)];
    const due = scopes.flatMap((scope) => this.#expected.get(scope) ?? []);
    const attachments = [...(write.attachments ?? []), ...due.map(({ request }) => receiptFor(request))];
    await store.write(conversation, { ...write, attachments });
    for (const { request, stored } of due) if (this.#expected.delete(inputScope(request))) stored();
  }
}
