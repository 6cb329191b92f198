import type { TextBlock, ThinkingBlock } from '../../../messages/blocks.ts';
import type { DraftCall, ResponseStop } from '../../../messages/draft.ts';
import type { JsonObject } from '../../../messages/json.ts';
import { eventError } from '../../http/errors.ts';
import { keptCounter, type ResponseReader } from '../../http/exchange.ts';
import type { ResponseEnd, ResponseSink } from '../../model.ts';
import { stringIn } from '../../wire.ts';
import { StopSequences } from '../stops.ts';
import { type CacheCounts, usageOf } from '../usage.ts';

const STOPS = new Map<string, ResponseStop>([
  ['completed', 'clean'],
  ['max_output_tokens', 'max_tokens'],
  ['content_filter', 'refusal'],
]);

interface Item extends JsonObject {
  content?: JsonObject[] | null;
  summary?: JsonObject[] | null;
}

interface Outcome {
  status?: unknown;
  error?: unknown;
  incomplete_details?: { reason?: unknown } | null;
  output?: Item[] | null;
  usage?: { input_tokens?: number; output_tokens?: number; input_tokens_details?: CacheCounts | null } | null;
}

interface StreamEvent extends JsonObject {
  item: Item;
  response: Outcome;
}

/** An item that has begun, and the block that it fills. */
interface Slot {
  block: TextBlock | ThinkingBlock | DraftCall;
  /** Some of its content came in deltas. */
  streamed: boolean;
  done: boolean;
}

/** Reads one streamed response. Any number of items may be open at once. */
export class OutputReader implements ResponseReader {
  readonly #sink: ResponseSink;
  readonly #server: string;
  readonly #limit: number | undefined;
  readonly #keep = keptCounter();
  readonly #stops: StopSequences | undefined;
  /** By id, by call id and by index: llama.cpp sends no index, Ollama repeats one, and some proxies change ids. */
  readonly #slots = new Map<unknown, Slot>();
  readonly #calls: DraftCall[] = [];
  #last: Slot['block'] | undefined;
  #text: TextBlock | undefined;
  #inOrder = true;
  #refused = false;
  #ending = '';

  /** The API takes no stop sequences, so they are applied here. */
  constructor(sink: ResponseSink, server: string, limit: number | undefined, stopSequences?: readonly string[]) {
    this.#sink = sink;
    this.#server = server;
    this.#limit = limit;
    this.#stops =
      stopSequences && new StopSequences(stopSequences, sink, (delta) => this.#text && sink.append(this.#text, delta));
  }

  read(data: string): boolean {
    if (data.startsWith('[DONE]')) return true;
    const event = JSON.parse(data) as StreamEvent;
    if (event.error || event.type === 'error') throw eventError(event);
    switch (event.type) {
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        this.#finish(event.type.slice('response.'.length), event.response);
        return true;
      default:
        if (this.#stops?.met) this.#stops.skip(stringIn(event.delta));
        else this.#take(event);
        return false;
    }
  }

  end(): ResponseEnd | undefined {
    if (!this.#ending) return undefined;
    for (const call of this.#calls) call.whole &&= this.#inOrder;
    const stop = this.#refused ? 'refusal' : (STOPS.get(this.#ending) ?? 'unknown');
    const end = { stop, providerStop: this.#ending, outputLimit: this.#limit };
    return this.#stops?.end(end) ?? end;
  }

  #take(event: StreamEvent): void {
    switch (event.type) {
      case 'response.output_text.delta':
        return this.#delta(event, 'text');
      case 'response.function_call_arguments.delta':
        return this.#delta(event, 'tool_use');
      case 'response.reasoning_text.delta':
      case 'response.reasoning_summary_text.delta':
        return this.#delta(event, 'thinking');
      case 'response.reasoning_summary_part.added':
        return event.summary_index ? this.#delta({ ...event, delta: PARAGRAPH }, 'thinking') : undefined;
      case 'response.refusal.delta':
        this.#refused ||= !!event.delta;
        return this.#delta(event, 'text');
      case 'response.output_item.added':
        return void this.#open(event.item, event.output_index);
      case 'response.output_item.done':
        return this.#close(event.item, event.output_index);
    }
  }

  #open(item: Item, index: unknown): Slot | undefined {
    const empty = blockFor(item);
    if (!empty) return undefined;
    this.#keep(stringIn(item.id).length + stringIn(item.call_id).length + stringIn(item.name).length);
    this.#stops?.flush();
    // Adjacent text blocks are read as one text, which would run two messages together.
    if (empty.type === 'text' && this.#last?.type === 'text' && this.#last.text) {
      this.#sink.append(this.#sink.open({ type: 'text', text: '' }), PARAGRAPH);
    }
    const block = (this.#last = this.#sink.open(empty));
    if (block.type === 'tool_use') this.#calls.push(block);
    // Ollama never closes a message that a call follows.
    if (block.type === 'text') this.#note(block, item);
    const slot = { block, streamed: false, done: false };
    for (const key of [item.id, item.call_id, index]) if (key != null && key !== '') this.#slots.set(key, slot);
    return slot;
  }

  /** The item of this type that the first fitting key names. */
  #find(type: Slot['block']['type'], ...keys: unknown[]): Slot | undefined {
    for (const key of keys) {
      const slot = this.#slots.get(key);
      if (slot?.block.type === type) return slot;
    }
    return undefined;
  }

  #delta({ delta: given, item_id: id, output_index: index }: StreamEvent, type: Slot['block']['type']): void {
    const delta = stringIn(given);
    if (!delta) return;
    const slot = this.#find(type, id, index);
    if (type === 'tool_use' && (!slot || slot.done)) this.#inOrder = false;
    else this.#write(slot ?? this.#open({ type: type === 'text' ? 'message' : 'reasoning', id }, index), delta);
  }

  #write(slot: Slot | undefined, delta: string): void {
    if (!slot) return;
    slot.streamed = true;
    if (slot.block.type !== 'text' || !this.#stops) return this.#sink.append(slot.block, delta);
    this.#text = slot.block;
    this.#stops.write(delta);
  }

  #close(item: Item, index: unknown): void {
    const type = blockFor(item)?.type;
    if (!type) return this.#keepUnknown(item);
    const named = this.#find(type, item.id, item.call_id);
    const atIndex = this.#find(type, index);
    const slot = named ?? (atIndex?.done === false ? atIndex : this.#open(item, index));
    if (!slot || slot.done) return;
    slot.done = true;
    const { block } = slot;
    const content = contentOf(item);
    if (!slot.streamed) this.#write(slot, content);
    this.#note(block, item);
    this.#sink.progress();
    if (block.type === 'tool_use') {
      block.name ||= stringIn(item.name);
      // Arguments that differ from those that were streamed have been repaired, or belong to another call.
      block.whole = block.arguments === content && block.name === item.name && (item.status ?? DONE) === DONE;
    } else if (block.type === 'text') this.#refused ||= !!item.content?.some((part) => part.type === 'refusal');
    // It is taken only now, since before the item is done it may be incomplete.
    else if (item.encrypted_content) block.signature = stringIn(item.encrypted_content);
  }

  /** Keeps what is needed to send the item back. */
  #note(block: Slot['block'], item: Item): void {
    const { status: _, ...fields } = item;
    this.#keep(JSON.stringify(fields).length - (block.type === 'thinking' ? 0 : contentOf(item).length));
    const kept = Object.entries(fields).filter(([name, value]) => value != null && !HELD[block.type].includes(name));
    block.extra = { server: this.#server, item: Object.fromEntries(kept) };
  }

  #keepUnknown(item: Item): void {
    if (item.status === 'incomplete') return;
    this.#keep(JSON.stringify(item).length);
    this.#sink.open({ type: 'provider', block: { server: this.#server, item } });
    this.#last = undefined;
  }

  #finish(event: string, { status, error, incomplete_details: details, output, usage }: Outcome): void {
    if (usage) this.#sink.usage(usageOf(usage.input_tokens, usage.output_tokens, usage.input_tokens_details));
    const state = event === DONE ? stringIn(status) || event : event;
    if (state === 'failed' || error) throw eventError({ error: error ?? 'the response failed' });
    if (this.#slots.size === 0) output?.forEach((item, index) => blockFor(item) && this.#close(item, index));
    this.#ending = stringIn(details?.reason) || state;
  }
}

const DONE = 'completed';
const PARAGRAPH = '\n\n';

/** The fields of an item that its block holds. */
const HELD = {
  text: ['type', 'role', 'content'],
  thinking: ['encrypted_content'],
  tool_use: ['type', 'call_id', 'name', 'arguments'],
};

function blockFor({ type, call_id: id, name }: Item): Slot['block'] | undefined {
  if (type === 'message') return { type: 'text', text: '' };
  if (type === 'reasoning') return { type: 'thinking', thinking: '' };
  if (type !== 'function_call') return undefined;
  return { type: 'tool_use', id: stringIn(id), name: stringIn(name), arguments: '', whole: false };
}

function contentOf({ type, arguments: text, content, summary }: Item): string {
  if (type === 'function_call') return stringIn(text);
  const parts = (content?.length ? content : summary) ?? [];
  return parts.map((part) => stringIn(part.text ?? part.refusal)).join(type === 'message' ? '' : PARAGRAPH);
}
