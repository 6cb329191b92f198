import type { DraftBlock, DraftCall } from '../draft.ts';
import type { JsonObject } from '../json.ts';
import { CALL_NAME, CLOSER, type Tag, type TagReader } from './tags.ts';
import { argumentsJson } from './values.ts';

/** Openers nested deeper than this are text. It bounds how often one stretch of a response is copied into arguments. */
const DEEPEST = 8;

export type SchemaOf = (tool: string) => JsonObject | undefined;

/** Positions in a block's source. */
interface Span {
  start: number;
  end: number;
}

interface Invoke {
  start: number;
  /** Unset when the head couldn't be read. */
  name: string | undefined;
  values: (Span & { name: string })[];
  state: 'open' | 'whole' | 'damaged';
  level: Level;
}

/** The block itself, or a block opened inside it. */
interface Level {
  /** It began inside a parameter's value. */
  quoted: boolean;
  closed: boolean;
  last?: Invoke;
  inCall: boolean;
  /** `heads` counts the parameters that the value quotes and hasn't closed. */
  value?: { name: string; start: number; heads: number };
}

/**
 * Reads one block of calls, from its first tag on. It notes positions as they pass, and only `cut` and `finish`
 * look at the source again.
 */
export class BlockReader implements TagReader {
  #source = '';
  #textSinceTag = false;
  readonly #levels: Level[] = [];
  readonly #invokes: Invoke[] = [];
  readonly #thoughts: (Span & { quoted: boolean })[] = [];
  readonly #results: Span[] = [];
  readonly #kept: { start: number; block: DraftBlock }[] = [];
  #thought: { start: number; quoted: boolean; depth: number } | undefined;
  #resultsStart: number | undefined;
  /** It began at a call's head, with no opener, so it ends with that call and can't run. */
  readonly #bare: boolean;
  readonly #onNamed: ((name: string) => void) | undefined;

  constructor(first: Tag, onNamed?: (name: string) => void) {
    this.#bare = first.element === 'invoke';
    this.#onNamed = onNamed;
    this.#levels.push({ quoted: false, closed: false, inCall: false });
    if (this.#bare) this.tag(first);
    else this.#source = first.raw;
  }

  get closed(): boolean {
    return this.#levels.length === 0;
  }

  get hasCalls(): boolean {
    return this.#invokes.length > 0;
  }

  /** A call's head could come next. */
  get isBetweenCalls(): boolean {
    const level = this.#levels.at(-1);
    return level !== undefined && !level.inCall && !level.value;
  }

  /** Nothing but a closer is missing after a whole call. */
  get awaitsCloser(): boolean {
    const level = this.#levels.at(-1);
    return !this.#textSinceTag && level?.last !== undefined && !level.inCall && !level.value;
  }

  text(text: string): void {
    const level = this.#levels.at(-1);
    if (!level) return;
    this.#source += text;
    if (level.value || this.#isThinking || !/\S/.test(text)) return;
    this.#textSinceTag = true;
    // Text between parameters, or after a call, may be the rest of a value that quoted their closers.
    damage(level);
  }

  tag(tag: Tag): void {
    const level = this.#levels.at(-1);
    if (!level) return;
    const at = this.#source.length;
    this.#source += tag.raw;
    this.#textSinceTag = false;
    if (tag.element === 'thinking') return this.#thinkingTag(tag, level, at);
    if (this.#isThinking) return;
    if (tag.element === 'function_results') this.#resultsTag(tag, level, at);
    else if (tag.element === 'parameter') this.#parameterTag(tag, level, at);
    else if (tag.element === 'function_calls' && tag.kind === 'open') this.#open(level);
    else if (level.value) return;
    else if (tag.element === 'invoke') this.#invokeTag(tag, level, at);
    else this.#close();
  }

  /** The response stopped at a closer, which ends the innermost block wherever it falls. */
  stopAtCloser(): void {
    if (this.#isThinking) return;
    this.#source += CLOSER;
    this.#close();
  }

  /** Keeps the place of a block that the provider sent in the middle of this one. */
  keep(block: DraftBlock): void {
    this.#kept.push({ start: this.#source.length, block });
  }

  /** What a closed block holds. Each call that can't be read is marked, so that the agent hears of it. */
  finish(schemaOf: SchemaOf): DraftBlock[] {
    const invokes = this.#invokes.filter(({ level }) => !level.quoted);
    const thoughts = this.#thoughts.filter(({ quoted }) => !quoted);
    const isWhole = ({ name, state }: Invoke): boolean => !this.#bare && name !== undefined && state === 'whole';
    const asWritten = invokes.every(isWhole) && thoughts.length + this.#kept.length === 0;
    const calls = invokes.map((invoke, index): DraftCall => {
      const end = invokes[index + 1]?.start;
      if (!isWhole(invoke)) return markedCall(invoke.name, this.#source.slice(invoke.start, end));
      const call = this.#wholeCall(invoke, schemaOf);
      // Together, these parts are the block from its opener to its closer.
      if (asWritten) call.extra = { xml: this.#source.slice(index === 0 ? 0 : invoke.start, end) };
      return call;
    });
    const blocks = this.#inOrder(invokes, calls, thoughts);
    if (calls.length + thoughts.length > 0) return blocks;
    const inside = this.#source.slice(this.#source.indexOf('>') + 1, this.#source.lastIndexOf('<'));
    return /\S/.test(inside) ? [...blocks, markedCall(undefined, this.#source)] : blocks;
  }

  /** What a block that was left open holds. Only the calls of whole blocks inside it keep their arguments. */
  cut(schemaOf: SchemaOf): DraftBlock[] {
    const invokes = this.#invokes.filter(({ name, level }) => name !== undefined && (level.closed || !level.quoted));
    const results = this.#results.toReversed();
    const calls = invokes.map((invoke, index): DraftCall => {
      if (invoke.level.closed && invoke.state === 'whole') {
        return { ...this.#wholeCall(invoke, schemaOf), extra: { cut: true } };
      }
      const end = invokes[index + 1]?.start ?? this.#source.length;
      return markedCall(invoke.name, this.#without(results, { start: invoke.start, end }));
    });
    return this.#inOrder(invokes, calls, this.#thoughts);
  }

  /** Between calls or parameters, a thinking span hides every tag but its closer. In a value it hides none. */
  get #isThinking(): boolean {
    return this.#thought?.quoted === false;
  }

  #thinkingTag(tag: Tag, level: Level, at: number): void {
    if (tag.kind === 'open') {
      this.#thought ??= { start: this.#source.length, quoted: level.quoted || level.value !== undefined, depth: 0 };
      this.#thought.depth++;
    } else if (this.#thought && --this.#thought.depth === 0) {
      this.#thoughts.push({ ...this.#thought, end: at });
      this.#thought = undefined;
    }
  }

  #resultsTag(tag: Tag, level: Level, at: number): void {
    if (!level.value && level.inCall) damage(level);
    if (tag.kind === 'open') {
      this.#resultsStart ??= at;
    } else if (this.#resultsStart !== undefined) {
      this.#results.push({ start: this.#resultsStart, end: this.#source.length });
      this.#resultsStart = undefined;
    }
  }

  #open({ quoted, value }: Level): void {
    if (this.#levels.length === DEEPEST) return;
    this.#levels.push({ quoted: quoted || value !== undefined, closed: false, inCall: false });
  }

  #close(): void {
    const level = this.#levels.pop();
    if (level) level.closed = true;
  }

  #invokeTag(tag: Tag, level: Level, at: number): void {
    if (tag.kind !== 'close') {
      const name = tag.name !== undefined && CALL_NAME.test(tag.name) ? tag.name : undefined;
      level.last = { start: at, name, values: [], state: 'open', level };
      level.inCall = true;
      this.#invokes.push(level.last);
      if (name !== undefined && !level.quoted) this.#onNamed?.(name);
      if (tag.kind === 'open') return;
    }
    if (!level.inCall) damage(level);
    else if (level.last?.state === 'open') level.last.state = 'whole';
    level.inCall = false;
    if (this.#bare && this.#levels.length === 1) this.#close();
  }

  #parameterTag(tag: Tag, level: Level, at: number): void {
    const { value } = level;
    if (tag.kind === 'close') {
      if (value?.heads) value.heads--;
      else if (value) this.#endValue(level, { name: value.name, start: value.start, end: at });
      else if (!level.quoted) damage(level);
      else {
        // The opener that began this level was only mentioned, and the value around it ends here.
        this.#levels.pop();
        this.#parameterTag(tag, this.#levels.at(-1) ?? level, at);
      }
    } else if (value) {
      if (tag.kind === 'open' && tag.name !== undefined) value.heads++;
    } else {
      if (!level.inCall || tag.name === undefined) damage(level);
      const [name, start] = [tag.name ?? '', this.#source.length];
      if (tag.kind === 'open') level.value = { name, start, heads: 0 };
      else this.#endValue(level, { name, start, end: start });
    }
  }

  #endValue(level: Level, value: Invoke['values'][number]): void {
    level.last?.values.push(value);
    level.value = undefined;
    if (!level.quoted) this.#thought = this.#resultsStart = undefined;
  }

  #wholeCall({ name = '', values }: Invoke, schemaOf: SchemaOf): DraftCall {
    const written = values.map((value) => [value.name, this.#source.slice(value.start, value.end)] as const);
    return { type: 'tool_use', id: '', name, arguments: argumentsJson(written, schemaOf(name)), whole: true };
  }

  /** A part of the source, less the `gaps` in it. They are listed last first, and those it passes are used up. */
  #without(gaps: Span[], { start, end }: Span): string {
    let text = '';
    for (let gap = gaps.at(-1); gap && gap.start < end; gap = gaps.at(-1)) {
      text += this.#source.slice(start, gap.start);
      start = Math.max(start, gap.end);
      if (gap.end > end) break;
      gaps.pop();
    }
    return text + this.#source.slice(start, end);
  }

  #inOrder(invokes: Invoke[], calls: DraftCall[], thoughts: Span[]): DraftBlock[] {
    const placed = [
      ...this.#kept,
      ...calls.map((block, index) => ({ start: invokes[index]?.start ?? 0, block })),
      ...thoughts.map(({ start, end }) => ({
        start,
        block: { type: 'thinking', thinking: this.#source.slice(start, end) } as const,
      })),
    ];
    return placed.sort((a, b) => a.start - b.start).map(({ block }) => block);
  }
}

function damage({ last }: Level): void {
  if (last) last.state = 'damaged';
}

/** A head that couldn't be read may still show which tool was meant, and a meant `skip_reply` keeps words private. */
function markedCall(name: string | undefined, written: string): DraftCall {
  name ??= /^[^>]{0,80}name\s{0,8}=\s{0,8}["']?([\w.:-]{1,128})/.exec(written)?.[1] ?? 'unnamed';
  return { type: 'tool_use', id: '', name, arguments: written, whole: false };
}
