import type { JobFacts } from '../../machines/queue/events.ts';
import { storing } from '../conversation/inbox.ts';
import type { PendingMessage } from '../conversation/inbox.ts';
import { deferred } from '../deferred.ts';
import type { Job, Jobs } from './jobs.ts';
import type { TurnQueue } from './queue.ts';
import type { Place } from './turn-state.ts';
import type { TurnRun } from './turn.ts';

/** The job at the front of the queue, from when it is taken until it is done. */
export class Front {
  /** Undefined for a job that has no turn, or no longer has one. */
  run: TurnRun | undefined;
  readonly #queue: TurnQueue;
  readonly #jobs: Jobs;
  readonly #job: Job;
  readonly #messages: PendingMessage[];
  /** We were storing them when a write failed, so if they turn out to be stored, no other owner has answered them. */
  readonly #wereStoring: boolean;
  /** Resolves, once the conversation is the job's, to the messages to store. To nothing if it never will be. */
  #ready = deferred<PendingMessage[] | undefined>();

  constructor(queue: TurnQueue, jobs: Jobs, job: Job) {
    this.#queue = queue;
    this.#jobs = jobs;
    this.#job = job;
    this.#messages = jobs.take(job);
    this.#wereStoring = this.#messages.some(({ status }) => status === 'storing');
    const fact = job.message?.fact;
    this.run = fact?.mode === 'steer' ? queue.newRun({ channel: fact.message.channel, data: fact.data }) : job.run;
  }

  get facts(): JobFacts {
    const { conversation, inbox } = this.#queue;
    const [first] = this.#messages;
    const stored = first && !this.#wereStoring && this.#messages.every(({ status }) => status === 'stored');
    return {
      origin: this.run?.origin ?? null,
      ifBusy: this.#job.ifBusy ?? null,
      followUps: this.#job.followUps,
      takeOverWaits: this.#jobs.holdsTakeOver,
      messages: stored ? 'stored' : first?.journaled ? 'journaled' : 'unwritten',
      ownership: conversation.ownership,
      unfinished: this.#windsUp && inbox.leftovers.unfinished !== undefined,
      halted: this.run?.attempt.cancelled === true,
    };
  }

  get #windsUp(): boolean {
    return this.#job.operation?.windsUp !== false;
  }

  /** Starts the job, which then waits for `admit`, `refuse` or `abandon`. */
  start(schedule: (start: () => void) => unknown): void {
    const { run } = this;
    if (!run) return void this.#runWithoutTurn();
    const place = this.#placeOf(run);
    schedule(() => this.#queue.start(run, place));
  }

  /** The messages that others left behind are stored with ours. */
  admit(): void {
    const { inbox } = this.#queue;
    const left = this.#windsUp ? inbox.takeLeftovers().inputs.map((fact) => inbox.adopt(fact)) : [];
    const waited = this.#messages[0]?.waited;
    this.#messages.unshift(...left);
    // Only if ours waited can one of them have come later.
    if (waited) this.#messages.sort((one, other) => (one.fact.at ?? 0) - (other.fact.at ?? 0));
    this.#ready.resolve(this.#messages.filter(({ status }) => status !== 'stored'));
  }

  refuse(error: unknown): void {
    this.#ready.reject(error);
  }

  abandon(): void {
    this.#ready.resolve(undefined);
  }

  /** Lets the turn end as soon as its messages are journaled. They stay in line without it. */
  detachTurn(silence: boolean): void {
    if (!this.run) return;
    if (silence) for (const pending of this.#messages) this.#queue.inbox.silence(pending);
    const ready = this.#ready;
    void Promise.all(this.#messages.map(async ({ writing }) => writing)).then(() => ready.resolve(undefined));
    this.run = undefined;
    this.#ready = deferred();
    void this.#runWithoutTurn();
  }

  /** Stores any messages that start no turn, and then does the operation if there is one. */
  async #runWithoutTurn(): Promise<void> {
    const { conversation } = this.#queue;
    const stored = this.#ready.promise.then(async (due) => {
      if (!due) throw new Error('The agent closed while another was at work in the conversation');
      if (due.length > 0 && !(await conversation.write(storing(due)))) throw conversation.lost?.error;
      for (const each of due) each.status = 'stored';
    });
    await (this.#job.operation?.run(stored) ?? stored.catch(() => {}));
    this.#letGo();
    void this.#queue.done({ type: 'job.done' });
  }

  #placeOf(run: TurnRun): Place {
    return {
      ready: this.#ready.promise,
      steers: (mode) => this.#jobs.steersOf(run.id, mode),
      stopped: () => this.#jobs.silenceSteers(run.id),
      leave: () => this.#turnEnded(run),
    };
  }

  #turnEnded(run: TurnRun): Promise<unknown> | undefined {
    const { inbox } = this.#queue;
    const { stopReason, answered } = run.outcome;
    const { stopped, tally, poster, origin, channel, data } = run;
    if (run.lost && stopped) inbox.keep({ type: 'stop', turn: run.id });
    else if (run.lost && tally.dropped && stopReason === 'error') inbox.keep({ type: 'left' });
    this.#letGo();
    this.#queue.last = { origin, channel, data };
    return this.#queue.done({
      type: 'turn.ended',
      origin,
      stopReason,
      answered,
      stopped,
      unaddressed: poster.ledger.unrouted.length > 0,
      waiting: this.#jobs.first !== undefined,
      wakeInSeconds: tally.wakeInSeconds,
    });
  }

  #letGo(): void {
    for (const pending of this.#messages) this.#queue.inbox.letGo(pending, this.run?.stopped === true);
  }
}
