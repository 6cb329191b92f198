/** Every decision that the turn chart makes, by name. Each is a pure function of the context and the event. */
import { awaitsHost, canBeLeft, isBackToWait, isOpen, isRefusablyMarked, working } from './calls.ts';
import type { EndingRule, TurnContext } from './context.ts';
import { cutOffCause, outputOf } from './endings.ts';
import type { EventOf, TurnMachineEvent } from './events.ts';
import { nextRepair } from './repair.ts';
import type { Repair } from './repair.ts';

type Guard = (args: { context: TurnContext; event: TurnMachineEvent }) => boolean;

function when<Type extends TurnMachineEvent['type']>(
  type: Type,
  holds: (event: EventOf<Type>, context: TurnContext) => boolean,
): Guard {
  return ({ context, event }) => event.type === type && holds(event as EventOf<Type>, context);
}

function endedBy(rule: EndingRule): Guard {
  return ({ context }) => context.round.last?.rule === rule;
}

/** Holds if the next step of the ladder (repair.ts) is one of these. */
function nextIs(...rungs: Repair['trying'][]): Guard {
  return ({ context, event }) => {
    const repair = nextRepair(context, event);
    return repair !== undefined && rungs.includes(repair.trying);
  };
}

const holdsCalls = ({ calls, openBlock }: EventOf<'response.ended'>): boolean => calls.length > 0 || openBlock === true;

export const guards = {
  /** The event is about an earlier request. */
  isStale: ({ context, event }) => 'attempt' in event && event.attempt !== context.attempt,

  // Before the first request
  alreadyEnded: ({ context }) => context.ending !== null,
  hasRecoveredRound: ({ context }) => context.replaying,
  onlyWindingUp: ({ context }) => context.windingUp,
  canResumeLater: ({ context }) => context.replaying,

  // When a response ends
  resultsMayBeRefused: nextIs('withholdStaged'),
  providerRefused: when('response.ended', ({ stop }) => stop === 'refusal'),
  /** Even a whole call doesn't run: the model never got to finish what it meant to do. */
  cutOffWithCalls: when('response.ended', (response) => cutOffCause(response) === 'max_tokens' && holdsCalls(response)),
  unfinishedWithCalls: when('response.ended', (response) => {
    const cause = cutOffCause(response);
    return cause !== null && cause !== 'max_tokens' && holdsCalls(response);
  }),
  hasMarkedInput: when('response.ended', ({ calls }) => calls.some(isRefusablyMarked)),
  hasCalls: when('response.ended', ({ calls }) => calls.length > 0),
  miswroteCall: when('response.ended', ({ miswritten }) => miswritten === true),

  // When a request fails
  canRetry: when(
    'request.failed',
    ({ failure, retryAfterMs = 0 }, { policy, failures }) =>
      failure === 'transient' && failures < policy.retries && retryAfterMs <= policy.longestWaitMs,
  ),
  hasFallback: when(
    'request.failed',
    ({ failure }, { policy, model }) =>
      (failure === 'transient' || failure === 'out_of_credit') && model < policy.fallbacks,
  ),

  // When a request is rejected
  canResend: nextIs('resend'),
  canDropThinking: nextIs('dropThinking'),
  canDropMedia: nextIs('dropNamedMedia', 'dropOldMedia', 'dropNewMedia', 'dropAllMedia'),
  canDropTools: nextIs('dropNamedTools'),
  canShortenContext: nextIs('trim', 'summarize', 'summarizeAll', 'dropSummary', 'page'),
  canWithhold: nextIs('withholdResults', 'withholdUnanswered', 'withholdResponse', 'withholdNew', 'withholdAll'),
  needsDiagnosis: nextIs('diagnose'),
  hasRemedy: ({ context, event }) => nextRepair(context, event) !== undefined,
  messageIsTheCause: when('diagnosed', ({ culprit }) => culprit === 'message'),

  // While calls are open
  /** A tool asks for privacy after the round's words have been let out. Running that call would be a false promise. */
  tooLateForPrivacy: when(
    'call.made',
    ({ call }, { round, policy }) =>
      round.routed && round.speaks && policy.privateRoles.some((role) => role === call.role),
  ),
  lastCallSettled: when('call.settled', ({ id }, { round }) =>
    round.calls.every((call) => call.id === id || !isOpen(call)),
  ),
  /** No call that could still change who may hear the round's words is open. */
  wordsAreDecided: ({ context: { round, policy } }) =>
    !round.routed &&
    !round.calls.some(
      (call) => isOpen(call) && (call.parent !== undefined || policy.wordsWaitFor.some((role) => role === call.role)),
    ),
  onlyAwaitsHost: ({ context: { round } }) => round.calls.some(awaitsHost) && working(round.calls).length === 0,
  onlyAwaitsApproval: ({ context: { round } }) => canBeLeft(round.calls) && working(round.calls).every(isBackToWait),
  /** Leaving aside a call that has just settled, or whose sub-agent has just parked. */
  noToolIsAtWork({ context: { round }, event }) {
    const rests = event.type === 'call.settled' || (event.type === 'call.delegated' && event.waiting === 'parkable');
    const others = round.calls.filter(({ id }) => !rests || id !== event.id);
    return canBeLeft(others) && working(others).every(({ status }) => status === 'judging');
  },

  // At the boundary
  stoppedAtReady: ({ context }) => !context.round.committing,
  stoppedWhileCommitting: ({ context }) => context.stopRequested,
  finalRound: endedBy('finalRound'),
  toolEndedTurn: endedBy('toolEndedTurn'),
  limitReached: endedBy('limitReached'),
  parkedWhileCommitting: ({ context }) => context.parkRequested,
  /** And a cut would free something. */
  overBudget: nextIs('trim', 'summarize', 'page'),
  sessionContinues: when('round.committed', ({ sessionContinues }) => sessionContinues),

  // At the end
  /** A stop is always told, so that the agent knows that it was deliberate. */
  dropIsTold: ({ context }) => context.stopRequested || context.round.worthTelling,
  endsAsStopped: ({ context }) => outputOf(context).status === 'stopped',
  endsAsFailed: ({ context }) => outputOf(context).status === 'failed',
} satisfies Record<string, Guard>;

/** The name of one of the decisions that the turn chart makes. */
export type GuardName = keyof typeof guards;
