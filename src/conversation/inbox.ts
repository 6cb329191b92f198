/**
 * No message is lost or stored twice. Each is journaled as soon as we may write. The write that stores it in the
 * history also clears it from the journal, and leaves a receipt if it had to wait. So a claim can tell what became of
 * every waiting message, even after a write that was never acknowledged or a stay by another owner.
 */
import type { Claim } from '../stores/store.ts';
import type { Conversation } from './conversation.ts';
import { inputScope, readJournal, record } from './journal.ts';
import type { Fact, InputFact, Leftovers } from './journal.ts';
import type { Change } from './write-queue.ts';

/** A message that the host has handed over. */
export interface PendingMessage {
  fact: InputFact;
  status: 'waiting' | 'storing' | 'stored';
  /** The latest attempt to journal it. */
  writing?: Promise<unknown>;
  journaled: boolean;
  /** False if its turn began at once. No claim asks about such a message, since its turn's result answers for it. */
  waited: boolean;
}

const NOTHING_LEFT: Leftovers = { unfinished: undefined, inputs: [] };

/** The part of a write that moves messages from the journal to the history. */
export function storing(pending: readonly PendingMessage[]): Required<Pick<Change, 'messages' | 'clear'>> & Change {
  for (const each of pending) each.status = 'storing';
  const clear = pending.map(({ fact }) => inputScope(fact.id));
  const receipts = pending.flatMap(({ fact, waited }) => (waited ? { key: inputScope(fact.id), text: '' } : []));
  return {
    messages: pending.map(({ fact }) => fact.message),
    clear,
    attachments: receipts.length > 0 ? receipts : undefined,
  };
}

/** A conversation's pending messages, and what its last owner left. */
export class Inbox {
  /** What the last claim found, until it is taken. */
  leftovers = NOTHING_LEFT;
  readonly #conversation: Conversation;
  readonly #pending = new Map<string, PendingMessage>();
  /** Stops and messages that a failing store kept out of the journal, and that no turn's result can speak for. */
  #unwritten: Fact[] = [];

  constructor(conversation: Conversation) {
    this.#conversation = conversation;
  }

  /** Whether there is something unwritten that can be written without taking the conversation. */
  get canRewrite(): boolean {
    return this.#unwritten.length > 0 && this.#conversation.mayStillOwn;
  }

  add(fact: InputFact, waited: boolean): PendingMessage {
    const pending: PendingMessage = { fact, status: 'waiting', journaled: false, waited };
    this.#pending.set(fact.id, pending);
    this.#journal(pending);
    return pending;
  }

  /** Takes over a message that is in the journal. */
  adopt(fact: InputFact): PendingMessage {
    const pending: PendingMessage = { fact, status: 'waiting', journaled: true, waited: true };
    this.#pending.set(fact.id, pending);
    return pending;
  }

  /** From now on the message starts no turn. */
  silence(pending: PendingMessage): void {
    pending.fact = { ...pending.fact, mode: 'silent' };
    this.#journal(pending);
  }

  /** The message is in the history, or is left to the journal. */
  forget({ fact }: PendingMessage): void {
    this.#pending.delete(fact.id);
  }

  /** Holds a fact until `rewrite` or the next claim has journaled it. */
  keep(fact: Fact): void {
    this.#unwritten.push(fact);
  }

  async rewrite(): Promise<void> {
    const facts = this.#unwritten.slice();
    if (facts.length > 0 && (await this.#conversation.noteAfterLoss(facts))) this.#written(facts);
  }

  takeLeftovers(): Leftovers {
    const { leftovers } = this;
    this.leftovers = NOTHING_LEFT;
    return leftovers;
  }

  /** Never rejects: the conversation's `lost` says if it failed. */
  async claim(): Promise<void> {
    const conversation = this.#conversation;
    const unwritten = this.#unwritten.slice();
    let stale: string[] = [];
    await conversation.claim(async (claim) => void (stale = await this.#reconcile(claim, unwritten)));
    if (conversation.lost) return;
    if (unwritten.length + stale.length > 0) {
      const journal = unwritten.map(record).filter(({ scope }) => !stale.includes(scope));
      void conversation.write({ clear: stale, journal }).then((landed) => landed && this.#written(unwritten));
    }
    for (const pending of this.#pending.values()) this.#journal(pending);
  }

  /** Resolves to the journal scopes of the messages that turn out to be stored already. */
  async #reconcile(claim: Claim, unwritten: readonly Fact[]): Promise<string[]> {
    const { unfinished, inputs } = readJournal([...claim.journal, ...unwritten.map(record)]);
    const inJournal = new Set(inputs.map(({ id }) => id));
    const ours = [...this.#pending.values()].filter(({ writing, journaled }) => writing || journaled);
    const doubtful = [...new Set([...inJournal, ...ours.map(({ fact }) => fact.id)])];
    const stored = new Set(doubtful.length > 0 ? await this.#conversation.attached(doubtful, inputScope) : []);
    for (const pending of ours) {
      const { id } = pending.fact;
      pending.status = stored.has(id) || (pending.journaled && !inJournal.has(id)) ? 'stored' : 'waiting';
    }
    this.leftovers = { unfinished, inputs: inputs.filter(({ id }) => !this.#pending.has(id) && !stored.has(id)) };
    return [...stored].map(inputScope);
  }

  #written(facts: readonly Fact[]): void {
    const written = new Set(facts);
    this.#unwritten = this.#unwritten.filter((fact) => !written.has(fact));
  }

  #journal(pending: PendingMessage): void {
    if (this.#conversation.released || pending.status !== 'waiting') return;
    pending.writing = this.#conversation.note(pending.fact).then((landed) => (pending.journaled ||= landed));
  }
}
