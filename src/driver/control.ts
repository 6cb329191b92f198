/**
 * How a turn is reached from another agent or process. Its owner follows a box in the store's mailbox that is named
 * after its place in line. Anyone may post a request there, and the answers go to a box that is named after the request.
 */
import { randomUUID } from 'node:crypto';
import type { TurnEvent } from '../agent/events.ts';
import { isShared } from '../conversation/line.ts';
import { persistently } from '../conversation/write-queue.ts';
import { parseJson } from '../messages/json.ts';
import type { InputMessage } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import type { Mailbox, MailItem } from '../stores/shared.ts';
import type { Decision } from '../tools/gate.ts';
import type { TurnQueue } from './queue.ts';
import type { TurnRun } from './turn.ts';

export type Order =
  | { type: 'stop' }
  | { type: 'steer'; message: InputMessage }
  | { type: 'decide'; callId: string; decision: Decision }
  | { type: 'watch' }
  | { type: 'unwatch'; request: string };

export type ControlRequest = Order & { id: string; turn: string };

/** `absent` says that the owner is not running that turn. A watch is answered by `stored`, and then by events. */
export type Reply = { done: boolean } | { absent: true } | { stored: number } | { events: TurnEvent[] };

export const boxes = {
  control: (place: string): string => `control:${place}`,
  replies: (request: string): string => `replies:${request}`,
};

/** Long enough for any reader that is still there. One that is done discards its box sooner. */
export const KEEP_MS = 600_000;
/** Deltas that come this close together share one write. */
const GATHER_MS = 20;

/** Carries out an order on a turn of this agent's. Returns a function that ends a watch. */
export function obey(
  queue: TurnQueue,
  run: TurnRun,
  request: ControlRequest,
  reply: (reply: Reply) => void,
): (() => void) | void {
  // The asker is told only once the store has it. If the write fails, it asks whoever owns the turn next.
  const once = (stored: Promise<unknown> | undefined, done: boolean): void =>
    void Promise.resolve(stored).then(() => reply(run.lost && done ? { absent: true } : { done }));
  switch (request.type) {
    case 'stop':
      queue.stop(run);
      return once(run.ended, true);
    case 'steer': {
      const message = { ...request.message, channel: run.channel };
      return once(queue.inbox.has(request.id) ? undefined : queue.steer(run, message, request.id).writing, true);
    }
    case 'decide': {
      if (run.closing) return void run.ended.then(() => reply({ absent: true }));
      const taken = run.open?.decide(request.callId, request.decision) ?? false;
      return once(run.conversation.flushed(), taken);
    }
    case 'watch':
      reply({ stored: run.conversation.context.length });
      reply({ events: run.openEvents() });
      return run.events.on('*', (event: TurnEvent) => reply({ events: [event] }));
    default:
  }
}

/** An owner's end of the mailbox, for as long as it is first in line. */
export class Control {
  /** Why some of what was added has not been posted. */
  lost: { error: unknown } | undefined;
  readonly #queue: TurnQueue;
  readonly #mailbox: Mailbox;
  readonly #box: string;
  readonly #unfollow: () => void;
  readonly #watches = new Map<string, () => void>();
  #items: MailItem[] = [];
  #posted: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** Nothing, if the store has no mailbox. */
  static serve(queue: TurnQueue): Control | undefined {
    const { store } = queue.settings;
    const { id } = queue.conversation.place;
    return isShared(store) && id !== undefined ? new Control(queue, store.mailbox, boxes.control(id)) : undefined;
  }

  constructor(queue: TurnQueue, mailbox: Mailbox, box: string) {
    this.#queue = queue;
    this.#mailbox = mailbox;
    this.#box = box;
    this.#unfollow = mailbox.follow(box, 0, (request) => this.#hear(request as ControlRequest));
  }

  /** Resolves once every answer so far is posted. Undefined if nobody asked anything. */
  close(): Promise<void> | undefined {
    this.#unfollow();
    for (const end of this.#watches.values()) end();
    if (!this.#posted && this.#items.length === 0) return undefined;
    // The answers that wait for the last turn's end are a few ticks away.
    return new Promise((resolve) => setImmediate(resolve))
      .then(() => this.post())
      .then(() => this.#mailbox.discard(this.#box).catch(() => {}));
  }

  #hear(request: ControlRequest): void {
    this.#posted ??= Promise.resolve();
    if (request.type === 'unwatch') return this.#watches.get(request.request)?.();
    const run = this.#queue.running;
    const reply = (body: Reply): void => this.add(boxes.replies(request.id), body);
    const end =
      run?.id === request.turn && run.queue ? obey(this.#queue, run, request, reply) : reply({ absent: true });
    if (end) this.#watches.set(request.id, end);
  }

  /** Events wait a little for more. Anything else is posted at once, after them. */
  add(box: string, body: Reply | object, item?: Partial<MailItem>): void {
    const last = this.#items.at(-1);
    const lastBody = last?.box === box ? (last.body as Reply) : undefined;
    const events = 'events' in body ? body.events.map(packed) : undefined;
    if (events && lastBody && 'events' in lastBody) lastBody.events.push(...events);
    else
      this.#items.push({
        id: randomUUID(),
        box,
        conversation: this.#queue.settings.conversation,
        body: events ? { events } : body,
        keepMs: KEEP_MS,
        ...item,
      });
    if (events) this.#timer ??= setTimeout(() => void this.post(), GATHER_MS);
    else void this.post();
  }

  /** Never rejects. */
  post(): Promise<void> {
    const { clock, logger } = this.#queue.settings;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const post = async (): Promise<void> => {
      const items = this.#items;
      this.#items = [];
      if (items.length > 0) await persistently(clock, () => this.#mailbox.post(items));
    };
    const report = (error: unknown): void => {
      this.lost ??= { error };
      logger.error(`[turnwright] a turn's watchers could not be reached: ${messageOf(error)}`);
    };
    return (this.#posted = Promise.resolve(this.#posted).then(post).catch(report));
  }
}

/** An event as JSON can hold it. */
export function packed<Value extends object>(value: Value): Value {
  const copy = { ...value } as Record<string, unknown>;
  const { error, result, output, value: progress } = copy;
  if (error instanceof Error)
    copy.error = { ...Object.fromEntries(Object.entries(error)), name: error.name, message: error.message };
  if (result) copy.result = packed(result);
  if (output !== undefined) copy.output = asJson(output);
  if (progress !== undefined) copy.value = asJson(progress);
  return copy as Value;
}

export function unpacked<Value extends object>(value: Value): Value {
  const { error, result } = value as { error?: unknown; result?: object };
  if (result) return { ...value, result: unpacked(result) };
  if (typeof error !== 'object' || error === null || error instanceof Error) return value;
  return { ...value, error: Object.assign(new Error((error as Error).message), error) };
}

/** A host's own value may be anything. */
function asJson(value: unknown): unknown {
  try {
    return parseJson(JSON.stringify(value));
  } catch {
    return undefined;
  }
}
