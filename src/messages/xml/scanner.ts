/**
 * The one reader of XML tool mode. `TagSplitter` finds tags, `XmlScanner` tells blocks of calls from the rest,
 * `BlockReader` reads a block, and `ReasoningTags` tells words from thinking. None sees more than one response.
 */
import { type ReasoningListener, ReasoningTags } from '../reasoning/tags.ts';
import { BlockReader } from './block.ts';
import { isCallFragment, mayBeginCall, type Tag, TagSplitter } from './tags.ts';

/**
 * How a response ended: at the stop sequence of a closer, in some other clean way, in a way that may be either
 * (OpenAI has one word for both), or before the model had finished.
 */
export type XmlEnding = 'closer' | 'clean' | 'clean_or_closer' | 'cut';

export interface CallListener {
  /** A call's head arrived whole. */
  named?(name: string): void;
  /** More of an open block arrived. */
  markup?(raw: string): void;
  /** A block is over, whether or not it was closed. */
  block?(block: BlockReader, closed: boolean): void;
}

const FOLLOWED_BY_TAG = /^\s*<[a-z/]/i;

const NAME_SO_FAR = /^<(?:\w+:)?invoke\s+name\s*=\s*["']?([\w.:-]*)/;

export class XmlScanner {
  /** After `end`, if that came where a call's name was being written or could have begun: the name so far. */
  cutName: string | undefined;
  readonly #listener: CallListener;
  readonly #words: ReasoningTags;
  readonly #tags = new TagSplitter({ text: (text) => this.#text(text), tag: (tag) => this.#tag(tag) });
  /** `invented` is all that follows results which the model wrote for its own calls. */
  #in: 'words' | 'results' | 'invented' = 'words';
  /** A tag that starts a block if another tag follows it, and is otherwise a mention; and the whitespace after it. */
  #undecided: { tag: Tag; gap: string } | undefined;
  #block: BlockReader | undefined;
  #hadBlock = false;
  /** The span of thinking that is open, less the delta that began it, which holds no call. */
  #thinking = '';

  /** `words` is never given a block's markup. */
  constructor(words: ReasoningListener, calls: CallListener = {}, mayBeginInside = false) {
    this.#words = new ReasoningTags(words, mayBeginInside);
    this.#listener = calls;
  }

  get beganInside(): boolean {
    return this.#words.beganInside;
  }

  /** The block that is open now. */
  get block(): BlockReader | undefined {
    return this.#block;
  }

  push(delta: string): void {
    this.#tags.push(delta);
  }

  /** Returns whether a block of calls was left open. */
  end(ending: XmlEnding): boolean {
    this.#words.settle();
    const drafts = this.#words.inside ? this.#drafts() : undefined;
    this.#words.end(ending !== 'cut' && !drafts, (text) => this.#tags.reread(text));
    if (drafts) this.#listener.block?.(drafts, false);
    if (this.#words.inside) return drafts !== undefined;
    const fragment = this.#tags.held;
    this.#start();
    const block = this.#block;
    if (block) {
      if (fragment) block.text(fragment);
      if (ending === 'closer' || (ending === 'clean_or_closer' && block.awaitsCloser)) block.stopAtCloser();
      // After a whole call, as in native mode, nothing shows that another was coming until it begins.
      const callWasDue = block.isBetweenCalls && (!block.hasCalls || mayBeginCall(fragment));
      if (!block.closed) this.cutName = NAME_SO_FAR.exec(fragment)?.[1] ?? (callWasDue ? '' : undefined);
      this.#listener.block?.(block, block.closed);
      return !block.closed;
    }
    if (this.#in !== 'words' || !fragment) return false;
    if (isCallFragment(fragment) || (ending === 'cut' && mayBeginCall(fragment)))
      this.cutName = NAME_SO_FAR.exec(fragment)?.[1] ?? '';
    if (isCallFragment(fragment)) return true;
    if (ending !== 'cut') this.#words.write(fragment);
    this.#words.settle();
    return false;
  }

  #text(text: string): void {
    if (this.#undecided) {
      if (!/\S/.test(text)) return void (this.#undecided.gap += text);
      if (FOLLOWED_BY_TAG.test(text)) this.#start();
      else {
        this.#write(this.#undecided.tag.raw + this.#undecided.gap);
        this.#undecided = undefined;
      }
    }
    if (this.#block) {
      this.#block.text(text);
      this.#listener.markup?.(text);
    } else if (this.#in === 'words') this.#write(text);
  }

  #tag(tag: Tag): void {
    this.#start();
    if (this.#block) {
      this.#block.tag(tag);
      this.#listener.markup?.(tag.raw);
      this.#leaveClosedBlock();
    } else if (this.#in === 'words') this.#tagInWords(tag);
    else if (this.#in === 'results' && closes(tag, 'function_results')) this.#in = 'words';
  }

  #tagInWords(tag: Tag): void {
    const { element, kind } = tag;
    if (element === 'thinking') return this.#write(tag.raw);
    this.#words.settle();
    if (this.#words.inside) return this.#write(tag.raw);
    // A stray closer is dropped, as its stop sequence would have dropped it.
    if (closes(tag, 'function_calls')) return;
    if (kind === 'close' || element === 'parameter' || (element === 'invoke' && tag.name === undefined)) {
      this.#write(tag.raw);
    } else {
      this.#undecided = { tag, gap: '' };
      if (kind === 'empty') this.#start();
    }
  }

  #start(): void {
    if (!this.#undecided) return;
    const { tag, gap } = this.#undecided;
    this.#undecided = undefined;
    if (tag.element === 'function_results') {
      this.#in = this.#hadBlock ? 'invented' : 'results';
      return;
    }
    this.#block = new BlockReader(tag, (name) => this.#listener.named?.(name));
    this.#block.text(gap);
    this.#leaveClosedBlock();
  }

  #leaveClosedBlock(): void {
    if (!this.#block?.closed) return;
    this.#listener.block?.(this.#block, true);
    this.#block = undefined;
    this.#hadBlock = true;
  }

  #write(text: string): void {
    this.#thinking = this.#words.inside ? this.#thinking + text : '';
    this.#words.write(text);
  }

  /** Calls in thinking are drafts and never run. But if the span was never closed, the agent may have meant them. */
  #drafts(): BlockReader | undefined {
    let block: BlockReader | undefined;
    new TagSplitter({
      text: (text) => block?.text(text),
      tag(tag) {
        if (block) block.tag(tag);
        else if (tag.element === 'function_calls' && tag.kind === 'open') block = new BlockReader(tag);
      },
    }).push(this.#thinking);
    return block?.hasCalls ? block : undefined;
  }
}

function closes(tag: Tag, element: Tag['element']): boolean {
  return tag.kind === 'close' && tag.element === element;
}
