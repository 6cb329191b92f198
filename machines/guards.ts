/** Every decision that the chart makes, by name. Each is a pure function of the context and the event. */
import { isOpen, isRefusablyMarked } from './calls.ts';
import type { TurnContext } from './context.ts';
import { isFinalRound, reachedLimit } from './endings.ts';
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

const holdsCalls = ({ calls, openBlock }: EventOf<'response.ended'>): boolean => calls.length > 0 || openBlock === true;

export const guards = {
  /** The event is about an earlier request. */
  isStale: ({ context, event }) => 'attempt' in event && event.attempt !== context.attempt,

  // Before the first request
  alreadyEnded: ({ context }) => context.ending !== null,
  hasRecoveredRound: ({ context }) => context.replaying,
  onlySettling: ({ context }) => context.settleOnly,
  canResumeLater: when('close', ({ behindParked }, { replaying }) => replaying || behindParked === true),

  // When a response ends
  resultsMayBeRefused: when(
    'response.ended',
    ({ stop, staged }, { withheld }) => stop === 'refusal' && !!staged && !withheld,
  ),
  providerRefused: when('response.ended', ({ stop }) => stop === 'refusal'),
  /** Even a whole call doesn't run: the model never got to finish what it meant to do. */
  cutOffWithCalls: when('response.ended', (response) => response.stop === 'max_tokens' && holdsCalls(response)),
  unfinishedWithCalls: when(
    'response.ended',
    (response) =>
      response.openBlock === true ||
      ((response.stop === 'context_window' || response.stop === 'unknown') && holdsCalls(response)),
  ),
  hasMarkedInput: when('response.ended', ({ calls }) => calls.some(isRefusablyMarked)),
  hasCalls: when('response.ended', ({ calls }) => calls.length > 0),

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
        ({ status, journaled }) => status === 'awaiting_approval' || (status === 'judging' && journaled === 'asked'),
      ),

  // At the boundary
  stoppedAtReady: ({ context }) => !context.round.committing,
  stoppedWhileCommitting: ({ context }) => context.stopRequested,
  finalRound: ({ context }) => isFinalRound(context),
  toolEndedTurn: ({ context }) => context.round.toolEnded,
  limitReached: ({ context }) => reachedLimit(context) !== undefined,
  overBudget: ({ context, event }) =>
    'contextTokens' in event && event.contextTokens > (context.policy.contextBudget ?? Infinity),
  sessionContinues: when('round.committed', ({ sessionContinues }) => sessionContinues),

  // After a drop
  droppedByStop: ({ context }) => context.ending?.reason === 'stopped',
  droppedByRefusal: ({ context }) => context.ending?.reason === 'refusal',
} satisfies Record<string, Guard>;

/** The name of one of the decisions that the chart makes. */
export type GuardName = keyof typeof guards;
