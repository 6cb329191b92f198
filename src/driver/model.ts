import type { CommandOf } from '../../machines/commands.ts';
import { retiredIdKey } from '../conversation/conversation.ts';
import { record } from '../conversation/journal.ts';
import { admit } from '../conversation/result-guard.ts';
import { addUsage, noUsage, totalTokens } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import { trackProviderCalls } from '../messages/replay.ts';
import type { Response } from '../messages/response.ts';
import { writtenCall } from '../messages/written-calls.ts';
import { ModelError } from '../models/model-error.ts';
import type { Model, ResponseEnd } from '../models/model.ts';
import { Calls } from './calls.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { compact } from './compaction.ts';
import { Draft } from './draft.ts';
import { Round } from './round.ts';
import { WatchedSession } from './session.ts';
import { openCalls } from './turn-state.ts';
import type { TurnState } from './turn-state.ts';

/** Carries out the machine's commands about the model: requests, waits and restarts. */
export class Requests {
  /** Why the last request failed. */
  error: ModelError | undefined;
  readonly #turn: TurnState;
  #session: WatchedSession | undefined;
  /** The latest attempt, until its response is whole. */
  #draft: Draft | undefined;

  constructor(turn: TurnState) {
    this.#turn = turn;
  }

  request({ attempt, model: index }: CommandOf<'request'>): void {
    const turn = this.#turn;
    const model = this.#model(index);
    this.error = undefined;
    turn.events.emit({ type: 'request', provider: model.provider, model: model.id, attempt });
    turn.begin({ type: 'request' }, this.#ask(attempt, model));
  }

  /** Tells listeners and the machine about the open round's response. */
  *report(attempt: number, usage: Usage = noUsage()): Task {
    const turn = this.#turn;
    const calls = openCalls(turn);
    const { round } = calls;
    const { blocks, stop, providerStop, refusalCategory, openBlock, miswritten } = round.response;
    const { providerCalls, state, length: position } = turn.conversation.context;
    calls.attempt = attempt;
    turn.tally.providerStop = providerStop;
    turn.tally.refusalCategory = refusalCategory;
    yield turn.events.emit({ type: 'response', message: round.message(), providerStop, usage, position });
    const pending = new Set(providerCalls);
    trackProviderCalls(pending, blocks);
    turn.send({
      type: 'response.ended',
      attempt,
      stop,
      calls: round.calls.map(({ id }) => calls.facts(id)),
      tokens: totalTokens(usage),
      hasWords: round.segments.length > 0,
      miswritten: miswritten !== undefined,
      openBlock,
      providerBusy: pending.size > 0,
      staged: turn.settings.resultGuard && state.staged !== undefined,
    });
  }

  /** Journals the response. That the provider gave one also clears the results before it. */
  keep(): void {
    const { conversation, tally } = this.#turn;
    const { response } = openCalls(this.#turn).round;
    void conversation.write({
      ...admit(conversation.context.state),
      journal: [record({ type: 'response', response, usage: tally.usage })],
    });
  }

  /** Forgets an attempt that another will replace. */
  discard(): void {
    const turn = this.#turn;
    const { open, conversation, poster, events } = turn;
    const round = open?.round ?? this.takePartial();
    turn.open = undefined;
    open?.giveUp();
    for (const { id } of open?.round.calls ?? []) conversation.context.callIds.add(id);
    if (round) poster.route(round, { position: undefined, suppress: true });
    events.emit({ type: 'retry', error: this.error });
  }

  /** Hands over what had arrived of a response that never became whole. */
  takePartial(): Round | undefined {
    const round = this.#partial();
    this.#draft = undefined;
    return round;
  }

  /** The error that ended the turn, with the option that would have prevented it if there is one. */
  failure(): Error | undefined {
    const { error } = this;
    if (error?.failure !== 'context_too_long') return error;
    const advice = this.#turn.settings.context
      ? 'it could not be made short enough'
      : "set createAgent's `context.strategy` option to dropOldest() or summarize()";
    return new ModelError(error.failure, `${error.summary} (${advice})`, error);
  }

  /** Whether the session can go on with these messages. */
  extend(messages: readonly Message[]): boolean {
    return this.#session?.extend(messages) ?? false;
  }

  wait({ failures, retryAfterMs = 0 }: CommandOf<'wait'>): void {
    const turn = this.#turn;
    const { clock, retry } = turn.settings;
    const ceiling = Math.min(retry.baseMs * 2 ** (failures - 1), retry.maxMs);
    // Jitter comes on top of `retry-after` too, or every agent that was told the same time would return together.
    const delay = Math.max(retryAfterMs, ceiling / 2) + (Math.random() * ceiling) / 2;
    turn.attempt.onCancel(clock.after(delay, () => turn.send({ type: 'backoff.elapsed' })));
  }

  *restart(command: CommandOf<'restart'>): Task {
    const turn = this.#turn;
    this.#session?.close();
    this.#session = undefined;
    yield* awaited(turn.conversation.flushed());
    const before = totalTokens(turn.tally.usage);
    const spent = (): number => totalTokens(turn.tally.usage) - before;
    try {
      if (command.compact) {
        const controller = new AbortController();
        turn.attempt.onCancel(() => controller.abort());
        const { signal } = controller;
        const job = { model: this.#model(command.model), cause: command.compact, turnStart: turn.position, signal };
        const shortened = yield* awaited(compact(turn, job));
        if (!shortened && command.compact === 'too_long')
          throw new ModelError('context_too_long', 'The context is too long');
      }
    } catch (error) {
      const known =
        error instanceof ModelError
          ? error
          : new ModelError('fatal', 'The context strategy failed', { detail: messageOf(error) });
      return this.#failed(command.attempt, known, spent());
    }
    turn.send({ type: 'session.ready', tokens: spent() });
  }

  /** Ends whatever is under way. What had arrived is kept for `takePartial`. */
  close(): void {
    if (this.#draft) {
      this.#draft.sealed = true;
      this.#count(this.#draft);
    }
    this.#session?.close();
  }

  *#ask(attempt: number, model: Model): Task {
    const turn = this.#turn;
    const { settings, conversation, events } = turn;
    const { context } = conversation;
    const session = (this.#session ??= WatchedSession.over(settings, model, context));
    const draft = (this.#draft = new Draft((delta) => events.emit(delta)));
    let end: ResponseEnd;
    let miswritten: Response['miswritten'];
    try {
      end = yield* awaited(session.ask(draft));
    } catch (thrown) {
      const error = thrown as ModelError;
      if (error.failure !== 'bad_call') return this.#failed(attempt, error, totalTokens(this.#count(draft)));
      // The model did answer, and the server has told us what it made of the answer.
      draft.blocks = draft.blocks.filter(({ type }) => type === 'text');
      end = { stop: 'clean', providerStop: error.code ?? error.failure };
      miswritten = { complaint: error.detail };
    }
    const usage = this.#count(draft);
    const ids = context.from > 0 ? draft.blocks.flatMap((block) => (block.type === 'tool_use' ? block.id : [])) : [];
    const retired = ids.length > 0 ? yield* awaited(conversation.attached(ids, retiredIdKey)) : ids;
    const response = session.response(draft, end, (id) => context.callIds.has(id) || retired.includes(id));
    const round = new Round({ ...response, tokens: totalTokens(usage) });
    round.response.miswritten = miswritten ?? this.#writtenCall(round);
    this.#draft = undefined;
    turn.open = new Calls(turn, round);
    yield* this.report(attempt, usage);
  }

  #writtenCall({ calls, segments }: Round): Response['miswritten'] {
    const { output, settings } = this.#turn;
    const { specs } = settings.toolbox;
    // A structured answer may look like anything, and is never published.
    if (calls.length > 0 || specs.length === 0 || output) return undefined;
    const tool = writtenCall(segments.join('\n'), (name) => specs.some((spec) => spec.name === name));
    return tool === undefined ? undefined : { tool };
  }

  #partial(): Round | undefined {
    const { from, callIds } = this.#turn.conversation.context;
    if (!this.#draft?.blocks.length) return undefined;
    // There is no time to look up retired ids, so after a compaction every id is replaced.
    const response = this.#session?.response(this.#draft, undefined, (id) => from > 0 || callIds.has(id));
    return response && new Round(response);
  }

  #failed(attempt: number, error: ModelError, tokens: number): void {
    this.error = error;
    const { failure, retryAfterMs } = error;
    const round = this.#partial();
    const partial = !!round && round.segments.length + round.calls.length > 0;
    this.#turn.send({ type: 'request.failed', attempt, failure, retryAfterMs, tokens, partial });
  }

  #count(draft: Draft): Usage {
    const { tally } = this.#turn;
    const counts = draft.takeCounts();
    tally.usage = addUsage(tally.usage, counts);
    return counts;
  }

  #model(index: number): Model {
    const { model, fallbacks } = this.#turn.settings;
    return fallbacks[index - 1] ?? model;
  }
}
