import type { Command } from '../../machines/commands.ts';
import { ModelError } from '../models/model-error.ts';
import type { Model, ResponseEnd } from '../models/model.ts';
import { addUsage, totalTokens } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import type { Message } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import type { Response } from '../messages/response.ts';
import { compact } from './compaction.ts';
import { Draft } from './draft.ts';
import { Exchange } from './session.ts';
import type { TurnScope } from './scope.ts';

/** Carries out the machine's commands about the model: requests, waits and restarts. */
export class Requests {
  /** Why the last request failed. */
  error: ModelError | undefined;
  readonly #scope: TurnScope;
  #exchange: Exchange | undefined;
  /** The latest attempt, until its response is whole. */
  #draft: Draft | undefined;
  #cancel: (() => void) | undefined;

  constructor(scope: TurnScope) {
    this.#scope = scope;
  }

  /** Hands over the response, or tells the machine of the failure. After a halt it does neither. */
  async request(
    attempt: number,
    modelIndex: number,
    onResponse: (response: Response, usage: Usage) => void,
  ): Promise<void> {
    const { settings, conversation, events } = this.#scope;
    const { transcript } = conversation;
    const model = this.#model(modelIndex);
    const exchange = (this.#exchange ??= Exchange.over(settings, model, transcript));
    const draft = (this.#draft = new Draft((delta) => events.emit(delta)));
    this.error = undefined;
    events.emit({ type: 'request', provider: model.provider, model: model.id, attempt });
    let end: ResponseEnd;
    try {
      end = await this.#scope.around({ type: 'request' }, () => exchange.ask(draft));
    } catch (error) {
      return this.#failed(attempt, error as ModelError, totalTokens(this.#count(draft)));
    }
    const usage = this.#count(draft);
    const ids =
      transcript.from > 0 ? draft.blocks.flatMap((block) => (block.type === 'tool_use' ? [block.id] : [])) : [];
    const retired = ids.length > 0 ? await conversation.retiredIds(ids) : ids;
    if (this.#scope.halted) return;
    this.#draft = undefined;
    onResponse(
      exchange.response(draft, end, (id) => transcript.callIds.has(id) || retired.includes(id)),
      usage,
    );
  }

  /** Hands over what had arrived of a response that never became whole. */
  takePartial(): Response | undefined {
    const { transcript } = this.#scope.conversation;
    const draft = this.#draft;
    this.#draft = undefined;
    // There is no time to look up retired ids, so after a compaction every id is replaced.
    return (
      draft && this.#exchange?.response(draft, undefined, (id) => transcript.from > 0 || transcript.callIds.has(id))
    );
  }

  /** The error that ended the turn, with the option that would have prevented it if there is one. */
  failure(): Error | undefined {
    const { error } = this;
    if (error?.failure !== 'context_too_long') return error;
    const advice = this.#scope.settings.context
      ? 'it could not be made short enough'
      : "set createAgent's `context.strategy` option to dropOldest() or summarize()";
    return new ModelError(error.failure, `${error.summary} (${advice})`, error);
  }

  /** Whether the session can go on with these messages. */
  extend(messages: readonly Message[]): boolean {
    return this.#exchange?.extend(messages) ?? false;
  }

  wait({ failures, retryAfterMs = 0 }: Command & { type: 'wait' }): void {
    const { clock, retry } = this.#scope.settings;
    const ceiling = Math.min(retry.baseMs * 2 ** (failures - 1), retry.maxMs);
    // Jitter comes on top of `retry-after` too, or every agent that was told the same time would return together.
    const delay = Math.max(retryAfterMs, ceiling / 2) + (Math.random() * ceiling) / 2;
    this.#cancel = clock.after(delay, () => this.#scope.tell({ type: 'backoff.elapsed' }));
  }

  async restart(command: Command & { type: 'restart' }, turnStart: number): Promise<void> {
    const scope = this.#scope;
    this.#exchange?.close();
    this.#exchange = undefined;
    await scope.conversation.settled();
    if (scope.halted) return;
    const before = totalTokens(scope.usage);
    try {
      if (command.compact) {
        const controller = new AbortController();
        this.#cancel = () => controller.abort();
        const job = { model: this.#model(command.model), cause: command.compact, turnStart, signal: controller.signal };
        const shortened = await compact(scope, job);
        if (!shortened && command.compact === 'too_long')
          throw new ModelError('context_too_long', 'The context is too long');
      }
    } catch (error) {
      const known =
        error instanceof ModelError
          ? error
          : new ModelError('fatal', 'The context strategy failed', { detail: messageOf(error) });
      return this.#failed(command.attempt, known, totalTokens(scope.usage) - before);
    }
    if (!scope.halted) scope.tell({ type: 'session.ready', tokens: totalTokens(scope.usage) - before });
  }

  /** Ends whatever is under way. What had arrived is kept for `takePartial`. */
  close(): void {
    if (this.#draft) {
      this.#draft.sealed = true;
      this.#count(this.#draft);
    }
    this.#cancel?.();
    this.#exchange?.close();
  }

  #failed(attempt: number, error: ModelError, tokens: number): void {
    if (this.#scope.halted) return;
    this.error = error;
    const { failure, retryAfterMs } = error;
    this.#scope.tell({ type: 'request.failed', attempt, failure, retryAfterMs, tokens });
  }

  #count(draft: Draft): Usage {
    const counts = draft.takeCounts();
    this.#scope.usage = addUsage(this.#scope.usage, counts);
    return counts;
  }

  #model(index: number): Model {
    const { model, fallbacks } = this.#scope.settings;
    return fallbacks[index - 1] ?? model;
  }
}
