import type { TextBlock, ThinkingBlock } from '../blocks.ts';
import type { DraftBlock } from '../draft.ts';
import type { JsonObject } from '../json.ts';
import { type ReasoningListener, ReasoningTags } from './tags.ts';

/** Where blocks are written. */
export interface BlockTarget {
  open<Block extends DraftBlock>(block: Block): Block;
  append(block: TextBlock | ThinkingBlock, delta: string): void;
}

/** The `extra` of thinking that came in tags of this name. */
export type TagOrigin = (tag: string) => JsonObject;

export function intoList(blocks: DraftBlock[]): BlockTarget {
  return {
    open: (block) => (blocks.push(block), block),
    append: (block, delta) => (block.type === 'text' ? (block.text += delta) : (block.thinking += delta)),
  };
}

/** Writes words and reasoning as blocks. */
export class BlockWriter implements ReasoningListener {
  readonly #target: BlockTarget;
  readonly #originOf: TagOrigin | undefined;
  #texts: TextBlock[] = [];
  #text: TextBlock | undefined;
  #thought: ThinkingBlock | undefined;
  #extra: JsonObject | undefined;

  constructor(target: BlockTarget, originOf?: TagOrigin) {
    this.#target = target;
    this.#originOf = originOf;
  }

  open<Block extends DraftBlock>(block: Block): Block {
    this.#text = undefined;
    return this.#target.open(block);
  }

  /** The next words start a block, which has these fields of the provider's. */
  startText(extra: JsonObject | undefined): void {
    this.#text = undefined;
    this.#extra = extra;
  }

  text(delta: string): void {
    if (!this.#text) this.#texts.push((this.#text = this.open({ type: 'text', text: '' })));
    if (this.#extra && delta.trim()) [this.#text.extra, this.#extra] = [this.#extra, undefined];
    this.#target.append(this.#text, delta);
  }

  thought(tag: string): void {
    this.#thought = this.open({
      type: 'thinking',
      thinking: '',
      ...(this.#originOf && { extra: this.#originOf(tag) }),
    });
  }

  thinking(delta: string): void {
    if (this.#thought) this.#target.append(this.#thought, delta);
  }

  retract(tag: string): void {
    const written = this.#texts.map(({ text }) => text).join('');
    this.#extra ??= this.#text?.extra;
    for (const block of this.#texts) block.text = '';
    this.#texts = [];
    this.#text = undefined;
    if (!written.trim()) return;
    this.thought(tag);
    this.thinking(written);
  }
}

/** A response that has ended, with the reasoning in its text as thinking. Its text blocks are read as one text. */
export function withReasoningApart(
  arrived: DraftBlock[],
  { finished, mayBeginInside, originOf }: { finished: boolean; mayBeginInside: boolean; originOf?: TagOrigin },
): DraftBlock[] {
  const blocks: DraftBlock[] = [];
  const writer = new BlockWriter(intoList(blocks), originOf);
  const tags = new ReasoningTags(writer, mayBeginInside);
  const lastText = arrived.findLast(({ type }) => type === 'text');
  for (const block of arrived) {
    if (block.type !== 'text') {
      writer.open(block);
      continue;
    }
    writer.startText(block.extra);
    tags.write(block.text);
    if (block === lastText) tags.end(finished);
  }
  if (!tags.found) return arrived;
  const isText = (at: number): boolean => blocks[at]?.type === 'text';
  // Space between two texts keeps them apart. Any other was only around the tags.
  return blocks.filter(
    (block, at) => block.type !== 'text' || /\S/.test(block.text) || (block.text && isText(at - 1) && isText(at + 1)),
  );
}
