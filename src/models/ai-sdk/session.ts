import type { LanguageModelV3, LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { Message } from '../../messages/messages.ts';
import { withoutKeys } from '../keys.ts';
import { ModelError } from '../model-error.ts';
import type { ModelSession, ResponseEnd, ResponseSink } from '../model.ts';
import { modelErrorOf } from './errors.ts';
import type { Prompt } from './prompt.ts';
import { limitIn } from './raw.ts';
import { PartReader } from './response.ts';

type CallSettings = Omit<LanguageModelV3CallOptions, 'prompt'>;

export class Session implements ModelSession {
  readonly #model: LanguageModelV3;
  readonly #settings: CallSettings;
  readonly #prompt: Prompt;
  #request: AbortController | undefined;

  constructor(model: LanguageModelV3, settings: CallSettings, prompt: Prompt) {
    this.#model = model;
    this.#settings = settings;
    this.#prompt = prompt;
  }

  async respond(sink: ResponseSink): Promise<ResponseEnd> {
    this.close();
    const { signal } = (this.#request = new AbortController());
    let streaming = false;
    try {
      const prompt = this.#prompt.messages();
      const { stream, request } = await this.#model.doStream({
        ...this.#settings,
        prompt,
        abortSignal: signal,
        includeRawChunks: true,
      });
      streaming = true;
      const parts = stream.getReader();
      const cancel = (): void => void parts.cancel().catch(() => {});
      if (signal.aborted) cancel();
      signal.addEventListener('abort', cancel);
      const reader = new PartReader(sink, limitIn(request?.body));
      for (let step = await parts.read(); !step.done; step = await parts.read()) {
        const end = reader.read(step.value);
        if (!end) continue;
        // Reading on to the stream's end frees its connection for the next request.
        parts.read().catch(() => {});
        return end;
      }
      throw new ModelError('transient', 'The response ended with no stop reason');
    } catch (error) {
      this.close();
      throw withoutKeys(modelErrorOf(error, streaming), this.#model.modelId, this.#settings.headers);
    }
  }

  extend(messages: readonly Message[]): boolean {
    for (const message of messages) this.#prompt.add(message);
    return true;
  }

  close(): void {
    this.#request?.abort();
  }
}
