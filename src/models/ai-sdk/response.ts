import type { LanguageModelV3StreamPart as Part, SharedV3ProviderMetadata as Metadata } from '@ai-sdk/provider';
import type { ProviderBlock, TextBlock, ThinkingBlock } from '../../messages/blocks.ts';
import type { DraftBlock, DraftCall, ResponseStop } from '../../messages/draft.ts';
import { isJsonObject, type JsonObject, parseJson } from '../../messages/json.ts';
import { toBase64 } from '../../platform/base64.ts';
import { refusalCategoryIn } from '../claude.ts';
import { keptCounter } from '../http/exchange.ts';
import { ModelError } from '../model-error.ts';
import type { ResponseEnd, ResponseSink } from '../model.ts';
import { countsIn, outputLimitOf } from '../wire.ts';
import { argumentsIn, isHandover, isIncomplete, stopDetailsIn } from './raw.ts';

type PartOf<Type extends Part['type']> = Extract<Part, { type: Type }>;

const UNIFIED_STOPS = new Map<string, ResponseStop>([
  ['stop', 'clean'],
  ['tool-calls', 'clean'],
  ['length', 'max_tokens'],
  ['content-filter', 'refusal'],
]);

/** Providers' own words, where the SDK's unified reason loses their meaning. */
const RAW_STOPS = new Map<unknown, ResponseStop>([
  ['pause_turn', 'pause'],
  ['compaction', 'pause'],
  ['model_context_window_exceeded', 'context_window'],
  ['model_length', 'context_window'],
  ['schema_enforcement_failed', 'refusal'],
]);

/** What the SDK reports, with no word from the provider, when a stream just ends. The second is from `v4`. */
const UNFINISHED = new Set(['other', 'interrupted']);

/** Parts that go back to the provider as they came. The last two are from `v4`. */
const REPLAYED = new Set(['file', 'reasoning-file', 'custom']);

/** Reads one stream of parts. */
export class PartReader {
  readonly #sink: ResponseSink;
  readonly #sentLimit: unknown;
  readonly #keep = keptCounter();
  readonly #blocks: DraftBlock[] = [];
  readonly #texts = new Map<string, TextBlock>();
  readonly #thoughts = new Map<string, ThinkingBlock>();
  /** Calls whose input is arriving. Those that the provider runs itself are `null`. */
  readonly #arriving = new Map<string, DraftCall | null>();
  readonly #complete: DraftCall[] = [];
  /** The provider's own calls that didn't arrive whole. It would take back neither them nor their results. */
  readonly #broken = new Set<string>();
  /** Characters of arguments that were on the wire and have not been passed on. */
  #owed = 0;
  #inOrder = true;
  /** How many of the blocks came from a model that then declined. */
  #declined = 0;
  #refusalCategory: string | undefined;

  constructor(sink: ResponseSink, sentLimit: unknown) {
    this.#sink = sink;
    this.#sentLimit = sentLimit;
  }

  /** Returns the response's end once that has come. */
  read(part: Part): ResponseEnd | undefined {
    switch (part.type) {
      case 'raw':
        this.#owed += argumentsIn(part.rawValue);
        this.#refusalCategory ??= refusalCategoryIn(stopDetailsIn(part.rawValue));
        if (isIncomplete(part.rawValue)) this.#inOrder = false;
        if (isHandover(part.rawValue)) this.#declined = this.#blocks.length;
        break;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        this.#write(this.#texts, part, () => ({ type: 'text', text: '' }));
        break;
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        this.#write(this.#thoughts, part, () => ({ type: 'thinking', thinking: '' }));
        break;
      case 'tool-input-start':
        if (this.#arriving.has(part.id)) this.#inOrder = false;
        this.#arriving.set(part.id, part.providerExecuted ? null : this.#openCall(part.id, part));
        break;
      case 'tool-input-delta': {
        const call = this.#arriving.get(part.id);
        this.#owed -= part.delta.length;
        if (call) this.#sink.append(call, part.delta);
        else if (!part.delta) break;
        else if (call === null) this.#sink.progress();
        else this.#inOrder = false;
        break;
      }
      case 'tool-call':
        if (part.providerExecuted) this.#keepProviderCall(part);
        else this.#closeCall(part);
        this.#arriving.delete(part.toolCallId);
        break;
      case 'tool-result':
        this.#keepProviderResult(part);
        break;
      case 'tool-approval-request':
        throw new ModelError(
          'fatal',
          "The provider asked for approval to run one of its own tools, which can't be given",
        );
      case 'error':
        throw part.error;
      case 'finish':
        return this.#finish(part);
      default:
        if (REPLAYED.has(part.type)) this.#keepPart({ ...part });
    }
    return undefined;
  }

  #open<Block extends DraftBlock>(block: Block): Block {
    this.#blocks.push(block);
    return this.#sink.open(block);
  }

  #write<Block extends TextBlock | ThinkingBlock>(
    open: Map<string, Block>,
    part: { type: string; id: string; delta?: string; providerMetadata?: Metadata },
    empty: () => Block,
  ): void {
    let block = open.get(part.id);
    if (!block) open.set(part.id, (block = this.#open(empty())));
    if (part.providerMetadata) this.#attach(block, part.providerMetadata);
    if (part.delta) this.#sink.append(block, part.delta);
    else if (part.type.endsWith('-end')) open.delete(part.id);
  }

  #attach(block: TextBlock | ThinkingBlock | DraftCall, metadata: Metadata): void {
    const extra = (block.extra ??= {});
    for (const [provider, fields] of Object.entries(metadata)) {
      extra[provider] = { ...(extra[provider] as JsonObject | undefined), ...fields };
      // This tells the engine that the block is bound to what preceded it.
      const signature = fields.signature ?? fields.redactedData ?? fields.redactedContent;
      if (block.type === 'thinking' && typeof signature === 'string') block.signature = signature;
    }
  }

  #openCall(id: string, { toolName, providerMetadata }: PartOf<'tool-input-start' | 'tool-call'>): DraftCall {
    const call = this.#open<DraftCall>({ type: 'tool_use', id, name: toolName, arguments: '', whole: false });
    if (providerMetadata) this.#attach(call, providerMetadata);
    return call;
  }

  /** The part's own `input` may be a repair or a default, so it counts only from a provider that streamed nothing. */
  #closeCall(part: PartOf<'tool-call'>): void {
    const call = this.#arriving.get(part.toolCallId) ?? this.#openCall(part.toolCallId, part);
    if (call.arguments === '' && part.input !== '{}') {
      this.#sink.append(call, part.input);
      this.#owed -= part.input.length;
    }
    if (part.providerMetadata) this.#attach(call, part.providerMetadata);
    this.#complete.push(call);
  }

  #keepProviderCall({ toolCallId, toolName, input: text, providerMetadata }: PartOf<'tool-call'>): void {
    const input = parseJson(text || '{}');
    if (input === undefined) this.#broken.add(toolCallId);
    else {
      const call = { type: 'tool-call', toolCallId, toolName, input, providerExecuted: true, providerMetadata };
      this.#keepPart(call, { opens: toolCallId });
    }
  }

  #keepProviderResult(part: PartOf<'tool-result'>): void {
    const { type, toolCallId, toolName, result, isError, providerMetadata } = part;
    if (part.preliminary || this.#broken.has(toolCallId)) return this.#sink.progress();
    const output = { type: isError ? 'error-json' : 'json', value: result };
    this.#keepPart({ type, toolCallId, toolName, output, providerMetadata }, { closes: toolCallId });
  }

  #keepPart(part: JsonObject, link: Pick<ProviderBlock, 'opens' | 'closes'> = {}): void {
    const { providerMetadata: providerOptions, ...fields } = part;
    const json = JSON.stringify({ ...fields, providerOptions }, bytesAsBase64);
    this.#keep(json.length);
    this.#open({ type: 'provider', block: JSON.parse(json) as JsonObject, ...link });
  }

  #finish({ finishReason: { unified, raw }, usage }: PartOf<'finish'>): ResponseEnd {
    const { inputTokens, outputTokens } = usage;
    const { total = Number.NaN, cacheRead = 0, cacheWrite = 0, noCache = total - cacheRead - cacheWrite } = inputTokens;
    this.#sink.usage(
      countsIn({
        inputTokens: noCache,
        outputTokens: outputTokens.total,
        cacheReadTokens: cacheRead,
        cacheWriteTokens: cacheWrite,
      }),
    );
    if (raw === 'MALFORMED_FUNCTION_CALL')
      throw new ModelError('bad_call', "The provider couldn't read the model's call", { code: raw });
    if (unified === 'error') throw new ModelError('transient', 'The provider gave up on its response', { detail: raw });
    if (UNFINISHED.has(unified) && !raw) throw new ModelError('transient', 'The response ended with no stop reason');
    for (const call of this.#complete) call.whole = this.#inOrder && this.#owed <= 0;
    const stop = RAW_STOPS.get(raw) ?? UNIFIED_STOPS.get(unified) ?? 'unknown';
    const end: ResponseEnd = { stop, providerStop: raw ?? unified, refusalCategory: this.#refusalCategory };
    end.outputLimit = outputLimitOf(this.#sentLimit, this.#blocks, usage.raw?.iterations);
    // A count past the limit shows a provider, such as xAI, whose limit leaves out reasoning.
    if (end.outputLimit && (outputTokens.total ?? 0) > end.outputLimit) end.outputLimit += outputTokens.reasoning ?? 0;
    // Declined calls must not run, and the API won't take them or the thinking beside them back.
    if (this.#declined > 0) end.blocks = this.#blocks.filter(({ type }, at) => at >= this.#declined || type === 'text');
    return end;
  }
}

/** It reads the holder, since by now a Buffer has turned itself into a list of numbers. */
function bytesAsBase64(this: unknown, key: string, value: unknown): unknown {
  const given = isJsonObject(this) ? this[key] : undefined;
  return given instanceof Uint8Array ? toBase64(given) : value;
}
