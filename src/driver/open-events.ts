import type { TurnEvent } from '../agent/events.ts';
import { roundEvents } from './catch-up.ts';
import type { TurnRun } from './turn.ts';

/** What a listener would have heard of the round that is open. */
export function openEvents(turn: TurnRun): TurnEvent[] {
  const { open, requests, poster, wait } = turn;
  const position = turn.conversation.context.length;
  const { arriving } = requests;
  if (arriving !== undefined) {
    const { provider, id: model } = requests.audience.model;
    const shown = poster.shown(position);
    return [
      { type: 'request', provider, model, attempt: 0 },
      ...(arriving ? [{ type: 'text', text: arriving } as const] : []),
      ...(shown ? [{ type: 'speech:delta', text: shown } as const] : []),
    ];
  }
  // A recovered round is told of as it is replayed.
  if (!open || open.attempt === 0) return [];
  const events = roundEvents(open.round, position, poster.shown(position));
  return wait ? [...events, wait] : events;
}
