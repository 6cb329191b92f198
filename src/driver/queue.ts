import { randomUUID } from 'node:crypto';
import { setImmediate as setImmediateAsync } from 'node:timers/promises';
import type { FollowUp, QueueCommand } from '../../machines/queue/commands.ts';
import type { QueueEvent } from '../../machines/queue/events.ts';
import { queueMachine } from '../../machines/queue/queue.ts';
import type { QueueSnapshot } from '../../machines/queue/queue.ts';
import type { Settings } from '../agent/settings.ts';
import { Conversation } from '../conversation/conversation.ts';
import { Inbox, storing } from '../conversation/inbox.ts';
import type { PendingMessage } from '../conversation/inbox.ts';
import { WAKE_SCOPE } from '../conversation/journal.ts';
import type { Leftovers } from '../conversation/journal.ts';
import type { IfBusy } from '../conversation/line.ts';
import { deferred } from '../deferred.ts';
import type { Deferred } from '../deferred.ts';
import { notice } from '../messages/messages.ts';
import type { InputMessage } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import { CONTINUE_NOTICE, wakeNotice } from '../messages/texts/notices.ts';
import { BusyError, SupersededError } from '../stores/store.ts';
import { compileSchema } from '../tools/schema.ts';
import { Control } from './control.ts';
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

export interface Sending extends Pick<TurnSetup, 'id' | 'output' | 'data' | 'channel'> {
  signal?: AbortSignal;
  ifBusy?: IfBusy;
}

/** The job that was taken last. */
interface Current extends Omit<Job, 'message'> {
  messages: PendingMessage[];
  /** We were storing them when a write failed, so if they turn out to be stored, no other owner has answered them. */
  ours: boolean;
  /** Resolves to nothing for a turn that ended while it waited for another owner. */
  ready: Deferred<PendingMessage[] | undefined>;
}

/** The place of a turn that is not at the front of the queue: one that is wound up, or is turned away. */
function borrowedPlace(ready: Place['ready']): Place {
  return { ready, steers: () => [], stopped() {}, leave: () => undefined };
}

/** Holds an agent's waiting jobs, and carries out the queue chart's commands about them. */
export class TurnQueue {
  readonly settings: Settings;
  readonly conversation: Conversation;
  readonly inbox: Inbox;
  readonly driver: Driver<QueueSnapshot, QueueEvent>;
  /** The wake-up that is being waited for. */
  wake: Wake | undefined;
  readonly #announce: (run: TurnRun) => void;
  readonly #jobs: Jobs;
  /** By origin, what takes our listener off the signal that the host sent with that turn. */
  readonly #signals = new Map<string, () => void>();
  #current: Current | undefined;
  #control: Control | undefined;
  /** The turn that ended last, whose channel and data go to whatever follows from it. */
  #last: Pick<TurnSetup, 'channel' | 'data'> = {};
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
    const { logger, queuePolicy: input } = settings;
    const onError = (error: unknown): void => logger.error(`[turnwright] the queue failed: ${messageOf(error)}`);
    const perform = (command: QueueCommand): void => void this.#perform(command)?.catch(onError);
    this.driver = new Driver(queueMachine, { input, logger, perform, onError });
    this.driver.start();
  }

  get closed(): boolean {
    return this.driver.snapshot.context.closing !== null;
  }

  /** Resolves when the queue comes to rest. Undefined if it has. */
  get busy(): Promise<void> | undefined {
    return this.#resting ? undefined : (this.#rested ??= deferred()).promise;
  }

  /** The chart may not yet have heard of work that one of its own listeners has added. */
  get #resting(): boolean {
    return this.driver.snapshot.matches('resting') && !this.#jobs.first && !this.#resumed;
  }

  /** The turn that is running, if the conversation is ours. */
  get running(): TurnRun | undefined {
    return this.conversation.ownership === 'held' ? this.#current?.run : undefined;
  }

  /** Set while the conversation is ours, if the store has a mailbox. */
  get control(): Control | undefined {
    return this.#control;
  }

  /** Resolves once the turn that is being started, if it can start now, is in the journal. */
  get begun(): Promise<unknown> | undefined {
    return this.driver.snapshot.matches('waiting_in_line')
      ? undefined
      : this.#claiming?.then(() => setImmediateAsync()).then(() => this.conversation.flushed());
  }

  /** With no message, it is a turn over the history as it stands. */
  send(message: InputMessage | undefined, { signal, ifBusy = 'wait', ...setup }: Sending): TurnRun {
    const run = this.#newRun({ ...setup, retry: !message });
    if (ifBusy === 'reject' && !this.#resting) {
      queueMicrotask(() => this.#start(run, borrowedPlace(Promise.reject(new BusyError(this.settings.conversation)))));
      return run;
    }
    const stop = (): void => this.stop(run);
    signal?.addEventListener('abort', stop);
    if (signal) this.#signals.set(run.id, () => signal.removeEventListener('abort', stop));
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
    this.#add({ run: this.#newRun({ channel, data, notices: [notice(wakeNotice(seconds))] }) });
  }

  /** For an operation: lets what the last owner left go on after it, as `resume` would. Gives the turns among that. */
  takeUp(left: Leftovers): TurnRun[] {
    const jobs = this.#jobsFor(left);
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
      queueMicrotask(() => this.#start(run, undefined));
    }
    this.#silenceSteers(run);
    if (!repeated) this.driver.send({ type: 'turn.stopped', origin: run.origin });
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

  #perform(command: QueueCommand): void | Promise<void> {
    const { driver, conversation, settings } = this;
    const current = this.#current;
    switch (command.type) {
      case 'take':
        return this.#take(command.closing);
      case 'claim':
        return this.#claim(command.ifBusy).then(() => this.#check());
      case 'waitInLine':
        this.#cancelWait = conversation.place.whenMoved((removed) => {
          if (removed) conversation.refused(new SupersededError(settings.conversation));
          driver.send({ type: 'line.moved', removed });
        });
        return;
      case 'detachTurn':
        return current && this.#detachTurn(current, command.silence);
      case 'recover':
        return this.#recover(command.wakeOnly);
      case 'windUp':
        return this.#windUp();
      case 'run':
        return current && this.#run(current);
      case 'refuse':
        return current?.ready.reject(conversation.lost?.error ?? new SupersededError(settings.conversation));
      case 'yield':
        return void setImmediate(() => driver.send({ type: 'yielded', kind: command.kind }));
      case 'followUp':
        return this.#followUp(command.kind);
      case 'setWake':
        this.wake = { seconds: command.seconds, channel: this.#last.channel };
        this.#cancelWake?.();
        this.#cancelWake = settings.clock.after(command.seconds * 1000, () => driver.send({ type: 'wake.elapsed' }));
        return;
      case 'cancelWake':
        this.wake = undefined;
        return this.#cancelWake?.();
      case 'eraseWake':
        return this.#eraseWake(command.origin);
      case 'stopTurn':
        return current?.run?.origin === command.origin ? current.run.interrupt({ type: 'stop' }) : undefined;
      case 'closeTurn':
        return current?.run?.interrupt(command.park ? { type: 'park', ...command.park } : { type: 'close' });
      case 'leaveWaiting':
        return this.#leaveWaiting(command.park);
      case 'forget':
        return this.#forget(command.origin);
      case 'rewrite':
        return this.#rewrite(command.delayMs);
      case 'rest':
        this.#leaving = conversation.release(this.inbox.journaling(this.#control?.close())) ?? this.#leaving;
        this.#control = undefined;
        return this.#rest();
    }
  }

  #rest(): void {
    this.#rested?.resolve();
    this.#rested = undefined;
  }

  #add(job: Job): void {
    this.#jobs.push(job);
    this.driver.send({ type: 'queued', takeOver: job.ifBusy === 'takeOver' });
  }

  #take(closing: boolean): void | Promise<void> {
    const job = this.#jobs.first;
    if (!job) return this.driver.send({ type: 'emptied', unwritten: this.inbox.canRewrite });
    if (closing && job.run) this.stop(job.run);
    else if (closing && job.message) this.inbox.silence(job.message);
    const messages = this.#jobs.take(job);
    const { message, operation, ifBusy } = job;
    const fact = message?.fact;
    const run = fact?.mode === 'steer' ? this.#newRun({ channel: fact.message.channel, data: fact.data }) : job.run;
    const current = (this.#current = {
      run,
      operation,
      ifBusy,
      messages,
      ours: messages.some(({ status }) => status === 'storing'),
      ready: deferred<PendingMessage[] | undefined>(),
    });
    // The caller of `resume` awaits it before it can add listeners, so a microtask would be too soon to start.
    if (run)
      (this.#resumed ? setImmediate : queueMicrotask)(() => this.#start(run, this.#placeFor(run, current, ready)));
    else void this.#runWithoutTurn(current);
    const ready = current.ready.promise;
    // Only a write can tell us that someone else took over while we were busy.
    if (message?.writing && !message.journaled) return message.writing.then(() => this.#check());
    this.#check();
  }

  #check(): void {
    const { run, operation, ifBusy = null, ours, messages = [] } = this.#current ?? {};
    const [first] = messages;
    const stored = first && !ours && messages.every(({ status }) => status === 'stored');
    this.driver.send({
      type: 'checked',
      origin: run?.origin ?? null,
      ifBusy,
      messages: stored ? 'stored' : first?.journaled ? 'journaled' : 'unwritten',
      ownership: this.conversation.ownership,
      unfinished: operation?.windsUp !== false && this.inbox.leftovers.unfinished !== undefined,
      halted: run?.attempt.cancelled === true,
    });
  }

  async #claim(ifBusy: IfBusy): Promise<void> {
    this.#cancelWait?.();
    await (this.#claiming = this.inbox.claim(ifBusy));
    if (this.conversation.ownership === 'held') this.#control ??= Control.serve(this);
  }

  async #recover(wakeOnly: boolean): Promise<void> {
    const { inbox, conversation, driver } = this;
    const resumed = this.#resumed;
    const isWanted = ({ unfinished, inputs, wake }: Leftovers): boolean =>
      unfinished?.turn.nested && this.settings.depth === 0
        ? false
        : wakeOnly
          ? wake !== undefined && !unfinished
          : !!(unfinished ?? wake ?? inputs[0]);
    let error: unknown;
    // Looking takes the conversation from nobody, and most often there is nothing to find.
    if (await inbox.peek().then(isWanted, (thrown: unknown) => void (error = thrown))) await this.#claim('reject');
    if (conversation.ownership === 'lost') error = conversation.lost?.error;
    const left = conversation.ownership === 'held' && !this.closed ? inbox.takeLeftovers() : undefined;
    const jobs = left ? this.#jobsFor(left) : [];
    this.#jobs.putFirst(jobs);

    // Any turn takes the place of a wake-up.
    const wake = left && !this.#jobs.first ? left.wake : undefined;
    const wakeInSeconds = wake && !wakeOnly ? (wake.at - Date.now()) / 1000 : 0;
    if (wake) this.#last = wake;
    if (wake && wakeInSeconds <= 0) this.wakeUp({ seconds: wake.seconds, channel: wake.channel }, wake.data);
    const next = jobs.length > 0 || wake ? this.#jobs.first : undefined;
    driver.send({ type: 'recovered', wakeInSeconds: wakeInSeconds > 0 ? wakeInSeconds : undefined });
    this.#resumed = undefined;
    if (this.#resting) this.#rest();
    if (!error) return resumed?.resolve((next && this.#current?.run) ?? jobs.find(({ run }) => run)?.run);
    if (resumed) resumed.reject(error);
    else throw error;
  }

  #jobsFor({ unfinished, inputs, wake }: Leftovers): Job[] {
    // The host's own schema died with its process, so a resumed turn's answer is checked against the JSON Schema.
    const schema = (output: object | undefined): TurnSetup['output'] =>
      output && compileSchema('agent.resume: output', output);
    const jobs = inputs.map((fact): Job => {
      const setup = { id: fact.id, channel: fact.message.channel, output: schema(fact.output), data: fact.data };
      return {
        message: this.inbox.adopt(fact),
        run: fact.mode === 'send' ? this.#newRun(setup) : undefined,
        ifBusy: 'wait',
      };
    });
    if (unfinished) jobs.unshift({ run: this.#newRun({ unfinished, wake, output: schema(unfinished.turn.output) }) });
    return jobs;
  }

  async #windUp(): Promise<void> {
    const { unfinished } = this.inbox.leftovers;
    const run = this.#newRun({ unfinished, windingUp: true, events: this.#current?.run?.events });
    this.inbox.leftovers = { ...this.inbox.leftovers, unfinished: undefined };
    run.start(borrowedPlace(Promise.resolve([])));
    await run.result;
    this.driver.send({ type: 'wound.up' });
  }

  #run(current: Current): void {
    const leftOver = current.operation?.windsUp === false ? [] : this.inbox.takeLeftovers().inputs;
    current.messages.unshift(...leftOver.map((fact) => this.inbox.adopt(fact)));
    current.ready.resolve(current.messages.filter(({ status }) => status !== 'stored'));
  }

  /** Stores any messages that start no turn, and then does the operation if there is one. */
  async #runWithoutTurn(current: Current): Promise<void> {
    const { conversation } = this;
    const stored = current.ready.promise.then(async (due) => {
      if (!due) throw new Error('The agent closed while another was at work in the conversation');
      if (due.length > 0 && !(await conversation.write(storing(due)))) throw conversation.lost?.error;
      for (const each of due) each.status = 'stored';
    });
    await (current.operation?.run(stored) ?? stored.catch(() => {}));
    this.#letGo(current);
    this.driver.send({ type: 'job.done' });
  }

  /** Lets a turn that waits for another owner end now. Its message stays in line without it. */
  #detachTurn(current: Current, silence: boolean): void {
    if (!current.run) return;
    if (silence) for (const pending of current.messages) this.inbox.silence(pending);
    current.ready.resolve(undefined);
    current.run = undefined;
    current.ready = deferred();
    void this.#runWithoutTurn(current);
  }

  #leaveWaiting(park: boolean): void {
    this.#cancelWait?.();
    for (const { run, message, operation } of this.#jobs.takeAll()) {
      if (message && !park) this.inbox.silence(message);
      void operation?.run(Promise.reject(new Error('The agent is closed')));
      run?.interrupt(park ? { type: 'park', graceMs: 0 } : { type: 'close' });
      if (run) queueMicrotask(() => this.#start(run, undefined));
    }
    if (this.conversation.ownership === 'busy') this.#current?.ready.resolve(undefined);
  }

  #start(run: TurnRun, place: Place | undefined): void {
    if (!place) this.#forget(run.origin);
    run.scope.runInAsyncScope(() => {
      this.#announce(run);
      run.start(place);
    });
  }

  #placeFor(run: TurnRun, current: Current, ready: Place['ready']): Place {
    return {
      ready,
      steers: (mode) => this.#jobs.steersOf(run.id, mode),
      stopped: () => this.#silenceSteers(run),
      leave: () => {
        const { stopReason, answered } = run.outcome;
        const { stopped, tally, poster, channel, data } = run;
        if (run.lost && stopped) this.inbox.keep({ type: 'stop', turn: run.id });
        else if (run.lost && tally.dropped && stopReason === 'error') this.inbox.keep({ type: 'left' });
        this.#letGo(current);
        this.#last = { channel, data };
        this.#leaving = undefined;
        this.driver.send({
          type: 'turn.ended',
          origin: run.origin,
          stopReason,
          answered,
          stopped,
          unaddressed: poster.ledger.unrouted.length > 0,
          waiting: this.#jobs.first !== undefined,
          wakeInSeconds: tally.wakeInSeconds,
        });
        return this.#leaving;
      },
    };
  }

  #letGo({ run, messages }: Current): void {
    this.#current = undefined;
    for (const pending of messages) this.inbox.letGo(pending, run?.stopped === true);
  }

  #silenceSteers({ id }: TurnRun): void {
    for (const steer of this.#jobs.steersOf(id, 'steer')) this.inbox.silence(steer);
  }

  #followUp(kind: FollowUp): void {
    const notices = kind === 'continue' ? [notice(CONTINUE_NOTICE)] : [];
    const origin = this.driver.snapshot.context.origin ?? undefined;
    this.#jobs.putFirst([{ run: this.#newRun({ ...this.#last, origin, notices }) }]);
  }

  /** If another agent is at work, its turn has cleared the wake-up already. */
  async #eraseWake(origin: string): Promise<void> {
    const erase = async (): Promise<unknown> =>
      (await this.inbox.peek()).wake?.origin === origin && this.conversation.write({ clear: [WAKE_SCOPE] });
    await this.operate(erase, { windsUp: false, ifBusy: 'reject' }).catch((error: unknown) => {
      if (!(error instanceof BusyError)) throw error;
    });
  }

  #forget(origin: string): void {
    this.#signals.get(origin)?.();
    this.#signals.delete(origin);
  }

  #rewrite(delayMs: number): void {
    const rewrite = (): void => void this.inbox.rewrite().then(() => this.driver.send({ type: 'rewritten' }));
    this.#cancelWait?.();
    this.#cancelWait = this.settings.clock.after(delayMs, rewrite, { unref: true });
  }

  #newRun(setup: TurnSetup): TurnRun {
    return new TurnRun(this.settings, this.conversation, setup);
  }
}
