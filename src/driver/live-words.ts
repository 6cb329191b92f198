import { writtenCall } from '../messages/written-calls.ts';

/** How far past a doubtful character the words must go before it is clear that no call begins there. */
const LOOKAHEAD = 160;
const OPENS_MARKUP = /<(?:[a-z|｜]|$)|\[(?:T|$)/i;

/** Passes one response's words on as they come, for an agent that can't keep any private, up to any call written as text. */
export class LiveWords {
  /** All that has been passed on. */
  shown = '';
  readonly #tools: readonly { name: string }[];
  #held = '';
  #betweenSegments = true;
  #foundCall = false;

  constructor(tools: readonly { name: string }[]) {
    this.#tools = tools;
  }

  /** The words add up as published ones do: each segment trimmed, with a blank line between two. */
  add(delta: string, beginsSegment: boolean): void {
    this.#betweenSegments ||= beginsSegment;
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
    this.shown = speech;
    this.#held = '';
    return speech.slice(shown.length);
  }

  /** The words that have become safe to show. */
  take(): string {
    const text = this.#held.slice(0, this.#safeLength()).trimEnd();
    this.#held = this.#held.slice(text.length);
    this.shown += text;
    return text;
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
