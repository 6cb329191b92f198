/**
 * The one reader of reasoning that comes between tags in a model's text. Some text can't be told from reasoning until
 * the response ends, such as what follows the closer in `<think>a <think>b</think> c`. It is held in doubt: another
 * closer, or a response that the model didn't finish, makes it reasoning, and otherwise it is words.
 */
import { DELIMITER, DELIMITER_START, delimiterOf, HARMONY, HARMONY_START, unfinishedDelimiter } from './delimiters.ts';
import { type Place, Prose } from './prose.ts';

/** How a sentence goes on after a tag that it only mentions, and how many characters show that. */
const SENTENCE_GOES_ON = /^([.,;:?!)"'”’]| \p{Ll})/u;
const LOOKAHEAD = 2;

export interface ReasoningListener {
  text(delta: string): void;
  thinking(delta: string): void;
  /** A span of reasoning begins. */
  thought?(tag: string): void;
  /** A closer came with no opener, so all the text so far was reasoning. */
  retract?(tag: string): void;
}

interface Span {
  /** Unset until its closer, when the opener was in the prompt. */
  tag: string | undefined;
  depth: number;
  announced: boolean;
  /** `text` is in doubt. The tag before it belongs to the words or to the reasoning, if to either. */
  doubt?: { text: string; beforeWords: string; beforeThinking: string };
}

/** A tag, and where it stands. */
interface Met extends Place {
  raw: string;
  tag: string;
  closes: boolean;
  /** A sentence goes on around it. */
  mentioned: boolean;
}

export class ReasoningTags {
  /** Some of the text was not plain words. */
  found = false;
  /** The response began inside its reasoning, as it does where the chat template writes the opener. */
  beganInside = false;
  readonly #listener: ReasoningListener;
  #prose = new Prose();
  #span: Span | undefined;
  /** The end of the text so far, while it may still become a tag, or until what follows a tag is known. */
  #held = '';
  #ended = false;
  #inHarmony = false;

  /** With `mayBeginInside`, the text is in doubt from its start. */
  constructor(listener: ReasoningListener, mayBeginInside = false) {
    this.#listener = listener;
    if (mayBeginInside) this.#begin(undefined, '');
  }

  /** Whether the next character would be reasoning, or in doubt. */
  get inside(): boolean {
    return this.#span !== undefined;
  }

  write(delta: string): void {
    if (this.#held || DELIMITER_START.test(delta)) this.#scan(this.#held + delta, false);
    else this.#pass(delta);
  }

  /** Says that what comes next is no more of this text. */
  settle(): void {
    if (this.#held) this.#scan(this.#held, true);
  }

  /** Ends the text. What was in doubt and is no reasoning has yet to be read, and goes to `reread`. */
  end(finished: boolean, reread = (text: string): void => this.write(text)): void {
    this.settle();
    const span = this.#span;
    this.#ended = true;
    if (!span?.doubt) return;
    if (!finished) return this.#confirm(span);
    this.#leave();
    this.#pass(span.doubt.beforeWords);
    reread(span.doubt.text);
    this.settle();
  }

  #scan(text: string, whole: boolean): void {
    let from = 0;
    for (const { 0: raw, index } of text.matchAll(DELIMITER)) {
      const { tag, closes, frames } = delimiterOf(raw);
      this.#pass(text.slice(from, index));
      from = index + raw.length;
      const next = text.slice(from, from + LOOKAHEAD);
      const place = this.#prose.place();
      if (place.inSentence && !whole && next.length < LOOKAHEAD) return void (this.#held = text.slice(index));
      const mentioned = place.inSentence && SENTENCE_GOES_ON.test(next);
      const met = Object.assign(place, { raw, tag, closes, mentioned });
      if (frames) this.#frame(met);
      else if (this.#span) this.#tagInside(this.#span, met);
      else this.#tagInWords(met);
    }
    this.#held = whole ? '' : unfinishedDelimiter(text.slice(from));
    this.#pass(text.slice(from, text.length - this.#held.length));
  }

  /** Other models write of these tokens, so they are dropped only from a response that is in harmony. */
  #frame({ raw, mentioned, inCode }: Met): void {
    this.#inHarmony ||= raw === HARMONY_START && !mentioned && !inCode;
    if (!this.#inHarmony || inCode) return this.#pass(raw);
    this.found = true;
    this.#prose.add(raw);
  }

  #tagInWords({ raw, tag, closes, mentioned, inCode, atLineStart }: Met): void {
    if (inCode || (mentioned && (closes || this.#ended))) return this.#pass(raw);
    this.#inHarmony ||= tag === HARMONY && !mentioned;
    if (!closes) return this.#begin(tag, mentioned ? raw : undefined);
    this.beganInside ||= !this.found && atLineStart && tag !== HARMONY;
    this.found = true;
    this.#listener.retract?.(tag);
    this.#leave();
  }

  #tagInside(span: Span, { raw, tag, closes, mentioned, inCode, afterBacktick, atLineStart }: Met): void {
    const counts = !inCode && bare(tag) === bare(span.tag ?? tag);
    this.#inHarmony ||= tag === HARMONY && counts && !mentioned;
    if (!closes || (inCode && afterBacktick)) {
      // Channels follow each other, and don't nest.
      if (counts && tag !== HARMONY) span.depth++;
      return this.#pass(raw);
    }
    // Only a closer that is plainly one shows that a span which may not be one was.
    if (!span.announced && (!counts || (mentioned && span.tag === undefined))) return this.#pass(raw);
    this.beganInside ||= span.tag === undefined && span.depth === 1 && atLineStart;
    span.tag ??= tag;
    this.#confirm(span);
    if (counts && !mentioned && --span.depth === 0) return this.#leave();
    // Reasoning can leave a fence or an inner opener unclosed, so this may be its end after all.
    span.doubt = { text: '', beforeWords: '', beforeThinking: raw };
    this.#prose.add(raw);
  }

  /** `ifWords` is given for a span that may not be one. */
  #begin(tag: string | undefined, ifWords: string | undefined): void {
    const span: Span = (this.#span = { tag, depth: 1, announced: false });
    this.found = true;
    this.#prose = new Prose();
    if (ifWords === undefined) this.#confirm(span);
    else span.doubt = { text: '', beforeWords: ifWords, beforeThinking: '' };
  }

  #leave(): void {
    this.#span = undefined;
    this.#prose = new Prose();
  }

  #confirm(span: Span): void {
    if (!span.announced) this.#listener.thought?.(span.tag ?? 'think');
    const thinking = span.doubt && span.doubt.beforeThinking + span.doubt.text;
    span.announced = true;
    span.doubt = undefined;
    if (thinking) this.#listener.thinking(thinking);
  }

  #pass(text: string): void {
    if (!text) return;
    this.#prose.add(text);
    if (!this.#span) this.#listener.text(text);
    else if (this.#span.doubt) this.#span.doubt.text += text;
    else this.#listener.thinking(text);
  }
}

function bare(tag: string): string {
  return tag.slice(tag.indexOf(':') + 1);
}
