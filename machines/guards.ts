/** Every decision that the turn chart makes, by name. Each is a pure function of the context and the event. */
import { isOpen, isRefusablyMarked } from './calls.ts';
import type { EndingRule, TurnContext } from './context.ts';
import { cutOffCause, outputOf } from './endings.ts';
import type { EventOf, TurnMachineEvent } from './events.ts';

type Guard = (args: { context: TurnContext; event: TurnMachineEvent }) => boolean;

/** A provider's count can be far from our estimate, so one compaction may not be enough. */
const MOST_OVERFLOWS = 3;

function when<Type extends TurnMachineEvent['type']>(
  type: Type,
  holds: (event: EventOf<Type>, context: TurnContext) => boolean,
): Guard {
  return ({ context, event }) => event.type === type && holds(event as EventOf<Type>, context);
}

function endedBy(rule: EndingRule): Guard {
  return ({ context }) => context.round.last?.rule === rule;
}

const holdsCalls = ({ calls, openBlock }: EventOf<'response.ended'>): boolean => calls.length > 0 || openBlock === true;

export const guards = {
  /** The event is about an earlier request. */
  isStale: ({ context, event }) => 'attempt' in event && event.attempt !== context.attempt,

  // Before the first request
  alreadyEnded: ({ context }) => context.ending !== null,
  hasRecoveredRound: ({ context }) => context.replaying,
  onlyWindingUp: ({ context }) => context.windingUp,
  canResumeLater: when('close', ({ behindParked }, { replaying }) => replaying || behindParked === true),

  // When a response ends
  resultsMayBeRefused: when(
    'response.ended',
    ({ stop, staged }, { withheld }) => stop === 'refusal' && !!staged && !withheld,
  ),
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
  canShortenContext: when(
    'request.failed',
    ({ failure }, { policy, overflows }) =>
      failure === 'context_too_long' && policy.compacts && overflows < MOST_OVERFLOWS,
  ),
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
  onlyAwaitsApproval: ({ context: { round } }) =>
    round.calls
      .filter(isOpen)
      .every(
        ({ status, journaled }) =>
          status === 'awaiting_approval' || (status === 'judging' && (journaled === 'asked' || journaled === 'denied')),
      ),

  // At the boundary
  stoppedAtReady: ({ context }) => !context.round.committing,
  stoppedWhileCommitting: ({ context }) => context.stopRequested,
  finalRound: endedBy('finalRound'),
  toolEndedTurn: endedBy('toolEndedTurn'),
  limitReached: endedBy('limitReached'),
  overBudget: ({ context, event }) =>
    'contextTokens' in event && event.contextTokens > (context.policy.contextBudget ?? Infinity),
  sessionContinues: when('round.committed', ({ sessionContinues }) => sessionContinues),

  // At the end
  /** A stop is always told, so that the agent knows that it was deliberate. */
  dropIsTold: ({ context }) => context.stopRequested || context.round.worthTelling,
  endsAsStopped: ({ context }) => outputOf(context).status === 'stopped',
  endsAsFailed: ({ context }) => outputOf(context).status === 'failed',
} satisfies Record<string, Guard>;

/** The name of one of the decisions that the turn chart makes. */
export type GuardName = keyof typeof guards;
