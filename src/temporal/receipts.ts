import { inputScope } from '../conversation/journal.ts';
import { isSuperseded } from '../conversation/write-queue.ts';
import { SupersededError } from '../stores/store.ts';
import type { Attachment, Claim, Store, Write } from '../stores/store.ts';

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

  /** `onOvertaken` is told when another owner turns out to have been at work, before the agent learns of it. */
  constructor(store: Store, onOvertaken: (error: unknown) => void) {
    const overtaken = (error: unknown): never => {
      if (isSuperseded(error)) onOvertaken(error);
      throw error;
    };
    const open = (conversation: string): Store => {
      if (this.fenced) throw new SupersededError(conversation);
      return store;
    };
    this.store = {
      claim: async (conversation) => this.#claim(open(conversation), conversation).catch(overtaken),
      write: async (conversation, write) => this.#write(open(conversation), conversation, write).catch(overtaken),
      history: (conversation, range) => store.history(conversation, range),
      peek: (conversation) => store.peek(conversation),
      attachment: (conversation, key) => store.attachment(conversation, key),
      audit: (conversation) => store.audit(conversation),
      conversations: (page) => store.conversations(page),
      close: () => store.close(),
    };
  }

  expect(request: string, stored: () => void): void {
    this.#expected.set(inputScope(request), { request, stored });
  }

  /** Until the claim, another session could still deal with a request that this one found to be new. */
  async #claim(store: Store, conversation: string): Promise<Claim> {
    const claim = await store.claim(conversation);
    const receipts = await Promise.all(
      Array.from(this.#expected.values(), ({ request }) => store.attachment(conversation, receiptFor(request).key)),
    );
    if (receipts.some((receipt) => receipt !== undefined)) throw new SupersededError(conversation);
    return claim;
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
