/** What each named action of the turn chart does. step.ts says how a step issues commands. */
import { enqueueActions } from 'xstate';
import type { Spent } from '../src/messages/ending.ts';
import { firstStep, isOpen, isRefusablyMarked, startable } from './calls.ts';
import { NO_ROUND } from './context.ts';
import type { CallFacts, CallState, RoundState, TurnContext } from './context.ts';
import { cutOffCause, lastRound, outputOf } from './endings.ts';
import type { EventOf, TurnMachineEvent as Event } from './events.ts';
import type { GuardName } from './guards.ts';
import { allowance, isAboutSize, nextRepair } from './repair.ts';
import { toActions } from './step.ts';
import type { Action, Issue, Step } from './step.ts';

type TurnStep = Step<TurnContext, Event>;
type Change = Partial<TurnContext>;

/** A step that the chart uses on one kind of event only. */
function on<Type extends Event['type']>(_type: Type, step: Step<TurnContext, EventOf<Type>>): TurnStep {
  return step as TurnStep;
}

function spend({ spent }: TurnContext, tokens = 0): Spent {
  return { ...spent, tokens: spent.tokens + tokens };
}

/** Counts what the event says was spent on the way to it. */
function charged(context: TurnContext, event: Event): TurnContext {
  const { tokens = 0, requests = 0 } = event as { tokens?: number; requests?: number };
  const repair = context.repair && { ...context.repair, requests: context.repair.requests + requests };
  return { ...context, repair, spent: spend(context, tokens) };
}

function makesPrivate({ policy }: TurnContext, { role }: CallFacts): boolean {
  return role !== undefined && policy.privateRoles.includes(role);
}

function accept(
  context: TurnContext,
  response: EventOf<'response.ended'>,
  issue: Issue<TurnContext>,
  verdict: Partial<RoundState> = {},
): Change {
  if (!context.replaying) issue({ type: 'keep', cured: context.repair?.cause });
  const status = verdict.cutOff ? 'refused' : 'judging';
  const round: RoundState = {
    ...NO_ROUND,
    stop: response.stop,
    calls: response.calls.map((call) => ({ ...call, status })),
    providerBusy: response.providerBusy === true,
    speaks: response.hasWords === true && !response.calls.some((call) => makesPrivate(context, call)),
    ...verdict,
  };
  return { round, spent: spend(context, response.tokens), failures: 0, repair: null, replaying: false };
}

function openCalls(refuseMarked: boolean): TurnStep {
  return on('response.ended', (context, response, issue) => {
    const change = accept(context, response, issue);
    for (const call of response.calls)
      issue(firstStep(call, refuseMarked && isRefusablyMarked(call), context.windingUp));
    return change;
  });
}

/** Sets one call's status, then starts whatever that lets start. */
function advance(context: TurnContext, id: string, status: CallState['status'], issue: Issue<TurnContext>): RoundState {
  const calls: CallState[] = [];
  for (const call of context.round.calls) {
    if (call.id === id) {
      const updated = { ...call, status };
      // A script can make any number of calls, so each leaves the context once it is settled.
      if (call.parent === undefined || isOpen(updated)) calls.push(updated);
    } else if (status === 'failed' && call.parent === id) {
      // A call that has failed or timed out takes its own calls with it, since nobody is left to act on them.
      issue({ type: 'settle', id: call.id, as: 'interrupted' });
      calls.push({ ...call, status: 'judging' });
    } else calls.push(call);
  }
  for (const call of startable(calls, context.policy.concurrency)) {
    issue({ type: 'run', id: call.id });
    calls[calls.indexOf(call)] = { ...call, status: 'running' };
  }
  return { ...context.round, calls, waits: false };
}

function withCall({ round }: TurnContext, call: CallFacts): RoundState {
  return { ...round, waits: false, calls: [...round.calls, { ...call, status: 'judging' }] };
}

function spentAfter({ spent }: TurnContext, round: RoundState, built: EventOf<'round.built'>): Spent {
  const { calls, mistake } = round;
  const allRefused = calls.length > 0 ? calls.every(({ status }) => status === 'refused') : mistake === 'call';
  return {
    timeMs: built.timeMs,
    repeats: built.repeated ? spent.repeats + 1 : 1,
    answers: spent.answers + Number(mistake === 'answer'),
    refusedRounds: allRefused ? spent.refusedRounds + 1 : 0,
    pauses: round.stop === 'pause' && calls.length === 0 ? spent.pauses + 1 : 0,
    rounds: spent.rounds + 1,
    // Sub-agents' tokens come in only here.
    tokens: Math.max(spent.tokens, built.tokens ?? 0),
  };
}

const onTransition = {
  proceed() {},
  ignore: (_context, { type }, issue) => issue({ type: 'ignore', event: type }),

  // Responses
  acceptAnswer: on('response.ended', accept),
  judgeCalls: openCalls(false),
  refuseMarkedCalls: openCalls(true),
  refuseEveryCall: on('response.ended', (context, response, issue) => {
    const cutOff = cutOffCause(response) ?? 'unknown';
    const change = accept(context, response, issue, { cutOff });
    issue({ type: 'refuseAll', cause: cutOff });
    return change;
  }),
  askForProperCall: on('response.ended', (context, response, issue) => {
    // After a cut-off the words are suppressed all the same, but no request follows.
    const change = accept(context, response, issue, { routed: true, mistake: cutOffCause(response) ? null : 'call' });
    issue({ type: 'route', suppress: true });
    return change;
  }),

  // Failures
  backOff: on('request.failed', (context, { tokens, retryAfterMs }, issue) => {
    const failures = context.failures + 1;
    issue({ type: 'discard' });
    issue({ type: 'wait', failures, retryAfterMs });
    return { failures, spent: spend(context, tokens) };
  }),
  fallBack: on('request.failed', (context, { tokens }, issue) => {
    issue({ type: 'discard' });
    // What was tried for one model proves nothing about another. A summary that is due is simply asked of the next.
    if (!context.due) issue({ type: 'undoRepair' });
    const repair = context.due ? context.repair : null;
    return { model: context.model + 1, failures: 0, repair, spent: spend(context, tokens) };
  }),

  // Repairs
  tryRemedy(context, event, issue) {
    if (event.type === 'request.failed' || event.type === 'response.ended') issue({ type: 'discard' });
    const before = charged(context, event);
    return { ...before, repair: nextRepair(before, event) ?? null, due: 'remedy' };
  },
  dropUnsummarized: (context, event) => ({ ...charged(context, event), due: 'drop', failures: 0 }),
  useRemedy: (context, event) => ({ ...charged(context, event), due: null }),
  withholdMessage(context, event, issue) {
    issue({ type: 'withholdMessage', because: 'rejected', evenIfRead: false });
    return { ...charged(context, event), ending: { reason: 'error' } };
  },

  // Calls
  addCall: on('call.made', (context, { call }, issue) => {
    issue(firstStep(call, isRefusablyMarked(call), false));
    return { round: { ...withCall(context, call), speaks: context.round.speaks && !makesPrivate(context, call) } };
  }),
  refuseLateCall: on('call.made', (context, { call }, issue) => {
    issue({ type: 'settle', id: call.id, as: 'too_late' });
    return { round: withCall(context, call) };
  }),
  awaitApproval: on('call.asked', (context, { id }, issue) => {
    issue({ type: 'ask', id });
    return { round: advance(context, id, 'awaiting_approval', issue) };
  }),
  judgeAgain: on('call.cleared', (context, { id }, issue) => {
    issue({ type: 'judge', id, marked: false });
    return { round: advance(context, id, 'judging', issue) };
  }),
  noteWaiting: on('call.delegated', ({ round }, { id, waiting }) => ({
    round: { ...round, waits: false, calls: round.calls.map((call) => (call.id === id ? { ...call, waiting } : call)) },
  })),
  queueCall: on('call.passed', (context, { id }, issue) => ({ round: advance(context, id, 'queued', issue) })),
  denyCall: on('call.denied', (context, { id }, issue) => {
    issue({ type: 'settle', id, as: 'denied' });
    return { round: advance(context, id, 'judging', issue) };
  }),
  settleCall: on('call.settled', (context, { id, status, endsTurn }, issue) => {
    const skipped = status !== 'refused' && context.round.calls.some((call) => call.id === id && call.role === 'skip');
    const round = advance(context, id, status, issue);
    return { round: skipped || endsTurn ? { ...round, toolEnded: true } : round };
  }),

  // Parking
  giveGrace: on('park', (_context, { graceMs }, issue) => issue({ type: 'giveGrace', ms: graceMs })),
  noteSettled: on('call.settled', ({ round }, { id, status }) => ({
    round: {
      ...round,
      calls: round.calls.flatMap((call) => (call.id !== id ? call : call.parent ? [] : { ...call, status })),
    },
  })),
  /** A tool that can be run again waits for its call, which whoever resumes the turn will make. Any other is refused it. */
  holdCall: on('call.made', (context, { call }, issue) => {
    const canWait = context.round.calls.some(({ id, idempotent }) => id === call.parent && idempotent);
    if (!canWait) issue({ type: 'settle', id: call.id, as: 'interrupted' });
    return { round: withCall(context, call) };
  }),
  parkLater: () => ({ parkRequested: true }),

  // The boundary
  commit: on('round.built', (context, built, issue) => {
    const round = { ...context.round, committing: true };
    if (built.answerMismatch && round.stop === 'clean' && !round.cutOff) round.mistake ??= 'answer';
    const spent = spentAfter(context, round, built);
    round.last = lastRound({ ...context, round, spent }, built);
    const ending = round.last?.ending ?? null;
    // A provider that is in the middle of its own work rejects anything but results.
    const withSteers = !ending && spent.pauses === 0 && !round.providerBusy;
    issue({ type: 'commit', spent, ending, correction: ending ? null : round.mistake, withSteers });
    return { round, spent };
  }),
  endWithRound: ({ round }) => ({ ending: round.last?.ending ?? null }),
  resume: (_context, _event, issue) => issue({ type: 'resume' }),

  // Endings
  stop(_context, _event, issue) {
    issue({ type: 'halt', because: 'stopped' });
    return { stopRequested: true, ending: { reason: 'stopped' } };
  },
  /** The outcome stands, but what the turn has not yet posted stays that way. */
  stopLate(_context, _event, issue) {
    issue({ type: 'halt', because: 'stopped' });
    return { stopRequested: true };
  },
  endByHook: () => ({ ending: { reason: 'hook_ended' } }),
  windUp: () => ({ ending: { reason: 'stopped' } }),
  park(_context, _event, issue) {
    issue({ type: 'halt', because: 'parked' });
    return { ending: { reason: 'parked' } };
  },
  loseStore: on('store.lost', (_context, { superseded, busy }, issue) => {
    issue({ type: 'halt', because: 'lost' });
    return { ending: { reason: busy ? 'busy' : superseded ? 'superseded' : 'error' } };
  }),
  // Repeating words that were refused would get the next request refused too, so only calls are told.
  refuse: on('response.ended', (context, { calls, tokens }, issue) => {
    // With the results already withheld in vain, it is the task itself that the provider declines.
    issue({ type: 'withholdMessage', because: 'refused', evenIfRead: context.repair?.cause === 'refusal' });
    const round = { ...NO_ROUND, worthTelling: calls.length > 0 };
    return { ending: { reason: 'refusal' }, round, spent: spend(context, tokens) };
  }),
  fail: (context, event) => ({
    ...charged(context, event),
    ending: { reason: 'error' },
    round: { ...context.round, worthTelling: 'partial' in event && event.partial === true },
  }),
} satisfies Record<string, TurnStep>;

const route: TurnStep = ({ round }, _event, issue) => {
  issue({ type: 'route', suppress: false });
  return { round: { ...round, routed: true } };
};

const onEntry = {
  prepare: (_context, _event, issue) => issue({ type: 'prepare' }),
  request({ attempt, model, replaying, windingUp }, _event, issue) {
    issue(
      replaying
        ? { type: 'replay', attempt: attempt + 1, toRun: !windingUp }
        : { type: 'request', attempt: attempt + 1, model },
    );
    return { attempt: attempt + 1, round: NO_ROUND };
  },
  route,
  build(context, event, issue) {
    const change = context.round.routed ? undefined : route(context, event, issue);
    issue({ type: 'build', cutOff: context.round.cutOff });
    return change;
  },
  restart({ attempt, model, repair, due }, _event, issue) {
    if (!due || !repair || repair.trying === 'diagnose') return issue({ type: 'restart', attempt, model });
    const summaries = due === 'drop' ? 0 : Math.max(allowance(repair), 1);
    issue({ type: 'restart', attempt, model, repair: { remedy: repair.trying, onTop: repair.onTop, summaries } });
  },
  diagnose({ model, repair }, _event, issue) {
    issue({ type: 'diagnose', model, onTop: !!repair?.onTop, blameTools: !!repair && !isAboutSize(repair.cause) });
  },
  announceWait({ round }, _event, issue) {
    issue({ type: 'announceWait' });
    return { round: { ...round, waits: true } };
  },
  dropWithNotice({ stopRequested, ending }, _event, issue) {
    const notice = stopRequested ? 'interrupted' : ending?.reason === 'refusal' ? 'refused' : 'failed';
    issue({ type: 'drop', notice });
  },
  dropSilently: (_context, _event, issue) => issue({ type: 'drop', notice: null }),
  finalize(context, _event, issue) {
    const { status, stopReason } = outputOf(context);
    issue({ type: 'finalize', park: stopReason === 'parked', withReceipt: status === 'completed' });
  },
  finish: (_context, _event, issue) => issue({ type: 'finish' }),
} satisfies Record<string, TurnStep>;

const entries = toActions<TurnContext, Event, keyof typeof onEntry>('entry', onEntry);

/** An action that a guard chooses, for a decision that changes no state. */
function either(guard: GuardName, then: keyof typeof entries, otherwise?: typeof then): Action<TurnContext, Event> {
  return enqueueActions<TurnContext, Event, undefined, Event, never, never, never, never, never>(
    ({ check, enqueue }) => {
      const chosen = check(guard as never) ? then : otherwise;
      if (chosen) enqueue(entries[chosen]);
    },
  );
}

export const actions = {
  ...toActions<TurnContext, Event, keyof typeof onTransition>('transition', onTransition),
  ...entries,
  routeIfDecided: either('wordsAreDecided', 'route'),
  announceIfWaiting: either('onlyAwaitsHost', 'announceWait'),
  drop: either('dropIsTold', 'dropWithNotice', 'dropSilently'),
};
