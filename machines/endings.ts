/** The rules for when and how a turn ends. */
import type { ResponseStop } from '../src/messages/draft.ts';
import type { Ending, LimitName, StopReason } from '../src/messages/ending.ts';
import type { CutOffCause } from '../src/messages/texts/refusals.ts';
import type { EndingRule, RoundState, TurnContext } from './context.ts';
import type { EventOf } from './events.ts';

/** Why no call of a response may run, if that is so. */
export function cutOffCause({ stop, openBlock }: { stop: ResponseStop; openBlock?: boolean }): CutOffCause | null {
  if (stop === 'max_tokens' || stop === 'context_window' || stop === 'unknown') return stop;
  return openBlock ? 'open_block' : null;
}

/** What makes a round the turn's last, in order. The guard of the same name takes the turn to that end. */
const RULES: Record<EndingRule, (context: TurnContext, built: EventOf<'round.built'>) => Ending | false> = {
  onlyWindingUp: ({ windingUp }) => windingUp && { reason: 'stopped' },
  finalRound({ round: { stop, cutOff, calls, mistake } }) {
    const isFinal = cutOff !== null || (calls.length === 0 && stop !== 'pause' && !mistake);
    return isFinal && { reason: stop === 'clean' || stop === 'pause' ? 'end_turn' : (stop ?? 'unknown') };
  },
  toolEndedTurn: ({ round }) => round.toolEnded && { reason: 'tool_ended' },
  limitReached({ policy: { limits }, spent }, { callerOutOfTokens }) {
    if (callerOutOfTokens) return { reason: 'limit', limit: 'tokens' };
    const limit = (Object.keys(limits) as LimitName[]).find((name) => spent[name] >= (limits[name] ?? Infinity));
    return limit !== undefined && { reason: 'limit', limit };
  },
};

/** Asked once for each round, before its write: the write records the answer, so that a crash can't change it. */
export function lastRound(context: TurnContext, built: EventOf<'round.built'>): RoundState['last'] {
  for (const name in RULES) {
    const rule = name as EndingRule;
    const ending = RULES[rule](context, built);
    if (ending) return { rule, ending };
  }
  return null;
}

/** What the machine gives when it is done. */
export interface TurnOutput {
  status: 'completed' | 'stopped' | 'failed';
  stopReason: StopReason;
  limit?: LimitName;
  rounds: number;
  /** The model had finished, and nothing of its last response was cut. */
  answered: boolean;
}

export function outputOf({ ending, round, spent }: TurnContext): TurnOutput {
  const { reason, limit } = ending ?? { reason: 'error' };
  const failed = reason === 'error' || reason === 'superseded' || reason === 'busy';
  return {
    status: failed ? 'failed' : reason === 'stopped' || reason === 'parked' ? 'stopped' : 'completed',
    stopReason: reason,
    ...(limit && { limit }),
    rounds: spent.rounds,
    answered: reason === 'end_turn' && round.cutOff === null,
  };
}
