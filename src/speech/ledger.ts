import { noDelivery } from './receipt.ts';
import type { Delivery } from './receipt.ts';
import type { Piece, RoutingState, SpokenRound } from './route.ts';

/** `position` is where the round that holds the words will stand in the history. */
export interface Post extends Piece {
  position: number | undefined;
}

/** The last round to be decided: its publishable text, and how many of its pieces there are and were posted. */
interface Latest {
  position: number;
  speech: string;
  pieces: number;
  posted: number;
  unconfirmed?: boolean;
}

/** Where a turn's words stand. It is journaled, so that no word is posted twice, and is a stored format. */
export interface Ledger {
  routing: RoutingState;
  delivery: Delivery;
  /** The targets that failed to resolve, and `''` if any words had none. */
  unrouted: string[];
  /** Rounds that were decided before channels were available, in order. */
  backlog: (SpokenRound & { position: number | undefined })[];
  /** Words that are to be published, in order, and the post that has begun. */
  outbox: Post[];
  posting?: Post;
  latest?: Latest;
  steered?: boolean;
}

export function emptyLedger(): Ledger {
  return { routing: { reached: [] }, delivery: noDelivery(), unrouted: [], backlog: [], outbox: [] };
}

/**
 * A ledger as it is journaled. With `kept`, it follows on from the entry before: each list is the last so many of that
 * entry's and then its own, and `speech` is left out unless it changed. So a post costs the same however many wait.
 */
export interface LedgerEntry {
  ledger: Omit<Ledger, 'latest'> & { latest?: Omit<Latest, 'speech'> & { speech?: string } };
  kept?: { backlog: number; outbox: number };
}

/** Enough to tell what has joined and left a list since. */
interface Mark<Item> {
  length: number;
  last: Item | undefined;
}

const markOf = <Item>(list: readonly Item[]): Mark<Item> => ({ length: list.length, last: list.at(-1) });

function keptSince<Item>(list: readonly Item[], mark: Mark<Item> | undefined): number {
  const kept = mark?.last ? list.lastIndexOf(mark.last) + 1 : 0;
  // A post that was put back at the front is in no earlier entry's list.
  return kept > (mark?.length ?? 0) ? 0 : kept;
}

/** Makes one ledger's entries. Each is a copy, since a store may keep what it is given. */
export class LedgerWriter {
  #before: { backlog: Mark<object>; outbox: Mark<Post>; speech: string | undefined } | undefined;

  next({ routing, delivery, unrouted, backlog, outbox, posting, latest, steered }: Ledger): LedgerEntry {
    const before = this.#before;
    this.#before = { backlog: markOf(backlog), outbox: markOf(outbox), speech: latest?.speech };
    const kept = { backlog: keptSince(backlog, before?.backlog), outbox: keptSince(outbox, before?.outbox) };
    const follows = kept.backlog + kept.outbox > 0;
    const ledger = {
      routing,
      delivery: { ...delivery, channels: [...delivery.channels] },
      unrouted: [...unrouted],
      backlog: backlog.slice(kept.backlog),
      outbox: outbox.slice(kept.outbox),
      posting,
      latest: latest && { ...latest, speech: follows && latest.speech === before?.speech ? undefined : latest.speech },
      steered,
    };
    return follows ? { ledger, kept } : { ledger };
  }
}

/** The ledger after one more entry. It takes over the lists of the ledger before. */
export function withEntry(before: Ledger = emptyLedger(), { ledger, kept }: LedgerEntry): Ledger {
  const { latest } = ledger;
  return {
    ...ledger,
    backlog: continued(before.backlog, kept?.backlog, ledger.backlog),
    outbox: continued(before.outbox, kept?.outbox, ledger.outbox),
    latest: latest && { ...latest, speech: latest.speech ?? before.latest?.speech ?? '' },
  };
}

function continued<Item>(list: Item[], kept = 0, added: readonly Item[]): Item[] {
  list.splice(0, list.length - kept);
  for (const item of added) list.push(item);
  return list;
}
