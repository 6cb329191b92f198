import { ModelError } from '../models/model-error.ts';
import type { ResponseSink } from '../models/model.ts';
import type { TextBlock, ThinkingBlock } from '../messages/blocks.ts';
import { noUsage } from '../messages/draft.ts';
import type { DraftBlock, DraftCall, Usage } from '../messages/draft.ts';
import { RESPONSE_LIMITS } from '../messages/limits.ts';

export type DeltaListener = (block: TextBlock | ThinkingBlock | DraftCall, delta: string) => void;

/** One attempt's buffers. */
export class Draft implements ResponseSink {
  blocks: DraftBlock[] = [];
  /** How many events have added something. */
  events = 0;
  /** How many times the session has reported bytes. */
  heard = 0;
  /** Set when the attempt is over: whatever is still on the wire then changes nothing. */
  sealed = false;
  readonly #onDelta: DeltaListener | undefined;
  #counts: Usage = noUsage();
  #characters = 0;
  #calls = 0;

  constructor(onDelta?: DeltaListener) {
    this.#onDelta = onDelta;
  }

  open<Block extends DraftBlock>(block: Block): Block {
    if (this.sealed) return block;
    this.events++;
    if (this.blocks.length >= RESPONSE_LIMITS.blocks) throw overLimit('blocks');
    if (block.type === 'tool_use' && ++this.#calls > RESPONSE_LIMITS.calls) throw overLimit('calls');
    this.blocks.push(block);
    return block;
  }

  append(block: TextBlock | ThinkingBlock | DraftCall, delta: string): void {
    if (this.sealed || !delta) return;
    this.events++;
    if ((this.#characters += delta.length) > RESPONSE_LIMITS.characters) throw overLimit('characters');
    if (block.type === 'tool_use') block.arguments += delta;
    else if (block.type === 'text') block.text += delta;
    else block.thinking += delta;
    this.#onDelta?.(block, delta);
  }

  text(delta: string): void {
    const last = this.blocks[this.blocks.length - 1];
    this.append(last?.type === 'text' ? last : this.open({ type: 'text', text: '' }), delta);
  }

  thinking(delta: string): void {
    const last = this.blocks[this.blocks.length - 1];
    this.append(last?.type === 'thinking' ? last : this.open({ type: 'thinking', thinking: '' }), delta);
  }

  usage(counts: Partial<Usage>): void {
    if (this.sealed) return;
    const before = this.#counts.outputTokens;
    for (const name in this.#counts) {
      const count = counts[name as keyof Usage];
      if (typeof count === 'number' && count >= 0) this.#counts[name as keyof Usage] = count;
    }
    if (this.#counts.outputTokens > before) this.events++;
  }

  alive(): void {
    this.heard++;
  }

  get outputTokens(): number {
    return this.#counts.outputTokens;
  }

  progress(): void {
    this.events++;
  }

  /** The tokens that this attempt used. A second call gives none, so that nothing is counted twice. */
  takeCounts(): Usage {
    const counts = this.#counts;
    this.#counts = noUsage();
    return counts;
  }

  /** Takes a whole response in place of what was streamed, under the same limits. */
  replace(blocks: readonly DraftBlock[]): void {
    if (this.sealed) return;
    this.blocks = [];
    this.#calls = 0;
    for (const block of blocks) this.open(block);
  }
}

function overLimit(what: 'blocks' | 'calls' | 'characters'): ModelError {
  return new ModelError('fatal', `The response passed the limit of ${RESPONSE_LIMITS[what]} ${what}`);
}
