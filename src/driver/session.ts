import { ModelError, withDetail } from '../models/model-error.ts';
import type { Model, ModelContext, ModelSession, ResponseEnd } from '../models/model.ts';
import { RESPONSE_LIMITS } from '../messages/limits.ts';
import { withoutEchoes } from '../messages/mask.ts';
import type { Message } from '../messages/messages.ts';
import { messageOf } from '../messages/quote.ts';
import { isSignedThinking } from '../messages/replay.ts';
import { finishBlocks, isTooDeep, stopOf } from '../messages/response.ts';
import type { Response } from '../messages/response.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { Draft } from './draft.ts';
import type { Settings } from '../agent/settings.ts';

/** A stall is noticed by looking this many times within its limit, so that no delta has to touch a timer. */
const LOOKS_PER_STALL = 4;

export function freshCallId(): string {
  return `call_${randomUUID().replaceAll('-', '').slice(0, 24)}`;
}

/** A model's session over one context. It makes one request at a time, and watches each for a stall. */
export class WatchedSession {
  readonly #settings: Settings;
  readonly #model: Model;
  readonly #context: ModelContext;
  readonly #prefix: () => string | undefined;
  #added: Message[] = [];
  #session: ModelSession | undefined;
  #interrupt: ((error: Error) => void) | undefined;

  constructor(
    settings: Settings,
    model: Model,
    context: ModelContext,
    prefix: () => string | undefined = () => undefined,
  ) {
    this.#settings = settings;
    this.#model = model;
    this.#context = context;
    this.#prefix = prefix;
  }

  /** Rejects with a `ModelError` that holds no part of the prompt. */
  async ask(draft: Draft): Promise<ResponseEnd> {
    const stopWatching = this.#watch(draft);
    try {
      const end = await new Promise<ResponseEnd>((resolve, reject) => {
        this.#interrupt = reject;
        (this.#session ??= this.#model.open(this.#context)).respond(draft).then(resolve, reject);
      });
      if (end.blocks) draft.replace(end.blocks);
      if (draft.blocks.some(isTooDeep))
        throw new ModelError('fatal', `The response holds a block nested more than ${RESPONSE_LIMITS.blockDepth} deep`);
      return { ...end, stop: stopOf(end.stop, draft.outputTokens, end.outputLimit) };
    } catch (error) {
      this.close();
      throw this.#cleaned(error);
    } finally {
      draft.sealed = true;
      this.#interrupt = undefined;
      stopWatching();
    }
  }

  /** What arrived, as it will be stored. Without `end`, the response is a part of one. */
  response(draft: Draft, end: ResponseEnd | undefined, isTaken: (id: string) => boolean): Response {
    const { stop = 'unknown', providerStop = '', openBlock = false, refusalCategory, cutName } = end ?? {};
    const blocks = finishBlocks(draft.blocks, stop, { isTaken, fresh: freshCallId });
    const { provider, id: model } = this.#model;
    const prefix = blocks.some(isSignedThinking) ? this.#prefix() : undefined;
    return { blocks, stop, providerStop, openBlock, cutName, refusalCategory, provider, model, prefix };
  }

  extend(messages: readonly Message[]): boolean {
    this.#added.push(...messages);
    return this.#session?.extend(messages) ?? false;
  }

  close(): void {
    this.#interrupt?.(stoppedError());
    const session = this.#session;
    this.#session = undefined;
    try {
      session?.close();
    } catch (error) {
      this.#settings.logger.error(`[turnwright] closing the model's session threw: ${messageOf(error)}`);
    }
  }

  #watch(draft: Draft): () => void {
    const { clock, retry } = this.#settings;
    const { silenceMs, stallMs } = retry;
    const everyMs = Math.min(silenceMs, stallMs) / LOOKS_PER_STALL;
    let [events, heard, stalledMs, silentMs] = [0, 0, 0, 0];
    const look = (): void => {
      stalledMs = draft.events === events ? stalledMs + everyMs : 0;
      silentMs = draft.heard === heard && heard > 0 ? silentMs + everyMs : 0;
      ({ events, heard } = draft);
      if (stalledMs >= stallMs)
        this.#interrupt?.(new ModelError('transient', `The response stalled for ${stallMs} ms`));
      else if (silentMs >= silenceMs)
        this.#interrupt?.(new ModelError('transient', `The provider sent nothing for ${silenceMs} ms`));
      else cancel = clock.after(everyMs, look);
    };
    let cancel = clock.after(everyMs, look);
    return () => cancel();
  }

  #cleaned(thrown: unknown): ModelError {
    const known = thrown instanceof Error && thrown.name === 'ModelError';
    const error = known
      ? (thrown as ModelError)
      : new ModelError('fatal', 'The model failed', { detail: messageOf(thrown) });
    const prompt = [this.#context.system, ...[...this.#context.messages, ...this.#added].map(({ content }) => content)];
    return withDetail(error, error.detail && withoutEchoes(error.detail, prompt));
  }
}

function stoppedError(): ModelError {
  return new ModelError('fatal', 'The request was stopped');
}
