/**
 * A conversation has one owner, and only the owner writes.
 *
 * Two things see to that. The line is for courtesy: an agent with work takes a place in it, claims the conversation
 * when its place is first, and leaves when it has no more work. A dead process's place goes by itself. So a live turn
 * is never taken over by accident, and those who wait are served in order.
 *
 * The fence is for safety. A claim gives a number that is higher than any before, every write carries it, and the store
 * refuses a write whose number is not the newest. An owner that was taken over on purpose, or was frozen and taken for
 * dead, gives up when it sees that its place has gone. If it hasn't seen that yet, it finds out at its next write, and
 * since all that it does is journaled first, it begins nothing more.
 *
 * A write that keeps failing ends ownership too. It may have landed unacknowledged, so what we hold in memory can no
 * longer be trusted, and only a new claim, which reads the store again, lets us go on.
 */
import type { Logger } from '../callbacks.ts';
import type { Clock } from '../clock.ts';
import { randomUUID } from '../platform/uuid.ts';
import { BusyError, SupersededError } from '../stores/store.ts';
import type { Claim, Store } from '../stores/store.ts';
import { record } from './journal.ts';
import type { Fact, InputFact } from './journal.ts';
import { isShared, PlaceInLine } from './line.ts';
import type { IfBusy } from './line.ts';
import { LiveContext } from './live-context.ts';
import { isSuperseded, persistently, WriteQueue } from './write-queue.ts';
import type { Change } from './write-queue.ts';

export interface ConversationOptions {
  store: Store;
  /** The store was made for this agent, so no other can be ahead of it or need to reach it. */
  ownsStore: boolean;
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
  readonly place: PlaceInLine;
  /** Told when a write has failed for good, or another owner has taken over. */
  onLost: ((error: unknown) => void) | undefined;
  readonly #options: ConversationOptions;
  #writes: WriteQueue | undefined;
  #claimed = false;
  #unwatch: (() => void) | undefined;
  #failedClaim: { error: unknown } | undefined;

  constructor(options: ConversationOptions) {
    this.#options = options;
    const { store, ownsStore, conversation, clock } = options;
    this.place = new PlaceInLine(isShared(store) && !ownsStore ? store.line : undefined, conversation, clock);
  }

  /** Why nothing can be written until the next claim. */
  get lost(): { error: unknown } | undefined {
    return this.#claimed ? this.#writes?.lost : this.#failedClaim;
  }

  get ownership(): 'held' | 'released' | 'busy' | 'superseded' | 'lost' {
    const { lost } = this;
    if (!lost) return this.#claimed ? 'held' : 'released';
    return isSuperseded(lost.error) ? 'superseded' : lost.error instanceof BusyError ? 'busy' : 'lost';
  }

  /** Whether we were the last to claim it, as far as we know. */
  get mayStillOwn(): boolean {
    return this.#writes !== undefined && !isSuperseded(this.#writes.lost?.error);
  }

  /**
   * Joins the line, journaling `waiting` if another is ahead. Resolves to whether ours is first, and whether it took
   * the place of a living owner.
   */
  join(ifBusy: IfBusy, waiting: readonly InputFact[]): ReturnType<PlaceInLine['join']> {
    return this.place.join((place) => ({ ifBusy, journal: waiting.map((fact) => record({ ...fact, place })) }));
  }

  /** Runs `take`, which ends in `claim`. If it fails, `lost` says why. */
  async taking(take: () => Promise<void>): Promise<void> {
    this.#unclaim();
    await take().catch((error: unknown) => this.refused(error));
  }

  refused(error: unknown): void {
    this.#failedClaim = { error };
  }

  /** Takes ownership, once `read` has seen the claim. */
  async claim(read: (claim: Claim) => Promise<void>): Promise<void> {
    const { store, conversation, clock, logger } = this.#options;
    const claim = await persistently(clock, () => store.claim(conversation));
    await read(claim);
    await persistently(clock, () => this.context.catchUp(store, conversation, claim));
    const onLost = (error: unknown): void => {
      if (this.#writes === writes) this.onLost?.(error);
    };
    const writes = (this.#writes = new WriteQueue({ store, conversation, owner: claim.owner, clock, logger, onLost }));
    this.#claimed = true;
    this.#unwatch = this.place.whenRemoved(() => writes.giveUp(new SupersededError(conversation)));
    // It lands with the first message, and tells this conversation from a deleted one of the same name.
    if (claim.length === 0 && !this.context.state.epoch) void this.write({ state: { epoch: randomUUID() } });
  }

  /** Lets the next in line have it, once our writes have landed and `after` has resolved. */
  release(after?: Promise<unknown>): Promise<unknown> | undefined {
    this.#unclaim();
    const pending = after ? Promise.all([after, this.flushed()]) : this.flushed();
    return this.place.leave(pending);
  }

  /** Resolves to whether the fact is stored. Nothing that it announces may begin before that. */
  note(fact: Fact): Promise<boolean> {
    return this.write({ journal: [record(fact)] });
  }

  /** Resolves to whether the change is stored, by which time the live context shows it. */
  write(change: Change): Promise<boolean> {
    if (!this.#writes || !this.#claimed) return Promise.resolve(false);
    const landing = this.#writes.write(change);
    const { messages, state, truncate } = change;
    // The next change may build on it before it lands. If it never does, the next claim reads the state again.
    if (state && truncate === undefined) this.context.setState(state);
    if (!messages) return landing;
    return landing.then((landed) => {
      if (landed && truncate !== undefined) return this.#reload().then(() => true);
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

  #unclaim(): void {
    this.#claimed = false;
    this.#failedClaim = undefined;
    this.#unwatch?.();
  }

  async #reload(): Promise<void> {
    const { store, conversation, clock } = this.#options;
    const read = async (): Promise<void> => this.context.catchUp(store, conversation, await store.peek(conversation));
    await persistently(clock, read).catch((error: unknown) => this.giveUp(error));
  }
}
