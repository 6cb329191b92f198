import { randomUUID } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import { inputScope, readJournal } from '../conversation/journal.ts';
import type { TurnFact, UnfinishedTurn } from '../conversation/journal.ts';
import { isShared, untilLine } from '../conversation/line.ts';
import type { ConversationState } from '../conversation/live-context.ts';
import { noUsage } from '../messages/draft.ts';
import { noDelivery } from '../speech/receipt.ts';
import type { SharedStore } from '../stores/shared.ts';
import { BusyError } from '../stores/store.ts';
import { roundEvents, storedEvents } from './catch-up.ts';
import { boxes, KEEP_MS, obey, unpacked } from './control.ts';
import type { ControlRequest, Order, Reply } from './control.ts';
import type { TurnQueue } from './queue.ts';
import { journaledRound } from './transcript.ts';

/** An owner that lacks the turn is about to wind it up, resume it or leave. */
const ASK_AGAIN_MS = 20;

type Hear = (reply: Reply) => boolean;

/** Reaches one turn wherever it is: in this agent, with another owner, or parked in the journal. */
export class Reach {
  readonly #queue: TurnQueue;
  readonly #turn: Pick<TurnFact, 'id' | 'position'>;

  constructor(queue: TurnQueue, turn: Pick<TurnFact, 'id' | 'position'>) {
    this.#queue = queue;
    this.#turn = turn;
  }

  /** From the journal, which has each request for a decision before the host hears of it. */
  async approvals(): Promise<PendingApproval[]> {
    await this.#queue.conversation.flushed();
    const { unfinished, length } = await this.#look();
    return (unfinished && journaledRound(unfinished, length)?.round.pendingApprovals()) ?? [];
  }

  /** Resolves to false if the turn has ended, or the order came too late. */
  async order(order: Order): Promise<boolean> {
    const request = { ...order, id: randomUUID(), turn: this.#turn.id };
    for (let tries = 0; ; tries++) {
      let done: boolean | undefined;
      const hear: Hear = (reply) => ((done = 'done' in reply ? reply.done : undefined), true);
      const asked = await this.#ask(request, hear);
      if (done !== undefined) return done;
      const { store, conversation } = this.#queue.settings;
      if (tries > 0 && (await store.attachment(conversation, inputScope(request.id))) !== undefined) return true;
      if (!(await this.#look()).unfinished) return false;
      if (!asked) done = await this.#takeUp(request);
      if (done !== undefined) return done;
      await pause(ASK_AGAIN_MS);
    }
  }

  /** Gives the turn's events from its start to an `end`. A turn that nobody is running ends as parked. */
  async watch(onEvent: (event: TurnEvent) => void, signal: AbortSignal): Promise<void> {
    const { settings } = this.#queue;
    let [given, ended] = [this.#turn.position, false];
    const give = (events: readonly TurnEvent[]): void => {
      for (const event of events) {
        if (event.type === 'stored') given += event.messages.length;
        ended ||= event.type === 'end';
        onEvent(unpacked(event));
      }
    };
    while (!ended && !signal.aborted) {
      // Events wait behind the read of the history that comes before them.
      let inOrder = Promise.resolve();
      let sawOpenRound = false;
      const hear: Hear = (reply) => {
        if ('stored' in reply)
          inOrder = inOrder.then(async () => give(await storedEvents(settings, given, reply.stored)));
        else if ('events' in reply) inOrder = inOrder.then(() => give(reply.events));
        inOrder.catch(() => {});
        sawOpenRound ||= 'events' in reply;
        return 'absent' in reply || ('events' in reply && reply.events.some(({ type }) => type === 'end'));
      };
      const asked = await this.#ask({ type: 'watch', id: randomUUID(), turn: this.#turn.id }, hear, signal);
      await inOrder;
      if (ended || signal.aborted) return;
      // Its owner died in mid-round, and what follows starts again from the last commit.
      if (sawOpenRound) onEvent({ type: 'retry', error: undefined });
      const standing = await this.#look();
      if (asked && standing.unfinished) await pause(ASK_AGAIN_MS);
      else give(await this.#remains(given, standing));
    }
  }

  async #look(): Promise<{ unfinished: UnfinishedTurn | undefined; length: number; state: ConversationState }> {
    const { store, conversation } = this.#queue.settings;
    const { journal, length, state } = await store.peek(conversation);
    const { unfinished } = readJournal(journal);
    return { unfinished: unfinished?.turn.id === this.#turn.id ? unfinished : undefined, length, state };
  }

  /** Puts a request to whoever runs the turn, until `hear` has had enough or they leave. False if nobody does. */
  async #ask(request: ControlRequest, hear: Hear, signal?: AbortSignal): Promise<boolean> {
    const queue = this.#queue;
    const { store, conversation } = queue.settings;
    const run = queue.running;
    if (run?.id === request.turn && run.queue) {
      let end: (() => void) | void = undefined;
      await new Promise<void>((resolve) => {
        end = obey(queue, run, request, (reply) => (hear(reply) ? resolve() : undefined));
        signal?.addEventListener('abort', () => resolve());
      });
      (end as (() => void) | void)?.();
      return true;
    }
    const [owner] = isShared(store) ? await store.line.places(conversation) : [];
    if (isShared(store) && owner !== undefined) await askOwner(store, conversation, owner, { request, hear, signal });
    return owner !== undefined;
  }

  /** Nobody is running the turn, so this agent does. Undefined if another got there first. */
  async #takeUp(request: ControlRequest): Promise<boolean | undefined> {
    const queue = this.#queue;
    if (queue.closed) throw new Error('The agent is closed');
    if (request.type === 'steer') {
      const fact = {
        type: 'input',
        id: request.id,
        message: request.message,
        mode: 'steer',
        turn: request.turn,
      } as const;
      const journal = async (): Promise<boolean | undefined> => (await queue.inbox.leave(fact)) || undefined;
      return queue.operate(journal, { windsUp: false, ifBusy: 'reject' }).catch((error: unknown) => {
        if (error instanceof BusyError) return undefined;
        throw error;
      });
    }
    if (request.type === 'decide' && !(await this.approvals()).some(({ callId }) => callId === request.callId))
      return false;
    const run = await queue.resume();
    if (run?.id !== request.turn) return undefined;
    const reply = await new Promise<Reply>((resolve) => obey(queue, run, request, resolve));
    if (run.lost) throw run.lost.error;
    return 'done' in reply ? reply.done : undefined;
  }

  /** What the store says of a turn that is parked or over. */
  async #remains(
    from: number,
    { unfinished, length, state }: { unfinished?: UnfinishedTurn; length: number; state: ConversationState },
  ): Promise<TurnEvent[]> {
    const last = state.lastTurn?.id === this.#turn.id ? state.lastTurn : undefined;
    const events = await storedEvents(this.#queue.settings, from, last?.end ?? length);
    // Where a later turn has been since, this one went only as far as the next message.
    const next =
      unfinished || last
        ? -1
        : events.findIndex((event, at) => at > 0 && event.type === 'stored' && event.messages[0]?.kind === 'input');
    if (next >= 0) events.length = next;
    const open = unfinished && journaledRound(unfinished, length);
    if (open) events.push(...roundEvents(open.round, length, open.text));
    const approvals = open?.round.pendingApprovals() ?? [];
    if (approvals.length > 0) events.push({ type: 'waiting', approvals, canPark: true });

    const final = events.findLast((event) => event.type === 'response');
    const spoke = events.findLast((event) => event.type === 'speech');
    const answers =
      final && spoke?.position === final.position && final.message.content.every(({ type }) => type !== 'tool_use');
    const known = {
      delivery: noDelivery(),
      usageByModel: unfinished?.progress?.byModel ?? {},
      usage: unfinished?.progress?.usage ?? noUsage(),
      rounds: unfinished?.progress?.rounds ?? 0,
    };
    const ending = unfinished
      ? ({ status: 'stopped', stopReason: 'parked' } as const)
      : ({ status: 'completed', stopReason: 'unknown' } as const);
    const result: TurnResult = {
      ...known,
      ...ending,
      ...(last?.result as Partial<TurnResult>),
      speech: answers ? spoke.text : '',
    };
    return [...events, { type: 'end', result }];
  }
}

async function askOwner(
  { mailbox, line }: SharedStore,
  conversation: string,
  owner: string,
  { request, hear, signal }: { request: ControlRequest; hear: Hear; signal: AbortSignal | undefined },
): Promise<void> {
  const post = (body: ControlRequest): Promise<void> =>
    mailbox.post([{ id: body.id, box: boxes.control(owner), conversation, body, keepMs: KEEP_MS }]);
  const box = boxes.replies(request.id);
  await post(request);
  let [heard, enough] = [0, false];
  const cleanups: (() => void)[] = [];
  await new Promise<void>((resolve) => {
    cleanups.push(
      mailbox.follow(box, 0, (reply) => {
        heard++;
        if ((enough ||= hear(reply as Reply))) resolve();
      }),
      untilLine(line, conversation, ([first]) => (first !== owner && resolve(), false)),
    );
    if (signal?.aborted) resolve();
    signal?.addEventListener('abort', () => resolve());
  });
  for (const cleanup of cleanups) cleanup();
  if (signal?.aborted && !enough)
    await post({ type: 'unwatch', id: randomUUID(), turn: request.turn, request: request.id });
  // An owner posts its last answers before it leaves, but we may hear of its leaving first.
  else if (!enough) (await mailbox.read(box)).slice(heard).some((reply) => hear(reply as Reply));
  void mailbox.discard(box).catch(() => {});
}
