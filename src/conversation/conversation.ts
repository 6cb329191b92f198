/**
 * A conversation has one owner, and only the owner writes.
 *
 * A claim makes an agent the owner, and gives it a number that is higher than any before. Every write carries that
 * number, and the store refuses a write whose number is not the newest. So an owner that was taken over finds out at
 * its next write, and since all that it does is journaled first, it begins nothing more.
 *
 * A write that keeps failing ends ownership too. It may have landed unacknowledged, so what we hold in memory can no
 * longer be trusted, and only a new claim, which reads the store again, lets us go on.
 */
import type { Logger } from '../callbacks.ts';
import type { Clock } from '../clock.ts';
import type { Claim, Store } from '../stores/store.ts';
import { record } from './journal.ts';
import type { Fact } from './journal.ts';
import { LiveContext } from './live-context.ts';
import { isSuperseded, persistently, WriteQueue } from './write-queue.ts';
import type { Change } from './write-queue.ts';

export interface ConversationOptions {
  store: Store;
  conversation: string;
  clock: Clock;
  logger: Logger;
}

/** Ids that a compaction took out of memory are kept as attachments, so that they are still never reused. */
export function retiredIdKey(callId: string): string {
  return `call:${callId}`;
}

/** An agent's hold on its conversation: the right to write, and the live part of the history. */
export class Conversation {
  readonly context = new LiveContext();
  /** Told when a write has failed for good, or another owner has taken over. */
  onLost: ((error: unknown) => void) | undefined;
  /** Set while the agent has no work, when anyone may have taken the conversation without our knowing. */
  released = true;
  readonly #options: ConversationOptions;
  #writes: WriteQueue | undefined;
  #failedClaim: { error: unknown } | undefined;

  constructor(options: ConversationOptions) {
    this.#options = options;
  }

  /** Why nothing can be written until the next claim. */
  get lost(): { error: unknown } | undefined {
    return this.#failedClaim ?? this.#writes?.lost;
  }

  /** Whether we were the last to claim it, as far as we know. */
  get mayStillOwn(): boolean {
    return this.#writes !== undefined && !isSuperseded(this.#writes.lost?.error);
  }

  /** Takes ownership, and hands the claim to `read`. If any of that fails, `lost` says why. */
  async claim(read: (claim: Claim) => Promise<void>): Promise<void> {
    const { store, conversation, clock, logger } = this.#options;
    this.released = true;
    try {
      const claim = await persistently(clock, () => store.claim(conversation));
      await read(claim);
      await persistently(clock, () => this.context.catchUp(store, conversation, claim));
      const onLost = (error: unknown): void => {
        if (this.#writes === writes) this.onLost?.(error);
      };
      const writes = (this.#writes = new WriteQueue({
        store,
        conversation,
        owner: claim.owner,
        clock,
        logger,
        onLost,
      }));
      this.#failedClaim = undefined;
      this.released = false;
    } catch (error) {
      this.#failedClaim = { error };
    }
  }

  /** Resolves to whether the fact is stored. Nothing that it announces may begin before that. */
  note(fact: Fact): Promise<boolean> {
    return this.write({ journal: [record(fact)] });
  }

  /** Resolves to whether the change is stored, by which time the live context shows it. */
  write(change: Change): Promise<boolean> {
    if (!this.#writes || this.released) return Promise.resolve(false);
    const landing = this.#writes.write(change);
    const { messages, state } = change;
    // The next change may build on it before it lands. If it never does, the next claim reads the state again.
    if (state) this.context.setState(state);
    if (!messages) return landing;
    return landing.then((landed) => {
      if (landed) this.context.append(messages);
      return landed;
    });
  }

  /** For a change that the turn can do without. */
  async tryWrite(change: Pick<Change, 'attachments'>): Promise<boolean> {
    return (await this.#writes?.tryWrite(change)) ?? false;
  }

  /** For facts that are true whatever became of the writes before them. */
  async noteAfterLoss(facts: readonly Fact[]): Promise<boolean> {
    return (await this.#writes?.writeAfterLoss({ journal: facts.map(record) })) ?? false;
  }

  giveUp(error: unknown): void {
    this.#writes?.giveUp(error);
  }

  /** Resolves once every write so far has landed or failed. Undefined if none is under way. */
  flushed(): Promise<unknown> | undefined {
    return this.#writes?.flushed();
  }

  /** Those of these items that have an attachment under their key. */
  async attached<Item>(items: readonly Item[], keyOf: (item: Item) => string): Promise<Item[]> {
    const { store, conversation, clock } = this.#options;
    const found = await Promise.all(
      items.map((item) => persistently(clock, () => store.attachment(conversation, keyOf(item)))),
    );
    return items.filter((_item, index) => found[index] !== undefined);
  }
}
