import type { Clock } from '../clock.ts';
import { messageOf } from '../rounds/quote.ts';
import type { Store, Write } from '../stores/store.ts';
import type { Logger } from './emitter.ts';

export type Change = Omit<Write, 'owner' | 'serial'>;

interface Batch {
  change: Change;
  /** If it fails, later writes go on all the same. */
  optional: boolean;
  landed: Promise<boolean>;
}

const RETRY_DELAYS_MS = [20, 200];

/** By name, since a store may come from another copy of this package. */
export function isSuperseded(error: unknown): boolean {
  return error instanceof Error && error.name === 'SupersededError';
}

/** A store's operations are safe to repeat, so one that fails is tried again. */
export async function persistently<Value>(clock: Clock, operation: () => Promise<Value>): Promise<Value> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await operation();
    } catch (error) {
      if (isSuperseded(error)) throw error;
      await new Promise<void>((resolve) => clock.after(delay, resolve));
    }
  }
  return operation();
}

export interface LeaseOptions {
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
export class Lease {
  /** Why nothing more can be written. */
  lost: { error: unknown } | undefined;
  readonly #options: LeaseOptions;
  #serial = 0;
  #gathering: Batch | undefined;
  #last: Promise<boolean> = Promise.resolve(true);

  constructor(options: LeaseOptions) {
    this.#options = options;
  }

  /** Resolves to whether the change is stored. It never rejects. */
  write(change: Change): Promise<boolean> {
    if (!this.#gathering) return (this.#gathering = this.#enqueue(change, false)).landed;
    this.#gathering.change = merge(this.#gathering.change, change);
    return this.#gathering.landed;
  }

  /** The same, for a change that the turn can do without. */
  tryWrite(change: Change): Promise<boolean> {
    this.#gathering = undefined;
    return this.#enqueue(change, true).landed;
  }

  /** Resolves once every change so far has been stored or has failed. */
  settled(): Promise<unknown> {
    return this.#last;
  }

  /** Leaves the journal as it is for the next claim to settle. */
  giveUp(error: unknown): void {
    if (this.lost) return;
    this.lost = { error };
    this.#options.onLost(error);
  }

  #enqueue(change: Change, optional: boolean): Batch {
    const endOfTick = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));
    const batch: Batch = { change, optional, landed: this.#last.then(endOfTick).then(() => this.#send(batch)) };
    this.#last = batch.landed;
    return batch;
  }

  async #send(batch: Batch): Promise<boolean> {
    if (this.#gathering === batch) this.#gathering = undefined;
    if (this.lost) return false;
    const { store, conversation, owner, clock } = this.#options;
    const write = { ...batch.change, owner, serial: ++this.#serial };
    try {
      await persistently(clock, () => store.write(conversation, write));
      return true;
    } catch (error) {
      if (!batch.optional || isSuperseded(error)) this.giveUp(error);
      else this.#options.logger.warn(`[turnwright] a large result could not be saved: ${messageOf(error)}`);
      return false;
    }
  }
}

/** The one change that has the effect of both, in order. */
function merge(first: Change, second: Change): Change {
  const { clear } = second;
  const surviving = clear ? first.journal?.filter(({ scope }) => !clear.includes(scope)) : first.journal;
  return {
    messages: joined(first.messages, second.messages),
    clear: joined(
      first.clear,
      clear?.filter((scope) => !first.clear?.includes(scope)),
    ),
    journal: joined(surviving, second.journal),
    state: second.state ?? first.state,
    attachments: joined(first.attachments, second.attachments),
    audit: joined(first.audit, second.audit),
  };
}

function joined<Item>(
  first: readonly Item[] | undefined,
  second: readonly Item[] | undefined,
): readonly Item[] | undefined {
  return first && second ? [...first, ...second] : (first ?? second);
}
