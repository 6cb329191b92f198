import { toObserver } from 'xstate';
import type { AnyActor, AnyEventObject, InspectionEvent, Observer } from 'xstate';
import type { TurnSnapshot } from '../../machines/turn.ts';
import { objectWith, parseOptions } from '../options.ts';

/** The fields of an event that are names of ours or counts. */
const EVENT_FIELDS = ['type', 'attempt', 'tokens', 'contextTokens', 'stop', 'failure', 'status', 'superseded'];

const observer = objectWith<Observer<InspectionEvent>>('the `inspect` of a Stately inspector', 'next');

/**
 * Wraps a Stately inspector's `inspect`, so that it learns only states, counts and the engine's own names for things.
 * It is handed new objects that hold nothing else, so this holds for transports that ignore their own filters.
 */
export function redacted(inspect: Observer<InspectionEvent>): (event: InspectionEvent) => void {
  const { next } = toObserver(parseOptions('redacted', observer, inspect));
  return (given) => {
    const allowed = allow(given);
    if (allowed) next?.(allowed as InspectionEvent);
  };
}

function allow(given: InspectionEvent): object | undefined {
  const { type, rootId } = given;
  const actor = given.actorRef as AnyActor;
  const actorRef = { id: actor.id, sessionId: actor.sessionId };
  switch (type) {
    case '@xstate.actor': {
      // An actor is announced before it has a snapshot. The inspector asks for one later.
      const getSnapshot = (): object => allowSnapshot(actor.getSnapshot());
      return { type, rootId, actorRef: { ...actorRef, logic: { config: actor.logic.config }, getSnapshot } };
    }
    case '@xstate.event':
      return { type, rootId, actorRef, event: allowEvent(given.event, actor) };
    case '@xstate.snapshot':
      return {
        type,
        rootId,
        actorRef,
        event: allowEvent(given.event, actor),
        snapshot: allowSnapshot(given.snapshot as TurnSnapshot),
      };
    default:
      return undefined;
  }
}

function allowEvent(event: AnyEventObject, actor: AnyActor): object {
  const allowed = Object.fromEntries(EVENT_FIELDS.filter((name) => name in event).map((name) => [name, event[name]]));
  if (Array.isArray(event.calls)) return { ...allowed, calls: event.calls.length };
  if (!('id' in event)) return allowed;
  // A call's id is written by the model or its provider and can hold any words, so its number in the round stands in.
  const { calls } = (actor.getSnapshot() as TurnSnapshot).context.round;
  return { ...allowed, call: calls.findIndex(({ id }) => id === event.id) + 1 };
}

function allowSnapshot({ status, value, context, output }: TurnSnapshot): object {
  const { attempt, failures, spent, round, ending } = context;
  const { stop, cutOff } = round;
  const counts = { attempt, failures, rounds: spent.rounds, tokens: spent.tokens, calls: round.calls.length };
  return { status, value, context: { ...counts, stop, cutOff, ending }, output };
}
