import type { Clock } from '../clock.ts';
import { messageOf } from '../messages/quote.ts';
import { inNextTick } from '../platform/tasks.ts';
import type { Store, Write } from '../stores/store.ts';
import type { Logger } from '../callbacks.ts';

export type Change = Omit<Write, 'owner' | 'serial'>;

/** Changes that will be stored by one write. */
class Batch {
  readonly write: {
    [Field in keyof Write]: Write[Field] extends readonly (infer Item)[] | undefined ? Item[] : Write[Field];
  };
  /** If it fails, later writes go on all the same. */
  readonly optional: boolean;
  readonly landed: Promise<boolean>;
  resolve!: (landed: boolean) => void;

  constructor(owner: number, serial: number, optional: boolean) {
    const unset = undefined;
    this.write = {
      owner,
      serial,
      truncate: unset,
      messages: unset,
      times: unset,
      clear: unset,
      journal: unset,
      state: unset,
      attachments: unset,
      audit: unset,
    };
    this.optional = optional;
    this.landed = new Promise((resolve) => (this.resolve = resolve));
  }

  /** The write then has the effect of its changes made one after another. */
  add({ truncate, messages, times, clear, journal, state, attachments, audit }: Change): Promise<boolean> {
    const { write } = this;
    if (clear) {
      write.journal &&= write.journal.filter(({ scope }) => !clear.includes(scope));
      write.clear = joined(write.clear, clear);
    }
    if (journal) write.journal = joined(write.journal, journal);
    if (messages) write.messages = joined(write.messages, messages);
    if (attachments) write.attachments = joined(write.attachments, attachments);
    if (audit) write.audit = joined(write.audit, audit);
    // An operation's write has no other messages beside it.
    if (truncate !== undefined) write.truncate = truncate;
    if (times) write.times = [...times];
    if (state) write.state = state;
    return this.landed;
  }
}

function joined<Item>(list: Item[] | undefined, more: readonly Item[]): Item[] {
  if (!list) return more.slice();
  for (const item of more) list.push(item);
  return list;
}

const RETRY_DELAYS_MS = [20, 200];

/** By name, since a store may come from another copy of this package. */
export function isSuperseded(error: unknown): boolean {
  return error instanceof Error && error.name === 'SupersededError';
}

/** A store's operations are safe to repeat, so one that fails is tried again. */
export async function persistently<Value>(clock: Clock, operation: () => Promise<Value>): Promise<Value> {
  for (let retries = 0; ; retries++) {
    try {
      return await operation();
    } catch (error) {
      const delay = RETRY_DELAYS_MS[retries];
      if (delay === undefined || isSuperseded(error)) throw error;
      await new Promise<void>((resolve) => clock.after(delay, resolve));
    }
  }
}

interface WriteQueueOptions {
  store: Store;
  conversation: string;
  owner: number;
  clock: Clock;
  logger: Logger;
  onLost(error: unknown): void;
}

/**
 * One owner's writes to a conversation. They land in order, and once one has failed no later one is tried, so the
 * journal never has a gap. Changes made in the same tick share a write, since a durable write costs more than a round.
 */
export class WriteQueue {
  /** Why nothing more can be written. */
  lost: { error: unknown } | undefined;
  readonly #options: WriteQueueOptions;
  /** The first is being written, or is about to be. */
  readonly #batches: Batch[] = [];
  #serial = 0;
  #gathering: Batch | undefined;

  constructor(options: WriteQueueOptions) {
    this.#options = options;
  }

  /** Resolves to whether the change is stored. It never rejects. */
  write(change: Change): Promise<boolean> {
    return (this.#gathering ??= this.#enqueue(false)).add(change);
  }

  /** The same, for a change that the turn can do without. */
  tryWrite(change: Change): Promise<boolean> {
    this.#gathering = undefined;
    return this.#enqueue(true).add(change);
  }

  /** Resolves once every change so far has been stored or has failed. */
  flushed(): Promise<unknown> | undefined {
    return this.#batches.at(-1)?.landed;
  }

  /** One try at a change that needs none before it, and so may follow a failure. It is fenced like any other. */
  async writeAfterLoss(change: Change): Promise<boolean> {
    const { store, conversation, owner } = this.#options;
    try {
      await store.write(conversation, { ...change, owner, serial: ++this.#serial });
      return true;
    } catch (error) {
      if (isSuperseded(error)) this.lost = { error };
      return false;
    }
  }

  /** Leaves the journal as it is, for the next claim to find. */
  giveUp(error: unknown): void {
    if (this.lost) return;
    this.lost = { error };
    this.#options.onLost(error);
  }

  #enqueue(optional: boolean): Batch {
    const batch = new Batch(this.#options.owner, ++this.#serial, optional);
    if (this.#batches.push(batch) === 1) inNextTick(this.#sendNext);
    return batch;
  }

  readonly #sendNext = (): void => {
    const batch = this.#batches[0] as Batch;
    const { store, conversation, clock, logger } = this.#options;
    if (this.#gathering === batch) this.#gathering = undefined;
    if (this.lost) return this.#sent(false);
    persistently(clock, () => store.write(conversation, batch.write)).then(
      () => this.#sent(true),
      (error: unknown) => {
        if (!batch.optional || isSuperseded(error)) this.giveUp(error);
        else logger.warn(`[turnwright] a large result could not be saved: ${messageOf(error)}`);
        this.#sent(false);
      },
    );
  };

  #sent(landed: boolean): void {
    this.#batches.shift()?.resolve(landed);
    if (this.#batches.length > 0) inNextTick(this.#sendNext);
  }
}
