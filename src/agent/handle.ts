import { noteWaitFor } from '../driver/deadlock.ts';
import type { TurnQueue } from '../driver/queue.ts';
import type { TurnRun } from '../driver/turn.ts';
import type { ModelContext } from '../models/model.ts';
import { parseOptions } from '../options.ts';
import { assertEvent, TURN_EVENTS } from './events.ts';
import { answerOf, denial, steerOptions, toMessage } from './input.ts';
import { iterate } from './turn.ts';
import type { Turn } from './turn.ts';

const handles = new WeakMap<TurnRun, Turn>();
const runs = new WeakMap<Turn, TurnRun>();

/** It keeps a handle from being taken for data, so one in an event is never copied, and in JSON is only its id. */
const HANDLE = {
  toJSON(this: Turn): object {
    return { id: this.id };
  },
};

/** In a `request` listener: what is about to be sent. For the viewer, which changes none of it. */
export function sentBy(turn: Turn): ModelContext | undefined {
  return runs.get(turn)?.requests.sending;
}

/** A turn as its host has it. */
export function handleOf(queue: TurnQueue, run: TurnRun): Turn {
  const turn: Turn = handles.get(run) ?? {
    id: run.id,
    get result() {
      noteWaitFor(run);
      return run.result;
    },
    subscribe: (observer) => run.driver.subscribe(observer),
    getSnapshot: () => run.driver.frozenSnapshot,
    inspect: (inspector) => run.driver.inspect(inspector),
    on(type, listener) {
      assertEvent('turn.on', TURN_EVENTS, type);
      return run.events.on(type, listener);
    },
    wrap: (wrapper) => void run.wrappers.push(wrapper),
    stop: () => queue.stop(run),
    steer(input, options = {}) {
      if (queue.closed) throw new Error('turn.steer: the agent is closed');
      const { participant } = parseOptions('turn.steer', steerOptions, options);
      queue.steer(run, toMessage('turn.steer', input, { participant, channel: run.channel }));
    },
    approvals: () => run.open?.pendingApprovals() ?? [],
    approve: (callId) => run.open?.decide(callId, { approved: true }) ?? false,
    deny: (callId, reason) => run.open?.decide(callId, denial(reason)) ?? false,
    answer: (callId, content) => run.open?.decide(callId, answerOf(content)) ?? false,
    [Symbol.asyncIterator]: () => iterate(turn),
  };
  handles.set(run, Object.setPrototypeOf(turn, HANDLE) as Turn);
  runs.set(turn, run);
  return turn;
}
