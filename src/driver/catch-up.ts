/** Tells someone who comes late what a turn has done so far, as the events that they would have heard. */
import type { TurnEvent } from '../agent/events.ts';
import type { Settings } from '../agent/settings.ts';
import { noUsage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';
import { shownRounds } from '../messages/transcript.ts';
import { approvalOf, Round } from './round.ts';
import { outcomeEvent, startEvent } from './tool-events.ts';
import { isPublicIn } from './transcript.ts';

export function roundEvents(round: Round, position: number, published: string): TurnEvent[] {
  const message = round.message();
  const { provider, model, providerStop } = round.response;
  const events: TurnEvent[] = [{ type: 'request', provider, model, attempt: 0 }];
  for (const block of message.content) {
    if (block.type === 'text') events.push({ type: 'text', text: block.text });
    else if (block.type === 'thinking') events.push({ type: 'thinking', text: block.thinking });
  }
  events.push({ type: 'response', message, providerStop, usage: noUsage(), position });
  if (published)
    events.push(
      { type: 'speech:delta', text: published },
      { type: 'speech', text: published, channel: undefined, position },
    );
  for (const record of round.records.values()) {
    const { shown, decision, started, outcome } = record;
    if (shown !== undefined && !decision && !outcome) events.push({ type: 'approval', ...approvalOf(record) });
    if (started) events.push(startEvent(record));
    if (outcome) events.push(outcomeEvent(record, outcome));
  }
  return events;
}

/** For the history from position `from` up to `to`. */
export async function storedEvents(settings: Settings, from: number, to: number): Promise<TurnEvent[]> {
  const messages = await settings.store.history(settings.conversation, { from, limit: Math.max(to - from, 0) });
  const shown = shownRounds(messages, isPublicIn(settings));
  return messages.flatMap((message, index): TurnEvent[] => {
    if (message.kind === 'results') return [];
    if (message.kind !== 'response') return [{ type: 'stored', messages: [message] }];
    const next = messages[index + 1];
    const results = next?.kind === 'results' ? next : undefined;
    const { text = '', calls = [] } = shown.get(index) ?? {};
    const round = Round.stored(message, results?.content ?? [], (id) => !calls.some(({ callId }) => callId === id));
    const stored: Message[] = results ? [message, results] : [message];
    return [...roundEvents(round, from + index, text), { type: 'stored', messages: stored }];
  });
}
