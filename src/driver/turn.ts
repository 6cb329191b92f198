import { AsyncResource } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { canBeLeft } from '../../machines/calls.ts';
import { survivesHalt } from '../../machines/commands.ts';
import type { Command, CommandOf } from '../../machines/commands.ts';
import type { TurnInput } from '../../machines/context.ts';
import { outputOf } from '../../machines/endings.ts';
import type { TurnOutput } from '../../machines/endings.ts';
import type { EventOf, TurnMachineEvent } from '../../machines/events.ts';
import { guards } from '../../machines/guards.ts';
import type { TurnSnapshot } from '../../machines/turn.ts';
import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Settings } from '../agent/settings.ts';
import type { Work, Wrapper } from '../agent/turn.ts';
import { Emitter, guarded } from '../callbacks.ts';
import { Stopwatch } from '../clock.ts';
import type { Conversation } from '../conversation/conversation.ts';
import { record, TURN_SCOPES, WAKE_SCOPE } from '../conversation/journal.ts';
import type { CallFact, TurnFact, UnfinishedTurn, WakeFact } from '../conversation/journal.ts';
import { isSuperseded } from '../conversation/write-queue.ts';
import { deferred } from '../deferred.ts';
import { firstUnread } from '../messages/cut.ts';
import { copyData } from '../messages/data.ts';
import { totalTokens } from '../messages/draft.ts';
import { wellFormed } from '../messages/json.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { Meter } from '../messages/meter.ts';
import type { Toolbox } from '../tools/toolbox.ts';
import { label, messageOf } from '../messages/quote.ts';
import { CONTINUE_NOTICE, outputNotice } from '../messages/texts/notices.ts';
import { BusyError } from '../stores/store.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import { keepingLast } from '../tools/spill.ts';
import { Calls } from './calls.ts';
import { awaited, Cancellation } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { roundEvents } from './catch-up.ts';
import { packed } from './packed.ts';
import { append, build, commit, drop, giveUpRound } from './commit.ts';
import { apartFromSender } from './deadlock.ts';
import { Driver } from './driver.ts';
import { Requests } from './model.ts';
import { Poster } from './posts.ts';
import { Round } from './round.ts';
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
  readonly scope = apartFromSender(() => new AsyncResource('turnwright.turn'));
  readonly driver: Driver<TurnSnapshot, TurnMachineEvent>;
  readonly requests: Requests;
  readonly poster: Poster;
  readonly tally: TurnState['tally'];
  readonly meter = new Meter();
  readonly wrappers: Wrapper[] = [];
  queue: Settings | undefined;
  place: Place | undefined;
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
    const counted = open ?? progress;
    this.meter.addAll(counted && (counted.byModel ?? { [settings.model.id]: counted.usage }));
    for (const fact of open?.facts ?? []) if (fact.type === 'settled') this.meter.addAll(fact.spent);
    const { rounds = 0, spent, ending, providerStop } = progress ?? {};
    this.tally = { rounds, providerStop, wakeInSeconds: setup.wake?.seconds };
    this.requests = new Requests(this);
    this.poster = new Poster(this, this.channel, unfinished?.ledger);
    if (windingUp) this.poster.halt();
    this.open = open && new Calls(this, new Round(open.response, open.facts));

    const recovery = unfinished && {
      rounds,
      tokens: totalTokens(this.meter.total),
      spent,
      ending,
      openRound: !!open,
      windingUp,
    };
    const input: TurnInput = { policy: settings.policy, recovery };
    this.driver = new Driver(settings.machine, {
      input,
      logger: settings.logger,
      inspect: settings.inspect,
      scope: this.scope,
      perform: (command) => (survivesHalt(command) ? this.#always : this.attempt).run(this.#perform(command)),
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

  /** What a listener would have heard of the round that is open. */
  openEvents(): TurnEvent[] {
    const { open, requests, poster, settings } = this;
    const position = this.conversation.context.length;
    const { arriving } = requests;
    if (arriving !== undefined) {
      const request = {
        type: 'request',
        provider: settings.model.provider,
        model: settings.model.id,
        attempt: 0,
      } as const;
      const shown = poster.shown(position);
      return [
        request,
        ...(arriving ? [{ type: 'text', text: arriving } as const] : []),
        ...(shown ? [{ type: 'speech:delta', text: shown } as const] : []),
      ];
    }
    // A recovered round is told of as it is replayed.
    if (!open || open.attempt === 0) return [];
    const events = roundEvents(open.round, position, poster.shown(position));
    const { context } = this.driver.snapshot;
    const waits = this.driver.snapshot.matches('waiting_for_tools') && guards.onlyAwaitsHost({ context });
    return waits
      ? [...events, { type: 'waiting', approvals: open.pendingApprovals(), canPark: canBeLeft(context.round.calls) }]
      : events;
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
    return this.conversation.note(fact);
  }

  get toolbox(): Toolbox {
    return this.requests.offer.toolbox;
  }

  flushed(): Promise<unknown> | undefined {
    return this.conversation.flushed();
  }

  adopt(conversation: string): Promise<boolean> {
    return this.conversation.write({
      audit: [{ verdict: 'delegated', position: this.conversation.context.length, conversation }],
    });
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

  *#perform(command: Command): Task {
    const { requests } = this;
    switch (command.type) {
      case 'prepare':
        return yield* this.#prepare();
      case 'request':
        this.attempt = new Cancellation(this.#onError);
        return yield* requests.request(command);
      case 'replay':
        return yield* requests.replay(command);
      case 'keep':
        return requests.keep(command);
      case 'discard':
        return requests.discard();
      case 'route':
        return this.#route(command);
      case 'judge':
        return yield* openCalls(this).judge(command);
      case 'run':
        return yield* openCalls(this).run(command.id);
      case 'settle':
        return yield* openCalls(this).settle(command);
      case 'ask':
        return openCalls(this).ask(command.id);
      case 'announceWait':
        return this.#announceWait(command);
      case 'giveGrace':
        openCalls(this).giveGrace(command.ms);
        return this.attempt.onCancel(this.settings.clock.after(command.ms, () => this.send({ type: 'grace.elapsed' })));
      case 'refuseAll':
        return yield* openCalls(this).refuseAll(command.cause);
      case 'build':
        return yield* build(this, command);
      case 'commit':
        return yield* commit(this, command);
      case 'resume':
        return this.send({ type: 'session.ready' });
      case 'undoRepair':
        return void requests.repairs.take(undefined);
      case 'diagnose':
        return yield* requests.diagnose(command);
      case 'withholdMessage':
        return requests.withholdMessage(command);
      case 'restart':
        return yield* requests.restart(command);
      case 'wait':
        return requests.wait(command);
      case 'halt':
        return this.#halt(command.because);
      case 'drop':
        return yield* drop(this, command);
      case 'finalize':
        return yield* this.#finalize(command);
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
      const { unfinished, retry, followUps, notices = [] } = this.#setup;
      const stop = this.driver.snapshot.context.stopRequested ? [record({ type: 'stop', turn: this.id })] : [];
      if (unfinished) {
        if (stop.length > 0) void conversation.write({ journal: stop });
        if (unfinished.stopped) this.send({ type: 'stop' });
        this.poster.resume();
      } else {
        const { id, channel, data } = this;
        const { messages, from, length } = conversation.context;
        const output = this.output?.json;
        const position = length;
        // A retry is the turn of whatever is still unanswered.
        this.position = retry ? from + firstUnread(messages) : length;
        if (retry && length + input.length === 0) throw new Error('agent.retry: the conversation is empty');
        const journal = [
          record({
            type: 'turn',
            id,
            followUps,
            channel,
            position,
            output,
            data,
            nested: this.settings.depth > 0 || undefined,
          }),
          ...stop,
        ];
        // A request can't end with the model's own words.
        const prompted =
          retry && input.length === 0 && messages.at(-1)?.kind === 'response' ? [notice(CONTINUE_NOTICE)] : notices;
        const opening = output ? [notice(outputNotice(output))] : prompted;
        yield* append(this, [[], input, opening], { clear: [...TURN_SCOPES, WAKE_SCOPE], journal });
      }
      this.attempt.run(this.#sending({ type: 'prepared', ...this.requests.measure() }));
    } catch (error) {
      this.fault(error);
    } finally {
      prepared.resolve();
    }
  }

  *#sending(event: TurnMachineEvent): Task {
    yield this.send(event);
  }

  #announceWait({ canPark }: CommandOf<'announceWait'>): void {
    // A listener may have decided a call just now.
    if (!guards.onlyAwaitsHost(this.driver.snapshot)) return;
    this.events.emit({ type: 'waiting', approvals: openCalls(this).pendingApprovals(), canPark });
  }

  #route({ suppress }: CommandOf<'route'>): void {
    const { round } = openCalls(this);
    // A structured answer is data for the host, right or wrong, and not speech.
    const isAnswer = this.output !== undefined && round.calls.length === 0;
    if (suppress) this.poster.takeBack();
    this.poster.route(round, { position: this.conversation.context.length, suppress: suppress || isAnswer });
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
      else if (place && !this.lost) yield* this.#lastWrite(withReceipt ? wellFormed(poster.notices()) : [], place);
    } catch (error) {
      // Whatever goes wrong, the result resolves and the queue goes on.
      this.fault(error);
    }
    this.send({ type: 'finalized' });
  }

  *#lastWrite(notices: Message[], place: Place): Task {
    const { state, length } = this.conversation.context;
    const { stopRequested } = this.driver.snapshot.context;
    if (stopRequested) this.tally.wakeInSeconds = undefined;
    const { speech: _speech, dropped: _dropped, ...result } = this.#resultOf(outputOf(this.driver.snapshot.context));
    const lastTurn = { id: this.id, end: length + notices.length, result: packed(result) };
    const clear = stopRequested ? [...TURN_SCOPES, WAKE_SCOPE] : TURN_SCOPES;
    yield* append(this, [notices, place.steers('silent')], { clear, state: { ...state, lastTurn } });
  }

  *#endWithoutMachine(): Task {
    yield* this.#finalize({ type: 'finalize', park: false, withReceipt: false });
    this.#finish();
  }

  #finish(): void {
    const { place, lost, settings } = this;
    const result = this.#resultOf(this.outcome);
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

  #resultOf({ status, stopReason, limit, answered }: TurnOutput): TurnResult {
    const { total: usage, byModel: usageByModel } = this.meter;
    const { rounds, providerStop, refusalCategory, answer, dropped } = this.tally;
    const { delivery } = this.poster.ledger;
    const speech = status === 'failed' ? '' : this.#speech;
    const result: TurnResult = copyData({
      status,
      stopReason,
      providerStop,
      speech,
      delivery,
      usage,
      usageByModel,
      rounds,
    });
    if (answered && answer && !answer.problems) result.output = answer.value;
    if (limit) result.limit = limit;
    if (stopReason === 'refusal' && refusalCategory) result.refusalCategory = refusalCategory;
    if (dropped) result.dropped = dropped;
    if (this.lost && (status === 'failed' || this.stopped)) result.error = asError(this.lost.error);
    else if (status === 'failed') result.error = this.requests.failure();
    return result;
  }
}

function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(messageOf(thrown));
}
