import { messageOf } from '../../messages/quote.ts';
import { everyTurnEnds, hopelessRepairsAreHarmless, noMessageLost, nothingHappensTwice } from './durability.ts';
import type { Evidence, Invariants } from './evidence.ts';
import { resultsAreReviewed, subAgentsKeepPromises } from './hosts.ts';
import {
  everyCallAccountedFor,
  privateWordsStayPrivate,
  stopTakesEffect,
  validRequests,
  wholeArguments,
  wholeRounds,
} from './promises.ts';

/** The engine's six promises, in order. */
export const promises = {
  wholeArguments,
  wholeRounds,
  validRequests,
  everyCallAccountedFor,
  privateWordsStayPrivate,
  stopTakesEffect,
} satisfies Invariants;

/** What is checked by default: the promises, four rules of durability, and two of hooks and sub-agents. */
export const invariants = {
  everyTurnEnds,
  ...promises,
  nothingHappensTwice,
  noMessageLost,
  hopelessRepairsAreHarmless,
  resultsAreReviewed,
  subAgentsKeepPromises,
} satisfies Invariants;

/** What `stepper.verify` rejects with. */
export class InvariantError extends Error {
  override readonly name = 'InvariantError';
  /** The name of the first invariant that didn't hold. */
  readonly invariant: string;

  constructor(invariant: string, cause: unknown) {
    super(`${invariant}: ${messageOf(cause)}`, { cause });
    this.invariant = invariant;
  }
}

export async function check(chosen: Invariants, evidence: Evidence): Promise<void> {
  for (const [name, invariant] of Object.entries(chosen)) {
    try {
      await invariant(evidence);
    } catch (error) {
      throw new InvariantError(name, error);
    }
  }
}
