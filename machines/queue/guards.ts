/** Every decision that the queue chart makes, by name. */
import type { QueueContext } from './context.ts';
import type { QueueEvent, QueueEventOf } from './events.ts';

type Guard = (args: { context: QueueContext; event: QueueEvent }) => boolean;

function when<Type extends QueueEvent['type']>(
  type: Type,
  holds: (event: QueueEventOf<Type>, context: QueueContext) => boolean,
): Guard {
  return ({ context, event }) => event.type === type && holds(event as QueueEventOf<Type>, context);
}

function mayFollowUp({ answered, stopped, waiting }: QueueEventOf<'turn.ended'>): boolean {
  return answered && !stopped && !waiting;
}

export const queueGuards = {
  // For each job
  /**
   * Only the host's word takes a conversation, never a follow-up or a wake-up. And whoever took it from us also took
   * the messages that we had journaled.
   */
  mustClaim: when(
    'checked',
    ({ ifBusy, ownership, messages }) =>
      ifBusy !== null && ownership !== 'held' && !(ownership === 'superseded' && messages === 'journaled'),
  ),
  mustWait: when('checked', ({ ownership, ifBusy }) => ownership === 'busy' && ifBusy === 'wait'),
  takeOverWaits: when('checked', ({ ownership, takeOverWaits }) => ownership === 'busy' && takeOverWaits),
  closedWhileWaiting: when(
    'checked',
    ({ ownership, ifBusy }, { closing }) => ownership === 'busy' && ifBusy === 'wait' && closing !== null,
  ),
  /** Winding up would end a turn that the next process could resume. */
  parkedBehindUnfinishedTurn: when(
    'checked',
    ({ ownership, unfinished }, { closing }) => ownership === 'held' && unfinished && closing === 'park',
  ),
  notOurs: when('checked', ({ ownership, messages }) => ownership !== 'held' || messages === 'stored'),
  lostPlace: when('line.moved', ({ removed }) => removed),
  takesOver: when('queued', ({ takeOver }) => takeOver === true),
  hasUnfinishedTurn: when('checked', ({ unfinished }) => unfinished),

  // For what the last owner left
  /** A wake-up that has come due looks only for itself: any later turn has cleared or replaced it. */
  foundSomething: when('found', ({ work, wake }, context) =>
    context.wake === 'due' ? wake?.ours === true : work || wake !== null,
  ),
  /** Work that is no turn, such as an import, leaves the wake-up in the journal. */
  wakeMustWait: when('found', ({ ownership }, { wake }) => ownership === 'busy' && wake === 'due'),
  /** A turn that waits takes the place of any wake-up. */
  nothingToAdopt: when(
    'found',
    ({ ownership, work, wake, waiting }, { closing }) =>
      ownership !== 'held' || closing !== null || !(work || (wake && !waiting)),
  ),
  foundWork: when('found', ({ work }) => work),
  foundDueWake: when(
    'found',
    ({ wake }, context) => !!wake && (context.wake === 'due' ? wake.ours : wake.inSeconds <= 0),
  ),

  // After a turn
  /** A turn may also end by itself just as the agent parks. */
  parks: when('turn.ended', ({ stopReason }, { closing }) => stopReason === 'parked' || closing === 'park'),
  canReaddress: when(
    'turn.ended',
    (turn, { followUps, policy }) => mayFollowUp(turn) && turn.unaddressed && followUps.routing < policy.routingRetries,
  ),
  canContinue: when(
    'turn.ended',
    (turn, { followUps, policy }) => mayFollowUp(turn) && followUps.continue < policy.autoContinue,
  ),
  wakeWasStopped: when('turn.ended', ({ wakeInSeconds, stopped }) => wakeInSeconds !== undefined && stopped),
  askedForWake: when('turn.ended', ({ wakeInSeconds }, { policy }) => wakeInSeconds !== undefined && policy.wakes),
  /** The stop is of the latest turn or of one that it follows from. */
  stopReaches: when('turn.stopped', ({ origin }, context) => origin === context.origin),

  // When nothing waits
  hasUnwritten: when('emptied', ({ unwritten }) => unwritten),
  isClosing: ({ context }) => context.closing !== null,
  wakeIsDue: ({ context }) => context.wake === 'due',
  awaitsWake: ({ context }) => context.wake === 'set',
} satisfies Record<string, Guard>;

/** The name of one of the decisions that the queue chart makes. */
export type QueueGuardName = keyof typeof queueGuards;
