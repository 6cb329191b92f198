/** Tells someone who comes late what a turn has done so far, as the events that they would have heard. */
import type { TurnEvent } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Settings } from '../agent/settings.ts';
import type { TurnFact, UnfinishedTurn } from '../conversation/journal.ts';
import { callsOf } from '../messages/blocks.ts';
import { noUsage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';
import { noDelivery } from '../speech/receipt.ts';
import type { TurnStanding } from './reach.ts';
import { approvalOf, Round } from './round.ts';
import { outcomeEvent, startEvent } from './tool-events.ts';
import { journaledRound, shownRoundsOf } from './transcript.ts';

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
  const shown = shownRoundsOf(settings, messages);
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

/** What the store says of a turn that is parked or over, from position `from` to an `end`. */
export async function remainingEvents(
  settings: Settings,
  turn: TurnFact,
  from: number,
  { unfinished, length, state }: TurnStanding,
): Promise<TurnEvent[]> {
  const last = state.lastTurn?.id === turn.id ? state.lastTurn : undefined;
  const events = await storedEvents(settings, from, last?.end ?? length);
  if (unfinished) {
    const { usage = noUsage(), byModel: usageByModel = {}, rounds = 0 } = unfinished.progress ?? {};
    const result: TurnResult = {
      ...unknownResult(),
      status: 'stopped',
      stopReason: 'parked',
      usage,
      usageByModel,
      rounds,
    };
    return [...events, ...parkedEvents(unfinished, length), { type: 'end', result }];
  }
  const own = last ? events : untilNextInput(events, from === turn.position);
  return [...own, { type: 'end', result: { ...unknownResult(), ...last?.result, speech: finalSpeech(own) } }];
}

function parkedEvents(unfinished: UnfinishedTurn, position: number): TurnEvent[] {
  const open = journaledRound(unfinished, position);
  if (!open) return [];
  const events = roundEvents(open.round, position, open.text);
  const approvals = open.round.pendingApprovals();
  return approvals.length > 0 ? [...events, { type: 'waiting', approvals, canPark: true }] : events;
}

/** Once a later turn has been, the history alone says how far this one went: to the next input that is no steer. */
function untilNextInput(events: TurnEvent[], fromStart: boolean): TurnEvent[] {
  let before: Message['kind'] | undefined = fromStart ? 'input' : undefined;
  for (const [at, event] of events.entries()) {
    if (event.type !== 'stored') continue;
    const kind = event.messages.at(-1)?.kind;
    if (kind === 'input' && before !== 'input' && before !== 'results') return events.slice(0, at);
    before = kind;
  }
  return events;
}

function finalSpeech(events: readonly TurnEvent[]): string {
  const final = events.findLast((event) => event.type === 'response');
  const spoken = events.findLast((event) => event.type === 'speech');
  return final && spoken?.position === final.position && callsOf(final.message.content).length === 0 ? spoken.text : '';
}

function unknownResult(): TurnResult {
  return {
    status: 'completed',
    stopReason: 'unknown',
    speech: '',
    delivery: noDelivery(),
    usage: noUsage(),
    usageByModel: {},
    rounds: 0,
  };
}
