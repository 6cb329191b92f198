import { queueOf } from '../agent/agent.ts';
import type { Agent } from '../agent/agent.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Leftovers } from '../conversation/journal.ts';
import { shared } from '../conversation/line.ts';
import type { Control } from '../driver/control.ts';
import type { TurnQueue } from '../driver/queue.ts';
import type { TurnRun } from '../driver/turn.ts';
import { label, messageOf } from '../messages/quote.ts';
import type { Mailbox } from '../stores/shared.ts';
import { Intake } from './intake.ts';
import type { Found } from './intake.ts';
import { bareResult, boxes, resultItem } from './mail.ts';
import type { Ending } from './mail.ts';
import { Reports, snapshotOf } from './reports.ts';

/** What a supervisor gives a worker. */
export interface Assignment {
  conversation: string;
  /** The ids of the requests that are unanswered, oldest first. */
  requests: string[];
  /** Where clients announce any that come later. */
  bell: string;
  /** Set if an earlier try failed: the last `owed` that is known of it. */
  owed?: string[];
  graceMs: number;
}

/** How a stay ended. */
export interface Outcome {
  answered: string[];
  /** When the conversation needs another stay, even if no request comes. */
  nextInMs?: number;
}

/** A supervisor keeps each ring's ids until the stay is over, so a conversation that never rests is given a pause. */
const RINGS_PER_STAY = 1000;
const MOST_OWED = 100;

function lostResult(): Ending['result'] {
  const error = new Error("The turn's result was lost with its worker, or another agent ended the turn");
  return bareResult({ status: 'failed', stopReason: 'error', error, incomplete: true });
}

export function lossLine(conversation: string, error: unknown): string {
  return `[turnwright] conversation ${label(conversation)} can't go on here, and will be tried again: ${messageOf(error)}`;
}

/** A conversation's time on one worker: from its claim until it has no work, or only awaits the host's decisions. */
export class Stay {
  readonly #agent: Agent;
  readonly #queue: TurnQueue;
  readonly #mailbox: Mailbox;
  readonly #assignment: Assignment;
  readonly #tasks = new Set<Promise<unknown>>();
  #reports: Reports | undefined;
  #intake: Intake | undefined;
  #unfollow: (() => void) | undefined;
  #rings = 0;
  /** It is ending with work that another stay can do at once. */
  #again = false;
  #failure: { error: unknown } | undefined;

  constructor(agent: Agent, assignment: Assignment) {
    const queue = queueOf(agent);
    if (!queue || queue.closed || queue.busy || queue.settings.conversation !== assignment.conversation)
      throw new TypeError('agent: expected a new agent from createAgent(), for the conversation that was named');
    this.#agent = agent;
    this.#queue = queue;
    this.#mailbox = shared('agent', queue.settings.store).mailbox;
    this.#assignment = assignment;
  }

  /** The oldest turns that have no result yet. The next try needs them if this one fails. */
  get owed(): string[] {
    return [...new Set([...(this.#assignment.owed ?? []), ...(this.#reports?.owed ?? [])])].slice(0, MOST_OWED);
  }

  /** Whether it is still behind another owner. */
  get waits(): boolean {
    return this.#queue.waitsInLine;
  }

  /** Rejects if the store fails, or another owner takes over. */
  async run(): Promise<Outcome> {
    const queue = this.#queue;
    const { requests, owed } = this.#assignment;
    if ((owed || requests.length === 0) && (await this.#wasDeleted())) {
      await this.#mailbox.post(this.owed.map((turn) => resultItem(turn, { result: lostResult() })));
      await this.#agent.close();
      return { answered: requests };
    }
    await queue
      .operate(() => this.#begin().catch((error: unknown) => this.#fail(error)), { windsUp: false })
      .catch((error: unknown) => queue.closed || this.#fail(error));
    await queue.busy;
    this.#unfollow?.();
    await this.#agent.close();
    while (this.#tasks.size > 0) await Promise.all(this.#tasks);
    if (this.#failure) throw this.#failure.error;
    const answered = this.#intake?.answered ?? [];
    if (this.#again) return { answered, nextInMs: 0 };
    const { wake, unfinished } = await queue.inbox.peek();
    return { answered, nextInMs: wake && !unfinished ? Math.max(wake.at - Date.now(), 0) : undefined };
  }

  /** Begins nothing more, lets running tools finish, and leaves the rest to the next stay. */
  leave(): void {
    this.#again = true;
    this.#park();
  }

  /** A claim would bring the conversation's name back. */
  async #wasDeleted(): Promise<boolean> {
    const { store, conversation } = this.#queue.settings;
    const ends = await Promise.all(this.#assignment.requests.map((id) => this.#mailbox.end(boxes.request(id))));
    const { length, journal } = await store.peek(conversation);
    return length + journal.length === 0 && ends.every((end) => end === 0);
  }

  async #begin(): Promise<void> {
    const [queue, mailbox] = [this.#queue, this.#mailbox];
    const { conversation, inbox, settings } = queue;
    const { requests, bell, owed } = this.#assignment;
    const left = inbox.takeLeftovers();
    const reports = (this.#reports = new Reports(queue.control as Control));
    const follow = (run: TurnRun): void => this.#follow(run, reports);
    const track = (work: Promise<unknown>): void => this.#track(work);
    const intake = (this.#intake = new Intake({ queue, mailbox, reports, left, follow, track }));
    // A stop that came while no worker was alive must be applied before its turn is resumed.
    const rung = left.unfinished || owed ? ((await mailbox.read(boxes.bell(bell))) as string[][]) : [];
    const [found, goesOn] = await Promise.all([intake.find([...requests, ...rung.flat()]), this.#withoutGivenUp(left)]);
    if (queue.closed) return;
    if (!owed && intake.answered.length > 0)
      settings.logger.error(
        '[turnwright] a request is not in this store; has it expired, or does its client use another?',
      );

    this.#agent.on('turn', ({ id }) => this.#began(id, reports));
    queue.adopt(goesOn).forEach(follow);
    const { lastTurn } = conversation.context.state;
    if (lastTurn) reports.lateResult(lastTurn.id, lastTurn.result as TurnResult);
    // In one tick, so a stop that came with its send is never late.
    for (const each of found) intake.apply(each);
    for (const turn of owed ?? []) reports.lateResult(turn, lostResult());
    if (owed) track(reports.posted().then(() => (owed.length = 0)));
    const { wake, unfinished, inputs } = left;
    if (wake && wake.at <= Date.now() && !unfinished && inputs.length + found.length === 0)
      queue.wakeUp({ seconds: wake.seconds, channel: wake.channel }, wake.data);
    this.#listen(intake);

    // A job whose message could not be written claims the conversation again, which only a new stay may do.
    await conversation.flushed();
    if (conversation.ownership === 'superseded') throw conversation.lost?.error;
  }

  /** A turn whose client has been told that it failed must not come back to life. */
  async #withoutGivenUp(left: Leftovers): Promise<Leftovers> {
    const queue = this.#queue;
    const { unfinished, inputs } = left;
    const first = unfinished?.turn ?? inputs.find(({ mode }) => mode === 'send');
    if (!first || (await this.#mailbox.end(boxes.givenUp(first.id))) === 0) return left;
    if (!unfinished)
      return { ...left, inputs: inputs.map((input) => (input === first ? { ...input, mode: 'silent' } : input)) };
    queue.inbox.leftovers = { unfinished, inputs: [] };
    // The first job winds it up, and there may be no other.
    queue.operate(async () => {}).catch(() => {});
    return { ...left, unfinished: undefined };
  }

  #listen(intake: Intake): void {
    const queue = this.#queue;
    const apply = (found: Found): void => {
      const { type, turn } = found.request;
      if (!queue.closed && queue.conversation.ownership === 'held') return intake.apply(found);
      // The next stay answers it, and any that come after it. But a stop can't wait for a tool's grace to run out.
      this.leave();
      if (type === 'stop' && queue.running?.id === turn) queue.stop(queue.running);
    };
    let inOrder = Promise.resolve();
    this.#unfollow = this.#mailbox.follow(boxes.bell(this.#assignment.bell), 0, (ids) => {
      this.#rings++;
      inOrder = inOrder.then(async () => (await intake.find(ids as string[])).forEach(apply));
      this.#track(inOrder);
    });
  }

  #began(turn: string, reports: Reports): void {
    // One that is unknown is the engine's own, such as a follow-up.
    const run = reports.runs.get(turn) ?? this.#queue.running;
    if (run?.id !== turn || this.#queue.closed) return;
    if (!reports.runs.has(run.id)) this.#follow(run, reports);
    reports.began(run);
  }

  #follow(run: TurnRun, reports: Reports): void {
    reports.follow(run);
    run.events.on('waiting', () => this.#track(this.#parkIfWaiting(run)));
    run.events.on('end', ({ result }: TurnEvent & { type: 'end' }) => this.#ended(run, result, reports));
  }

  /** Its words go out first, since they are likely to be the question. */
  async #parkIfWaiting(run: TurnRun): Promise<void> {
    await run.poster.flushed();
    const last = run.openEvents().at(-1);
    if (last?.type !== 'waiting' || !last.canPark) return;
    if (this.#intake?.retries.size) this.#queue.stop(run);
    else this.#park();
  }

  #ended(run: TurnRun, result: TurnResult, reports: Reports): void {
    const { lost, ownership } = this.#queue.conversation;
    if (lost) this.#fail(lost.error);
    if (result.stopReason === 'parked' && run.stopped) this.#again = true;
    if (result.stopReason === 'parked' || ownership === 'superseded') return;
    if (lost) reports.add(boxes.givenUp(run.id), {});
    reports.result(run.id, result, snapshotOf(run));
    this.#track(reports.posted().then(() => reports.owed.delete(run.id)));
    if (this.#rings > RINGS_PER_STAY) this.leave();
  }

  #track(work: Promise<unknown>): void {
    const task: Promise<unknown> = work
      .catch((error: unknown) => this.#fail(error))
      .then(() => this.#tasks.delete(task));
    this.#tasks.add(task);
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.#park();
  }

  #park(): void {
    void this.#agent.close({ park: true, graceMs: this.#assignment.graceMs });
  }
}
