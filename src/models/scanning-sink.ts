import type { TextBlock, ThinkingBlock } from '../messages/blocks.ts';
import type { DraftBlock, DraftCall, Usage } from '../messages/draft.ts';
import { RESPONSE_LIMITS } from '../messages/limits.ts';
import { BlockWriter } from '../messages/reasoning/blocks.ts';
import { stopOf } from '../messages/response.ts';
import { ModelError } from './model-error.ts';
import type { ResponseEnd, ResponseSink } from './model.ts';

/** Keeps what a model writes, and hands its text to a scanner, which decides what the engine is shown of it. */
export class ScanningSink implements ResponseSink {
  /** With the markup still in its text. */
  readonly arrived: DraftBlock[] = [];
  /** Where the scanner shows words and thinking as they arrive. */
  readonly display: BlockWriter;
  readonly #shown: ResponseSink;
  readonly #scan: (delta: string) => void;
  #characters = 0;
  #outputTokens = 0;

  constructor(shown: ResponseSink, scan: (delta: string) => void) {
    this.display = new BlockWriter(shown);
    this.#shown = shown;
    this.#scan = scan;
  }

  /** Whether the model had said all that it meant to. */
  isFinished({ stop, outputLimit }: ResponseEnd): boolean {
    return ['clean', 'pause'].includes(stopOf(stop, this.#outputTokens, outputLimit));
  }

  open<Block extends DraftBlock>(block: Block): Block {
    const opened = block.type === 'text' ? block : this.display.open(block);
    if (this.arrived.push(opened) > RESPONSE_LIMITS.blocks) throw tooLarge(`${RESPONSE_LIMITS.blocks} blocks`);
    return opened;
  }

  append(block: TextBlock | ThinkingBlock | DraftCall, delta: string): void {
    if (block.type !== 'text') return this.#shown.append(block, delta);
    if (!delta) return;
    // The engine counts only what it is shown, and markup can go on without end too.
    this.#characters += delta.length;
    if (this.#characters > RESPONSE_LIMITS.characters) throw tooLarge(`${RESPONSE_LIMITS.characters} characters`);
    block.text += delta;
    this.#shown.progress();
    this.#scan(delta);
  }

  text(delta: string): void {
    const last = this.arrived.at(-1);
    this.append(last?.type === 'text' ? last : this.open({ type: 'text', text: '' }), delta);
  }

  thinking(delta: string): void {
    const last = this.arrived.at(-1);
    this.append(last?.type === 'thinking' ? last : this.open({ type: 'thinking', thinking: '' }), delta);
  }

  usage(counts: Partial<Usage>): void {
    this.#outputTokens = counts.outputTokens ?? this.#outputTokens;
    this.#shown.usage(counts);
  }

  alive(): void {
    this.#shown.alive?.();
  }

  progress(): void {
    this.#shown.progress();
  }
}

function tooLarge(limit: string): ModelError {
  return new ModelError('fatal', `The response passed the limit of ${limit}`);
}
