import type { TextBlock } from '../messages/blocks.ts';
import type { DraftBlock } from '../messages/draft.ts';
import { writtenCall } from '../messages/written-calls.ts';

/** How far past a doubtful character the words must go before it is clear that no call begins there. */
const LOOKAHEAD = 160;
const OPENS_MARKUP = /<(?:[a-z|｜]|$)|\[(?:T|$)/i;

/** Passes one response's words on as they come, for an agent that can't keep any private, up to any call written as text. */
export class LiveWords {
  /** All that has been passed on. */
  shown = '';
  readonly #tools: readonly { name: string }[];
  readonly #blocks: () => readonly DraftBlock[];
  /** Most often nobody asks for the words, so deltas are passed over until someone has. */
  #following: boolean;
  #held = '';
  #lastText: TextBlock | undefined;
  #betweenSegments = true;
  #foundCall = false;

  constructor(tools: readonly { name: string }[], blocks: () => readonly DraftBlock[], hasReader: boolean) {
    this.#following = hasReader;
    this.#tools = tools;
    this.#blocks = blocks;
  }

  /** The words add up as published ones do: each segment trimmed, with a blank line between two. */
  add(block: TextBlock, delta: string): void {
    if (!this.#following) return;
    if (this.#beginsSegment(block)) this.#betweenSegments = true;
    if (!this.#betweenSegments) return void (this.#held += delta);
    if (!delta.trim()) return;
    const before = this.#held.trimEnd();
    this.#held = `${before}${before || this.shown ? '\n\n' : ''}${delta.trimStart()}`;
    this.#betweenSegments = false;
  }

  /** What is left to show of a response that is speech, or undefined if that doesn't begin with what was shown. */
  finish(segments: readonly string[]): string | undefined {
    const { shown } = this;
    const speech = segments.map((segment) => segment.trim()).join('\n\n');
    if (!speech.startsWith(shown)) return undefined;
    this.#following = true;
    this.shown = speech;
    this.#held = '';
    return speech.slice(shown.length);
  }

  /** The words that have become safe to show. */
  take(): string {
    if (!this.#following) {
      this.#following = true;
      for (const block of this.#blocks()) if (block.type === 'text' && block.text) this.add(block, block.text);
    }
    const text = this.#held.slice(0, this.#safeLength()).trimEnd();
    this.#held = this.#held.slice(text.length);
    this.shown += text;
    return text;
  }

  /** Whether a block of another kind has come since the last words. */
  #beginsSegment(block: TextBlock): boolean {
    const before = this.#lastText;
    this.#lastText = block;
    if (!before || before === block) return false;
    const blocks = this.#blocks();
    return blocks.slice(blocks.lastIndexOf(before), blocks.lastIndexOf(block)).some(({ type }) => type !== 'text');
  }

  #safeLength(): number {
    const held = this.#held;
    if (this.#foundCall) return 0;
    if (this.#tools.length === 0) return held.length;
    const opensWithCall =
      /^(?:[{[]|`+$|```)/.test(held) ||
      this.#tools.some(({ name }) => `${name}(`.startsWith(held.slice(0, name.length + 1)));
    if (!this.shown && opensWithCall && held.length < LOOKAHEAD) return 0;
    if (held.length >= LOOKAHEAD)
      this.#foundCall = !!writtenCall(held, (name) => this.#tools.some((tool) => tool.name === name));
    if (this.#foundCall) return 0;
    const checked = held.length >= LOOKAHEAD ? held.length - LOOKAHEAD / 2 : 0;
    const doubtful = held.slice(checked).search(OPENS_MARKUP);
    return doubtful < 0 ? held.length : checked + doubtful;
  }
}
