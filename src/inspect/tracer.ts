/** Turns what one turn shows its host into the lines of a trace. It holds nothing from before the open round. */
import { randomUUID } from 'node:crypto';
import type { EventOf, TurnMachineEvent } from '../../machines/events.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { Turn } from '../agent/turn.ts';
import { segmentsOf } from '../messages/blocks.ts';
import type { Content, ToolCall } from '../messages/blocks.ts';
import { totalTokens } from '../messages/draft.ts';
import { clip } from '../messages/quote.ts';
import { firstStep, stepOf } from './step.ts';
import { LONGEST_TEXT } from './trace.ts';
import type { FactOf, TraceFact } from './trace.ts';

type Write = (fact: TraceFact) => void;

export function traceTurn(agent: string, turn: Turn, sink: (line: string) => void): void {
  const stamp = `{"turn":"${randomUUID().slice(-12)}","at":`;
  const write: Write = (fact) => sink(`${stamp}${Date.now()},${JSON.stringify(bounded(fact)).slice(1)}`);
  let snapshot = turn.getSnapshot();
  const errors = new Map<string, string>();
  write({ type: 'turn', id: turn.id, agent });
  write(firstStep(snapshot));

  turn.inspect((inspected) => {
    if (inspected.type !== '@xstate.microstep') return;
    const [taken] = inspected._transitions;
    const [previous, event] = [snapshot, inspected.event as TurnMachineEvent];
    snapshot = inspected.snapshot as TurnSnapshot;
    if (event.type === 'call.settled' && onlyJournalKnows(event, previous))
      write({ type: 'call', id: event.id, verdict: event.status });
    if (taken) write(stepOf(previous, event, taken, snapshot, 'id' in event ? errors.get(event.id) : undefined));
    if (event.type === 'round.built') errors.clear();
  });
  turn.on('*', (event) => {
    if (event.type === 'tool:failed') errors.set(event.callId, event.error);
    traceEvent(event, snapshot, write);
  });
  void turn.result.then(({ status, stopReason, usage, error }) =>
    write({ type: 'end', status, stopReason, tokens: totalTokens(usage), error: error?.message }),
  );
}

/** No tool event tells of a call that an earlier process settled, nor tells an unknown outcome from a failure. */
function onlyJournalKnows({ id, status }: EventOf<'call.settled'>, { context }: TurnSnapshot): boolean {
  return status === 'unknown' || context.round.calls.some((call) => call.id === id && call.journaled === 'settled');
}

function traceEvent(event: TurnEvent, { context }: TurnSnapshot, write: Write): void {
  switch (event.type) {
    case 'stored':
      for (const message of event.messages) {
        if (message.kind !== 'input' && message.kind !== 'notice') continue;
        const { participant, channel } = message.kind === 'input' ? message : {};
        write({ type: 'message', kind: message.kind, text: shown(message.content), participant, channel });
      }
      return;
    case 'response': {
      const { message, providerStop: stop, position } = event;
      write({ type: 'response', model: message.model, stop, position });
      for (const text of segmentsOf(message.content)) write({ type: 'segment', text: text.trim() });
      for (const block of message.content) {
        if (block.type === 'thinking' && block.thinking) write({ type: 'thinking', text: block.thinking });
        if (block.type === 'tool_use') write({ type: 'call', id: block.id, name: block.name, ...argumentsOf(block) });
      }
      return;
    }
    case 'speech':
      return write({ ...event, type: 'words', disposition: 'published' });
    case 'thought':
      return write({ ...event, type: 'words' });
    case 'retry':
      return write({ type: 'retry', error: event.error?.message });
    case 'approval':
      return write({ ...callOf(event), verdict: 'asked', input: event.parent && JSON.stringify(event.input) });
    case 'tool:started':
      // The model's own calls were written with their response.
      return write({ ...callOf(event), verdict: 'started', input: event.parent && JSON.stringify(event.input) });
    case 'tool:completed':
      return write({ ...callOf(event), verdict: 'finished', result: shown(event.content) });
    case 'tool:result_dropped':
      return write({ ...callOf(event), verdict: 'late', result: shown(event.content) });
    case 'tool:failed': {
      const [unstarted, started] = context.ending
        ? (['never_started', 'interrupted'] as const)
        : (['refused', 'failed'] as const);
      return write({
        ...callOf(event),
        ...argumentsOf(event),
        verdict: event.refused ? unstarted : started,
        result: event.error,
      });
    }
    default:
  }
}

function callOf({ callId: id, name, parent }: { callId: string; name: string; parent?: string }): FactOf<'call'> {
  return { type: 'call', id, name, parent };
}

function argumentsOf({
  input,
  unparseableInput,
}: Pick<ToolCall, 'input' | 'unparseableInput'>): Partial<FactOf<'call'>> {
  return unparseableInput === undefined ? { input: JSON.stringify(input) } : { input: unparseableInput, marked: true };
}

function shown(content: string | readonly Content[]): string {
  if (typeof content === 'string') return content;
  return content
    .map((block) =>
      block.type === 'text' ? block.text : `[${block.type === 'image' ? 'an image' : 'a file'}: ${block.mediaType}]`,
    )
    .join('\n');
}

function bounded(fact: Record<string, unknown>): object {
  for (const key in fact) {
    const value = fact[key];
    if (typeof value !== 'string' || value.length <= LONGEST_TEXT) continue;
    const start = clip(value, LONGEST_TEXT);
    if (start !== value) fact[key] = `${start} [cut by the recorder: ${value.length} characters in all]`;
  }
  return fact;
}
