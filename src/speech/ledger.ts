import { noDelivery } from './receipt.ts';
import type { Delivery } from './receipt.ts';
import type { Piece, RoutingState, SpokenRound } from './route.ts';

/** `position` is where the round that holds the words will stand in the history. */
export interface Post extends Piece {
  position: number | undefined;
}

/** Where a turn's words stand. It is journaled whole, so that no word is posted twice, and is a stored format. */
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
  /** The last round to be decided: its publishable text, and how many of its pieces there are and were posted. */
  latest?: { position: number; speech: string; pieces: number; posted: number; unconfirmed?: boolean };
  steered?: boolean;
}

export function emptyLedger(): Ledger {
  return { routing: { reached: [] }, delivery: noDelivery(), unrouted: [], backlog: [], outbox: [] };
}
