import type { TextBlock, ThinkingBlock } from '../../messages/blocks.ts';
import type { DraftBlock, DraftCall, Usage } from '../../messages/draft.ts';
import { RESPONSE_LIMITS } from '../../messages/limits.ts';
import { XmlScanner } from '../../messages/xml/scanner.ts';
import { ModelError } from '../model-error.ts';
import type { ResponseSink } from '../model.ts';

/** Keeps what the inner model writes, and shows the engine its words, thinking and calls as they arrive. */
export class ScanningSink implements ResponseSink {
  /** With the markup still in its text. */
  readonly arrived: DraftBlock[] = [];
  readonly scanner: XmlScanner;
  readonly #shown: ResponseSink;
  #characters = 0;

  constructor(shown: ResponseSink) {
    let call: DraftCall | undefined;
    this.#shown = shown;
    this.scanner = new XmlScanner({
      text: (delta) => shown.text(delta),
      thought: () => shown.open({ type: 'thinking', thinking: '' }),
      thinking: (delta) => shown.thinking(delta),
      named: (name) => (call = shown.open({ type: 'tool_use', id: '', name, arguments: '', whole: false })),
      markup: (raw) => call && shown.append(call, raw),
      block: () => (call = undefined),
    });
  }

  open<Block extends DraftBlock>(block: Block): Block {
    const opened = block.type === 'text' ? block : this.#shown.open(block);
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
    this.scanner.push(delta);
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
  return new ModelError('fatal', `The response holds more than ${limit}`);
}
