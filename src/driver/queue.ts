import type { FollowUp, QueueCommand } from '../../machines/queue/commands.ts';
import type { QueueEvent, QueueEventOf } from '../../machines/queue/events.ts';
import { queueMachine } from '../../machines/queue/queue.ts';
import type { QueueSnapshot } from '../../machines/queue/queue.ts';
import type { Settings } from '../agent/settings.ts';
import { Conversation } from '../conversation/conversation.ts';
import { Inbox } from '../conversation/inbox.ts';
import type { PendingMessage } from '../conversation/inbox.ts';
import type { Leftovers } from '../conversation/journal.ts';
import { shared } from '../conversation/line.ts';
import type { IfBusy } from '../conversation/line.ts';
import { deferred } from '../deferred.ts';
import type { Deferred } from '../deferred.ts';
import { notice } from '../messages/messages.ts';
import type { InputMessage } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import { CONTINUE_NOTICE, wakeNotice } from '../messages/texts/notices.ts';
import { inNextTask, nextTask } from '../platform/tasks.ts';
import { randomUUID } from '../platform/uuid.ts';
import { BusyError, SupersededError } from '../stores/store.ts';
import { Control } from './control.ts';
import { Driver } from './driver.ts';
import { Front } from './front.ts';
import { Jobs } from './jobs.ts';
import type { Job } from './jobs.ts';
import { eraseWake, jobsFor, recoveryFacts, windUp } from './recovery.ts';
import { borrowedPlace } from './turn-state.ts';
import type { Place } from './turn-state.ts';
import { TurnRun } from './turn.ts';
import type { TurnSetup } from './turn.ts';

/** A turn that the agent has asked for after a wait. */
export interface Wake {
  seconds: number;
  channel: string | undefined;
}

export interface Sending extends Pick<TurnSetup, 'id' | 'output' | 'data' | 'channel'> {
  signal?: AbortSignal;
  ifBusy?: IfBusy;
}

/** Holds an agent's waiting jobs, and carries out the queue chart's commands about them. */
export class TurnQueue {
  readonly settings: Settings;
  readonly conversation: Conversation;
  readonly inbox: Inbox;
  /** The wake-up that is being waited for. */
  wake: Wake | undefined;
  /** The turn that ended last, whose channel and data go to whatever follows from it. */
  last: Pick<TurnSetup, 'origin' | 'channel' | 'data'> | undefined;
  readonly #announce: (run: TurnRun) => void;
  readonly #jobs: Jobs;
  /** By origin, what takes our listener off the signal that the host sent with that turn. */
  #signals: Map<string, () => void> | undefined;
  #driver: Driver<QueueSnapshot, QueueEvent> | undefined;
  #front: Front | undefined;
  #control: Control | undefined;
  #claiming: Promise<void> | undefined;
  #resumed: Deferred<TurnRun | undefined> | undefined;
  #rested: Deferred<void> | undefined;
  #leaving: Promise<unknown> | undefined;
  #cancelWake: (() => void) | undefined;
  /** Of the wait for another owner, or for the next rewrite. */
  #cancelWait: (() => void) | undefined;

  constructor(settings: Settings, announce: (run: TurnRun) => void) {
    this.settings = settings;
    this.conversation = new Conversation(settings);
    this.inbox = new Inbox(this.conversation, settings);
    this.#jobs = new Jobs(this.inbox);
    this.#announce = announce;
  }

  /** An idle queue's chart is as it was at the start, so its actor is kept only for a subscriber. */
  get driver(): Driver<QueueSnapshot, QueueEvent> {
    if (this.#driver) return this.#driver;
    const { logger, queuePolicy: input } = this.settings;
    const onError = (error: unknown): void => logger.error(`[turnwright] the queue failed: ${messageOf(error)}`);
    const perform = (command: QueueCommand): void => void this.#perform(command)?.catch(onError);
    this.#driver = new Driver(queueMachine, { input, logger, perform, onError });
    this.#driver.start();
    return this.#driver;
  }

  get closed(): boolean {
    return !!this.#driver?.snapshot.context.closing;
  }

  get waitsInLine(): boolean {
    return !!this.#driver?.snapshot.matches('waiting_in_line');
  }

  /** Resolves when the queue comes to rest. Undefined if it has. */
  get busy(): Promise<void> | undefined {
    return this.#resting ? undefined : (this.#rested ??= deferred()).promise;
  }

  /** The chart may not yet have heard of work that one of its own listeners has added. */
  get #resting(): boolean {
    return (this.#driver?.snapshot.matches('resting') ?? true) && !this.#jobs.first && !this.#resumed;
  }

  /** The turn that is running, if the conversation is ours. */
  get running(): TurnRun | undefined {
    return this.conversation.ownership === 'held' ? this.#front?.run : undefined;
  }

  /** Set while the conversation is ours, if the store has a mailbox. */
  get control(): Control | undefined {
    return this.#control;
  }

  /** Resolves once the turn that is being started, if it can start now, is in the journal. */
  get begun(): Promise<unknown> | undefined {
    return this.waitsInLine
      ? undefined
      : this.#claiming?.then(() => nextTask()).then(() => this.conversation.flushed());
  }

  /** With no message, it is a turn over the history as it stands. */
  send(message: InputMessage | undefined, { signal, ifBusy = 'wait', ...setup }: Sending): TurnRun {
    // With no line, it would take over the very turn that the host means to leave alone.
    if (ifBusy === 'reject') shared("ifBusy: 'reject'", this.settings.store);
    const run = this.newRun({ ...setup, retry: !message });
    if (ifBusy === 'reject' && !this.#resting) {
      queueMicrotask(() => this.start(run, borrowedPlace(Promise.reject(new BusyError(this.settings.conversation)))));
      return run;
    }
    const stop = (): void => this.stop(run);
    signal?.addEventListener('abort', stop);
    if (signal) (this.#signals ??= new Map()).set(run.id, () => signal.removeEventListener('abort', stop));
    const fact =
      message &&
      ({ type: 'input', id: run.id, message, output: setup.output?.json, data: setup.data, mode: 'send' } as const);
    this.#add({ run, message: fact && this.inbox.add(fact, !this.#resting), ifBusy });
    if (signal?.aborted) stop();
    return run;
  }

  steer(
    { id: turn, data }: Pick<TurnRun, 'id' | 'data'>,
    message: InputMessage,
    id: string = randomUUID(),
  ): PendingMessage {
    const pending = this.inbox.add({ type: 'input', id, message, data, mode: 'steer', turn }, true);
    this.#add({ message: pending, ifBusy: 'wait' });
    return pending;
  }

  wakeUp({ seconds, channel }: Wake, data?: unknown): void {
    this.#add({ run: this.newRun({ channel, data, notices: [notice(wakeNotice(seconds))] }) });
  }

  /** Puts what the last owner left at the front of the queue, and gives the turns among that. */
  adopt(left: Leftovers): TurnRun[] {
    const jobs = jobsFor(this, left);
    this.#jobs.putFirst(jobs);
    return jobs.flatMap(({ run }) => run ?? []);
  }

  /** Does some work on the conversation, in its place among the turns. */
  operate<Value>(work: () => Promise<Value>, { windsUp = true, ifBusy = 'wait' as IfBusy } = {}): Promise<Value> {
    return new Promise((resolve, reject) => {
      this.#add({ operation: { windsUp, run: (ready) => ready.then(work).then(resolve, reject) }, ifBusy });
    });
  }

  /** A turn that is still waiting ends at once. Its message keeps its place, and is stored when that comes. */
  stop(run: TurnRun): void {
    const repeated = run.stopped;
    run.interrupt({ type: 'stop' });
    const job = this.#jobs.of(run.id);
    if (job?.run === run) {
      job.run = undefined;
      if (job.message) this.inbox.silence(job.message);
      queueMicrotask(() => this.start(run, undefined));
    }
    this.#jobs.silenceSteers(run.id);
    if (!repeated) this.#driver?.send({ type: 'turn.stopped', origin: run.origin });
  }

  async resume(): Promise<TurnRun | undefined> {
    if (!this.#resting) return undefined;
    const { promise } = (this.#resumed = deferred());
    this.driver.send({ type: 'resume' });
    return promise;
  }

  async close(park?: { graceMs: number }): Promise<void> {
    if (!this.closed) this.driver.send({ type: 'close', park });
    await this.busy;
    await this.#leaving;
  }

  newRun(setup: TurnSetup): TurnRun {
    return new TurnRun(this.settings, this.conversation, setup);
  }

  /** With no place, the turn has ended before its place came. */
  start(run: TurnRun, place: Place | undefined): void {
    if (!place) this.#forget(run.origin);
    run.scope.runInAsyncScope(() => {
      this.#announce(run);
      run.start(place);
    });
  }

  /** Ends the job at the front. If the agent then leaves the line, this resolves once it has. */
  done(event: QueueEventOf<'turn.ended' | 'job.done'>): Promise<unknown> | undefined {
    this.#front = undefined;
    const before = this.#leaving;
    this.driver.send(event);
    return this.#leaving === before ? undefined : this.#leaving;
  }

  #perform(command: QueueCommand): void | Promise<void> {
    const { conversation, settings } = this;
    const front = this.#front;
    switch (command.type) {
      case 'take':
        return this.#take(command.closing);
      case 'claim':
        return this.#claim(command.ifBusy).then(() => this.#check());
      case 'waitInLine':
        return this.#waitInLine();
      case 'detachTurn':
        return front?.detachTurn(command.silence);
      case 'look':
        return this.#look();
      case 'claimLeftovers':
        return this.#claim('reject').then(() => this.#found(this.inbox.leftovers, conversation.lost?.error));
      case 'adopt':
        return void this.adopt(this.inbox.takeLeftovers());
      case 'adoptWake':
        return this.#adoptWake(command.due);
      case 'answerResume':
        return this.#answerResume(command.found);
      case 'windUp':
        return windUp(this, front?.run).then(() => this.driver.send({ type: 'wound.up' }));
      case 'run':
        return front?.admit();
      case 'refuse':
        return front?.refuse(conversation.lost?.error ?? new SupersededError(settings.conversation));
      case 'abandon':
        return front?.abandon();
      case 'yield':
        return void inNextTask(() => this.driver.send({ type: 'yielded', kind: command.kind }));
      case 'followUp':
        return this.#followUp(command.kind);
      case 'setWake':
        return this.#setWake(command.seconds);
      case 'cancelWake':
        this.wake = undefined;
        return this.#cancelWake?.();
      case 'eraseWake':
        return eraseWake(this, command.origin);
      case 'stopTurn':
        return front?.run?.origin === command.origin ? front.run.interrupt({ type: 'stop' }) : undefined;
      case 'closeTurn':
        return front?.run?.interrupt(command.park ? { type: 'park', ...command.park } : { type: 'close' });
      case 'leaveWaiting':
        return this.#leaveWaiting(command.park);
      case 'forget':
        return this.#forget(command.origin);
      case 'rewrite':
        return this.#rewrite(command.delayMs);
      case 'rest':
        return this.#rest();
    }
  }

  #add(job: Job): void {
    this.#jobs.push(job);
    this.driver.send({ type: 'queued', takeOver: job.ifBusy === 'takeOver' });
  }

  #take(closing: boolean): void | Promise<void> {
    const job = this.#jobs.first;
    if (!job) return this.driver.send({ type: 'emptied', unwritten: this.inbox.canRewrite });
    const { run, message } = job;
    if (closing && run) this.stop(run);
    else if (closing && message) this.inbox.silence(message);
    this.#front = new Front(this, this.#jobs, job);
    // The caller of `resume` awaits it before it can add listeners, so a microtask would be too soon to start.
    this.#front.start(this.#resumed ? inNextTask : queueMicrotask);
    // Only a write can tell us that someone else took over while we were busy.
    if (message?.writing && !message.journaled) return message.writing.then(() => this.#check());
    this.#check();
  }

  #check(): void {
    if (this.#front) this.driver.send({ type: 'checked', ...this.#front.facts });
  }

  async #claim(ifBusy: IfBusy): Promise<void> {
    this.#cancelWait?.();
    await (this.#claiming = this.inbox.claim(ifBusy));
    if (this.conversation.ownership === 'held') this.#control ??= Control.serve(this);
  }

  #waitInLine(): void {
    const { conversation, settings, driver } = this;
    this.#cancelWait = conversation.place.whenMoved((removed) => {
      if (removed) conversation.refused(new SupersededError(settings.conversation));
      driver.send({ type: 'line.moved', removed });
    });
  }

  #look(): Promise<void> {
    return this.inbox.peek().then(
      (left) => this.#found(left),
      (error: unknown) => this.#found({ unfinished: undefined, inputs: [] }, error),
    );
  }

  #found(left: Leftovers, error?: unknown): void {
    const { conversation, settings, driver } = this;
    if (error && !(error instanceof BusyError)) {
      if (this.#resumed) this.#resumed.reject(error);
      else settings.logger.error(`[turnwright] a wake-up could not begin: ${messageOf(error)}`);
    }
    const { ownership } = conversation;
    driver.send({ type: 'found', ...recoveryFacts(this, left), ownership, waiting: !!this.#jobs.firstRun });
  }

  #adoptWake(due: boolean): void {
    const { wake } = this.inbox.takeLeftovers();
    if (!wake) return;
    const { origin, seconds, channel, data } = wake;
    this.last = { origin, channel, data };
    if (due) this.wakeUp({ seconds, channel }, data);
  }

  #setWake(seconds: number): void {
    this.wake = { seconds, channel: this.last?.channel };
    this.#cancelWake?.();
    this.#cancelWake = this.settings.clock.after(seconds * 1000, () => this.driver.send({ type: 'wake.elapsed' }));
  }

  /** It waits until the commands that are due have taken the first job, since a late steer gets its turn only then. */
  #answerResume(found: boolean): void {
    const resumed = this.#resumed;
    if (!resumed) return;
    queueMicrotask(() => {
      resumed.resolve(found ? (this.#front?.run ?? this.#jobs.firstRun) : undefined);
      this.#resumed = undefined;
      if (this.#resting) this.#tellRested();
    });
  }

  #leaveWaiting(park: boolean): void {
    for (const { run, message, operation } of this.#jobs.takeAll()) {
      if (message && !park) this.inbox.silence(message);
      void operation?.run(Promise.reject(new Error('The agent is closed')));
      run?.interrupt(park ? { type: 'park', graceMs: 0 } : { type: 'close' });
      if (run) queueMicrotask(() => this.start(run, undefined));
    }
  }

  #followUp(kind: FollowUp): void {
    const notices = kind === 'continue' ? [notice(CONTINUE_NOTICE)] : [];
    const { followUps } = this.driver.snapshot.context;
    this.#jobs.putFirst([{ run: this.newRun({ ...this.last, notices, followUps }) }]);
  }

  #forget(origin: string): void {
    this.#signals?.get(origin)?.();
    this.#signals?.delete(origin);
  }

  #rewrite(delayMs: number): void {
    const rewrite = (): void => void this.inbox.rewrite().then(() => this.driver.send({ type: 'rewritten' }));
    this.#cancelWait?.();
    this.#cancelWait = this.settings.clock.after(delayMs, rewrite, { unref: true });
  }

  #rest(): void {
    this.#leaving = this.conversation.release(this.inbox.journaling(this.#control?.close())) ?? this.#leaving;
    this.#control = undefined;
    if (!this.#driver?.watched && this.#driver?.snapshot.matches({ resting: 'idle' })) this.#driver = undefined;
    this.#tellRested();
  }

  #tellRested(): void {
    this.#rested?.resolve();
    this.#rested = undefined;
  }
}
