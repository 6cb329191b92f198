import { canBeLeft } from '../../machines/calls.ts';
import { survivesHalt } from '../../machines/commands.ts';
import type { Command, CommandOf } from '../../machines/commands.ts';
import type { TurnInput } from '../../machines/context.ts';
import { outputOf } from '../../machines/endings.ts';
import type { TurnOutput } from '../../machines/endings.ts';
import type { EventOf, TurnMachineEvent } from '../../machines/events.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Settings } from '../agent/settings.ts';
import type { Turn, Work, Wrapper } from '../agent/turn.ts';
import { Emitter, guarded } from '../callbacks.ts';
import { Stopwatch } from '../clock.ts';
import type { Conversation } from '../conversation/conversation.ts';
import { record } from '../conversation/journal.ts';
import type { CallFact, TurnFact, UnfinishedTurn, WakeFact } from '../conversation/journal.ts';
import { isSuperseded } from '../conversation/write-queue.ts';
import { deferred } from '../deferred.ts';
import type { Message } from '../messages/messages.ts';
import { Meter } from '../messages/meter.ts';
import { asyncScope } from '../platform/async-context.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { Toolbox } from '../tools/toolbox.ts';
import { label, messageOf } from '../messages/quote.ts';
import { BusyError } from '../stores/store.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import { keepingLast } from '../tools/spill.ts';
import { diagnose, restart, wait, withholdMessage } from './between-requests.ts';
import type { Caller } from './call-scope.ts';
import { Calls } from './calls.ts';
import { awaited, Cancellation } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { build, commit, drop, giveUpRound } from './commit.ts';
import { apartFromSender } from './deadlock.ts';
import { Driver } from './driver.ts';
import { Requests } from './model.ts';
import { openEvents } from './open-events.ts';
import { Poster } from './posts.ts';
import { discard, keep, replay, route } from './response.ts';
import { Round } from './round.ts';
import { lastWrite, resultOf } from './turn-end.ts';
import { firstWrite, recoveryOf } from './turn-start.ts';
import { openCalls } from './turn-state.ts';
import type { Place, TurnState } from './turn-state.ts';

export interface TurnSetup {
  id?: string;
  /** For a follow-up: the id of the turn that it follows from. */
  origin?: string;
  followUps?: TurnFact['followUps'];
  channel?: string;
  output?: CompiledSchema;
  data?: unknown;
  /** It has no message, and answers the history as it stands. */
  retry?: boolean;
  /** What the engine has to say at the turn's start. */
  notices?: Message[];
  /** The turn continues this one, or with `windingUp` only stores what is known of it. */
  unfinished?: UnfinishedTurn;
  windingUp?: boolean;
  /** The wake-up that it had asked for. */
  wake?: WakeFact;
  events?: Emitter<TurnEvent>;
}

/** One turn: its machine, the table from each command to the code that carries it out, and its beginning and end. */
export class TurnRun implements TurnState {
  readonly id: string;
  readonly origin: string;
  readonly channel: string | undefined;
  readonly data: unknown;
  readonly output: CompiledSchema | undefined;
  readonly settings: Settings;
  readonly conversation: Conversation;
  readonly events: Emitter<TurnEvent>;
  /** A turn works in its sender's async context, whichever turn ran before it and whoever approves its calls. */
  readonly scope = apartFromSender(() => asyncScope('turnwright.turn'));
  readonly driver: Driver<TurnSnapshot, TurnMachineEvent>;
  readonly requests: Requests;
  readonly poster: Poster;
  readonly tally: TurnState['tally'];
  readonly meter = new Meter();
  readonly wrappers: Wrapper[] = [];
  handle: Turn | undefined;
  queue: Settings | undefined;
  place: Place | undefined;
  caller: Caller | undefined;
  position: number;
  open: Calls | undefined;
  haltedBecause: CommandOf<'halt'>['because'] | undefined;
  savedResult: Settings['savedResult'];
  stopwatch: Stopwatch;
  /** Why nothing more can be stored. */
  lost: { error: unknown } | undefined;
  readonly #onError = (error: unknown): void => this.fault(error);
  attempt = new Cancellation(this.#onError);
  /** For the commands that survive a halt. */
  readonly #always = new Cancellation(this.#onError);
  readonly #setup: TurnSetup;
  readonly #interrupts = new Set<'stop' | 'close' | 'park'>();
  /** Set from the turn's first write to its last, which is while a stop is worth journaling. */
  #inJournal = false;
  #prepared: Promise<void> | undefined;
  /** The ends of its sub-agents. */
  readonly #outlasting: Promise<unknown>[] = [];
  #speech = '';
  readonly #result = deferred<TurnResult>();
  readonly #ended = deferred();

  constructor(settings: Settings, conversation: Conversation, setup: TurnSetup) {
    const { unfinished, windingUp = false } = setup;
    const { turn, progress, open } = unfinished ?? {};
    this.settings = settings;
    this.queue = settings;
    this.conversation = conversation;
    this.#setup = setup;
    this.id = turn?.id ?? setup.id ?? randomUUID();
    this.origin = setup.origin ?? this.id;
    this.channel = turn ? turn.channel : setup.channel;
    this.data = turn ? turn.data : setup.data;
    this.position = turn?.position ?? 0;
    this.output = setup.output;
    this.savedResult = keepingLast(settings.savedResult);
    this.events = setup.events ?? new Emitter(settings.logger);
    this.stopwatch = new Stopwatch(settings.clock);
    const recovery = unfinished && recoveryOf(unfinished, this, windingUp);
    const { rounds = 0, providerStop } = progress ?? {};
    this.tally = { rounds, providerStop, wakeInSeconds: setup.wake?.seconds };
    this.requests = new Requests(this);
    this.poster = new Poster(this, this.channel, unfinished?.ledger);
    if (windingUp) this.poster.halt();
    this.open = open && new Calls(this, new Round(open.response, open.facts));

    const input: TurnInput = { policy: settings.policy, recovery };
    this.driver = new Driver(settings.machine, {
      input,
      logger: settings.logger,
      inspect: settings.inspect,
      scope: this.scope,
      perform: (command) => (survivesHalt(command) ? this.#always : this.attempt).do(() => this.#perform(command)),
      onError: this.#onError,
    });
  }

  get result(): Promise<TurnResult> {
    return this.#result.promise;
  }

  /** Resolves before the agent leaves the line, which the result waits for. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Whether its agent is closing, so that no decision made now would be acted on here. */
  get closing(): boolean {
    return this.#interrupts.has('close') || this.#interrupts.has('park');
  }

  openEvents(): TurnEvent[] {
    return openEvents(this);
  }

  start(place: Place | undefined): void {
    this.place = place;
    this.stopwatch = new Stopwatch(this.settings.clock, this.#setup.unfinished?.progress?.spent?.timeMs);
    this.driver.start();
  }

  send(event: TurnMachineEvent): void {
    this.driver.send(event);
  }

  /** The machine hears of each only once, or a subscriber that stops on a condition would be called without end. */
  interrupt(event: EventOf<'stop' | 'close' | 'park'>): void {
    if (this.#interrupts.has(event.type)) return;
    this.#interrupts.add(event.type);
    this.send(event);
  }

  /** Whether the host has stopped it, even too late for the machine to hear. */
  get stopped(): boolean {
    return this.#interrupts.has('stop') || this.driver.snapshot.context.stopRequested;
  }

  get outcome(): TurnOutput {
    const { output, context } = this.driver.snapshot;
    return output ?? outputOf({ ...context, ending: { reason: 'error' } });
  }

  note(fact: CallFact): Promise<boolean> {
    const { caller } = this;
    const noted = this.conversation.note(fact);
    if (fact.type === 'decided' || fact.type === 'settled') caller?.movedOn(fact.id);
    if (!caller || fact.type !== 'started') return noted;
    // Whoever takes a parent over doesn't claim its children, so only the parent's fence can stop this call.
    return Promise.all([noted, caller.holds()]).then((each) => !each.includes(false));
  }

  get toolbox(): Toolbox {
    return this.requests.offer.toolbox;
  }

  /** Set while nothing goes on until the host has decided. */
  get wait(): (TurnEvent & { type: 'waiting' }) | undefined {
    const { snapshot } = this.driver;
    const waits = snapshot.matches('waiting_for_tools') && snapshot.context.round.waits;
    const approvals = (waits && this.open?.pendingApprovals()) || [];
    if (approvals.length === 0) return undefined;
    return { type: 'waiting', approvals, canPark: canBeLeft(snapshot.context.round.calls) };
  }

  outlast(work: Promise<unknown>): void {
    this.#outlasting.push(work);
  }

  ask(approval: PendingApproval): void {
    if (this.events.hears('approval')) this.events.emit({ type: 'approval', ...approval });
    else if (!this.driver.watched)
      this.settings.logger.warn(
        `[turnwright] ${label(approval.name)} awaits approval, and the turn has no "approval" listener`,
      );
  }

  begin(work: Work, task: Task, depth = 0): void {
    const wrapper = this.wrappers[depth];
    if (!wrapper) return this.attempt.run(task);
    let begun = false;
    const once = (): void => {
      if (begun) return;
      begun = true;
      this.begin(work, task, depth + 1);
    };
    guarded(this.settings.logger, 'a wrapper', (): unknown => wrapper({ ...work }, once))(undefined);
    once();
  }

  /** The turn can store nothing more. Its journal stays as it is, for the next claim to find. */
  fault(error: unknown): void {
    if (this.lost) return;
    this.lost = { error };
    if (this.conversation.onLost === this.#onError) this.conversation.giveUp(error);
    if (this.driver.snapshot.status !== 'error')
      return this.send({ type: 'store.lost', superseded: isSuperseded(error), busy: error instanceof BusyError });
    // A machine that has thrown issues no more commands.
    this.#halt('lost');
    this.#always.run(this.#endWithoutMachine());
  }

  #perform(command: Command): Task | void {
    const { requests } = this;
    switch (command.type) {
      case 'prepare':
        return this.#prepare();
      case 'request':
        this.attempt = new Cancellation(this.#onError);
        return requests.request(command);
      case 'replay':
        return replay(this, command);
      case 'keep':
        return keep(this, command);
      case 'discard':
        return discard(this);
      case 'route':
        return route(this, command);
      case 'judge':
        return openCalls(this).judge(command);
      case 'run':
        return openCalls(this).run(command.id);
      case 'settle':
        return openCalls(this).settle(command);
      case 'ask':
        return openCalls(this).ask(command.id);
      case 'announceWait':
        return this.#announceWait();
      case 'giveGrace':
        openCalls(this).giveGrace(command.ms);
        return this.attempt.onCancel(this.settings.clock.after(command.ms, () => this.send({ type: 'grace.elapsed' })));
      case 'refuseAll':
        return openCalls(this).refuseAll(command.cause);
      case 'build':
        return build(this, command);
      case 'commit':
        return commit(this, command);
      case 'resume':
        return this.send({ type: 'session.ready' });
      case 'undoRepair':
        return void requests.repairs.take(undefined);
      case 'diagnose':
        return diagnose(this, command);
      case 'withholdMessage':
        return withholdMessage(this, command);
      case 'restart':
        return restart(this, command);
      case 'wait':
        return wait(this, command);
      case 'halt':
        return this.#halt(command.because);
      case 'drop':
        return drop(this, command);
      case 'finalize':
        return this.#finalize(command);
      case 'finish':
        return this.#finish();
      case 'ignore':
        return this.events.emit({ type: 'ignored', event: command.event });
    }
  }

  *#prepare(): Task {
    const { conversation, place } = this;
    if (!place) return;
    const prepared = deferred();
    this.#prepared = prepared.promise;
    try {
      const input = yield* awaited(place.ready);
      if (!input) return void (this.place = undefined);
      conversation.onLost = this.#onError;
      if (conversation.lost) throw conversation.lost.error;
      this.#inJournal = true;
      const { unfinished } = this.#setup;
      const stop = this.driver.snapshot.context.stopRequested ? [record({ type: 'stop', turn: this.id })] : [];
      if (unfinished) {
        if (stop.length > 0) void conversation.write({ journal: stop });
        if (unfinished.stopped) this.send({ type: 'stop' });
        this.poster.resume();
      } else yield* firstWrite(this, this.#setup, input, stop);
      this.attempt.do(() => this.send({ type: 'prepared', ...this.requests.measure() }));
    } catch (error) {
      this.fault(error);
    } finally {
      prepared.resolve();
    }
  }

  /** Unless a listener has decided a call just now. */
  #announceWait(): void {
    const event = this.wait;
    if (event) this.events.emit(event);
  }

  #halt(because: CommandOf<'halt'>['because']): void {
    this.haltedBecause ??= because;
    if (because === 'stopped') {
      this.place?.stopped();
      // So that a crash before the turn's last write can't bring it back to life.
      if (this.#inJournal) void this.conversation.note({ type: 'stop', turn: this.id });
    }
    this.poster.halt();
    this.attempt.cancel();
    this.requests.close();
  }

  *#finalize({ park, withReceipt }: CommandOf<'finalize'>): Task {
    const { conversation, poster } = this;
    try {
      this.requests.close();
      yield this.#prepared;
      for (const work of this.#outlasting) yield work;
      if (!park) giveUpRound(this);
      else if (!this.open) poster.takeBack();
      yield park ? poster.flushed() : poster.finish();
      const { messages, length } = conversation.context;
      const { latest } = poster.ledger;
      if (messages.at(-1)?.kind === 'response' && latest?.position === length - 1) this.#speech = latest.speech;
      this.#inJournal = false;
      const { place } = this;
      if (place && park) yield this.open ? conversation.note({ type: 'left' }) : conversation.flushed();
      else if (place && !this.lost) yield* lastWrite(this, place, withReceipt);
    } catch (error) {
      // Whatever goes wrong, the result resolves and the queue goes on.
      this.fault(error);
    }
    this.send({ type: 'finalized' });
  }

  *#endWithoutMachine(): Task {
    yield* this.#finalize({ type: 'finalize', park: false, withReceipt: false });
    this.#finish();
  }

  #finish(): void {
    const { place, lost, settings } = this;
    const result = resultOf(this, this.outcome, this.#speech);
    if (lost && result.status !== 'failed' && !(lost.error instanceof BusyError))
      settings.logger.error(`[turnwright] a turn's end could not be stored: ${messageOf(lost.error)}`);
    if (this.conversation.onLost === this.#onError) this.conversation.onLost = undefined;
    this.place = this.queue = undefined;
    // A host may keep the turn, which should not keep a large result.
    this.savedResult = settings.savedResult;
    if (!this.#setup.windingUp) this.events.emit({ type: 'end', result });
    this.#ended.resolve();
    const leaving = place?.leave();
    if (leaving) void leaving.then(() => this.#result.resolve(result));
    else this.#result.resolve(result);
  }
}
