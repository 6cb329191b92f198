/** Every way to disturb one step of a scenario. */
import type { ScriptedRequest } from '../scripted-wire.ts';
import { argumentsOf } from '../stand-in/script.ts';
import type { ScriptedBlock, ScriptedResponse } from '../stand-in/script.ts';
import { bytesOf, thingsIn } from '../stepper/objections.ts';
import type { Objection } from '../stepper/objections.ts';
import type { When } from '../stepper/step-options.ts';
import type { Step } from '../stepper/steps.ts';
import { HOOKS } from '../stepper/trace.ts';
import type { Moment } from '../stepper/trace.ts';

export const FAULTS = [
  'stop',
  'crash',
  'failedWrite',
  'lateResult',
  'cutOff',
  'rejection',
  'outage',
  'hook',
  'host',
] as const;

/**
 * A `rejection` is of every request that holds one thing, and an `outage` of every request for a while.
 * A `hook` throws, or hangs until a stop, a crash or a deploy.
 * `host` is whatever else a host may do at any time: steer, send, close, park, or take the conversation elsewhere.
 */
export type Fault = (typeof FAULTS)[number];

/** A step as it went when nothing disturbed it. */
export interface PlayedStep {
  step: Step;
  moments: Moment[];
  requests: ScriptedRequest[];
  /** The calls that were running when it ended. */
  running: { name: string; timeoutMs: number | undefined }[];
}

export interface Injection {
  fault: Fault;
  /** Which step it is about. */
  index: number;
  before?: Step[];
  instead?: Step[];
  after?: Step[];
}

type Disturbance = Omit<Injection, 'fault' | 'index'>;

/** Long enough for every retry of a write. */
const RETRIES: Step = ['advance', 1000];
/** No conversation could go on under a limit that the engine's own notices would pass. */
const ROOM_FOR_NOTICES = 2000;
const LATE = { result: 'A late result.' };

export function injectionsInto(played: readonly PlayedStep[]): Injection[] {
  return played.flatMap((step, index) =>
    FAULTS.flatMap((fault) => disturbances[fault](step, index).map((each) => ({ fault, index, ...each }))),
  );
}

export function withInjections(steps: readonly Step[], injections: readonly Injection[]): Step[] {
  return steps.flatMap((step, index) => {
    const here = injections.filter((injection) => injection.index === index);
    return [
      ...here.flatMap(({ before = [] }) => before),
      ...(here.find(({ instead }) => instead)?.instead ?? [step]),
      ...here.flatMap(({ after = [] }) => after),
    ];
  });
}

const disturbances: Record<Fault, (played: PlayedStep, index: number) => Disturbance[]> = {
  stop: (played) => [
    ...anywhere(played, (when) => ['stop', when]),
    // A crash may come before the stop can be stored, or just after.
    ...whileHeld(played, ['stop'], ['crash', { at: 'written' }], ['release'], ['resume']),
  ],

  crash({ moments }) {
    // Between two things that it does to the world, it makes no difference just where a process dies.
    const effects = moments.filter((moment) => ['write', 'written', 'run', 'post', 'request'].includes(moment));
    const crashes = [{ after: [['crash']] }, ...each(effects).map((when) => ({ before: [['crash', when]] }))];
    // Unless it is resumed, the turn is settled by the next message.
    return (crashes as Disturbance[]).flatMap((crash) => [
      crash,
      { ...crash, after: [...(crash.after ?? []), ['resume']] },
    ]);
  },

  failedWrite: ({ moments }) =>
    each(moments.filter((moment) => moment === 'write')).flatMap(({ nth = 1 }): Disturbance[] => [
      { before: [['failWrite', { nth }]], after: [RETRIES] },
      { before: [['failWrite', { nth, landed: true }]], after: [RETRIES, ['resume']] },
      { before: [['failWrite', { nth, landed: true, times: 1 }]], after: [RETRIES] },
      { before: [['failWrite', { nth }]], after: [['stop'], RETRIES, ['resume']] },
    ]),

  lateResult: ({ running }, index) =>
    running.flatMap(({ name, timeoutMs }): Disturbance[] => [
      { after: [['stop'], ['settle', name, LATE]] },
      { after: [['stop'], ['send', `Sent after stop ${index}.`], ['settle', name, LATE]] },
      ...(timeoutMs === undefined
        ? []
        : [
            {
              after: [
                ['advance', timeoutMs],
                ['settle', name, LATE],
              ] as Step[],
            },
          ]),
    ]),

  cutOff({ step }) {
    if (step[0] !== 'respond') return [];
    return cutsOf(step[1]).flatMap((blocks): Disturbance[] => [
      { instead: [['respond', { blocks, stop: 'max_tokens' }]] },
      { instead: [['respondInPart', { blocks }], ['stop']] },
      { before: [['respond', { blocks, end: 'destroy' }], ['advance']] },
    ]);
  },

  rejection: ({ requests }) =>
    requests.slice(0, 1).flatMap((request) => {
      const bytes = bytesOf(request);
      const isLong = bytes > bytesOf({ ...request, body: { ...request.body, messages: [] } }) + ROOM_FOR_NOTICES;
      const objections = [...new Set(thingsIn(request))].map((holding): Objection => ({ holding }));
      if (isLong) objections.push({ over: bytes - 1 });
      return objections.map((objection): Disturbance => ({ before: [['reject', objection]] }));
    }),

  outage: ({ requests }) => (requests.length > 0 ? [{ before: [['reject']], after: [['accept']] }] : []),

  hook: ({ moments }) =>
    each(moments).flatMap(({ at, nth }): Disturbance[] => {
      const hook = HOOKS.find((name) => name === at);
      if (!hook) return [];
      const which = nth ? { nth } : undefined;
      const ends: Step[][] = [[['stop']], [['crash'], ['resume']], [['park'], ['advance', 1000], ['resume']]];
      return [
        { before: [['failHook', hook, which]] },
        ...ends.map((end): Disturbance => ({ before: [['pauseAt', hook, which]], after: [...end, ['release']] })),
      ];
    }),

  host(played, index) {
    const send: Step = ['send', `Sent at step ${index}.`];
    const resumed = (close: Disturbance): Disturbance => ({ ...close, after: [...(close.after ?? []), ['resume']] });
    return [
      ...anywhere(played, (when) => ['steer', `Steered at step ${index}.`, when]),
      ...anywhere(played, (when) => ['close', when]).map(resumed),
      { after: [['park'], ['advance', 1000], ['resume']] },
      { after: [send] },
      { after: [send, ['stopQueued']] },
      { after: [['takeOver']] },
    ];
  },
};

/** After the step, from inside each of its moments, and while each of its writes and posts is slow. */
function anywhere(played: PlayedStep, act: (when?: When) => Step): Disturbance[] {
  return [
    { after: [act()] },
    ...each(played.moments).map((when) => ({ before: [act(when)] })),
    ...whileHeld(played, act(), ['release']),
  ];
}

function whileHeld({ moments }: PlayedStep, ...after: Step[]): Disturbance[] {
  return each(moments).flatMap(({ at, nth }): Disturbance[] =>
    at === 'write' || at === 'post' ? [{ before: [['pauseAt', at, nth ? { nth } : undefined]], after }] : [],
  );
}

/** The moments as triggers. Of a run of deltas, the first and the last stand for all. */
function each(moments: readonly Moment[]): When[] {
  return moments.flatMap((at, index) => {
    const isDelta = at === 'text' || at === 'thinking';
    if (isDelta && moments[index - 1] === at && moments[index + 1] === at) return [];
    const nth = moments.slice(0, index + 1).filter((other) => other === at).length;
    return nth === 1 ? { at } : { at, nth };
  });
}

/** The response as far as the middle, and as far as the end, of each of its blocks. */
function cutsOf({ blocks = [] }: ScriptedResponse): ScriptedBlock[][] {
  return blocks.flatMap((block, index) => [...halfOf(block), block].map((last) => [...blocks.slice(0, index), last]));
}

function halfOf(block: ScriptedBlock): ScriptedBlock[] {
  const half = (text = ''): string => text.slice(0, text.length / 2).toWellFormed();
  if (typeof block === 'string') return halfOf({ text: block });
  if ('text' in block) return [{ text: half(block.text), open: true }];
  if ('thinking' in block) return [{ thinking: half(block.thinking), open: true }];
  return 'call' in block ? [{ call: block.call, arguments: half(argumentsOf(block)), open: true }] : [];
}
