import type { ThinkingBlock } from '../../../messages/blocks.ts';
import type { ResponseStop } from '../../../messages/draft.ts';
import type { JsonObject } from '../../../messages/json.ts';
import { eventError } from '../../http/errors.ts';
import { keptCounter, type ResponseReader } from '../../http/exchange.ts';
import { ModelError } from '../../model-error.ts';
import type { ResponseEnd, ResponseSink } from '../../model.ts';
import { stringIn } from '../../wire.ts';
import { CallAssembler, type CallFragment } from './calls.ts';
import type { Origin } from '../origin.ts';
import { StopSequences } from '../stops.ts';
import { type CacheCounts, usageOf } from '../usage.ts';

const STOPS = new Map<string, ResponseStop>([
  ['stop', 'clean'],
  ['eos', 'clean'],
  ['tool_calls', 'clean'],
  ['function_call', 'clean'],
  ['length', 'max_tokens'],
  ['model_length', 'context_window'],
  ['model_context_window_exceeded', 'context_window'],
  ['content_filter', 'refusal'],
]);

/** Finish reasons by which OpenRouter, vLLM and DeepSeek say that they gave up. */
const FAILURES = new Set(['error', 'abort', 'insufficient_system_resource']);

interface Delta {
  content?: unknown;
  refusal?: unknown;
  reasoning_content?: unknown;
  reasoning?: unknown;
  reasoning_details?: JsonObject[] | null;
  tool_calls?: CallFragment[] | null;
  function_call?: CallFragment['function'];
}

interface ChunkUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  prompt_cache_hit_tokens?: number;
  prompt_tokens_details?: CacheCounts | null;
}

interface Chunk extends JsonObject {
  choices?: { delta?: Delta | null; finish_reason?: unknown; error?: unknown }[] | null;
  usage?: ChunkUsage | null;
}

/** Reads one streamed completion. */
export class CompletionReader implements ResponseReader {
  readonly #sink: ResponseSink;
  readonly #server: string;
  readonly #limit: number | undefined;
  readonly #keep = keptCounter();
  readonly #calls: CallAssembler;
  readonly #stops: StopSequences | undefined;
  #thinking: (ThinkingBlock & { extra: Origin }) | undefined;
  #finish = '';
  #fragmentAfterFinish = false;
  #refused = false;

  /** `unsent` are stop sequences that the server wasn't given. */
  constructor(sink: ResponseSink, server: string, limit: number | undefined, unsent?: readonly string[]) {
    this.#sink = sink;
    this.#server = server;
    this.#limit = limit;
    this.#calls = new CallAssembler(sink, server, this.#keep);
    this.#stops = unsent && new StopSequences(unsent, sink, (delta) => sink.text(delta));
  }

  read(data: string): boolean {
    if (data.startsWith('[DONE]')) return true;
    const chunk = JSON.parse(data) as Chunk;
    if (chunk.error || chunk.object === 'error') throw eventError(chunk);
    if (chunk.usage) this.#count(chunk.usage);
    const choice = chunk.choices?.[0];
    if (choice?.error) throw eventError(choice);
    if (choice?.delta) this.#take(choice.delta);
    if (choice?.finish_reason) this.#finishWith(stringIn(choice.finish_reason));
    return false;
  }

  end(): ResponseEnd | undefined {
    if (!this.#finish) return undefined;
    this.#calls.end(!this.#fragmentAfterFinish);
    const stop = this.#refused ? 'refusal' : (STOPS.get(this.#finish) ?? 'unknown');
    const end = { stop, providerStop: this.#finish, outputLimit: this.#limit };
    return this.#stops?.end(end) ?? end;
  }

  /** An empty delta is no progress, since proxies send those as pings. */
  #take(delta: Delta): void {
    if (this.#stops?.met) return this.#stops.skip(stringIn(delta.content));
    // vLLM sends the same text under both names.
    if (delta.reasoning_content) this.#think('reasoning_content', stringIn(delta.reasoning_content));
    else if (delta.reasoning) this.#think('reasoning', stringIn(delta.reasoning));
    if (delta.reasoning_details?.length) this.#addDetails(delta.reasoning_details);
    if (delta.content) this.#write(delta.content);
    if (delta.refusal) {
      this.#refused = true;
      this.#sink.text(stringIn(delta.refusal));
    }
    const fragments =
      delta.function_call && !delta.tool_calls?.length ? [{ function: delta.function_call }] : delta.tool_calls;
    if (!fragments?.length) return;
    if (this.#calls.add(fragments)) this.#fragmentAfterFinish = true;
  }

  /** Mistral sends a list of parts where the others send a string. */
  #write(content: unknown, asThinking = false): void {
    if (Array.isArray(content)) {
      for (const part of content as JsonObject[])
        this.#write(part.thinking ?? part.text, asThinking || !!part.thinking);
      return;
    }
    const text = stringIn(content);
    if (text && asThinking) this.#think(undefined, text);
    else if (this.#stops) this.#stops.write(text);
    else if (text) this.#sink.text(text);
  }

  /** A message has one field for reasoning, so a response has one thinking block. */
  #thinkingBlock(): ThinkingBlock & { extra: Origin } {
    return (this.#thinking ??= this.#sink.open({ type: 'thinking', thinking: '', extra: { server: this.#server } }));
  }

  #think(form: Origin['form'], delta: string): void {
    const block = this.#thinkingBlock();
    if (form) block.extra.form ??= form;
    this.#sink.append(block, delta);
  }

  /** OpenRouter streams each detail in pieces, and takes it back whole. Its signature covers the whole. */
  #addDetails(pieces: JsonObject[]): void {
    this.#keep(JSON.stringify(pieces).length);
    const opaque = (this.#thinkingBlock().extra.opaque ??= { reasoning_details: [] });
    const details = opaque.reasoning_details as JsonObject[];
    for (const piece of pieces) {
      const last = details.at(-1);
      const field = piece.type === 'reasoning.text' ? 'text' : piece.type === 'reasoning.summary' && 'summary';
      if (field && last && last.type === piece.type && last.index === piece.index && !last.signature) {
        const joined = stringIn(last[field]) + stringIn(piece[field]);
        for (const [name, value] of Object.entries(piece)) if (value) last[name] = value;
        last[field] = joined;
      } else details.push(piece);
    }
    if (pieces.some(({ text, summary, data, signature }) => text || summary || data || signature))
      this.#sink.progress();
  }

  #finishWith(reason: string): void {
    if (FAILURES.has(reason)) throw new ModelError('transient', `The provider gave up with finish reason "${reason}"`);
    // A later `stop` doesn't undo a cut.
    if (!this.#finish || STOPS.get(this.#finish) === 'clean') this.#finish = reason;
    this.#fragmentAfterFinish = false;
  }

  #count(usage: ChunkUsage): void {
    const cache = { cached_tokens: usage.prompt_cache_hit_tokens, ...usage.prompt_tokens_details };
    this.#sink.usage(usageOf(usage.prompt_tokens, usage.completion_tokens, cache));
  }
}
