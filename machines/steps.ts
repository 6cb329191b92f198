/**
 * What each named action of the chart does. A step is a pure function: it returns the fields of the context that change,
 * and issues commands through `order`.
 */
import { firstStep, isOpen, isRefusablyMarked, startable } from './calls.ts';
import type { Command } from './commands.ts';
import { NO_ROUND } from './context.ts';
import type { CallState, RoundState, TurnContext } from './context.ts';
import { endingAfterCommit } from './endings.ts';
import type { EventOf, TurnMachineEvent } from './events.ts';

type Change = Partial<TurnContext> | void;
export type Order = (command: Command) => void;
export type Step = (context: TurnContext, event: TurnMachineEvent, order: Order) => Change;

/** A step that the chart uses on one kind of event only. */
function on<Type extends TurnMachineEvent['type']>(
  _type: Type,
  step: (context: TurnContext, event: EventOf<Type>, order: Order) => Change,
): Step {
  return step as Step;
}

function spend({ spent }: TurnContext, tokens = 0): TurnContext['spent'] {
  return { ...spent, tokens: spent.tokens + tokens };
}

function accept(
  context: TurnContext,
  response: EventOf<'response.ended'>,
  cutOff: RoundState['cutOff'],
  order: Order,
): Partial<TurnContext> {
  if (!context.replaying) order({ type: 'keep' });
  const status = cutOff ? 'refused' : 'judging';
  const calls = response.calls.map((call): CallState => ({ ...call, status }));
  const round = { ...NO_ROUND, stop: response.stop, cutOff, calls, providerBusy: response.providerBusy === true };
  return { round, spent: spend(context, response.tokens), failures: 0, overflows: 0, replaying: false };
}

function openCalls(refuseMarked: boolean): Step {
  return on('response.ended', (context, response, order) => {
    const change = accept(context, response, null, order);
    for (const call of response.calls)
      order(firstStep(call, refuseMarked && isRefusablyMarked(call), context.settleOnly));
    return change;
  });
}

/** Sets one call's status, then starts whatever that lets start. */
function advance(context: TurnContext, id: string, status: CallState['status'], order: Order): RoundState {
  const calls = context.round.calls.slice();
  const at = calls.findIndex((call) => call.id === id);
  const updated = { ...(calls[at] as CallState), status };
  // A script can make any number of calls, so each leaves the context once it is settled.
  if (at >= 0 && updated.parent !== undefined && !isOpen(updated)) calls.splice(at, 1);
  else if (at >= 0) calls[at] = updated;
  for (const call of startable(calls, context.policy.concurrency)) {
    order({ type: 'run', id: call.id });
    calls[calls.indexOf(call)] = { ...call, status: 'running' };
  }
  return { ...context.round, calls };
}

export const steps = {
  prepare: (_context, _event, order) => order({ type: 'prepare' }),
  request({ attempt, model, replaying }, _event, order) {
    order(replaying ? { type: 'replay', attempt: attempt + 1 } : { type: 'request', attempt: attempt + 1, model });
    return { attempt: attempt + 1, round: NO_ROUND, compact: null };
  },

  // Responses
  acceptAnswer: on('response.ended', (context, response, order) => accept(context, response, null, order)),
  judgeCalls: openCalls(false),
  refuseMarkedCalls: openCalls(true),
  refuseEveryCall: on('response.ended', (context, response, order) => {
    const { stop } = response;
    const cause = stop === 'max_tokens' || stop === 'context_window' || stop === 'unknown' ? stop : 'open_block';
    const change = accept(context, response, cause, order);
    order({ type: 'refuseAll', cause });
    return change;
  }),
  withholdResults: on('response.ended', (context, { tokens }, order) => {
    order({ type: 'discard' });
    order({ type: 'withhold' });
    return { withheld: true, spent: spend(context, tokens) };
  }),
  route: ({ round }, _event, order) => {
    order({ type: 'route' });
    return { round: { ...round, routed: true } };
  },

  // Failures
  backOff: on('request.failed', (context, { tokens, retryAfterMs }, order) => {
    const failures = context.failures + 1;
    order({ type: 'discard' });
    order({ type: 'wait', failures, retryAfterMs });
    return { failures, spent: spend(context, tokens) };
  }),
  fallBack: on('request.failed', (context, { tokens }, order) => {
    order({ type: 'discard' });
    return { model: context.model + 1, failures: 0, spent: spend(context, tokens) };
  }),
  shortenContext: on('request.failed', (context, { tokens }, order) => {
    order({ type: 'discard' });
    return { compact: 'too_long', overflows: context.overflows + 1, spent: spend(context, tokens) };
  }),

  // Calls
  addCall: on('call.made', ({ round }, { call }, order) => {
    order(firstStep(call, isRefusablyMarked(call), false));
    return { round: { ...round, calls: [...round.calls, { ...call, status: 'judging' }] } };
  }),
  awaitApproval: on('call.asked', (context, { id }, order) => ({
    round: advance(context, id, 'awaiting_approval', order),
  })),
  queueCall: on('call.passed', (context, { id }, order) => ({ round: advance(context, id, 'queued', order) })),
  denyCall: on('call.denied', (context, { id }, order) => {
    order({ type: 'settle', id, as: 'denied' });
    return { round: advance(context, id, 'judging', order) };
  }),
  settleCall: on('call.settled', (context, { id, status, endsTurn }, order) => {
    const skipped = status !== 'refused' && context.round.calls.some((call) => call.id === id && call.role === 'skip');
    const round = advance(context, id, status, order);
    return { round: skipped || endsTurn ? { ...round, toolEnded: true } : round };
  }),

  // The boundary
  build: ({ round }, _event, order) => order({ type: 'build', cutOff: round.cutOff }),
  commit: on('round.built', (context, { timeMs, repeated, answerMismatch }, order) => {
    const before = context.spent;
    const answerRejected = answerMismatch === true && context.round.stop === 'clean' && !context.round.cutOff;
    const round = { ...context.round, answerRejected, committing: true };
    const paused = round.stop === 'pause' && round.calls.length === 0;
    const spent = {
      rounds: before.rounds + 1,
      tokens: before.tokens,
      timeMs,
      repeats: repeated ? before.repeats + 1 : 1,
      answers: before.answers + Number(answerRejected),
      pauses: paused ? before.pauses + 1 : 0,
    };
    const ending = endingAfterCommit({ ...context, round, spent });
    // A provider that is in the middle of its own work rejects anything but results.
    const withSteers = !ending && !paused && !round.providerBusy;
    order({ type: 'commit', rounds: spent.rounds, ending, withCorrection: !ending && answerRejected, withSteers });
    return { round, spent };
  }),
  endAfterCommit: (context) => ({ ending: endingAfterCommit(context) }),
  trimContext: () => ({ compact: 'over_budget' }),
  resume: (_context, _event, order) => order({ type: 'resume' }),
  restart: ({ attempt, model, compact }, _event, order) => order({ type: 'restart', attempt, model, compact }),
  countTokens: on('session.ready', (context, { tokens }) => ({ spent: spend(context, tokens) })),

  // Endings
  stop(_context, _event, order) {
    order({ type: 'halt', because: 'stopped' });
    return { stopRequested: true, ending: { reason: 'stopped' } };
  },
  park(_context, _event, order) {
    order({ type: 'halt', because: 'parked' });
    return { ending: { reason: 'parked' } };
  },
  abandon: on('store.lost', (_context, { superseded }, order) => {
    order({ type: 'halt', because: 'lost' });
    return { ending: { reason: superseded ? 'superseded' : 'error' } };
  }),
  refuse: () => ({ ending: { reason: 'refusal' } }),
  fail: () => ({ ending: { reason: 'error' } }),
  drop({ ending }, _event, order) {
    const reason = ending?.reason;
    order({ type: 'drop', because: reason === 'stopped' || reason === 'refusal' ? reason : 'error' });
  },
  /** The outcome is already settled, but what the turn has not yet posted or started stays that way. */
  halt: (_context, _event, order) => order({ type: 'halt', because: 'stopped' }),
  finish: (_context, _event, order) => order({ type: 'finish' }),
  ignore: (_context, { type }, order) => order({ type: 'ignore', event: type }),
} satisfies Record<string, Step>;

export type StepName = keyof typeof steps;
