import type { Command } from '../../machines/commands.ts';
import { noUsage, totalTokens } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import { copyJson, wellFormed } from '../messages/json.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import {
  correctionNotice,
  cutOffLogLine,
  failedNotice,
  interruptedNotice,
  refusedNotice,
} from '../messages/texts/notices.ts';
import type { CutOffCause } from '../messages/texts/refusals.ts';
import { trackProviderCalls } from '../messages/replay.ts';
import type { Checked } from '../tools/schema.ts';
import { readAnswer } from './answer.ts';
import { Calls } from './calls.ts';
import type { UnfinishedTurn } from '../conversation/journal.ts';
import type { Requests } from './model.ts';
import { Round } from './round.ts';
import type { Seat, TurnScope } from './scope.ts';
import type { Scribe } from './history-writer.ts';
import type { Speaker } from './posts.ts';
import type { TurnResult } from '../agent/result.ts';

interface Helpers {
  requests: Requests;
  scribe: Scribe;
  speaker: Speaker;
}

/** Takes each round of a turn from its response to its commit or its drop. */
export class Rounds {
  /** The calls of the open round, if there is one. */
  open: Calls | undefined;
  committed: number;
  providerStop: string | undefined;
  dropped: TurnResult['dropped'];
  /** The latest round's words, checked against the schema that the host asked for. */
  answer: Checked | undefined;
  /** The wake-up that a committed result asked for. */
  wakeInSeconds: number | undefined;
  readonly #scope: TurnScope;
  readonly #helpers: Helpers;
  #built: { messages: Message[]; cutOff: CutOffCause | null } = { messages: [], cutOff: null };
  #lastCalls = '';

  constructor(scope: TurnScope, helpers: Helpers, unfinished: UnfinishedTurn | undefined) {
    this.#scope = scope;
    this.#helpers = helpers;
    this.committed = unfinished?.progress?.rounds ?? 0;
    this.providerStop = unfinished?.progress?.providerStop;
    if (unfinished?.open) this.open = new Calls(scope, new Round(unfinished.open.response, unfinished.open.facts));
  }

  get calls(): Calls {
    if (!this.open) throw new Error('No round is open');
    return this.open;
  }

  /** Where the open round will stand in the history. */
  get #position(): number {
    return this.#scope.conversation.transcript.length;
  }

  async request({ attempt, model }: Command & { type: 'request' }): Promise<void> {
    const { requests } = this.#helpers;
    await requests.request(attempt, model, (response, usage) => {
      this.open = new Calls(this.#scope, new Round({ ...response, tokens: totalTokens(usage) }));
      this.announce(attempt, usage);
    });
  }

  /** Tells listeners and the machine about the open round's response. */
  announce(attempt: number, usage: Usage = noUsage()): void {
    const scope = this.#scope;
    const { calls } = this;
    const { round } = calls;
    const { blocks, stop, providerStop, openBlock } = round.response;
    const { providerCalls, state } = scope.conversation.transcript;
    calls.attempt = attempt;
    this.providerStop = providerStop;
    if (scope.events.hears('response'))
      scope.events.emit({
        type: 'response',
        message: copyJson(round.message()),
        providerStop,
        usage: { ...usage },
        position: this.#position,
      });
    if (scope.halted) return;
    const pending = new Set(providerCalls);
    trackProviderCalls(pending, blocks);
    scope.tell({
      type: 'response.ended',
      attempt,
      stop,
      calls: round.calls.map(({ id }) => calls.facts(id)),
      tokens: totalTokens(usage),
      openBlock,
      providerBusy: pending.size > 0,
      staged: scope.settings.resultGuard && state.staged !== undefined,
    });
  }

  route(): void {
    const { round } = this.calls;
    const spoken = round.spoken(this.#scope.settings.toolbox);
    // A structured answer is data for the host, right or wrong, and not speech.
    if (this.#scope.output && round.calls.length === 0) spoken.discarded = true;
    this.#helpers.speaker.hear(spoken, this.#position);
  }

  /** Forgets an attempt that another will replace. */
  discard(): void {
    const { requests, speaker } = this.#helpers;
    const { conversation, events, settings } = this.#scope;
    const round = this.open?.round ?? this.#partialRound();
    this.open?.abandon();
    for (const { id } of this.open?.round.calls ?? []) conversation.transcript.callIds.add(id);
    this.open = undefined;
    if (round) speaker.hear({ ...round.spoken(settings.toolbox), discarded: true }, undefined);
    events.emit({ type: 'retry', error: requests.error });
  }

  async build({ cutOff }: Command & { type: 'build' }): Promise<void> {
    const scope = this.#scope;
    const { round } = this.calls;
    const messages = await this.#helpers.scribe.build(round, cutOff);
    this.answer =
      scope.output && round.calls.length === 0 ? await readAnswer(round.response.blocks, scope.output) : undefined;
    if (scope.halted) return;
    this.#built = { messages, cutOff };
    const before = this.#lastCalls;
    if (scope.settings.policy.limits.repeats !== undefined) {
      this.#lastCalls = round.calls.map(({ name, input }) => JSON.stringify([name, input])).join();
    }
    scope.tell({
      type: 'round.built',
      timeMs: scope.stopwatch.elapsed,
      repeated: before !== '' && before === this.#lastCalls,
      answerMismatch: !!this.answer?.problems,
    });
  }

  async commit(command: Command & { type: 'commit' }, seat: Seat | undefined): Promise<void> {
    const { requests, scribe, speaker } = this.#helpers;
    const { settings } = this.#scope;
    const { round } = this.calls;
    const { messages, cutOff } = this.#built;
    if (command.withCorrection) messages.push(wellFormed(notice(correctionNotice(this.answer?.problems ?? []))));
    const steers = command.withSteers && seat ? seat.takeSteers('steer') : [];
    if (!(await scribe.commit(round, messages, steers, command))) return;

    this.open = undefined;
    this.committed = command.rounds;
    for (const { outcome } of round.records.values()) this.wakeInSeconds = outcome?.wakeInSeconds ?? this.wakeInSeconds;
    if (steers.length > 0) {
      seat?.stored(steers);
      speaker.steered();
    }
    if (cutOff) {
      const ended = cutOff === 'open_block' || cutOff === 'unknown' ? round.response.providerStop : cutOff;
      settings.logger.warn(cutOffLogLine(settings.name, ended, round.calls));
    }

    const sessionContinues = !command.ending && requests.extend([...messages, ...steers.map(({ message }) => message)]);
    this.#scope.tell({ type: 'round.committed', contextTokens: this.contextTokens(), sessionContinues });
  }

  async drop(because: (Command & { type: 'drop' })['because']): Promise<void> {
    const { requests, scribe, speaker } = this.#helpers;
    requests.close();
    const round = this.abandon();
    const account = {
      words: round?.spoken(this.#scope.settings.toolbox).segments ?? [],
      posted: speaker.posted(this.#position),
      calls: round?.accounts() ?? [],
    };
    let text: string | undefined;
    if (because === 'stopped') text = interruptedNotice(account);
    else if (because === 'refusal') text = account.calls.length > 0 ? refusedNotice(account.calls) : undefined;
    else if (account.words.length + account.calls.length > 0)
      text = failedNotice(requests.error?.summary ?? 'an error', account);
    if (await scribe.drop(round, text)) this.#scope.tell({ type: 'round.dropped' });
  }

  abort(): void {
    this.open?.abort();
  }

  /** Gives up the open round, or the part of one that had arrived, and tells the host what became of it. */
  abandon(): Round | undefined {
    const partial = this.open ? undefined : this.#partialRound();
    const calls = partial ? new Calls(this.#scope, partial) : this.open;
    this.open = undefined;
    if (!calls) return undefined;
    const { round } = calls;
    calls.abandon();
    this.#helpers.speaker.hear({ ...round.spoken(this.#scope.settings.toolbox), discarded: true }, this.#position);
    this.dropped = copyJson({ content: round.response.blocks, calls: round.accounts() });
    return round;
  }

  /** Counting costs time, so it is done only where there is a budget. */
  contextTokens(): number {
    return this.#scope.settings.policy.contextBudget === undefined ? 0 : this.#scope.conversation.transcript.tokens();
  }

  #partialRound(): Round | undefined {
    const response = this.#helpers.requests.takePartial();
    return response?.blocks.length ? new Round(response) : undefined;
  }
}
