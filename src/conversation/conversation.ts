import { readJournal, record } from './journal.ts';
import type { Fact, Leftovers } from './journal.ts';
import { Lease, persistently } from './write-queue.ts';
import type { Change } from './write-queue.ts';
import type { Settings } from '../agent/settings.ts';
import { Transcript } from './live-context.ts';

/** Ids that a compaction took out of memory are kept as attachments, so that they are still never reused. */
export function retiredIdKey(callId: string): string {
  return `call:${callId}`;
}

/** An agent's hold on its conversation: the right to write, and the live part of the history. */
export class Conversation {
  readonly transcript = new Transcript();
  /** Told when a write has failed for good, or another owner has taken over. */
  onLost: ((error: unknown) => void) | undefined;
  readonly #settings: Settings;
  #lease: Lease | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Why nothing can be written until the next claim. */
  get lost(): { error: unknown } | undefined {
    return this.#lease ? this.#lease.lost : { error: new Error('The conversation has not been claimed') };
  }

  /** Takes ownership, and returns what the last owner left undone. */
  async claim(): Promise<Leftovers> {
    const { store, conversation, clock, logger } = this.#settings;
    this.#lease = undefined;
    const claim = await persistently(clock, () => store.claim(conversation));
    const leftovers = readJournal(claim.journal);
    await persistently(clock, () => this.transcript.catchUp(store, conversation, claim));
    const onLost = (error: unknown): void => {
      if (this.#lease === lease) this.onLost?.(error);
    };
    const lease = (this.#lease = new Lease({ store, conversation, owner: claim.owner, clock, logger, onLost }));
    return leftovers;
  }

  /** Resolves to whether the fact is stored. Nothing that it announces may begin before that. */
  note(fact: Fact): Promise<boolean> {
    return this.write({ journal: [record(fact)] });
  }

  /** Resolves to whether the change is stored, by which time the transcript shows it. */
  write(change: Change): Promise<boolean> {
    const landing = this.#lease?.write(change) ?? Promise.resolve(false);
    const { messages, state } = change;
    if (!messages && !state) return landing;
    return landing.then((landed) => {
      if (landed && messages) this.transcript.append(messages);
      if (landed && state) this.transcript.setState(state);
      return landed;
    });
  }

  /** For a change that the turn can do without. */
  async tryWrite(change: Pick<Change, 'attachments'>): Promise<boolean> {
    return (await this.#lease?.tryWrite(change)) ?? false;
  }

  giveUp(error: unknown): void {
    this.#lease?.giveUp(error);
  }

  async settled(): Promise<void> {
    await this.#lease?.settled();
  }

  /** Those of these ids that were used before the last compaction. */
  async retiredIds(ids: readonly string[]): Promise<string[]> {
    const { store, conversation, clock } = this.#settings;
    const found = await Promise.all(
      ids.map((id) => persistently(clock, () => store.attachment(conversation, retiredIdKey(id)))),
    );
    return ids.filter((_id, index) => found[index] !== undefined);
  }
}
