import { isOpen } from '../../machines/calls.ts';
import type { CallState, TurnContext } from '../../machines/context.ts';
import type { EventOf, TurnMachineEvent } from '../../machines/events.ts';
import { stateName } from '../../machines/state-name.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import type { StateName } from './stepper/trace.ts';

const CALL = { id: 'call_1', name: 'sample' };

/** One for each guard of the repair ladder. */
const REJECTIONS: Pick<EventOf<'request.failed'>, 'failure' | 'remedies'>[] = [
  { failure: 'rejected' },
  { failure: 'thinking_rejected', remedies: ['dropThinking'] },
  { failure: 'media_rejected', remedies: ['dropNewMedia'] },
  { failure: 'tool_rejected', remedies: ['dropNamedTools'] },
  { failure: 'context_too_long', remedies: ['summarize'] },
  { failure: 'context_too_long', remedies: ['withholdResults'] },
  { failure: 'context_too_long' },
];

function responses({ attempt }: TurnContext): TurnMachineEvent[] {
  const answer: EventOf<'response.ended'> = { type: 'response.ended', attempt, stop: 'clean', calls: [], tokens: 0 };
  const last = [answer, fatal(attempt), { type: 'request.declined', attempt } as const];
  // Only the first request can lead to another, which is what keeps the graph finite.
  if (attempt > 1) return last;
  return [
    ...last,
    { ...answer, calls: [CALL] },
    { ...answer, calls: [{ ...CALL, marker: 'not_json' }] },
    { ...answer, calls: [CALL], stop: 'max_tokens' },
    { ...answer, miswritten: true },
    { ...answer, stop: 'refusal' },
    { ...fatal(attempt), failure: 'transient' },
    { ...answer, stop: 'refusal', remedies: ['withholdStaged'] },
    ...REJECTIONS.map((rejection) => ({ ...fatal(attempt), ...rejection })),
  ];
}

function fatal(attempt: number): EventOf<'request.failed'> {
  return { type: 'request.failed', attempt, failure: 'fatal', tokens: 0 };
}

function aboutCall({ id, status, marker, waiting }: CallState, { attempt, commands }: TurnContext): TurnMachineEvent[] {
  const news = (...types: `call.${'asked' | 'passed' | 'cleared' | 'approved' | 'denied'}`[]): TurnMachineEvent[] =>
    types.map((type) => ({ type, attempt, id }));
  const settled = { type: 'call.settled', attempt, id } as const;
  if (status === 'awaiting_approval') return news('call.approved', 'call.cleared', 'call.denied');
  if (status !== 'judging') {
    const delegated = { type: 'call.delegated', attempt, id, waiting: waiting ? null : 'parkable' } as const;
    return [...(['finished', 'failed'] as const).map((status) => ({ ...settled, status })), delegated];
  }
  const isDoomed = marker !== undefined || commands.some(({ type }) => type === 'settle');
  return isDoomed ? [{ ...settled, status: 'refused' }] : news('call.passed', 'call.asked');
}

function aboutCalls(context: TurnContext): TurnMachineEvent[] {
  return context.round.calls.filter(isOpen).flatMap((call) => aboutCall(call, context));
}

const FROM_DRIVER: Partial<Record<StateName, (context: TurnContext) => TurnMachineEvent[]>> = {
  preparing: () => [{ type: 'prepared', contextTokens: 0 }],
  streaming: responses,
  waiting_for_tools: aboutCalls,
  'boundary.ready': () => [{ type: 'round.built', timeMs: 0, repeated: false }],
  'boundary.committing': () =>
    [true, false].map((sessionContinues) => ({ type: 'round.committed', contextTokens: 0, sessionContinues })),
  resuming: () => [{ type: 'session.ready' }],
  restarting: ({ attempt }) => [{ type: 'session.ready' }, fatal(attempt)],
  diagnosing: () =>
    (['history', 'message', 'unknown'] as const).map((culprit) => ({
      type: 'diagnosed',
      culprit,
      tokens: 0,
      remedies: ['summarizeAll'],
    })),
  parking: (context) => [...aboutCalls(context), { type: 'grace.elapsed' }],
  backoff: () => [{ type: 'backoff.elapsed' }],
  dropped: () => [{ type: 'round.dropped' }],
  finalizing: () => [{ type: 'finalized' }],
};

/** The `events` option with which `xstate/graph` reaches every state of `turnMachine`, in turns of up to two requests. */
export function sampleEvents({ value, context }: Pick<TurnSnapshot, 'value' | 'context'>): TurnMachineEvent[] {
  const own = FROM_DRIVER[stateName(value) as StateName]?.(context);
  return own
    ? [
        ...own,
        { type: 'stop' },
        { type: 'close' },
        { type: 'park', graceMs: 0 },
        { type: 'store.lost', superseded: false },
      ]
    : [];
}
