/** Every tag may carry this before its element's name. */
const PREFIX = 'antml:';

const ELEMENTS = ['function_calls', 'function_results', 'thinking', 'invoke', 'parameter'] as const;

export const OPENER = '<function_calls>';
export const CLOSER = '</function_calls>';
export const PREFIXED_CLOSER = `</${PREFIX}function_calls>`;

/** What a call may be named. */
export const CALL_NAME = /^[\w.:-]{1,128}$/;

export interface Tag {
  element: (typeof ELEMENTS)[number];
  /** `empty` is a head that closes itself. */
  kind: 'open' | 'close' | 'empty';
  /** The `name` of an `invoke` or `parameter` head, when the head could be read. */
  name: string | undefined;
  raw: string;
}

export interface TagReader {
  text(text: string): void;
  tag(tag: Tag): void;
}

// Every repeat is bounded, so that no tag is longer than LONGEST_TAG and no input makes the search backtrack far.
const LONGEST_TAG = 512;
const NAME_ATTRIBUTE = String.raw`\s{1,64}name\s{0,8}=\s{0,8}(?:"([^"<>]{1,256})"|'([^'<>]{1,256})')\s{0,64}(/?)>`;
const TAG = new RegExp(
  String.raw`<(/?)(?:${PREFIX})?(${ELEMENTS.join('|')})>|<(?:${PREFIX})?(invoke|parameter)(?:${NAME_ATTRIBUTE}|(?=\s))`,
  'g',
);
const UNFINISHED_HEAD = new RegExp(String.raw`^<(?:${PREFIX})?(?:invoke|parameter)\s+(?:n|na|nam|name[^>]*)?$`);
const SPELLINGS = ELEMENTS.flatMap((element) => ['<', '</'].flatMap((at) => [at + element, at + PREFIX + element]));

function isUnfinished(tail: string): boolean {
  if (tail.length > LONGEST_TAG) return false;
  return SPELLINGS.some((spelling) => spelling.startsWith(tail)) || UNFINISHED_HEAD.test(tail);
}

/** Splits arriving text into the grammar's tags and the text between them. How it arrives makes no difference. */
export class TagSplitter {
  /** The end of the text so far, while it may still become a tag. */
  held = '';
  readonly #reader: TagReader;

  constructor(reader: TagReader) {
    this.#reader = reader;
  }

  push(delta: string): void {
    let text = this.held + delta;
    const last = text.lastIndexOf('<');
    let from = 0;
    if (last >= 0) {
      const end = isUnfinished(text.slice(last)) ? last : text.length;
      this.held = text.slice(end);
      text = text.slice(0, end);
      for (let match = nextTag(text, 0); match; match = nextTag(text, from)) {
        if (match.index > from) this.#reader.text(text.slice(from, match.index));
        from = match.index + match[0].length;
        this.#reader.tag(tagOf(match));
      }
    }
    if (from < text.length) this.#reader.text(text.slice(from));
  }

  /** Goes over the end of the text again. */
  reread(text: string): void {
    const { held } = this;
    this.held = '';
    this.push(text + held);
  }
}

function nextTag(text: string, from: number): RegExpExecArray | null {
  TAG.lastIndex = from;
  return TAG.exec(text);
}

function tagOf([raw, closes, plain, head, doubleQuoted, singleQuoted, empty]: RegExpExecArray): Tag {
  return {
    element: (plain ?? head) as Tag['element'],
    kind: closes ? 'close' : empty ? 'empty' : 'open',
    name: doubleQuoted ?? singleQuoted,
    raw,
  };
}

const CALL_OPENINGS = [`<${PREFIX}`, '<'].flatMap((at) => [`${at}function_calls`, `${at}invoke`]);

/** Whether the unfinished tag that ends a response was starting a call. `<a` or `<in` could be starting anything. */
export function isCallFragment(fragment: string): boolean {
  return fragment.length > 3 && CALL_OPENINGS.some((opening) => opening.startsWith(fragment.slice(0, opening.length)));
}

const BLOCK_TAG = new RegExp(String.raw`<(?=/?(?:${PREFIX})?(?:function_calls|function_results?|thinking)\b)`, 'g');
const CALL_TAG = new RegExp(String.raw`<(?=/?(?:${PREFIX})?(?:invoke|parameter)\b)`, 'g');

/** Disarms the tags that open or close a block. Nothing else changes, so that source code still reads as it is. */
export function escapeTags(text: string): string {
  return text.replace(BLOCK_TAG, '&lt;');
}

/** The same inside a block, where the tags of calls count too. */
export function escapeValue(text: string): string {
  return escapeTags(text).replace(CALL_TAG, '&lt;');
}

/** From the first letter of an opener or of a call's head, which is too little to be sure of a call. */
export function mayBeginCall(fragment: string): boolean {
  return /^<[afi]/.test(fragment);
}
