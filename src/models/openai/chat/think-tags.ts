export const THINK_OPENER = '<think>';
export const THINK_CLOSER = '</think>';

/**
 * A server with no reasoning parser leaves a model's thinking at the start of its content, between tags. This takes
 * it out, so that it is never published. A tag anywhere else is ordinary text.
 */
export class ThinkTags {
  readonly #text: (delta: string) => void;
  readonly #thinking: (delta: string) => void;
  #place: 'before' | 'inside' | 'after' = 'before';
  #leadingSpace = '';
  /** What may be the start of the tag that comes next. */
  #held = '';

  constructor(text: (delta: string) => void, thinking: (delta: string) => void) {
    this.#text = text;
    this.#thinking = thinking;
  }

  write(delta: string): void {
    if (this.#place === 'after') return this.#text(delta);
    const content = this.#held + delta;
    this.#held = '';
    if (this.#place === 'before') this.#seekOpener(content);
    else this.#seekCloser(content);
  }

  /** Gives up what was held back. */
  flush(): void {
    const rest = this.#leadingSpace + this.#held;
    this.#leadingSpace = this.#held = '';
    if (rest) (this.#place === 'inside' ? this.#thinking : this.#text)(rest);
  }

  #seekOpener(content: string): void {
    this.#held = content.trimStart();
    this.#leadingSpace += content.slice(0, content.length - this.#held.length);
    if (this.#held.startsWith(THINK_OPENER)) {
      const rest = this.#held.slice(THINK_OPENER.length);
      this.#leadingSpace = this.#held = '';
      this.#place = 'inside';
      this.#seekCloser(rest);
    } else if (!THINK_OPENER.startsWith(this.#held) || this.#leadingSpace.length > MAX_LEADING_SPACE) {
      this.#place = 'after';
      this.flush();
    }
  }

  #seekCloser(content: string): void {
    let end = content.indexOf(THINK_CLOSER);
    const closed = end >= 0;
    if (!closed) {
      end = content.lastIndexOf('<');
      if (end < 0 || !THINK_CLOSER.startsWith(content.slice(end))) end = content.length;
      this.#held = content.slice(end);
    }
    if (end > 0) this.#thinking(content.slice(0, end));
    if (!closed) return;
    this.#place = 'after';
    const rest = content.slice(end + THINK_CLOSER.length);
    if (rest) this.#text(rest);
  }
}

/** What is held back escapes the sink's limits, so it is bounded here. */
const MAX_LEADING_SPACE = 1000;
