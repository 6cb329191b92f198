import { z } from 'zod';
import type { QueueSnapshot } from '../../machines/queue/queue.ts';
import { parseOptions } from '../options.ts';
import { copyJson } from '../messages/json.ts';
import type { Message } from '../messages/messages.ts';
import { toCall } from '../tools/call-request.ts';
import { compileSchema } from '../tools/schema.ts';
import { runSubAgent } from '../driver/sub-agent.ts';
import type { Child } from '../driver/sub-agent.ts';
import type { Delegation } from '../driver/delegation.ts';
import { DELEGATION } from '../tools/tool.ts';
import type { CallRequest, CallResult, Infer, Schema, Tool, ToolContext } from '../tools/tool.ts';
import type { InputFact } from '../conversation/journal.ts';
import { shared } from '../conversation/line.ts';
import { copying } from '../conversation/rewind.ts';
import { compact, deleteWithChildren, fillWithCopy, importHistory, rewind } from '../driver/operations.ts';
import { transcript } from '../driver/transcript.ts';
import { readHistory } from '../messages/import.ts';
import type { TranscriptEntry } from '../messages/transcript.ts';
import { SupersededError } from '../stores/store.ts';
import { activeTurn } from './active.ts';
import type { ActiveTurn } from './active.ts';
import { hostCall } from '../driver/host-call.ts';
import { infer } from '../driver/infer.ts';
import type { Inference } from '../driver/infer.ts';
import { Emitter, Listeners } from '../callbacks.ts';
import { AGENT_EVENTS, assertEvent } from './events.ts';
import type { ToolEvent, TurnEvent } from './events.ts';
import { freshCallId } from '../driver/session.ts';
import { sendOptions, toMessage } from './input.ts';
import type { Input } from './input.ts';
import type { AgentOptions, SendOptions } from './options.ts';
import { TurnQueue } from '../driver/queue.ts';
import { throwAwaySettings, toSettings } from './settings.ts';
import type { Settings } from './settings.ts';
import { handleOf } from './handle.ts';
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
  /** A turn with no new message, over the history as it stands. */
  retry<const Output extends Schema = never>(
    options?: Omit<SendOptions<Output>, 'participant' | 'messageId'>,
  ): Turn<Infer<Output>>;
  /** Continues a turn that a dead or closed process left. Resolves to undefined when there is none, or its owner lives. */
  resume(): Promise<Turn | undefined>;
  /** The running or parked turn, whoever owns it. It takes nothing over. */
  active(): Promise<ActiveTurn | undefined>;
  /** Hears of every turn before it starts, those that the engine starts included. Returns a function that unsubscribes. */
  on(type: 'turn', listener: (turn: Turn) => unknown): () => void;
  /** Hears each snapshot of the queue chart, which says what the agent does between turns. */
  on(type: 'queue', listener: (snapshot: QueueSnapshot) => unknown): () => void;
  /** Hears of the calls made through `callTool`. A turn's calls are that turn's events. */
  on<Type extends ToolEvent['type']>(type: Type, listener: (event: ToolEvent & { type: Type }) => unknown): () => void;
  /** A copy of the stored history. Reading doesn't take the conversation. */
  history(range?: { from?: number; limit?: number }): Promise<Message[]>;
  /** What a reader may see: no private word, thinking or notice. */
  transcript(): Promise<TranscriptEntry[]>;
  /** Appends a history in the form that `history()` gives. If any of it is wrong, it rejects and stores nothing. */
  import(messages: readonly Message[]): Promise<void>;
  /** Takes the conversation back to before this position. The agent is told which later calls took effect. */
  rewind(position: number): Promise<void>;
  /** The same agent on a copy of the conversation, whole or up to a position. */
  fork(conversation: string, options?: { before?: number }): Promise<Agent>;
  /** Has the strategy stand in for all that the model has read. Resolves to false if there was nothing to cut. */
  compact(options?: { signal?: AbortSignal }): Promise<boolean>;
  /** Removes everything of the conversation. A turn that is running in it stores and begins nothing more. */
  delete(): Promise<void>;
  /** A tool that gives this agent a task, in a conversation of its own in the calling agent's store. */
  asTool(options: Pick<Tool<{ task: string }>, 'description' | 'needsApproval' | 'timeoutMs'>): Tool<{ task: string }>;
  /** Makes one request over the history and `input`. It runs, stores and retries nothing, and rejects on failure. */
  infer(input?: Input, options?: { signal?: AbortSignal }): Promise<Inference>;
  /** Calls a tool through the gate, outside any turn. A tool that needs approval is refused unless `approved`. */
  callTool(
    call: string | CallRequest,
    input?: object,
    options?: { signal?: AbortSignal; approved?: boolean; data?: unknown },
  ): Promise<CallResult>;
  /**
   * Cancels timers and stops turns, but parks one that only awaits approval. With `park` it parks them all, for
   * `resume()`, once running tools have finished or had `graceMs` (default 10 seconds). The store stays open.
   */
  close(options?: { park?: boolean; graceMs?: number }): Promise<void>;
}

/** Makes an agent, doing no IO. Throws a `TypeError` that names the field if an option is wrong. */
export function createAgent(options: AgentOptions): Agent {
  return new LiveAgent(options);
}

/** The messages and steers that wait in an agent's queue. For the viewer. */
export function queuedIn(agent: Agent): InputFact[] {
  return queueOf(agent)?.inbox.waiting() ?? [];
}

/** For a worker, which puts its clients' requests in the queue. It is not public. */
export function queueOf(agent: Agent): TurnQueue | undefined {
  return LiveAgent.queueOf(agent);
}

// These are made on first use, since most hosts never need them and each adds to the time that importing takes.
const inferOptions = z.lazy(() => sendOptions.pick({ signal: true }));
const callOptions = z.lazy(() =>
  sendOptions.pick({ signal: true, data: true }).extend({ approved: z.boolean().default(false) }),
);
const retryOptions = z.lazy(() => sendOptions.omit({ participant: true, messageId: true }));
const closeOptions = z.lazy(() =>
  z.strictObject({ park: z.boolean().optional(), graceMs: z.number().nonnegative().default(10_000) }),
);
const position = z.lazy(() => z.int().nonnegative());
const forkArguments = z.lazy(() => z.strictObject({ conversation: z.string().min(1), before: position.optional() }));
const taskInput = z.lazy(() =>
  z.object({ task: z.string().regex(/\S/).describe('All that the sub-agent needs to know.') }),
);
const historyRange = z.lazy(() =>
  z.strictObject({ from: z.int().nonnegative(), limit: z.int().nonnegative() }).partial(),
);

// A class, so that an idle agent costs one object and no closures.
class LiveAgent implements Agent {
  readonly #options: AgentOptions;
  readonly #settings: Settings;
  readonly #queue: TurnQueue;
  #callEvents: Emitter<TurnEvent> | undefined;
  #turnListeners: Listeners<Turn> | undefined;
  /** Reaches whatever runs outside the queue. */
  #closing: AbortController | undefined;

  constructor(options: AgentOptions) {
    this.#settings = toSettings(options);
    this.#options = options;
    this.#queue = this.#queueFor(this.#settings);
  }

  static queueOf(agent: Agent): TurnQueue | undefined {
    return agent instanceof LiveAgent ? agent.#queue : undefined;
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

  retry<Output>(options: SendOptions = {}): Turn<Output> {
    this.#assertOpen('agent.retry');
    const { output, ...sending } = parseOptions('agent.retry', retryOptions, options);
    const run = this.#queue.send(undefined, {
      ...sending,
      output: output && compileSchema('agent.retry: output', output),
    });
    return handleOf(this.#queue, run) as Turn<Output>;
  }

  active(): Promise<ActiveTurn | undefined> {
    return activeTurn(this.#queue);
  }

  transcript(): Promise<TranscriptEntry[]> {
    return transcript(this.#settings);
  }

  async import(messages: readonly Message[]): Promise<void> {
    this.#assertOpen('agent.import');
    await importHistory(this.#queue, readHistory(messages));
  }

  async rewind(to: number): Promise<void> {
    this.#assertOpen('agent.rewind');
    await rewind(this.#queue, parseOptions('agent.rewind', z.object({ position }), { position: to }).position);
  }

  async fork(name: string, options: { before?: number } = {}): Promise<Agent> {
    const { conversation, before } = parseOptions('agent.fork', forkArguments, { ...options, conversation: name });
    const store = shared('agent.fork', this.#settings.store);
    const fork = new LiveAgent({ ...this.#options, conversation });
    await fillWithCopy(fork.#queue, await copying(store, this.#settings.conversation, before));
    return fork;
  }

  async compact(options: { signal?: AbortSignal } = {}): Promise<boolean> {
    this.#assertOpen('agent.compact');
    return compact(this.#queue, this.#signal(parseOptions('agent.compact', inferOptions, options).signal));
  }

  async delete(): Promise<void> {
    const store = shared('agent.delete', this.#settings.store);
    await deleteWithChildren(store, this.#settings.conversation);
    this.#queue.running?.fault(new SupersededError(this.#settings.conversation));
  }

  asTool(options: Pick<Tool, 'description'>): Tool<{ task: string }> {
    parseOptions('agent.asTool', z.looseObject({ description: z.string() }), options);
    const child: Child = {
      settings: (store, conversation, { clock, logger }) =>
        throwAwaySettings({ clock, logger, ...this.#options, conversation }, store),
      announce: (queue, run) => {
        const turn = handleOf(queue, run);
        this.#turnListeners?.call(turn);
        return turn;
      },
    };
    const run = ({ task }: { task: string }, context: ToolContext): unknown => {
      const parent = (context as { [DELEGATION]?: Delegation })[DELEGATION];
      if (!parent) throw new TypeError("A sub-agent's tool must be called by an agent, with the context that it gives");
      return runSubAgent(child, toMessage('task', task, {}), context, parent);
    };
    const marked = { ...options, input: taskInput, idempotent: true, run, [DELEGATION]: this.#options };
    return marked;
  }

  async resume(): Promise<Turn | undefined> {
    this.#assertOpen('agent.resume');
    const run = await this.#queue.resume();
    return run && handleOf(this.#queue, run);
  }

  on(type: string, listener: (value: never) => unknown): () => void {
    assertEvent(
      'agent.on',
      AGENT_EVENTS,
      type,
      ". A turn's events are heard with agent.on('turn', (turn) => turn.on(...))",
    );
    const hear = listener as (value: unknown) => unknown;
    if (type === 'queue') {
      const subscription = this.#queue.driver.subscribe(hear);
      return () => subscription.unsubscribe();
    }
    if (type !== 'turn') return this.#events.on(type, listener);
    return (this.#turnListeners ??= new Listeners(this.#settings.logger, 'a "turn" listener')).add(hear);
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
    options: { signal?: AbortSignal; approved?: boolean; data?: unknown } = {},
  ): Promise<CallResult> {
    const call = toCall((request as CallRequest | undefined)?.id ?? freshCallId(), request, input);
    const { approved, signal, data } = parseOptions('agent.callTool', callOptions, options);
    return hostCall(this.#settings, this.#events, { call, approved, data, signal: this.#signal(signal) });
  }

  async close(options: { park?: boolean; graceMs?: number } = {}): Promise<void> {
    const { park, graceMs } = parseOptions('agent.close', closeOptions, options);
    (this.#closing ??= new AbortController()).abort();
    await this.#queue.close(park ? { graceMs } : undefined);
  }

  get #events(): Emitter<TurnEvent> {
    return (this.#callEvents ??= new Emitter(this.#settings.logger));
  }

  #queueFor(settings: Settings): TurnQueue {
    const queue: TurnQueue = new TurnQueue(settings, (run) => this.#turnListeners?.call(handleOf(queue, run)));
    return queue;
  }

  #send<Output>(owner: string, queue: TurnQueue, input: Input, options: SendOptions): Turn<Output> {
    this.#assertOpen(owner);
    const { output, participant, messageId: id, ...sending } = parseOptions(owner, sendOptions, options);
    const message = toMessage(owner, input, { participant, channel: sending.channel, id });
    const run = queue.send(message, { ...sending, output: output && compileSchema(`${owner}: output`, output) });
    return handleOf(queue, run) as Turn<Output>;
  }

  #signal(given: AbortSignal | undefined): AbortSignal {
    const { signal } = (this.#closing ??= new AbortController());
    return AbortSignal.any(given ? [given, signal] : [signal]);
  }

  #assertOpen(owner: string): void {
    if (this.#queue.closed) throw new Error(`${owner}: the agent is closed`);
  }
}
