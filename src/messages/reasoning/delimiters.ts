/** How models mark off their reasoning. Each pair has a name, which is stored so that it can be written back. */
const PLAIN = ['think', 'thinking', 'thought', 'reasoning'];
const ELEMENTS = [...PLAIN, ...PLAIN.map((name) => name.toUpperCase()), 'antml:thinking', 'seed:think', 'mm:think'];

type Pair = readonly [opener: string, closer: string];

const PAIRS = new Map<string, Pair>([
  ...ELEMENTS.map((name) => [name, [`<${name}>`, `</${name}>`]] as const),
  ['mistral', ['[THINK]', '[/THINK]']],
  ['kimi', ['◁think▷', '◁/think▷']],
  ['gemma', ['<|channel>thought', '<channel|>']],
  ['cohere', ['<|START_THINKING|>', '<|END_THINKING|>']],
  ['open-thoughts', ['<|begin_of_thought|>', '<|end_of_thought|>']],
]);

/** In harmony, the format of gpt-oss, each message names its channel, and only the final one is for the reader. */
export const HARMONY = 'harmony';
export const HARMONY_START = '<|start|>assistant';

const CHANNELS = ['analysis', 'commentary', 'final'];
const FRAMING = [HARMONY_START, '<|message|>', '<|constrain|>json', '<|end|>', '<|return|>', '<|call|>'];

interface Delimiter {
  tag: string;
  closes: boolean;
  /** It only frames a message, and is neither words nor reasoning. */
  frames?: true;
}

/** By spelling. */
const DELIMITERS = new Map<string, Delimiter>([
  ...[...PAIRS].flatMap(([tag, pair]) => pair.map((spelling, at) => [spelling, { tag, closes: at === 1 }] as const)),
  ...CHANNELS.map((name) => [`<|channel|>${name}`, { tag: HARMONY, closes: name === 'final' }] as const),
  ...FRAMING.map((spelling) => [spelling, { tag: HARMONY, closes: false, frames: true }] as const),
]);

const SPELLINGS = [...DELIMITERS.keys()];

/** As in XML, there may be space between an element's name and its `>`. */
const MOST_SPACE = 8;

export const DELIMITER: RegExp = new RegExp(
  SPELLINGS.map((each) => each.replace(/[[\]|]/g, '\\$&').replace(/(?<=\w)>$/, `\\s{0,${MOST_SPACE}}>`)).join('|'),
  'g',
);

/** What a match of `DELIMITER` is. */
export function delimiterOf(raw: string): Delimiter {
  return DELIMITERS.get(raw.replace(/\s/g, '')) as Delimiter;
}

/** Each begins with one of these, and has no other in it. */
export const DELIMITER_START: RegExp = /[<[◁]/;

const LAST_START = /[<[◁][^<[◁]*$/;
const BEGINNINGS = new Set(SPELLINGS.flatMap((each) => Array.from(each, (_, at) => each.slice(0, at + 1))));
const LONGEST = MOST_SPACE + Math.max(...SPELLINGS.map(({ length }) => length));

/** The end of a text, if that may still become a delimiter. */
export function unfinishedDelimiter(text: string): string {
  const tail = LAST_START.exec(text.slice(-LONGEST))?.[0] ?? '';
  const trimmed = tail.trimEnd();
  return BEGINNINGS.has(trimmed === tail ? tail : `${trimmed}>`) ? tail : '';
}

export function delimited(tag: string, reasoning: string): string {
  // Its chat template rejects a message that holds channels.
  if (tag === HARMONY) return '';
  const [opener, closer] = PAIRS.get(tag) ?? [`<${tag}>`, `</${tag}>`];
  return opener + reasoning + closer;
}
