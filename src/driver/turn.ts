import { randomUUID } from 'node:crypto';
import type { Command } from '../../machines/commands.ts';
import type { Recovery } from '../../machines/context.ts';
import { endedWithWholeAnswer } from '../../machines/endings.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import { Stopwatch } from '../clock.ts';
import { noUsage, totalTokens } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import { copyJson } from '../messages/json.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { outputNotice } from '../messages/texts/notices.ts';
import { messageOf } from '../messages/quote.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import { keepingLast } from '../tools/spill.ts';
import type { Conversation } from '../conversation/conversation.ts';
import { Driver } from './driver.ts';
import type { Performer } from './driver.ts';
import { Emitter, guarded } from '../agent/emitter.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { UnfinishedTurn } from '../conversation/journal.ts';
import { isSuperseded } from '../conversation/write-queue.ts';
import { Requests } from './model.ts';
import { withhold } from '../conversation/result-guard.ts';
import { Rounds } from './commit.ts';
import type { Seat, TurnScope } from './scope.ts';
import { Scribe } from './history-writer.ts';
import type { Settings } from '../agent/settings.ts';
import { Speaker } from './posts.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Work, Wrapper } from '../agent/turn.ts';

export interface TurnSetup {
  id?: string;
  channel?: string;
  output?: CompiledSchema;
  /** What the engine has to say at the turn's start. */
  notices?: Message[];
  /** The turn continues this one, or with `settleOnly` closes its books. */
  unfinished?: UnfinishedTurn;
  settleOnly?: boolean;
  events?: Emitter<TurnEvent>;
}

/** One turn's state outside the machine, and the table from each command to the code that carries it out. */
export class TurnRun implements TurnScope, Performer {
  readonly turnId: string;
  readonly channel: string | undefined;
  readonly output: CompiledSchema | undefined;
  readonly settings: Settings;
  readonly conversation: Conversation;
  readonly events: Emitter<TurnEvent>;
  readonly settleOnly: boolean;
  readonly driver: Driver;
  readonly rounds: Rounds;
  readonly speaker: Speaker;
  readonly result: Promise<TurnResult>;
  readonly wrappers: Wrapper[] = [];
  savedResult: Settings['savedResult'];
  stopwatch: Stopwatch;
  usage: Usage;
  halted = false;
  watched = false;
  readonly #setup: TurnSetup;
  readonly #requests = new Requests(this);
  readonly #scribe = new Scribe(this);
  /** Undefined for a turn that ended before its place came, and so must not touch the conversation. */
  #seat: Seat | undefined;
  #position: number;
  /** The journal's open turn is this one. */
  #inJournal = false;
  #preparing: Promise<void> | undefined;
  #haltedBecause: (Command & { type: 'halt' })['because'] | undefined;
  #lost: { error: unknown } | undefined;
  #resolve: (result: TurnResult) => void = () => {};

  constructor(settings: Settings, conversation: Conversation, setup: TurnSetup) {
    const { unfinished, settleOnly = false } = setup;
    this.settings = settings;
    this.conversation = conversation;
    this.settleOnly = settleOnly;
    this.output = setup.output;
    this.savedResult = keepingLast(settings.savedResult);
    this.#setup = setup;
    this.#position = unfinished?.turn.position ?? 0;
    this.turnId = unfinished?.turn.id ?? setup.id ?? randomUUID();
    this.channel = unfinished ? unfinished.turn.channel : setup.channel;
    this.usage = unfinished?.open?.usage ?? unfinished?.progress?.usage ?? noUsage();
    this.events = setup.events ?? new Emitter(settings.logger);
    this.stopwatch = new Stopwatch(settings.clock);
    this.speaker = new Speaker(this, this.channel, unfinished?.ledger);
    this.rounds = new Rounds(
      this,
      { requests: this.#requests, scribe: this.#scribe, speaker: this.speaker },
      unfinished,
    );
    this.result = new Promise((resolve) => (this.#resolve = resolve));
    const recovery: Recovery | undefined = unfinished && {
      rounds: unfinished.progress?.rounds ?? 0,
      tokens: totalTokens(this.usage),
      ending: unfinished.progress?.ending,
      openRound: unfinished.open !== undefined,
      settleOnly,
    };
    this.driver = new Driver(settings, { policy: settings.policy, recovery }, this);
  }

  start(seat: Seat | undefined): void {
    this.#seat = seat;
    this.stopwatch = new Stopwatch(this.settings.clock);
    this.driver.start();
  }

  tell(event: TurnMachineEvent): void {
    this.driver.tell(event);
  }

  around<Result>(work: Work, begin: () => Result, depth = 0): Result {
    const wrapper = this.wrappers[depth];
    if (!wrapper) return begin();
    let begun: [Result] | undefined;
    const once = (): [Result] => (begun ??= [this.around(work, begin, depth + 1)]);
    guarded(this.settings.logger, 'a wrapper', (): unknown => wrapper(work, once))(undefined);
    return once()[0];
  }

  /** After the machine's end there may still be posts to make and a follow-up to start. A stop cancels those too. */
  stop(event: TurnMachineEvent & { type: 'stop' | 'close' }): void {
    if (this.#haltedBecause === 'stopped') this.#seat?.stopped();
    else if (this.driver.snapshot.status === 'active') this.tell(event);
    else this.#halt('stopped');
  }

  perform(command: Command): void | Promise<void> {
    const { rounds } = this;
    switch (command.type) {
      case 'prepare':
        return (this.#preparing = this.#prepare());
      case 'request':
        return rounds.request(command);
      case 'replay':
        return rounds.announce(command.attempt);
      case 'keep':
        return this.#scribe.keep(rounds.calls.round);
      case 'discard':
        return rounds.discard();
      case 'route':
        return rounds.route();
      case 'judge':
        return rounds.calls.judge(command.id, command.marked);
      case 'run':
        return rounds.calls.run(command.id);
      case 'settle':
        return rounds.calls.settle(command.id, command.as);
      case 'refuseAll':
        return rounds.calls.refuseAll(command.cause);
      case 'build':
        return rounds.build(command);
      case 'commit':
        return rounds.commit(command, this.#seat);
      case 'resume':
        return this.tell({ type: 'session.ready' });
      case 'withhold':
        return void this.conversation.write(withhold(this.conversation.transcript.state));
      case 'restart':
        return this.#requests.restart(command, this.#position);
      case 'wait':
        return this.#requests.wait(command);
      case 'halt':
        return this.#halt(command.because);
      case 'drop':
        return rounds.drop(command.because);
      case 'finish':
        return this.#finish();
      case 'ignore':
        return this.events.emit({ type: 'ignored', event: command.event });
    }
  }

  /** The turn can store nothing more. Its journal stays as it is, for the next claim to settle. */
  fault(error: unknown): void {
    if (this.#lost) return;
    this.#lost = { error };
    this.conversation.giveUp(error);
    if (this.driver.snapshot.status !== 'error')
      return this.tell({ type: 'store.lost', superseded: isSuperseded(error) });
    this.#halt('lost');
    void this.#finish();
  }

  async #prepare(): Promise<void> {
    if (!this.#seat) return;
    const { conversation } = this;
    const { unfinished, notices = [] } = this.#setup;
    const inputs = await this.#seat.open();
    conversation.onLost = (error) => this.fault(error);
    if (conversation.lost) throw conversation.lost.error;
    let begun: Promise<boolean> | undefined;
    if (unfinished) {
      if (unfinished.stopped) this.tell({ type: 'stop' });
      this.speaker.resume();
    } else {
      this.#position = conversation.transcript.length;
      const output = this.output?.json;
      const turn = { type: 'turn', id: this.turnId, channel: this.channel, position: this.#position, output } as const;
      begun = this.#scribe.begin(turn, inputs, output ? [notice(outputNotice(output))] : notices);
    }
    this.#inJournal = true;
    if (this.#haltedBecause === 'stopped') this.#journalStop();
    await begun;
    if (!this.halted) this.tell({ type: 'prepared', contextTokens: this.rounds.contextTokens() });
  }

  #halt(because: (Command & { type: 'halt' })['because']): void {
    if (this.halted) return;
    this.halted = true;
    this.#haltedBecause = because;
    if (because === 'stopped') {
      this.#seat?.stopped();
      this.#journalStop();
    }
    this.#requests.close();
    this.rounds.abort();
    this.speaker.halt();
  }

  /** So that a crash before the turn's last write can't bring it back to life. */
  #journalStop(): void {
    if (this.#inJournal) void this.conversation.note({ type: 'stop' });
  }

  /** Whatever goes wrong, the result resolves and the queue goes on. */
  async #finish(): Promise<void> {
    const seat = this.#seat;
    const result = await this.#wrapUp(seat).catch((error: unknown) => {
      this.fault(error);
      return this.#outcome();
    });
    if (this.#lost && result.status !== 'failed') {
      this.settings.logger.error(`[turnwright] a turn's end could not be stored: ${messageOf(this.#lost.error)}`);
    }
    if (seat) this.conversation.onLost = undefined;
    // A stop after the end must not reach the next turn's steers.
    this.#seat = undefined;
    // A host may keep the turn, which should not keep a large result.
    this.savedResult = this.settings.savedResult;
    if (!this.settleOnly) this.events.emit({ type: 'end', result });
    seat?.leave();
    this.#resolve(result);
  }

  async #wrapUp(seat: Seat | undefined): Promise<TurnResult> {
    this.#requests.close();
    await this.#preparing?.catch(() => {});
    const parked = this.#haltedBecause === 'parked';
    if (!parked) this.rounds.abandon();
    await (parked ? this.speaker.park() : this.speaker.finish());
    const result = this.#outcome();
    this.#inJournal = false;
    if (seat && parked) await this.conversation.settled();
    else if (seat && !this.#lost) {
      const steers = seat.takeSteers('silent');
      if (await this.#scribe.end(result.status === 'completed' ? this.speaker.notices() : [], steers))
        seat.stored(steers);
    }
    return result;
  }

  #outcome(): TurnResult {
    const { value, context, status: health } = this.driver.snapshot;
    const status = health === 'done' ? (value as TurnResult['status']) : 'failed';
    const { reason: stopReason = status === 'failed' ? 'error' : 'unknown', limit } = context.ending ?? {};
    const { messages, length } = this.conversation.transcript;
    const { latest, delivery } = this.speaker.ledger;
    const spokeLast = messages.at(-1)?.kind === 'response' && latest?.position === length - 1 && status !== 'failed';
    const result: TurnResult = {
      status,
      stopReason,
      providerStop: this.rounds.providerStop,
      speech: spokeLast ? latest.speech : '',
      delivery: copyJson(delivery),
      usage: { ...this.usage },
      rounds: this.rounds.committed,
    };
    const { answer } = this.rounds;
    if (endedWithWholeAnswer(context) && answer && !answer.problems) result.output = answer.value;
    if (limit) result.limit = limit;
    if (this.rounds.dropped) result.dropped = this.rounds.dropped;
    if (status === 'failed') result.error = this.#lost ? asError(this.#lost.error) : this.#requests.failure();
    return result;
  }
}

function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(messageOf(thrown));
}
