import type { ProviderBlock, TextBlock, ThinkingBlock } from '../../messages/blocks.ts';
import type { DraftBlock, DraftCall, ResponseStop, Usage } from '../../messages/draft.ts';
import { isJsonObject, type JsonObject, parseJson } from '../../messages/json.ts';
import { refusalCategoryIn } from '../claude.ts';
import { eventError } from '../http/errors.ts';
import { keptCounter, type ResponseReader } from '../http/exchange.ts';
import type { ResponseEnd, ResponseSink } from '../model.ts';
import { countsIn, outputLimitOf, stringIn, writtenBack } from '../wire.ts';
import { containerBlock } from './container.ts';
import { publishUpdate } from './updates.ts';

const STOPS = new Map<string, ResponseStop>([
  ['end_turn', 'clean'],
  ['tool_use', 'clean'],
  ['stop_sequence', 'clean'],
  ['max_tokens', 'max_tokens'],
  ['model_context_window_exceeded', 'context_window'],
  ['refusal', 'refusal'],
  ['schema_enforcement_failed', 'refusal'],
  ['pause_turn', 'pause'],
  ['compaction', 'pause'],
]);

/** An event that lacks a field of its type throws where that field is read, and so fails as malformed. */
type StreamEvent =
  | { type: 'message_start'; message: { id?: unknown; usage?: JsonObject; container?: JsonObject | null } }
  | { type: 'content_block_start'; index: number; content_block: JsonObject }
  | { type: 'content_block_delta'; index: number; delta: JsonObject }
  | { type: 'content_block_stop'; index: number; incomplete?: boolean }
  | { type: 'message_delta'; delta: JsonObject & { container?: JsonObject | null }; usage?: JsonObject }
  | { type: 'message_stop' | 'ping' | 'error' };

interface Arriving {
  draft: DraftBlock;
  closed: boolean;
  /** It closed, and was not called incomplete. */
  whole: boolean;
  /** The `input` that a call's start event carried. */
  startInput: unknown;
  /** The input text of a block that only the provider understands. */
  inputText: string;
}

/** What the request asked for. */
interface Asked {
  maxTokens: number;
  /** No reasoning is shown, so any thinking that has text is a progress update. */
  thinkingIsUpdates: boolean;
}

/** A message, with the blocks that the server itself wrote. */
export interface Reply {
  id: string;
  blocks: DraftBlock[];
}

/** Reads one streamed message. */
export class MessageReader implements ResponseReader {
  readonly #sink: ResponseSink;
  readonly #asked: Asked;
  readonly #blocks: Arriving[] = [];
  readonly #byIndex = new Map<number, Arriving>();
  readonly #keep = keptCounter();
  #id: unknown;
  #ended = false;
  #inOrder = true;
  #stop: string | undefined;
  #stopSequence = '';
  #refusalCategory: string | undefined;
  #container = '';
  #iterations: unknown;

  constructor(sink: ResponseSink, asked: Asked) {
    this.#sink = sink;
    this.#asked = asked;
  }

  read(data: string): boolean {
    const event = JSON.parse(data) as StreamEvent;
    switch (event.type) {
      case 'content_block_delta': {
        const block = this.#blockAt(event.index);
        if (!block || this.#append(block.draft, event.delta)) break;
        this.#keep(data.length);
        amend(block, event.delta);
        if (holdsSomething(event.delta)) this.#sink.progress();
        break;
      }
      case 'content_block_start':
        this.#keep(data.length);
        this.#start(event.index, event.content_block);
        break;
      case 'content_block_stop':
        this.#close(event.index, !event.incomplete);
        break;
      case 'message_start':
        if (this.#blocks.length > 0) this.#inOrder = false;
        this.#id = event.message.id;
        this.#container = stringIn(event.message.container?.id);
        if (event.message.usage) this.#sink.usage(usageOf(event.message.usage));
        break;
      case 'message_delta':
        this.#stop = stringIn(event.delta.stop_reason) || this.#stop;
        this.#refusalCategory ??= refusalCategoryIn(event.delta.stop_details);
        this.#stopSequence ||= stringIn(event.delta.stop_sequence);
        this.#container = stringIn(event.delta.container?.id) || this.#container;
        this.#iterations = event.usage?.iterations ?? this.#iterations;
        if (event.usage) this.#sink.usage(usageOf(event.usage));
        break;
      case 'message_stop':
        return (this.#ended = true);
      case 'error':
        throw eventError(event);
      default:
      // A ping, or an event we don't know, which may be one too.
    }
    return false;
  }

  end(): ResponseEnd | undefined {
    if (this.#stop === undefined) return undefined;
    const finished = this.#blocks.filter((block) => this.#finish(block)).map(({ draft }) => draft);
    const blocks = withoutDeclined(finished);
    const end: ResponseEnd = { stop: STOPS.get(this.#stop) ?? 'unknown', providerStop: this.#stop };
    end.outputLimit = outputLimitOf(this.#asked.maxTokens, finished, this.#iterations);
    if (this.#refusalCategory) end.refusalCategory = this.#refusalCategory;
    if (this.#stopSequence) end.stopSequence = this.#stopSequence;
    if (this.#container && blocks.length > 0) end.blocks = [...blocks, containerBlock(this.#container)];
    else if (blocks.length < this.#blocks.length) end.blocks = blocks;
    return end;
  }

  /** Whether the sink has been given any block. */
  get began(): boolean {
    return this.#blocks.length > 0;
  }

  /** Asked for after `end`. Unset unless all of the message is known to have come, from the model that was asked. */
  get reply(): Reply | undefined {
    const id = this.#id;
    const fellBack = [this.#iterations].flat().some((each) => isJsonObject(each) && each.type === 'fallback_message');
    const whole = this.#ended && this.#inOrder && this.#blocks.every((block) => block.whole);
    if (typeof id !== 'string' || fellBack || !whole) return undefined;
    return { id, blocks: Array.from(this.#byIndex.values(), ({ draft }) => draft) };
  }

  /** Any number of blocks may be open at once, as they are from llama.cpp. */
  #blockAt(index: number): Arriving | undefined {
    const block = this.#byIndex.get(index);
    if (!block || block.closed || this.#stop !== undefined) this.#inOrder = false;
    return block;
  }

  #start(index: number, start: JsonObject): void {
    if (!(index >= 0) || this.#byIndex.has(index) || this.#stop !== undefined) this.#inOrder = false;
    const draft = this.#sink.open(draftOf(start));
    const block = { draft, closed: false, whole: false, startInput: start.input, inputText: '' };
    this.#blocks.push(block);
    this.#byIndex.set(index, block);
    if (draft.type === 'text' || draft.type === 'thinking') {
      const opening = stringIn(start[draft.type]);
      if (opening) this.#write(draft, opening);
    }
  }

  #close(index: number, whole: boolean): void {
    const block = this.#blockAt(index);
    if (!block || block.closed) return;
    block.closed = true;
    block.whole = whole;
    // An incomplete block gives up its index to the next one.
    if (!whole) this.#byIndex.delete(index);
    else if (block.draft.type === 'thinking' && this.#asked.thinkingIsUpdates) {
      const draft = publishUpdate(this.#sink, block.draft);
      if (draft) this.#blocks.push({ ...block, draft });
    }
  }

  /** An update is held back until it closes, so that listeners hear it once, as text. */
  #write(draft: TextBlock | ThinkingBlock | DraftCall, part: string): void {
    if (draft.type !== 'thinking' || !this.#asked.thinkingIsUpdates) return this.#sink.append(draft, part);
    this.#keep(part.length);
    draft.thinking += part;
    this.#sink.progress();
  }

  /** Passes on text, thinking or arguments. Returns false for any other delta. */
  #append(draft: DraftBlock, delta: JsonObject): boolean {
    let part: string;
    if (draft.type === 'text' && delta.type === 'text_delta') part = stringIn(delta.text);
    else if (draft.type === 'tool_use' && delta.type === 'input_json_delta') part = stringIn(delta.partial_json);
    else if (draft.type === 'thinking' && delta.type === 'thinking_delta') part = stringIn(delta.thinking);
    else if (draft.type === 'provider' || !STREAMED.has(delta.type)) return false;
    else {
      // It belongs to another kind of block, so some other block is missing it.
      this.#inOrder = false;
      return true;
    }
    if (part) this.#write(draft, part);
    // Hidden thinking can come with a count in place of its text.
    else if (delta.estimated_tokens) this.#sink.progress();
    return true;
  }

  /** Returns false for a provider's block that didn't arrive whole, since the API would not take it back. */
  #finish({ draft, whole, startInput, inputText }: Arriving): boolean {
    if (draft.type === 'tool_use') {
      const carried = draft.arguments === '' ? writtenBack(startInput ?? {}) : undefined;
      if (carried && carried.text !== '{}') this.#sink.append(draft, carried.text);
      draft.whole = whole && this.#inOrder && (carried?.faithful ?? true);
    }
    if (draft.type !== 'provider') return true;
    if (!inputText) return whole;
    draft.block.input = parseJson(inputText);
    return whole && isJsonObject(draft.block.input);
  }
}

const STREAMED = new Set<unknown>(['text_delta', 'input_json_delta', 'thinking_delta']);

function holdsSomething(delta: JsonObject): boolean {
  return Object.entries(delta).some(([field, value]) => field !== 'type' && value);
}

function draftOf(start: JsonObject): DraftBlock {
  const { type } = start;
  switch (type) {
    case 'text':
      return withExtra({ type, text: '' }, start);
    case 'thinking': {
      const signature = stringIn(start.signature);
      return withExtra(signature ? { type, thinking: '', signature } : { type, thinking: '' }, start);
    }
    case 'redacted_thinking':
      return withExtra({ type, data: stringIn(start.data) }, start);
    case 'tool_use':
      return withExtra(
        { type, id: stringIn(start.id), name: stringIn(start.name), arguments: '', whole: false },
        start,
      );
    default: {
      if (typeof type !== 'string') throw new TypeError('a block has no type');
      const draft: ProviderBlock = { type: 'provider', block: start };
      if (type.endsWith('_tool_use')) draft.opens = stringIn(start.id);
      if (type.endsWith('_tool_result')) draft.closes = stringIn(start.tool_use_id);
      return draft;
    }
  }
}

const NAMED_FIELDS = new Set(['type', 'text', 'thinking', 'signature', 'data', 'id', 'name', 'input']);

function withExtra(draft: Exclude<DraftBlock, ProviderBlock>, start: JsonObject): DraftBlock {
  for (const [field, value] of Object.entries(start)) {
    if (!NAMED_FIELDS.has(field) && value !== null) (draft.extra ??= {})[field] = value;
  }
  return draft;
}

/** Applies a delta that the sink has no part in. In one we don't know, strings add up and other values replace. */
function amend(block: Arriving, { type, ...fields }: JsonObject): void {
  const { draft } = block;
  if (type === 'input_json_delta') block.inputText += stringIn(fields.partial_json);
  else if (type === 'signature_delta' && draft.type === 'thinking') draft.signature = stringIn(fields.signature);
  else if (type === 'citations_delta') ((keptFields(draft).citations ??= []) as unknown[]).push(fields.citation);
  else if (type === 'compaction_delta') Object.assign(keptFields(draft), fields);
  else {
    for (const [field, value] of Object.entries(fields)) {
      if (draft.type !== 'provider' && NAMED_FIELDS.has(field)) continue;
      const kept = keptFields(draft);
      const before = kept[field];
      kept[field] = typeof before === 'string' && typeof value === 'string' ? before + value : value;
    }
  }
}

function keptFields(draft: DraftBlock): JsonObject {
  return draft.type === 'provider' ? draft.block : (draft.extra ??= {});
}

/**
 * A `fallback` block marks where a model declined and another took over. Of what came before the last one, the API
 * takes back only text and answered server calls. The declined calls must not run, and get no result.
 */
function withoutDeclined(blocks: DraftBlock[]): DraftBlock[] {
  const handover = blocks.findLastIndex((block) => block.type === 'provider' && block.block.type === 'fallback');
  if (handover < 0) return blocks;
  const answered = new Set(blocks.map((block) => block.type === 'provider' && block.closes));
  return blocks.filter((block, position) => {
    if (position >= handover || block.type === 'text') return true;
    if (block.type !== 'provider') return false;
    return block.opens === undefined ? block.block.type !== 'connector_text' : answered.has(block.opens);
  });
}

/** A compaction's tokens are listed only among the iterations. */
function usageOf(usage: JsonObject): Partial<Usage> {
  const iterations = Array.isArray(usage.iterations) ? (usage.iterations as JsonObject[]) : [];
  const compactions = iterations.filter(({ type }) => type === 'compaction');
  const total = (field: string): number =>
    compactions.reduce((sum, each) => sum + Number(each[field] ?? 0), Number(usage[field] ?? Number.NaN));
  return countsIn({
    inputTokens: total('input_tokens'),
    outputTokens: total('output_tokens'),
    cacheReadTokens: total('cache_read_input_tokens'),
    cacheWriteTokens: total('cache_creation_input_tokens'),
  });
}
