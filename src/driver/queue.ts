import { randomUUID } from 'node:crypto';
import type { FollowUp, QueueCommand } from '../../machines/queue/commands.ts';
import type { JobFacts, QueueEvent } from '../../machines/queue/events.ts';
import { queueMachine } from '../../machines/queue/queue.ts';
import type { QueueSnapshot } from '../../machines/queue/queue.ts';
import type { Settings } from '../agent/settings.ts';
import { Conversation } from '../conversation/conversation.ts';
import { Inbox, storing } from '../conversation/inbox.ts';
import type { PendingMessage } from '../conversation/inbox.ts';
import type { InputFact } from '../conversation/journal.ts';
import { isSuperseded } from '../conversation/write-queue.ts';
import { notice } from '../messages/messages.ts';
import type { InputMessage } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import { CONTINUE_NOTICE, wakeNotice } from '../messages/texts/notices.ts';
import { SupersededError } from '../stores/store.ts';
import { compileSchema } from '../tools/schema.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import { Driver } from './driver.ts';
import { Jobs } from './jobs.ts';
import type { Job } from './jobs.ts';
import type { Place } from './turn-state.ts';
import { TurnRun } from './turn.ts';
import type { TurnSetup } from './turn.ts';

/** A turn that the agent has asked for after a wait. */
export interface Wake {
  seconds: number;
  channel: string | undefined;
}

/** A promise, and the means to settle it. */
interface Deferred<Value> {
  promise: Promise<Value>;
  resolve(value: Value): void;
  reject(error: unknown): void;
}

function deferred<Value>(): Deferred<Value> {
  const made = {} as Deferred<Value>;
  made.promise = new Promise((resolve, reject) => Object.assign(made, { resolve, reject }));
  // Whoever is to await it may start only after it has failed.
  made.promise.catch(() => {});
  return made;
}

/** The job that was taken last. Several late steers make one. */
interface Current {
  run: TurnRun | undefined;
  messages: PendingMessage[];
  ready: Deferred<PendingMessage[]>;
}

/** The place of a turn that is wound up while another waits at the front. */
const BORROWED: Place = { ready: Promise.resolve([]), steers: () => [], stopped() {}, leave() {} };

/** Holds an agent's waiting jobs, and carries out the queue chart's commands about them. */
export class TurnQueue {
  readonly driver: Driver<QueueSnapshot, QueueEvent>;
  /** The wake-up that is being waited for. */
  wake: Wake | undefined;
  readonly #settings: Settings;
  readonly #conversation: Conversation;
  readonly #inbox: Inbox;
  readonly #announce: (run: TurnRun) => void;
  readonly #jobs = new Jobs();
  /** By origin, what takes our listener off the signal that the host sent with that turn. */
  readonly #signals = new Map<string, () => void>();
  #current: Current | undefined;
  /** The channel of the turn that ended last, where whatever follows from it goes on. */
  #channel: string | undefined;
  #resumed: Deferred<TurnRun | undefined> | undefined;
  #rested: Deferred<void> | undefined;
  #cancelWake: (() => void) | undefined;
  #cancelRewrite: (() => void) | undefined;

  constructor(settings: Settings, announce: (run: TurnRun) => void) {
    this.#settings = settings;
    this.#conversation = new Conversation(settings);
    this.#inbox = new Inbox(this.#conversation);
    this.#announce = announce;
    const { logger, queuePolicy: input } = settings;
    const onError = (error: unknown): void => logger.error(`[turnwright] the queue failed: ${messageOf(error)}`);
    const perform = (command: QueueCommand): void => void this.#perform(command)?.catch(onError);
    this.driver = new Driver(queueMachine, { input, logger, perform, onError });
    this.driver.start();
  }

  get closed(): boolean {
    return this.driver.snapshot.context.closing;
  }

  /** Resolves when the queue comes to rest. Undefined if it has. */
  get busy(): Promise<void> | undefined {
    return this.#resting ? undefined : (this.#rested ??= deferred()).promise;
  }

  /** The chart may not yet have heard of work that one of its own listeners has added. */
  get #resting(): boolean {
    return this.driver.snapshot.matches('resting') && !this.#jobs.first && !this.#resumed;
  }

  send(
    message: InputMessage,
    { output, id, signal }: Pick<TurnSetup, 'output' | 'id'> & { signal?: AbortSignal },
  ): TurnRun {
    const run = this.#newRun({ id, channel: message.channel, output });
    const fact = { type: 'input', id: run.id, message, output: output?.json, mode: 'send' } as const;
    const stop = (): void => this.stop(run);
    signal?.addEventListener('abort', stop);
    if (signal) this.#signals.set(run.id, () => signal.removeEventListener('abort', stop));
    this.#add({ message: this.#inbox.add(fact, !this.#resting), run });
    if (signal?.aborted) stop();
    return run;
  }

  steer(turn: string, message: InputMessage, id: string = randomUUID()): void {
    this.#add({ message: this.#inbox.add({ type: 'input', id, message, mode: 'steer', turn }, true) });
  }

  wakeUp({ seconds, channel }: Wake): void {
    this.#add({ run: this.#newRun({ channel, notices: [notice(wakeNotice(seconds))] }) });
  }

  /** A turn that is still waiting ends at once. Its message keeps its place, and is stored when that comes. */
  stop(run: TurnRun): void {
    const repeated = run.stopped;
    run.interrupt({ type: 'stop' });
    const job = this.#jobs.about(run.id).find((each) => each.run === run);
    if (job?.message) {
      job.run = undefined;
      this.#inbox.silence(job.message);
      queueMicrotask(() => this.#start(run, undefined));
    }
    if (run.queue) this.#silenceSteers(run);
    if (!repeated) this.driver.send({ type: 'turn.stopped', origin: run.origin });
  }

  async resume(): Promise<TurnRun | undefined> {
    if (!this.#resting) return undefined;
    const { promise } = (this.#resumed = deferred());
    this.driver.send({ type: 'resume' });
    return promise;
  }

  async close(): Promise<void> {
    if (!this.closed) this.driver.send({ type: 'close' });
    await this.busy;
  }

  #perform(command: QueueCommand): void | Promise<void> {
    const { driver } = this;
    const current = this.#current;
    switch (command.type) {
      case 'take':
        return this.#take(command.stopping);
      case 'claim':
        return this.#inbox.claim().then(() => this.#check());
      case 'recover':
        return this.#recover();
      case 'windUp':
        return this.#windUp();
      case 'run':
        return current && this.#run(current);
      case 'refuse':
        return current?.ready.reject(
          this.#conversation.lost?.error ?? new SupersededError(this.#settings.conversation),
        );
      case 'yield':
        return void setImmediate(() => driver.send({ type: 'yielded', kind: command.kind }));
      case 'followUp':
        return this.#followUp(command.kind);
      case 'setWake':
        this.wake = { seconds: command.seconds, channel: this.#channel };
        this.#cancelWake = this.#settings.clock.after(command.seconds * 1000, () =>
          driver.send({ type: 'wake.elapsed' }),
        );
        return;
      case 'cancelWake':
        this.wake = undefined;
        return this.#cancelWake?.();
      case 'wakeUp': {
        const { wake } = this;
        this.wake = undefined;
        return wake && this.wakeUp(wake);
      }
      case 'stopTurn':
        return current?.run?.origin === command.origin ? current.run.interrupt({ type: 'stop' }) : undefined;
      case 'closeTurn':
        return current?.run?.interrupt({ type: 'close' });
      case 'parkWaiting':
        return this.#parkWaiting();
      case 'forget':
        return this.#forget(command.origin);
      case 'rewrite':
        return this.#rewrite(command.delayMs);
      case 'rest':
        this.#conversation.released = true;
        return this.#rest();
    }
  }

  #rest(): void {
    this.#rested?.resolve();
    this.#rested = undefined;
  }

  #add(job: Job): void {
    this.#jobs.push(job);
    this.driver.send({ type: 'queued' });
  }

  #take(stopping: boolean): void | Promise<void> {
    const jobs = this.#jobs;
    while (jobs.first?.message?.status === 'stored' && !jobs.first.run) this.#discard(jobs.first);
    const job = jobs.first;
    if (!job) return this.driver.send({ type: 'emptied', unwritten: this.#inbox.canRewrite });
    if (stopping && job.run) this.stop(job.run);
    else if (stopping && job.message) this.#inbox.silence(job.message);
    jobs.remove(job);

    const { message } = job;
    const messages = message ? [message] : [];
    const { mode, turn } = message?.fact ?? {};
    // Steers that came too late for their turn start the next one together.
    for (let next; mode === 'steer' && (next = jobs.first?.message); jobs.remove(jobs.first)) {
      if (next.fact.mode !== mode || next.fact.turn !== turn) break;
      if (next.status !== 'stored') messages.push(next);
    }
    const run = mode === 'silent' ? undefined : (job.run ?? this.#newRun({ channel: message?.fact.message.channel }));
    const current = (this.#current = { run, messages, ready: deferred<PendingMessage[]>() });
    // The caller of `resume` awaits it before it can add listeners, so a microtask would be too soon to start.
    if (run) (this.#resumed ? setImmediate : queueMicrotask)(() => this.#start(run, this.#placeFor(run, current)));
    else void this.#store(current);
    // Only a write can tell us that someone else took over while we were busy.
    if (message?.writing && !message.journaled) return message.writing.then(() => this.#check());
    this.#check();
  }

  #check(): void {
    const { run, messages = [] } = this.#current ?? {};
    const { lost, released } = this.#conversation;
    const [first] = messages;
    let ownership: JobFacts['ownership'] = released ? 'released' : 'held';
    if (lost) ownership = isSuperseded(lost.error) ? 'superseded' : 'lost';
    const stored = first && messages.every(({ status }) => status === 'stored');
    this.driver.send({
      type: 'checked',
      origin: run?.origin ?? null,
      byHost: first !== undefined,
      messages: stored ? 'stored' : first?.journaled ? 'journaled' : 'unwritten',
      ownership,
      unfinished: this.#inbox.leftovers.unfinished !== undefined,
    });
  }

  async #recover(): Promise<void> {
    await this.#inbox.claim();
    const { lost } = this.#conversation;
    const jobs = lost || this.closed ? [] : this.#leftoverJobs();
    this.#jobs.putFirst(jobs);
    this.driver.send({ type: 'recovered' });
    const resumed = this.#resumed;
    this.#resumed = undefined;
    if (this.#resting) this.#rest();
    if (lost) resumed?.reject(lost.error);
    else resumed?.resolve((jobs.length > 0 && this.#current?.run) || jobs.find(({ run }) => run)?.run);
  }

  #leftoverJobs(): Job[] {
    const { unfinished, inputs } = this.#inbox.takeLeftovers();
    const jobs = inputs.map((fact): Job => {
      const setup = { id: fact.id, channel: fact.message.channel, output: journaledSchema(fact) };
      return { message: this.#inbox.adopt(fact), run: fact.mode === 'send' ? this.#newRun(setup) : undefined };
    });
    if (unfinished) jobs.unshift({ run: this.#newRun({ unfinished, output: journaledSchema(unfinished.turn) }) });
    return jobs;
  }

  async #windUp(): Promise<void> {
    const { unfinished } = this.#inbox.leftovers;
    const run = this.#newRun({ unfinished, windingUp: true, events: this.#current?.run?.events });
    this.#conversation.released = false;
    run.start(BORROWED);
    await run.result;
    this.driver.send({ type: 'wound.up' });
  }

  #run(current: Current): void {
    this.#conversation.released = false;
    const leftOver = this.#inbox.takeLeftovers().inputs.map((fact) => this.#inbox.adopt(fact));
    current.messages.unshift(...leftOver);
    current.ready.resolve(current.messages.filter(({ status }) => status !== 'stored'));
  }

  /** The job of a message whose turn was stopped before it began. */
  async #store(current: Current): Promise<void> {
    const due = await current.ready.promise.catch(() => undefined);
    if (due && (await this.#conversation.write(storing(due)))) for (const each of due) each.status = 'stored';
    this.#letGo(current);
    this.driver.send({ type: 'job.done' });
  }

  #start(run: TurnRun, place: Place | undefined): void {
    if (!place) this.#forget(run.origin);
    run.scope.runInAsyncScope(() => {
      this.#announce(run);
      run.start(place);
    });
  }

  #placeFor(run: TurnRun, current: Current): Place {
    return {
      ready: current.ready.promise,
      steers: (mode) => this.#steersOf(run, mode),
      stopped: () => this.#silenceSteers(run),
      leave: () => {
        const { stopReason, answered } = run.outcome;
        const { stopped, tally, poster } = run;
        if (stopped && run.lost) this.#inbox.keep({ type: 'stop', turn: run.id });
        this.#letGo(current);
        this.#channel = run.channel;
        this.driver.send({
          type: 'turn.ended',
          stopReason,
          answered,
          stopped,
          unaddressed: poster.ledger.unrouted.length > 0,
          waiting: this.#jobs.first !== undefined,
          wakeInSeconds: tally.wakeInSeconds,
        });
      },
    };
  }

  /** A sent message that could not be stored has a result that says so. Any other is kept until it can be journaled. */
  #letGo({ run, messages }: Current): void {
    this.#current = undefined;
    for (const job of run ? this.#jobs.about(run.id) : []) if (job.message?.status === 'stored') this.#discard(job);
    const { lost } = this.#conversation;
    for (const pending of messages) {
      const { fact, status, journaled } = pending;
      this.#inbox.forget(pending);
      if (!lost || status === 'stored' || fact.mode === 'send' || (journaled && isSuperseded(lost.error))) continue;
      this.#inbox.keep(run?.stopped ? { ...fact, mode: 'silent' } : fact);
      this.#settings.logger.error(
        `[turnwright] a message could not be stored, and is held in memory until it can: ${messageOf(lost.error)}`,
      );
    }
  }

  #steersOf({ id }: TurnRun, mode: 'steer' | 'silent'): PendingMessage[] {
    const steers: PendingMessage[] = [];
    for (const job of this.#jobs.about(id)) {
      if (job.message?.status === 'stored' && !job.run) this.#discard(job);
      else if (job.message?.fact.turn === id && job.message.fact.mode === mode) steers.push(job.message);
    }
    return steers;
  }

  #silenceSteers(run: TurnRun): void {
    for (const steer of this.#steersOf(run, 'steer')) this.#inbox.silence(steer);
  }

  #discard(job: Job): void {
    this.#jobs.remove(job);
    if (job.message) this.#inbox.forget(job.message);
  }

  #followUp(kind: FollowUp): void {
    const notices = kind === 'continue' ? [notice(CONTINUE_NOTICE)] : [];
    const origin = this.driver.snapshot.context.origin ?? undefined;
    this.#jobs.putFirst([{ run: this.#newRun({ origin, channel: this.#channel, notices }) }]);
  }

  #parkWaiting(): void {
    for (const { run } of this.#jobs.takeAll()) {
      if (!run) continue;
      run.interrupt({ type: 'close', behindParked: true });
      this.#start(run, undefined);
    }
  }

  #forget(origin: string): void {
    this.#signals.get(origin)?.();
    this.#signals.delete(origin);
  }

  #rewrite(delayMs: number): void {
    const rewrite = (): void => void this.#inbox.rewrite().then(() => this.driver.send({ type: 'rewritten' }));
    this.#cancelRewrite?.();
    this.#cancelRewrite = this.#settings.clock.after(delayMs, rewrite, { unref: true });
  }

  #newRun(setup: TurnSetup): TurnRun {
    return new TurnRun(this.#settings, this.#conversation, setup);
  }
}

/** The host's own schema died with its process, so a resumed turn's answer is checked against the JSON Schema. */
function journaledSchema({ output }: Pick<InputFact, 'output'>): CompiledSchema | undefined {
  return output && compileSchema('agent.resume: output', output);
}
