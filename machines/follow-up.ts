import type { TurnContext } from './context.ts';
import { endedWithWholeAnswer } from './endings.ts';

/** How many turns in a row the engine has started for each reason. */
export interface Streak {
  routing: number;
  continue: number;
}

export const NO_STREAK: Streak = { routing: 0, continue: 0 };

const MOST_ROUTING_RETRIES = 2;

export interface FollowUpFacts {
  streak: Streak;
  /** Words were held that the agent could post by addressing them. */
  canReaddress: boolean;
  /** The cap on auto-continue; 0 when it is off. */
  autoContinue: number;
  /** A stop came, even if only after the end. */
  halted: boolean;
  /** Another turn is waiting, and will show the agent every notice anyway. */
  queued: boolean;
}

/** Why the engine starts another turn after one that has ended, if it does. */
export function followUp(context: TurnContext, facts: FollowUpFacts): keyof Streak | undefined {
  if (!endedWithWholeAnswer(context) || facts.halted || facts.queued) return undefined;
  if (facts.canReaddress && facts.streak.routing < MOST_ROUTING_RETRIES) return 'routing';
  return facts.streak.continue < facts.autoContinue ? 'continue' : undefined;
}
