/** What each named action of the queue chart does. */
import { toActions } from '../step.ts';
import type { Issue, Step } from '../step.ts';
import type { FollowUp } from './commands.ts';
import { NO_FOLLOW_UPS } from './context.ts';
import type { QueueContext } from './context.ts';
import type { QueueEvent, QueueEventOf } from './events.ts';

type QueueStep = Step<QueueContext, QueueEvent>;

const FIRST_REWRITE_MS = 500;
const LONGEST_REWRITE_MS = 30_000;

function on<Type extends QueueEvent['type']>(_type: Type, step: Step<QueueContext, QueueEventOf<Type>>): QueueStep {
  return step as QueueStep;
}

function cancelWake({ wakeIsSet }: QueueContext, issue: Issue<QueueContext>): Partial<QueueContext> {
  if (wakeIsSet) issue({ type: 'cancelWake' });
  return { wakeIsSet: false };
}

/** A turn that begins takes the place of any wake-up. */
function begin(context: QueueContext, origin: string | null, issue: Issue<QueueContext>): Partial<QueueContext> {
  if (origin === null) return {};
  const change = cancelWake(context, issue);
  if (origin === context.origin) return change;
  if (context.origin !== null) issue({ type: 'forget', origin: context.origin });
  return { ...change, origin, followUps: NO_FOLLOW_UPS };
}

function beginWith(type: 'claim' | 'windUp' | 'run' | 'refuse'): QueueStep {
  return on('checked', (context, { origin }, issue) => {
    const change = begin(context, origin, issue);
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
  claim: beginWith('claim'),
  windUp: beginWith('windUp'),
  run: beginWith('run'),
  refuse: beginWith('refuse'),
  runAfterWindUp: (_context, _event, issue) => issue({ type: 'run' }),
  parkWaiting: (_context, _event, issue) => issue({ type: 'parkWaiting' }),
  readdress: followUp('routing'),
  carryOn: followUp('continue'),
  addFollowUp: on('yielded', (_context, { kind }, issue) => issue({ type: 'followUp', kind })),
  wakeUp(_context, _event, issue) {
    issue({ type: 'wakeUp' });
    return { wakeIsSet: false };
  },
  stop: on('turn.stopped', (context, { origin }, issue) => {
    issue({ type: 'stopTurn', origin });
    return cancelWake(context, issue);
  }),
  close(context, _event, issue) {
    issue({ type: 'closeTurn' });
    return { ...cancelWake(context, issue), closing: true };
  },
} satisfies Record<string, QueueStep>;

const onEntry = {
  setWake: on('turn.ended', (_context, { wakeInSeconds = 0 }, issue) => {
    issue({ type: 'setWake', seconds: wakeInSeconds });
    return { wakeIsSet: true };
  }),
  take: ({ closing }, _event, issue) => issue({ type: 'take', stopping: closing }),
  recover: (_context, _event, issue) => issue({ type: 'recover' }),
  rest: (_context, _event, issue) => issue({ type: 'rest' }),
  forget({ origin }, _event, issue) {
    if (origin !== null) issue({ type: 'forget', origin });
    return { origin: null, rewrites: 0 };
  },
  rewrite({ rewrites }, _event, issue) {
    issue({ type: 'rewrite', delayMs: Math.min(FIRST_REWRITE_MS * 2 ** rewrites, LONGEST_REWRITE_MS) });
    return { rewrites: rewrites + 1 };
  },
} satisfies Record<string, QueueStep>;

export const queueActions = {
  ...toActions<QueueContext, QueueEvent, keyof typeof onTransition>('transition', onTransition),
  ...toActions<QueueContext, QueueEvent, keyof typeof onEntry>('entry', onEntry),
};
