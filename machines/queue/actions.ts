/** What each named action of the queue chart does. */
import { toActions } from '../step.ts';
import type { Issue, Step } from '../step.ts';
import type { FollowUp } from './commands.ts';
import { NO_FOLLOW_UPS } from './context.ts';
import type { QueueContext } from './context.ts';
import type { JobFacts, QueueEvent, QueueEventOf } from './events.ts';

type QueueStep = Step<QueueContext, QueueEvent>;

const FIRST_REWRITE_MS = 500;
const LONGEST_REWRITE_MS = 30_000;
const WAKE_AGAIN_SECONDS = 1;

function on<Type extends QueueEvent['type']>(_type: Type, step: Step<QueueContext, QueueEventOf<Type>>): QueueStep {
  return step as QueueStep;
}

function cancelWake({ wake }: QueueContext, issue: Issue<QueueContext>): Partial<QueueContext> {
  if (wake) issue({ type: 'cancelWake' });
  return { wake: null };
}

function setWake(seconds: number | undefined, issue: Issue<QueueContext>): Partial<QueueContext> {
  issue({ type: 'setWake', seconds: seconds ?? 0 });
  return { wake: 'set' };
}

function close(
  context: QueueContext,
  { park }: QueueEventOf<'close'>,
  issue: Issue<QueueContext>,
): Partial<QueueContext> {
  issue({ type: 'closeTurn', park });
  if (park) issue({ type: 'leaveWaiting', park: true });
  return { ...cancelWake(context, issue), closing: park ? 'park' : 'stop' };
}

/** A turn that begins takes the place of any wake-up. */
function begin(
  context: QueueContext,
  { origin, followUps }: JobFacts,
  issue: Issue<QueueContext>,
): Partial<QueueContext> {
  if (origin === null) return {};
  const change = cancelWake(context, issue);
  if (origin === context.origin) return change;
  if (context.origin !== null) issue({ type: 'forget', origin: context.origin });
  return { ...change, origin, followUps: followUps ?? NO_FOLLOW_UPS };
}

function beginWith(type: 'windUp' | 'run' | 'refuse'): QueueStep {
  return on('checked', (context, job, issue) => {
    const change = begin(context, job, issue);
    issue({ type });
    return change;
  });
}

function followUp(kind: FollowUp): QueueStep {
  return on('turn.ended', ({ followUps }, { unaddressed }, issue) => {
    issue({ type: 'yield', kind });
    const counts = { ...followUps, routing: unaddressed ? followUps.routing : 0 };
    return { followUps: { ...counts, [kind]: counts[kind] + 1 } };
  });
}

const onTransition = {
  proceed() {},
  claim: on('checked', (context, job, issue) => {
    const change = begin(context, job, issue);
    issue({ type: 'claim', ifBusy: job.ifBusy ?? 'wait' });
    return change;
  }),
  claimAgain: (_context, _event, issue) => issue({ type: 'claim', ifBusy: 'wait' }),
  takeOver: (_context, _event, issue) => issue({ type: 'claim', ifBusy: 'takeOver' }),
  waitInLine: on('checked', (_context, { halted }, issue) => {
    if (halted) issue({ type: 'detachTurn', silence: true });
    issue({ type: 'waitInLine' });
  }),
  stopWaiting: on('turn.stopped', (_context, { origin }, issue) => {
    issue({ type: 'stopTurn', origin });
    issue({ type: 'detachTurn', silence: true });
  }),
  abandon: (_context, _event, issue) => issue({ type: 'abandon' }),
  leaveUnbegun(_context, _event, issue) {
    issue({ type: 'detachTurn', silence: false });
    issue({ type: 'abandon' });
  },
  refuseInLine: (_context, _event, issue) => issue({ type: 'refuse' }),
  claimLeftovers: (_context, _event, issue) => issue({ type: 'claimLeftovers' }),
  findNothing(context, _event, issue) {
    issue({ type: 'answerResume', found: false });
    return context.wake === 'due' ? cancelWake(context, issue) : {};
  },
  adopt(context, _event, issue) {
    issue({ type: 'adopt' });
    issue({ type: 'answerResume', found: true });
    return cancelWake(context, issue);
  },
  wakeUp(context, _event, issue) {
    issue({ type: 'adoptWake', due: true });
    issue({ type: 'answerResume', found: true });
    return cancelWake(context, issue);
  },
  adoptWake: on('found', (_context, { wake }, issue) => {
    issue({ type: 'adoptWake', due: false });
    issue({ type: 'answerResume', found: false });
    return setWake(wake?.inSeconds, issue);
  }),
  wakeLater(_context, _event, issue) {
    issue({ type: 'answerResume', found: false });
    return setWake(WAKE_AGAIN_SECONDS, issue);
  },
  setWake: on('turn.ended', (_context, { wakeInSeconds }, issue) => setWake(wakeInSeconds, issue)),
  noteWakeIsDue: () => ({ wake: 'due' }),
  eraseWake: on('turn.ended', (_context, { origin }, issue) => issue({ type: 'eraseWake', origin })),
  windUp: beginWith('windUp'),
  run: beginWith('run'),
  refuse: beginWith('refuse'),
  runAfterWindUp: (_context, _event, issue) => issue({ type: 'run' }),
  parkWaiting: (_context, _event, issue) => issue({ type: 'leaveWaiting', park: true }),
  readdress: followUp('routing'),
  carryOn: followUp('continue'),
  addFollowUp: on('yielded', (_context, { kind }, issue) => issue({ type: 'followUp', kind })),
  stop: on('turn.stopped', (context, { origin }, issue) => {
    issue({ type: 'stopTurn', origin });
    if (context.wake) issue({ type: 'eraseWake', origin });
    return cancelWake(context, issue);
  }),
  close: on('close', close),
  rest: (_context, _event, issue) => issue({ type: 'rest' }),
  restAndForget({ origin }, _event, issue) {
    issue({ type: 'rest' });
    if (origin !== null) issue({ type: 'forget', origin });
    return { origin: null, rewrites: 0 };
  },
} satisfies Record<string, QueueStep>;

const onEntry = {
  look: (_context, _event, issue) => issue({ type: 'look' }),
  leaveLine({ closing }, _event, issue) {
    issue({ type: 'detachTurn', silence: closing !== 'park' });
    issue({ type: 'leaveWaiting', park: closing === 'park' });
    issue({ type: 'claim', ifBusy: 'wait' });
  },
  take: ({ closing }, _event, issue) => issue({ type: 'take', closing: closing === 'stop' }),
  rewrite({ rewrites }, _event, issue) {
    issue({ type: 'rewrite', delayMs: Math.min(FIRST_REWRITE_MS * 2 ** rewrites, LONGEST_REWRITE_MS) });
    return { rewrites: rewrites + 1 };
  },
} satisfies Record<string, QueueStep>;

export const queueActions = {
  ...toActions<QueueContext, QueueEvent, keyof typeof onTransition>('transition', onTransition),
  ...toActions<QueueContext, QueueEvent, keyof typeof onEntry>('entry', onEntry),
};
