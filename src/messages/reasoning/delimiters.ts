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

/** By spelling. */
export const DELIMITERS: ReadonlyMap<string, { tag: string; closes: boolean }> = new Map(
  [...PAIRS].flatMap(([tag, pair]) => pair.map((spelling, at) => [spelling, { tag, closes: at === 1 }] as const)),
);

const SPELLINGS = [...DELIMITERS.keys()];

export const DELIMITER: RegExp = new RegExp(SPELLINGS.map((each) => each.replace(/[[\]|]/g, '\\$&')).join('|'), 'g');

/** Each begins with one of these, and has no other in it. */
export const DELIMITER_START: RegExp = /[<[◁]/;

const LAST_START = /[<[◁][^<[◁]*$/;
const LONGEST = Math.max(...SPELLINGS.map(({ length }) => length));

/** The end of a text, if that may still become a delimiter. */
export function unfinishedDelimiter(text: string): string {
  const tail = LAST_START.exec(text.slice(-LONGEST))?.[0] ?? '';
  return tail && SPELLINGS.some((spelling) => spelling.startsWith(tail)) ? tail : '';
}

export function delimited(tag: string, reasoning: string): string {
  const [opener, closer] = PAIRS.get(tag) ?? [`<${tag}>`, `</${tag}>`];
  return opener + reasoning + closer;
}
