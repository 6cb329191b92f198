import { keptCounter } from '../http/exchange.ts';
import type { ResponseEnd, ResponseSink } from '../model.ts';

/** Ends a response's text at its first stop sequence, for a model that can't be sent any. */
export class StopSequences {
  /** The one that ended the text. */
  met: string | null = null;
  readonly #sequences: readonly string[];
  readonly #sink: ResponseSink;
  readonly #count = keptCounter();
  readonly #text: (delta: string) => void;
  /** What may be the start of a sequence. */
  #held = '';

  constructor(sequences: readonly string[], sink: ResponseSink, text: (delta: string) => void) {
    this.#sink = sink;
    this.#sequences = sequences;
    this.#text = text;
  }

  write(delta: string): void {
    if (this.met !== null) return;
    const text = this.#held + delta;
    this.#held = '';
    let end = 0;
    for (; end < text.length; end++) {
      const sequence = this.#sequenceAt(text, end);
      if (sequence === undefined) continue;
      if (text.startsWith(sequence, end)) this.met = sequence;
      else this.#held = text.slice(end);
      break;
    }
    if (end > 0) this.#text(text.slice(0, end));
  }

  /** What follows a stop sequence is read only for the usage at its end. It shows life, and can't go on for ever. */
  skip(delta: string): void {
    this.#count(delta.length);
    if (delta) this.#sink.progress();
  }

  /** Gives up what was held back. */
  flush(): void {
    if (this.#held) this.#text(this.#held);
    this.#held = '';
  }

  /** How the response would have ended, had the server applied the sequences. */
  end(reported: ResponseEnd): ResponseEnd {
    this.flush();
    if (this.met === null) return { ...reported, stopSequence: null };
    // A limit that came after the stop sequence cut nothing that is kept.
    const stop = reported.stop === 'max_tokens' ? 'clean' : reported.stop;
    return { ...reported, stop, stopSequence: this.met, outputLimit: undefined };
  }

  /** A sequence that the text matches from here, as far as the text goes. */
  #sequenceAt(text: string, at: number): string | undefined {
    return this.#sequences.find((each) => each[0] === text[at] && each.startsWith(text.slice(at, at + each.length)));
  }
}
