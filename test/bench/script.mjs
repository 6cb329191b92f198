// What is said in a workload. The server, the in-process models and the checks all read it from here.

export const MODEL = 'claude-sonnet-4-6';
export const API_KEY = 'bench-key';
/** Every loop's limit on rounds is raised to this. */
export const MOST_ROUNDS = 10_000;

const DEFAULTS = {
  /** Responses with calls. One more, with none, ends the turn. */
  rounds: 0,
  /** Text deltas in each response. */
  deltas: 20,
  /** Calls in each round. */
  calls: 1,
  /** The size of each call's arguments, which then come in deltas of 16. Small ones come in one delta. */
  argumentCharacters: 0,
  /** How many tools are offered. Only the first is called. */
  tools: 1,
  /** Images of 1 MB in each message. */
  images: 0,
  /** Milliseconds between events. */
  paceMs: 0,
  alphabet: 'latin',
  /** Words in each delta. */
  deltaWords: 1,
  /** Starts each response, to route it. */
  address: '',
  /** Turns in each conversation. */
  turns: 1,
  /** Turns that are taken before measuring, in one conversation that every run then continues. */
  history: 0,
  /** Conversations that run at the same time, and how many such batches make a run. */
  atOnce: 1,
  batches: 1,
  /** The model is an object in the loop's own process, so there is no HTTP. */
  inProcess: false,
  /** Calls are written as XML in the text. */
  xml: false,
};

const ALPHABETS = {
  latin: { word: 'word.', filler: 'x' },
  other: { word: '語яع🙂', filler: '字' },
};

export function piecesOf(text, size) {
  return Array.from({ length: Math.ceil(text.length / size) }, (_, at) => text.slice(at * size, (at + 1) * size));
}

export function scriptOf(workload) {
  const shape = { ...DEFAULTS, ...workload };
  const { word, filler } = ALPHABETS[shape.alphabet];
  const path = shape.argumentCharacters ? filler.repeat(shape.argumentCharacters) : `/var/tmp/${filler.repeat(5)}`;
  const input = { path, limit: 25 };
  const json = JSON.stringify(input);
  const deltas = shape.argumentCharacters ? piecesOf(json, 16) : [json];
  const words = [...(shape.address ? [shape.address] : []), ...Array(shape.deltas).fill(word.repeat(shape.deltaWords))];
  const toolNames = Array.from({ length: shape.tools }, (_, at) => `tidy_${at}`);
  return {
    ...shape,
    input,
    words,
    toolNames,
    result: `Tidied:${filler.repeat(1017)}`,
    imageData: Array.from({ length: shape.images }, () => 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB'.padEnd(2 ** 20, 'A')),
    message: (turn) => `[turn ${turn}] Tidy up.`,
    /** The calls of one response. Their ids start with `id`. */
    callsIn: (round, id) =>
      Array.from({ length: round < shape.rounds ? shape.calls : 0 }, (_, at) => ({
        id: `${id}_${at}`,
        name: toolNames[0],
        deltas,
      })),
  };
}
