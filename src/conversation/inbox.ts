import { SupersededError } from '../stores/store.ts';
import { Conversation } from './conversation.ts';
import type { InputFact, Leftovers } from './journal.ts';
import { isSuperseded } from './write-queue.ts';
import type { Settings } from '../agent/settings.ts';

/** A message that the host has handed over, and that is not yet in the history. */
export interface Letter {
  fact: InputFact;
  /** The latest attempt to journal it. */
  writing?: Promise<unknown>;
  journaled?: boolean;
  /** A write that stores it is under way, and a record made after that would have it stored again. */
  taken?: boolean;
  /** It has left the journal, so a write that we never heard back from, or another owner, has stored it. */
  gone?: boolean;
}

const NOTHING_LEFT: Leftovers = { unfinished: undefined, inputs: [] };

/**
 * Takes the conversation, and sees that no message is lost or stored twice. Each is journaled as soon as we may write,
 * and from then on the journal is the truth about it.
 */
export class Inbox {
  readonly conversation: Conversation;
  /** The last turn that was stopped. Its stop may not have reached the journal. */
  stoppedTurn: string | undefined;
  readonly #name: string;
  readonly #letters = new Map<string, Letter>();
  #claiming: Promise<void> | undefined;
  #leftovers = NOTHING_LEFT;

  constructor(settings: Settings) {
    this.conversation = new Conversation(settings);
    this.#name = settings.conversation;
  }

  add(fact: InputFact): Letter {
    const letter = { fact };
    this.#letters.set(fact.id, letter);
    this.#journal(letter);
    return letter;
  }

  /** Takes over a message that the last owner journaled. */
  adopt(fact: InputFact): Letter {
    const letter = { fact, journaled: true };
    this.#letters.set(fact.id, letter);
    return letter;
  }

  /** From now on the message starts no turn. */
  silence(letter: Letter): void {
    letter.fact = { ...letter.fact, mode: 'silent' };
    this.#journal(letter);
  }

  /** The message is in the history, or is left to the journal. */
  forget({ fact }: Letter): void {
    this.#letters.delete(fact.id);
  }

  claim(): Promise<void> {
    const claiming = this.conversation.claim().then((leftovers) => this.#reconcile(leftovers));
    const done = (): void => void (this.#claiming = undefined);
    claiming.then(done, done);
    return (this.#claiming = claiming);
  }

  /**
   * Makes sure that the conversation is ours, for the sake of these messages. With none, which is how the engine
   * starts its own turns, it never takes the conversation from another.
   */
  async own(letters: readonly Letter[]): Promise<void> {
    const [first] = letters;
    await this.#claiming;
    // Only a write can tell us that someone else took over while we were busy.
    if (first && !first.journaled && !this.#justClaimed) await first.writing;
    const { lost } = this.conversation;
    if (lost) {
      // Whoever took the conversation also took the messages that we had journaled.
      if (!first || (first.journaled && isSuperseded(lost.error))) throw lost.error;
      await this.claim();
    }
    if (first && letters.every(({ gone }) => gone)) throw new SupersededError(this.#name);
  }

  /** Hands over, once, what the last owner left undone. */
  takeLeftovers(): Leftovers {
    const leftovers = this.#leftovers;
    this.#leftovers = NOTHING_LEFT;
    return leftovers;
  }

  get #justClaimed(): boolean {
    return this.#leftovers !== NOTHING_LEFT;
  }

  #reconcile({ unfinished, inputs }: Leftovers): void {
    if (unfinished && unfinished.turn.id === this.stoppedTurn) unfinished.stopped = true;
    this.#leftovers = { unfinished, inputs: inputs.filter(({ id }) => !this.#letters.has(id)) };
    const inJournal = new Set(inputs.map(({ id }) => id));
    this.#claiming = undefined;
    for (const letter of this.#letters.values()) {
      if (letter.journaled && !inJournal.has(letter.fact.id)) letter.gone = true;
      letter.taken = false;
      this.#journal(letter);
    }
  }

  #journal(letter: Letter): void {
    if (this.#claiming || letter.gone || letter.taken) return;
    letter.writing = this.conversation.note(letter.fact).then((landed) => (letter.journaled ||= landed));
  }
}
