/**
 * No message is lost or stored twice. Each is journaled as soon as we may write. The write that stores it in the
 * history also clears it from the journal, and leaves a receipt if it had to wait. So a claim can tell what became of
 * every waiting message, even after a write that was never acknowledged or a stay by another owner.
 */
import { messageOf } from '../messages/quote.ts';
import { BusyError } from '../stores/store.ts';
import type { Claim } from '../stores/store.ts';
import type { Conversation, ConversationOptions } from './conversation.ts';
import { inputScope, readJournal, record } from './journal.ts';
import type { Fact, InputFact, Leftovers } from './journal.ts';
import type { IfBusy } from './line.ts';
import { persistently } from './write-queue.ts';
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

let lastSent = 0;

/** Messages that are sent in one millisecond differ by a fraction, so that their times give their order. */
function timeOfSending(): number {
  const now = Date.now();
  return (lastSent = now === Math.floor(lastSent) ? lastSent + 1 / 1024 : now);
}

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
  readonly #options: ConversationOptions;
  readonly #pending = new Map<string, PendingMessage>();
  /** Stops and messages that a failing store kept out of the journal, and that no turn's result can speak for. */
  #unwritten: Fact[] = [];

  /** The latest write that was made from a place in line. */
  #inLine: Promise<unknown> | undefined;

  constructor(conversation: Conversation, options: ConversationOptions) {
    this.#conversation = conversation;
    this.#options = options;
  }

  /** Whether there is something unwritten that can be written without taking the conversation. */
  get canRewrite(): boolean {
    return this.#unwritten.length > 0 && this.#conversation.mayStillOwn;
  }

  add(fact: InputFact, waited: boolean): PendingMessage {
    const pending: PendingMessage = {
      fact: { ...fact, at: timeOfSending() },
      status: 'waiting',
      journaled: false,
      waited,
    };
    this.#pending.set(fact.id, pending);
    this.#journal(pending);
    return pending;
  }

  waiting(): InputFact[] {
    return [...this.#pending.values()].flatMap(({ fact, status }) => (status === 'waiting' ? fact : []));
  }

  has(id: string): boolean {
    return this.#pending.has(id);
  }

  /** Journals a message for whoever runs its turn next. */
  leave(given: InputFact): Promise<boolean> {
    const fact = { ...given, at: timeOfSending() };
    this.leftovers = { ...this.leftovers, inputs: [...this.leftovers.inputs, fact] };
    return this.#conversation.note(fact);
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

  /** Its job is over. A sent message that could not be stored has a result that says so, and any other is kept. */
  letGo(pending: PendingMessage, stopped: boolean): void {
    const { fact, status, journaled } = pending;
    const { lost, ownership } = this.#conversation;
    this.forget(pending);
    if (!lost || status === 'stored' || fact.mode === 'send' || (journaled && ownership !== 'lost')) return;
    this.keep(stopped ? { ...fact, mode: 'silent' } : fact);
    this.#options.logger.error(
      `[turnwright] a message could not be stored, and is held in memory until it can: ${messageOf(lost.error)}`,
    );
  }

  /** Resolves once `also` has, and every write that was made from a place in line has landed. */
  journaling(also: Promise<unknown> | undefined): Promise<unknown> | undefined {
    const inLine = this.#inLine;
    this.#inLine = undefined;
    return inLine ? Promise.all([inLine, also]) : also;
  }

  /** What a claim would find. */
  async peek(): Promise<Leftovers> {
    const { store, conversation, clock } = this.#options;
    const { journal } = await persistently(clock, () => store.peek(conversation));
    return readJournal([...journal, ...this.#unwritten.map(record)]);
  }

  /** Holds a fact until `rewrite` or the next claim has journaled it. */
  keep(fact: Fact): void {
    this.#unwritten.push(fact);
  }

  async rewrite(): Promise<void> {
    const facts = this.#unwritten.slice();
    if (facts.length > 0 && (await this.#conversation.noteAfterLoss(facts))) this.#written(facts);
  }

  takeUnfinished(): Leftovers['unfinished'] {
    const { unfinished } = this.leftovers;
    this.leftovers = { ...this.leftovers, unfinished: undefined };
    return unfinished;
  }

  takeLeftovers(): Leftovers {
    const { leftovers } = this;
    this.leftovers = NOTHING_LEFT;
    return leftovers;
  }

  /** Never rejects: the conversation's `ownership` says what came of it. */
  async claim(ifBusy: IfBusy): Promise<void> {
    const conversation = this.#conversation;
    const unwritten = this.#unwritten.slice();
    let stale: string[] = [];
    this.leftovers = NOTHING_LEFT;
    await conversation.taking(async () => {
      const { first, displaced } = await this.#join(ifBusy);
      if (!first) throw new BusyError(this.#options.conversation);
      if (displaced) unwritten.push({ type: 'left' });
      await conversation.claim(async (claim) => void (stale = await this.#reconcile(claim, unwritten)));
    });
    if (conversation.lost) return;
    this.#written(unwritten);
    const hasOpenRound = this.leftovers.unfinished?.open !== undefined;
    const due = unwritten.filter((fact) => (fact.type === 'left' ? hasOpenRound : !stale.includes(record(fact).scope)));
    if (due.length + stale.length > 0) {
      const landing = conversation.write({ clear: stale, journal: due.map(record) });
      void landing.then((landed) => landed || this.#unwritten.unshift(...due));
    }
    for (const pending of this.#pending.values()) this.#journal(pending);
  }

  /** If it leaves us waiting behind another, every message is journaled, those that came or changed meanwhile too. */
  async #join(ifBusy: IfBusy): ReturnType<Conversation['join']> {
    const written = new Set<InputFact>();
    const unwritten = (): PendingMessage[] =>
      [...this.#pending.values()].filter(({ status, fact }) => status === 'waiting' && !written.has(fact));
    for (;;) {
      const waiting = ifBusy === 'wait' ? unwritten() : [];
      const facts = waiting.map(({ fact }) => fact);
      const joined = await this.#conversation.join(ifBusy, facts);
      if (joined.first || ifBusy !== 'wait') return joined;
      for (const pending of waiting) pending.journaled = pending.waited = true;
      for (const fact of facts) written.add(fact);
      if (unwritten().length === 0) return joined;
    }
  }

  /** Resolves to the journal scopes of the messages that turn out to be stored already. */
  async #reconcile(claim: Claim, unwritten: readonly Fact[]): Promise<string[]> {
    const { unfinished, inputs, wake } = readJournal([...claim.journal, ...unwritten.map(record)]);
    const inJournal = new Set(inputs.map(({ id }) => id));
    const ours = [...this.#pending.values()].filter(({ writing, journaled }) => writing !== undefined || journaled);
    const theirs = inputs.filter(({ id }) => !this.#pending.has(id));
    const living = new Set(theirs.some(({ place }) => place) ? await this.#conversation.place.others() : []);
    const orphans = theirs.filter(({ place = '' }) => !living.has(place));
    const doubtful = [...orphans, ...ours.map(({ fact }) => fact)].map(({ id }) => id);
    const stored = new Set(doubtful.length > 0 ? await this.#conversation.attached(doubtful, inputScope) : []);
    for (const pending of ours) {
      const { id } = pending.fact;
      pending.status = stored.has(id) || (pending.journaled && !inJournal.has(id)) ? 'stored' : 'waiting';
    }
    this.leftovers = { unfinished, wake, inputs: orphans.filter(({ id }) => !stored.has(id)) };
    return [...stored].map(inputScope);
  }

  #written(facts: readonly Fact[]): void {
    const written = new Set(facts);
    this.#unwritten = this.#unwritten.filter((fact) => !written.has(fact));
  }

  #journal(pending: PendingMessage): void {
    const conversation = this.#conversation;
    const { ownership, place } = conversation;
    if (pending.status !== 'waiting' || ownership === 'released') return;
    const write = async (): Promise<boolean> => {
      // A claim follows if ours has come to be first, and that journals it.
      const { first } = await conversation.join('wait', [pending.fact]).catch(() => ({ first: true }));
      return !first && (pending.waited = true);
    };
    const landing = ownership === 'busy' ? write() : conversation.note({ ...pending.fact, place: place.id });
    pending.writing = landing.then((landed) => (pending.journaled ||= landed));
    if (ownership === 'busy') this.#inLine = Promise.all([this.#inLine, pending.writing]);
  }
}
