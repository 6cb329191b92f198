/** Turns what one turn shows its host into the records of a trace. */
import { randomUUID } from 'node:crypto';
import { DEFAULT_POLICY } from '../../machines/context.ts';
import type { TurnPolicy } from '../../machines/context.ts';
import type { EventOf, TurnMachineEvent } from '../../machines/events.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import type { TurnEvent } from '../agent/events.ts';
import { sentBy } from '../agent/handle.ts';
import type { Turn } from '../agent/turn.ts';
import { segmentsOf } from '../messages/blocks.ts';
import type { ResponseBlock, ToolCall } from '../messages/blocks.ts';
import { totalTokens } from '../messages/draft.ts';
import type { InputMessage, NoticeMessage } from '../messages/messages.ts';
import { label } from '../messages/quote.ts';
import type { Activity } from './activity.ts';
import { shown } from './parts.ts';
import type { RequestLog, RequestSink } from './request-log.ts';
import { firstStep, stepOf } from './step.ts';
import { bounded, LONGEST_PART, LONGEST_TEXT } from './trace.ts';
import type { FactOf, TraceFact, TraceRecord } from './trace.ts';

export interface Sink extends RequestSink {
  write(this: void, record: TraceRecord): unknown;
  activity?: Activity;
}

/** What the turns of one agent share. */
export interface Origin {
  about: Pick<FactOf<'turn'>, 'agent' | 'conversation' | 'recording'>;
  sink: Sink;
  requests: RequestLog;
  /** The message that waits in the queue for a turn. */
  queued(turn: Turn): InputMessage | undefined;
  /** Has a sub-agent's turn traced, and gives its key. */
  adopt(turn: Turn, name: string): string;
}

export const newKey = (): string => randomUUID().slice(-12);

export class Tracer {
  readonly key = newKey();
  readonly #turn: Turn;
  readonly #origin: Origin;
  /** Of the open round's calls: what the agent is told of those that failed, their arguments as they arrived, and those that its response held. */
  readonly #errors = new Map<string, string>();
  readonly #written = new Map<string, string>();
  readonly #told = new Set<string>();
  #snapshot: TurnSnapshot;
  /** The guard that chose each remedy. Listeners hear of one only when it has worked. */
  readonly #chosenBy = new Map<string, string>();
  #hasInput = false;

  constructor(turn: Turn, origin: Origin) {
    this.#turn = turn;
    this.#origin = origin;
    this.#snapshot = turn.getSnapshot();
  }

  start(): void {
    const turn = this.#turn;
    this.#write({ type: 'turn', id: turn.id, ...this.#origin.about, policy: ownPolicy(this.#snapshot.context.policy) });
    this.#write(firstStep(this.#snapshot));
    turn.inspect((inspected) => {
      if (inspected.type !== '@xstate.microstep') return;
      const [taken] = inspected._transitions;
      const [previous, event] = [this.#snapshot, inspected.event as TurnMachineEvent];
      const next = (this.#snapshot = inspected.snapshot as TurnSnapshot);
      if (event.type === 'call.settled' && onlyJournalKnows(event, previous))
        this.#write({ type: 'call', id: event.id, verdict: event.status });
      if (!taken) return;
      if (previous.matches('preparing') && next.context.ending) this.#endedInQueue();
      const step = stepOf(previous, event, taken, next, 'id' in event ? this.#errors.get(event.id) : undefined);
      const { repair } = next.context;
      if (step.guard && repair && repair !== previous.context.repair) this.#chosenBy.set(repair.trying, step.guard);
      this.#write(step);
    });
    turn.on('*', (event) => {
      this.#origin.sink.activity?.hear(this.key, event);
      this.#hear(event);
    });
    void turn.result.then(({ status, stopReason, usage, error }) =>
      this.#write({ type: 'end', status, stopReason, tokens: totalTokens(usage), error: error?.message }),
    );
  }

  #write(fact: TraceFact): void {
    const record: Record<string, unknown> = { turn: this.key, at: Date.now(), ...fact };
    for (const key in record) {
      const value = record[key];
      if (typeof value === 'string') record[key] = bounded(value, fact.type === 'part' ? LONGEST_PART : LONGEST_TEXT);
    }
    this.#origin.sink.write(record as TraceRecord);
  }

  #hear(event: TurnEvent): void {
    switch (event.type) {
      case 'stored':
        for (const message of event.messages)
          if (message.kind === 'input' || message.kind === 'notice') this.#message(message.kind, message);
        return;
      case 'request':
        return this.#request(event);
      case 'tool:input':
        return void this.#written.set(event.callId, (this.#written.get(event.callId) ?? '') + event.delta);
      case 'response':
        this.#write({
          type: 'response',
          model: event.message.model,
          stop: event.providerStop,
          position: event.position,
        });
        return this.#blocks(event.message.content);
      case 'speech':
        return this.#write({ ...event, type: 'words', disposition: 'published' });
      case 'thought':
        return this.#write({ ...event, type: 'words' });
      case 'retry':
        return this.#write({ type: 'retry', error: event.error?.message });
      case 'repaired': {
        const text = `From now on the context is sent with ${event.remedies.join(' and ')}.`;
        return this.#write({ type: 'decision', kind: 'repair', text, guard: this.#guardsOf(event.remedies) });
      }
      case 'compacted': {
        const text = `The context was shortened by ${event.remedies.join(' and ')}, and holds the history from position ${event.from} on.`;
        return this.#write({ type: 'decision', kind: 'compaction', text, guard: this.#guardsOf(event.remedies) });
      }
      case 'hook': {
        const text =
          event.hook === 'beforeRequest'
            ? `beforeRequest set ${event.changed.join(', ')}.`
            : `beforeCall said “${event.decision}” of the call to ${this.#nameOf(event.callId)}.`;
        return this.#write({ type: 'decision', kind: 'hook', text });
      }
      case 'usage':
        // A sub-agent's requests are in its own records.
        if (event.parent !== undefined) return;
        return this.#write({ type: 'usage', model: event.model, purpose: event.purpose, ...event.usage });
      case 'child': {
        const child = this.#origin.adopt(event.turn, this.#nameOf(event.callId));
        return this.#write({ type: 'child', call: event.callId, child });
      }
      case 'approval':
        // One that a sub-agent passes up is in its own records.
        if (!this.#snapshot.context.round.calls.some(({ id }) => id === event.callId)) return;
        return this.#write({ ...nestedCallOf(event), verdict: 'asked', external: event.external });
      case 'tool:started':
        return this.#write({ ...nestedCallOf(event), verdict: 'started' });
      case 'tool:completed':
        return this.#write({ ...callOf(event), verdict: 'finished', result: shown(event.content) });
      case 'tool:result_dropped':
        return this.#write({ ...callOf(event), verdict: 'late', result: shown(event.content) });
      case 'tool:failed': {
        this.#errors.set(event.callId, event.error);
        const [unstarted, started] = this.#snapshot.context.ending
          ? (['never_started', 'interrupted'] as const)
          : (['refused', 'failed'] as const);
        const verdict = event.refused ? unstarted : started;
        // The arguments of a call that no response of this turn told of would otherwise be missing.
        const given = this.#told.has(event.callId) ? {} : this.#argumentsOf(event.callId, event);
        return this.#write({ ...callOf(event), ...given, verdict, result: event.error });
      }
      default:
    }
  }

  #message(kind: FactOf<'message'>['kind'], message: InputMessage | NoticeMessage): void {
    const { participant, channel } = message.kind === 'input' ? message : {};
    this.#hasInput ||= message.kind === 'input';
    this.#write({ type: 'message', kind, text: shown(message.content), participant, channel });
  }

  #endedInQueue(): void {
    const message = this.#hasInput ? undefined : this.#origin.queued(this.#turn);
    if (message) this.#message('queued', message);
  }

  #guardsOf(remedies: readonly string[]): string | undefined {
    return [...new Set(remedies.flatMap((remedy) => this.#chosenBy.get(remedy) ?? []))].join(', ') || undefined;
  }

  #nameOf(callId: string): string {
    return label(this.#snapshot.context.round.calls.find(({ id }) => id === callId)?.name ?? callId);
  }

  #request({ provider, model, attempt }: TurnEvent & { type: 'request' }): void {
    this.#errors.clear();
    this.#written.clear();
    this.#told.clear();
    const sent = sentBy(this.#turn);
    const request = { id: `${this.key}.${attempt}`, provider, model };
    if (sent) for (const fact of this.#origin.requests.factsOf(this.key, request, sent)) this.#write(fact);
  }

  /** In the order that they were written. */
  #blocks(blocks: readonly ResponseBlock[]): void {
    let from = 0;
    for (const [index, block] of [...blocks, undefined].entries()) {
      if (block?.type === 'text') continue;
      for (const text of segmentsOf(blocks.slice(from, index))) this.#write({ type: 'segment', text: text.trim() });
      from = index + 1;
      if (block?.type === 'thinking' && block.thinking) this.#write({ type: 'thinking', text: block.thinking });
      if (block?.type !== 'tool_use') continue;
      this.#told.add(block.id);
      this.#write({ type: 'call', id: block.id, name: block.name, ...this.#argumentsOf(block.id, block) });
    }
  }

  #argumentsOf(id: string, call: Pick<ToolCall, 'input' | 'unparseableInput' | 'inexact'>): Partial<FactOf<'call'>> {
    if (call.unparseableInput !== undefined) return { input: call.unparseableInput, marked: true };
    const json = JSON.stringify(call.input);
    if (!call.inexact) return { input: json };
    // Parsing has rounded a long number. Only the text that arrived has all its digits, and not every model streams it.
    return { input: this.#written.get(id) ?? `${json} [rounded by parsing: ${call.inexact.join(', ')}]` };
  }
}

/** No tool event tells of a call that an earlier process settled, nor tells an unknown outcome from a failure. */
function onlyJournalKnows({ id, status }: EventOf<'call.settled'>, { context }: TurnSnapshot): boolean {
  return status === 'unknown' || context.round.calls.some((call) => call.id === id && call.journaled === 'settled');
}

function callOf({ callId: id, name, parent }: { callId: string; name: string; parent?: string }): FactOf<'call'> {
  return { type: 'call', id, name, parent };
}

/** The model's own calls had their input written with their response. */
function nestedCallOf(event: Parameters<typeof callOf>[0] & { input: unknown }): FactOf<'call'> {
  return { ...callOf(event), input: event.parent && JSON.stringify(event.input) };
}

function ownPolicy({ limits, concurrency, retries, fallbacks, compacts }: TurnPolicy): FactOf<'turn'>['policy'] {
  const unlike = (given: object, usual: object): object | undefined => {
    const own = Object.entries(given).filter(([key, value]) => value !== Reflect.get(usual, key));
    return own.length > 0 ? Object.fromEntries(own) : undefined;
  };
  const allOff = Object.fromEntries(Object.keys(DEFAULT_POLICY.limits).map((name) => [name, 0]));
  const ownLimits = unlike({ ...allOff, ...limits }, DEFAULT_POLICY.limits);
  return unlike({ concurrency, retries, fallbacks, compacts, ...(ownLimits && { limits: ownLimits }) }, DEFAULT_POLICY);
}
