import type { AnyTransitionDefinition } from 'xstate';
import type { TurnMachineEvent } from '../../machines/events.ts';
import type { GuardName } from '../../machines/guards.ts';
import { stateName } from '../../machines/state-name.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import { guardOf } from './chart.ts';
import { EVENT_SENTENCES } from './event-sentences.ts';
import { GUARD_SENTENCES } from './guard-sentences.ts';
import type { Moment, Reason } from './phrases.ts';
import type { FactOf } from './trace.ts';

export function firstStep({ value, context }: TurnSnapshot): FactOf<'step'> {
  const why = 'The turn begins by taking the conversation and storing its input.';
  return { type: 'step', event: 'start', to: stateName(value), why, attempt: 0, rounds: context.spent.rounds };
}

/** Says which transition the machine took, and why, in one sentence. */
export function stepOf(
  previous: TurnSnapshot,
  event: TurnMachineEvent,
  taken: AnyTransitionDefinition,
  next: TurnSnapshot,
  error: string | undefined,
): FactOf<'step'> {
  const [before, after] = [previous.context, next.context];
  const moment: Moment = { from: stateName(previous.value), to: stateName(next.value), event, before, after, error };
  const guard = guardOf(taken);
  const rivals = taken.source.transitions.get(taken.eventType) ?? [];
  const passed = rivals.slice(0, rivals.indexOf(taken)).flatMap((rival) => guardOf(rival) ?? []);
  const reason = reasonFor(moment, guard, taken.eventType);
  const [incident, clause] = typeof reason === 'string' ? [undefined, reason] : reason;
  const decides = after.ending?.reason !== before.ending?.reason || (!before.round.cutOff && !!after.round.cutOff);
  return {
    type: 'step',
    event: event.type,
    from: moment.from,
    to: moment.to,
    guard,
    passed: passed.length > 0 ? passed : undefined,
    why: guard ? `${guard} fired because ${clause}.` : `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`,
    incident,
    decides: decides || undefined,
    ends: next.status === 'done' ? (after.ending?.reason ?? 'unknown') : undefined,
    call: 'id' in event ? event.id : event.type === 'call.made' ? event.call.id : undefined,
    outcome: event.type === 'response.ended' ? event.stop : event.type === 'request.failed' ? event.failure : undefined,
    endsTurn: (event.type === 'call.settled' && event.endsTurn) || undefined,
    role: event.type === 'call.settled' ? before.round.calls.find(({ id }) => id === event.id)?.role : undefined,
    attempt: after.attempt,
    rounds: after.spent.rounds,
  };
}

function reasonFor(moment: Moment, guard: string | undefined, handles: string): Reason {
  if (guard) return GUARD_SENTENCES[guard as GuardName](moment);
  if (handles === '*')
    return `the machine has no use for ${moment.event.type} in ${moment.from}, so it changes nothing`;
  return (EVENT_SENTENCES[moment.event.type] as (moment: Moment) => Reason)(moment);
}
