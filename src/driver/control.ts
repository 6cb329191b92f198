/**
 * How a turn is reached from another agent or process. Its owner follows a box in the store's mailbox that is named
 * after its place in line. Anyone may post a request there, and the answers go to a box that is named after the request.
 */
import type { TurnEvent } from '../agent/events.ts';
import { isShared } from '../conversation/line.ts';
import { persistently } from '../conversation/write-queue.ts';
import type { InputMessage } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import { inNextTask, nextTask } from '../platform/tasks.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { Mailbox, MailItem } from '../stores/shared.ts';
import type { Decision } from '../tools/gate.ts';
import { packed } from './packed.ts';
import type { TurnQueue } from './queue.ts';
import type { TurnRun } from './turn.ts';

export type Order =
  | { type: 'stop' }
  | { type: 'steer'; message: InputMessage }
  | { type: 'decide'; callId: string; decision: Decision };

export type TurnRequest = (Order | { type: 'watch' }) & { id: string; turn: string };

export type ControlRequest = TurnRequest | { type: 'unwatch'; id: string; request: string };

/** `absent` says that the owner is not running that turn. A watch is answered by `stored`, and then by events. */
export type Reply = { done: boolean } | { absent: true } | { stored: number } | { events: TurnEvent[] };

const ABSENT = { absent: true } as const;

export const boxes = {
  control: (place: string): string => `control:${place}`,
  replies: (request: string): string => `replies:${request}`,
};

/** Long enough for any reader that is still there. One that is done discards its box sooner. */
export const KEEP_MS = 600_000;
/** Deltas that come this close together share one write. */
const GATHER_MS = 20;
/** A store that is slow to take them gets them less often, so that watchers never crowd out the turn's own writes. */
const GATHER_PER_POST_MS = 10;
const LONGEST_GATHER_MS = 1000;

/** That turn, if this agent is running it. */
export function runOf({ running }: TurnQueue, turn: string): TurnRun | undefined {
  return running?.id === turn && running.queue ? running : undefined;
}

/** Carries out an order on a turn of this agent's. Returns a function that ends a watch. */
export function obey(
  queue: TurnQueue,
  run: TurnRun,
  request: TurnRequest,
  reply: (reply: Reply) => void,
): (() => void) | void {
  // The asker is told only once the store has it. If the write fails, it asks whoever owns the turn next.
  const replyAfter = (stored: Promise<unknown> | undefined, done: boolean): void =>
    void Promise.resolve(stored).then(() => reply(run.lost && done ? ABSENT : { done }));
  switch (request.type) {
    case 'stop':
      queue.stop(run);
      // A turn that was all but parked stays in the journal.
      return void run.ended.then(() =>
        reply(run.lost || run.outcome.stopReason === 'parked' ? ABSENT : { done: true }),
      );
    case 'steer': {
      const message = { ...request.message, channel: run.channel };
      return replyAfter(queue.inbox.has(request.id) ? undefined : queue.steer(run, message, request.id).writing, true);
    }
    case 'decide': {
      if (run.closing) return void run.ended.then(() => reply(ABSENT));
      const { open } = run;
      if (!open?.decide(request.callId, request.decision)) return replyAfter(run.conversation.flushed(), false);
      // An answer goes through a hook first, which the turn's end doesn't wait for.
      const stored = Promise.race([open.decisions.stored(request.callId), run.ended]);
      return void stored.then((isStored) => reply(isStored ? { done: true } : ABSENT));
    }
    case 'watch':
      return watch(run, reply);
  }
}

/** It begins in a task of its own, since a write's landing and its `stored` event are a few ticks apart. */
function watch(run: TurnRun, reply: (reply: Reply) => void): () => void {
  let unlisten: (() => void) | undefined;
  const cancelBeginning = inNextTask(() => {
    if (!run.queue) return reply(ABSENT);
    reply({ stored: run.conversation.context.length });
    reply({ events: run.openEvents() });
    unlisten = run.events.on('*', (event: TurnEvent) => reply({ events: [event] }));
  });
  return () => {
    cancelBeginning();
    unlisten?.();
  };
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
  #asked = false;
  #gatherMs = GATHER_MS;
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
    if (!this.#asked && !this.#posted && this.#items.length === 0) return undefined;
    // The answers that wait for the last turn's end are a few ticks away.
    return nextTask()
      .then(() => this.post())
      .then(() => (this.#asked ? this.#mailbox.discard(this.#box).catch(() => {}) : undefined));
  }

  #hear(request: ControlRequest): void {
    this.#asked = true;
    if (request.type === 'unwatch') return this.#watches.get(request.request)?.();
    const run = runOf(this.#queue, request.turn);
    const reply = (body: Reply): void => {
      this.add(boxes.replies(request.id), body);
      if (!('events' in body)) void this.post();
    };
    const end = run ? obey(this.#queue, run, request, reply) : reply(ABSENT);
    if (end) this.#watches.set(request.id, end);
  }

  /** It waits a little for more, unless `post` is called. */
  add(box: string, body: Reply | object, item?: Partial<MailItem>): void {
    const last = this.#items.at(-1);
    const lastBody = last?.box === box ? (last.body as Reply) : undefined;
    // A sub-agent's handle means nothing in another process.
    const events = 'events' in body ? body.events.filter(({ type }) => type !== 'child').map(packed) : undefined;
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
    this.#timer ??= setTimeout(() => void this.post(), this.#gatherMs);
  }

  /** Never rejects. */
  post(): Promise<void> {
    const { clock, logger } = this.#queue.settings;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const post = async (): Promise<void> => {
      const items = this.#items;
      this.#items = [];
      if (items.length === 0) return;
      const start = performance.now();
      await persistently(clock, () => this.#mailbox.post(items));
      const inProportion = (performance.now() - start) * GATHER_PER_POST_MS;
      this.#gatherMs = Math.min(Math.max(inProportion, GATHER_MS), LONGEST_GATHER_MS);
    };
    const report = (error: unknown): void => {
      this.lost ??= { error };
      logger.error(`[turnwright] a turn's watchers could not be reached: ${messageOf(error)}`);
    };
    return (this.#posted = Promise.resolve(this.#posted).then(post).catch(report));
  }
}
