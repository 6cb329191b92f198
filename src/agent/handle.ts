import { noteWaitFor } from '../driver/deadlock.ts';
import type { TurnQueue } from '../driver/queue.ts';
import type { TurnRun } from '../driver/turn.ts';
import type { ModelContext } from '../models/model.ts';
import { parseOptions } from '../options.ts';
import type { Decision } from '../tools/gate.ts';
import { assertEvent, TURN_EVENTS } from './events.ts';
import type { TurnEvent } from './events.ts';
import { answerOf, denial, steerOptions, toMessage } from './input.ts';
import { iterate } from './turn.ts';
import type { Turn } from './turn.ts';

const READ_RESULT = Symbol('readResult');

/** All handles share this getter, since one each would turn them into dictionaries. Its `this` may be a proxy. */
const RESULT = {
  enumerable: true,
  get(this: TurnHandle): Turn['result'] {
    return this[READ_RESULT]();
  },
};

/** A turn as its host has it. Being no plain object, it is never copied when it is part of an event. */
class TurnHandle implements Turn {
  readonly id: string;
  declare readonly result: Turn['result'];
  readonly #queue: TurnQueue;
  readonly #run: TurnRun;

  constructor(queue: TurnQueue, run: TurnRun) {
    this.id = run.id;
    this.#queue = queue;
    this.#run = run;
    Object.defineProperty(this, 'result', RESULT);
  }

  static runOf(turn: Turn): TurnRun | undefined {
    return #run in turn ? turn.#run : undefined;
  }

  // Every member is its own, so that a host can pass one on by itself or spread them all.
  readonly [READ_RESULT] = (): Turn['result'] => {
    noteWaitFor(this.#run);
    return this.#run.result;
  };
  readonly subscribe: Turn['subscribe'] = (observer) => this.#run.driver.subscribe(observer);
  readonly getSnapshot: Turn['getSnapshot'] = () => this.#run.driver.frozenSnapshot;
  readonly inspect: Turn['inspect'] = (inspector) => this.#run.driver.inspect(inspector);
  readonly on: Turn['on'] = (type, listener) => {
    assertEvent('turn.on', TURN_EVENTS, type);
    return this.#run.events.on(type, listener);
  };
  readonly wrap: Turn['wrap'] = (wrapper) => void this.#run.wrappers.push(wrapper);
  readonly stop: Turn['stop'] = () => this.#queue.stop(this.#run);
  readonly steer: Turn['steer'] = (input, options = {}) => {
    if (this.#queue.closed) throw new Error('turn.steer: the agent is closed');
    const { participant } = parseOptions('turn.steer', steerOptions, options);
    this.#queue.steer(this.#run, toMessage('turn.steer', input, { participant, channel: this.#run.channel }));
  };
  readonly approvals: Turn['approvals'] = () => this.#run.open?.pendingApprovals() ?? [];
  readonly approve: Turn['approve'] = (callId) => this.#decide(callId, { approved: true });
  readonly deny: Turn['deny'] = (callId, reason) => this.#decide(callId, denial(reason));
  readonly answer: Turn['answer'] = (callId, content) => this.#decide(callId, answerOf(content));
  readonly [Symbol.asyncIterator] = (): AsyncIterator<TurnEvent, undefined> => iterate(this);

  toJSON(): object {
    return { id: this.id };
  }

  #decide(callId: string, decision: Decision): boolean {
    return this.#run.open?.decide(callId, decision) ?? false;
  }
}

export function handleOf(queue: TurnQueue, run: TurnRun): Turn {
  return (run.handle ??= new TurnHandle(queue, run));
}

/** In a `request` listener: what is about to be sent. For the viewer, which changes none of it. */
export function sentBy(turn: Turn): ModelContext | undefined {
  return TurnHandle.runOf(turn)?.requests.sending;
}
