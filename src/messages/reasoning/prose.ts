/** The kind of place that a text ends in. */
export interface Place {
  inCode: boolean;
  atLineStart: boolean;
  afterBacktick: boolean;
  /** After a word and a space, or an opening quote or bracket. */
  inSentence: boolean;
}

const IN_SENTENCE = /^([\p{L}\p{N},] |\s["'“‘(])$/u;

/** Follows Markdown as it arrives, far enough to tell a place. Most text holds no tag, so none is read until asked. */
export class Prose {
  #unread: string[] = [];
  /** The last two characters. */
  #last = '';
  #beforeLast = '';
  #lineIsBlank = true;
  /** The run of backticks or tildes that the text ends in. */
  #run: { mark: string; length: number; startsLine: boolean } | undefined;
  /** The run that opened the code that the text ends in. Code that has no fence ends with its line. */
  #code: { mark: string; length: number; fenced: boolean } | undefined;

  add(text: string): void {
    this.#unread.push(text);
  }

  /** Where a tag that came next would be. */
  place(): Place {
    for (const text of this.#unread) this.#read(text);
    this.#unread = [];
    this.#endRun();
    return {
      inCode: this.#code !== undefined,
      atLineStart: this.#lineIsBlank,
      afterBacktick: this.#last === '`',
      inSentence: IN_SENTENCE.test(this.#beforeLast + this.#last),
    };
  }

  #read(text: string): void {
    for (let at = 0; at < text.length; at++) {
      const character = text.charAt(at);
      if (this.#run && character !== this.#run.mark) this.#endRun();
      if (character === '`' || character === '~') {
        (this.#run ??= { mark: character, length: 0, startsLine: this.#lineIsBlank }).length++;
      }
      if (character === '\n') {
        this.#lineIsBlank = true;
        if (!this.#code?.fenced) this.#code = undefined;
      } else if (character > ' ') this.#lineIsBlank = false;
      this.#beforeLast = this.#last;
      this.#last = character;
    }
  }

  #endRun(): void {
    if (!this.#run) return;
    const { mark, length, startsLine } = this.#run;
    const code = this.#code;
    this.#run = undefined;
    if (code) {
      if (mark === code.mark && (code.fenced ? length >= code.length : length === code.length)) this.#code = undefined;
    } else {
      const fenced = startsLine && length >= 3;
      if (fenced || mark === '`') this.#code = { mark, length, fenced };
    }
  }
}
