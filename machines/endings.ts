/** The rules for whether a committed round is its turn's last. */
import type { Ending, LimitName, TurnContext } from './context.ts';

export function isFinalRound({ round }: TurnContext): boolean {
  return round.cutOff !== null || (round.calls.length === 0 && round.stop !== 'pause' && !round.answerRejected);
}

export function reachedLimit({ policy, spent }: TurnContext): LimitName | undefined {
  for (const name in policy.limits) {
    const limit = name as LimitName;
    if (spent[limit] >= (policy.limits[limit] ?? Infinity)) return limit;
  }
  return undefined;
}

/** How the turn ends once this round is stored, or null if it goes on. First match wins. */
export function endingAfterCommit(context: TurnContext): Ending | null {
  const { stop, toolEnded } = context.round;
  if (context.stopRequested || context.settleOnly) return { reason: 'stopped' };
  if (isFinalRound(context)) return { reason: stop === 'clean' || stop === 'pause' ? 'end_turn' : (stop ?? 'unknown') };
  if (toolEnded) return { reason: 'tool_ended' };
  const limit = reachedLimit(context);
  return limit ? { reason: 'limit', limit } : null;
}

/** The turn ended because the model had finished, and nothing of its last response was cut. */
export function endedWithWholeAnswer({ ending, round }: TurnContext): boolean {
  return ending?.reason === 'end_turn' && round.cutOff === null;
}
