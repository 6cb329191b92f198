import { z } from 'zod';
import { parseOptions } from '../options.ts';
import { copyJson } from '../messages/json.ts';
import type { Message } from '../messages/messages.ts';
import { toCall } from '../tools/call-request.ts';
import { compileSchema } from '../tools/schema.ts';
import type { CallRequest, CallResult, Infer, Schema } from '../tools/tool.ts';
import { schemaOption } from '../tools/toolbox.ts';
import { callByHand, infer } from './by-hand.ts';
import type { Inference } from './by-hand.ts';
import { Emitter } from './emitter.ts';
import { AGENT_EVENTS, assertEvent, TURN_EVENTS } from './events.ts';
import type { ToolEvent } from './events.ts';
import { freshCallId } from '../driver/session.ts';
import { toMessage } from './input.ts';
import type { Input } from './input.ts';
import type { AgentOptions, SendOptions } from './options.ts';
import { TurnQueue } from './queue.ts';
import { throwAwaySettings, toSettings } from './settings.ts';
import type { Settings } from './settings.ts';
import type { TurnRun } from '../driver/turn.ts';
import { iterate } from './turn.ts';
import type { TurnResult } from './result.ts';
import type { Turn } from './turn.ts';

/** One agent in one conversation. It runs one turn at a time. */
export interface Agent {
  readonly name: string;
  /** Returns at once, and queues if a turn is running. Listeners added in this tick miss nothing. */
  send<const Output extends Schema = never>(input: Input, options?: SendOptions<Output>): Turn<Infer<Output>>;
  /** Runs one turn in a throw-away conversation that posts nothing. Pass a tool's `signal` to let its stop reach it. */
  run<const Output extends Schema = never>(
    input: Input,
    options?: Omit<SendOptions<Output>, 'channel'>,
  ): Promise<TurnResult<Infer<Output>>>;
  /** Continues a turn that a dead or closed process left. Resolves to undefined when there is none. */
  resume(): Promise<Turn | undefined>;
  /** Hears of every turn before it starts, those that the engine starts included. Returns a function that unsubscribes. */
  on(type: 'turn', listener: (turn: Turn) => unknown): () => void;
  /** Hears of the calls made through `callTool`. A turn's calls are that turn's events. */
  on<Type extends ToolEvent['type']>(type: Type, listener: (event: ToolEvent & { type: Type }) => unknown): () => void;
  /** A copy of the stored history. Reading doesn't take the conversation. */
  history(range?: { from?: number; limit?: number }): Promise<Message[]>;
  /** Makes one request over the history and `input`. It runs, stores and retries nothing, and rejects on failure. */
  infer(input?: Input, options?: { signal?: AbortSignal }): Promise<Inference>;
  /** Calls a tool through the gate, outside any turn. A tool that needs approval is refused unless `approved`. */
  callTool(
    call: string | CallRequest,
    input?: object,
    options?: { signal?: AbortSignal; approved?: boolean },
  ): Promise<CallResult>;
  /** Cancels timers and stops turns, but parks one that only awaits approval. The store stays open. */
  close(): Promise<void>;
}

/** Makes an agent, doing no IO. Throws a `TypeError` that names the field if an option is wrong. */
export function createAgent(options: AgentOptions): Agent {
  return new LiveAgent(options);
}

/** What a Temporal worker needs of an agent. It is not public. */
export function partsOf(agent: Agent): { settings: Settings; queue: TurnQueue } | undefined {
  return LiveAgent.partsOf(agent);
}

export const sendOptions = z.strictObject({
  output: schemaOption.optional(),
  signal: z.instanceof(AbortSignal).optional(),
  channel: z.string().min(1).optional(),
  participant: z.string().min(1).optional(),
});

// These are made on first use, since most hosts never need them and each adds to the time that importing takes.
export const steerOptions = z.lazy(() => sendOptions.pick({ participant: true }));
const inferOptions = z.lazy(() => sendOptions.pick({ signal: true }));
const callOptions = z.lazy(() => sendOptions.pick({ signal: true }).extend({ approved: z.boolean().default(false) }));
const historyRange = z.lazy(() =>
  z.strictObject({ from: z.int().nonnegative(), limit: z.int().nonnegative() }).partial(),
);

// A class, so that an idle agent costs one object and no closures.
class LiveAgent implements Agent {
  readonly #options: AgentOptions;
  readonly #settings: Settings;
  readonly #events: Emitter<ToolEvent | { type: 'turn'; turn: Turn }>;
  readonly #queue: TurnQueue;
  readonly #handles = new WeakMap<TurnRun, Turn>();
  /** Reaches whatever runs outside the queue. */
  #closing: AbortController | undefined;

  constructor(options: AgentOptions) {
    const settings = (this.#settings = toSettings(options));
    this.#options = options;
    this.#events = new Emitter(settings.logger);
    this.#queue = this.#queueFor(settings);
  }

  static partsOf(agent: Agent): ReturnType<typeof partsOf> {
    return agent instanceof LiveAgent ? { settings: agent.#settings, queue: agent.#queue } : undefined;
  }

  get name(): string {
    return this.#settings.name;
  }

  send<Output>(input: Input, options: SendOptions = {}): Turn<Output> {
    return this.#send('agent.send', this.#queue, input, options);
  }

  async run<Output>(input: Input, options: Omit<SendOptions, 'channel'> = {}): Promise<TurnResult<Output>> {
    const queue = this.#queueFor(throwAwaySettings(this.#options));
    return this.#send<Output>('agent.run', queue, input, { ...options, signal: this.#signal(options.signal) }).result;
  }

  async resume(): Promise<Turn | undefined> {
    this.#assertOpen('agent.resume');
    const run = await this.#queue.resume();
    return run && this.#handle(this.#queue, run);
  }

  on(type: string, listener: (value: never) => unknown): () => void {
    assertEvent(
      'agent.on',
      AGENT_EVENTS,
      type,
      ". A turn's events are heard with agent.on('turn', (turn) => turn.on(...))",
    );
    return this.#events.on(type, type === 'turn' ? ({ turn }: { turn: never }) => listener(turn) : listener);
  }

  async history(options: { from?: number; limit?: number } = {}): Promise<Message[]> {
    const range = parseOptions('agent.history', historyRange, options);
    const messages = await this.#settings.store.history(this.#settings.conversation, range);
    return messages.map(copyJson);
  }

  async infer(input?: Input, options: { signal?: AbortSignal } = {}): Promise<Inference> {
    const { signal } = parseOptions('agent.infer', inferOptions, options);
    return infer(
      this.#settings,
      input === undefined ? [] : [toMessage('agent.infer', input, {})],
      this.#signal(signal),
    );
  }

  callTool(
    request: string | CallRequest,
    input?: object,
    options: { signal?: AbortSignal; approved?: boolean } = {},
  ): Promise<CallResult> {
    const call = toCall((request as CallRequest | undefined)?.id ?? freshCallId(), request, input);
    const { approved, signal } = parseOptions('agent.callTool', callOptions, options);
    return callByHand(this.#settings, this.#events, { call, approved, signal: this.#signal(signal) });
  }

  close(): Promise<void> {
    (this.#closing ??= new AbortController()).abort();
    return this.#queue.close();
  }

  #queueFor(settings: Settings): TurnQueue {
    const queue: TurnQueue = new TurnQueue(settings, (run) => {
      if (this.#events.hears('turn')) this.#events.emit({ type: 'turn', turn: this.#handle(queue, run) });
    });
    return queue;
  }

  #send<Output>(owner: string, queue: TurnQueue, input: Input, options: SendOptions): Turn<Output> {
    this.#assertOpen(owner);
    const { signal, output, ...from } = parseOptions(owner, sendOptions, options);
    const turn = this.#handle(
      queue,
      queue.send(toMessage(owner, input, from), output && compileSchema(`${owner}: output`, output)),
    );
    if (signal?.aborted) turn.stop();
    else if (signal) {
      signal.addEventListener('abort', turn.stop);
      void turn.result.then(() => signal.removeEventListener('abort', turn.stop));
    }
    return turn as Turn<Output>;
  }

  #handle(queue: TurnQueue, run: TurnRun): Turn {
    const turn: Turn = this.#handles.get(run) ?? {
      id: run.turnId,
      result: run.result,
      subscribe: (observer) => {
        run.watched = true;
        return run.driver.subscribe(observer);
      },
      getSnapshot: () => run.driver.snapshot,
      inspect: (inspector) => run.driver.inspect(inspector),
      on: (type, listener) => {
        assertEvent('turn.on', TURN_EVENTS, type);
        return run.events.on(type, listener);
      },
      wrap: (wrapper) => void run.wrappers.push(wrapper),
      stop: () => queue.stop(run),
      steer: (input, options = {}) => {
        this.#assertOpen('turn.steer');
        const { participant } = parseOptions('turn.steer', steerOptions, options);
        queue.steer(run, toMessage('turn.steer', input, { participant, channel: run.channel }));
      },
      approvals: () => run.rounds.open?.pendingApprovals() ?? [],
      approve: (callId) => run.rounds.open?.decide(callId, { approved: true }) ?? false,
      deny: (callId, reason) =>
        run.rounds.open?.decide(callId, { approved: false, reason: reason && String(reason) }) ?? false,
      [Symbol.asyncIterator]: () => iterate(turn),
    };
    this.#handles.set(run, turn);
    return turn;
  }

  #signal(given: AbortSignal | undefined): AbortSignal {
    const { signal } = (this.#closing ??= new AbortController());
    return AbortSignal.any(given ? [given, signal] : [signal]);
  }

  #assertOpen(owner: string): void {
    if (this.#queue.closed) throw new Error(`${owner}: the agent is closed`);
  }
}
