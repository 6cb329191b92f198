import { clip } from './quote.ts';

const LONGEST_DETAIL = 400;
/** Shorter matches are ordinary words rather than an echo. */
const ECHO = 16;
/** The prompt is only sampled: every run of `ECHO` characters holds one whole sample. */
const SAMPLE = 6;
const STRIDE = ECHO - SAMPLE + 1;

/** A provider's error text, bounded, with whatever it repeats from the prompt left out. */
export function withoutEchoes(detail: string, prompt: unknown): string {
  const text = clip(detail, LONGEST_DETAIL).replace(/\p{Cc}+/gu, ' ');
  if (text.length < ECHO) return text;
  // The prompt is searched as JSON, and the error may quote it in that form or as it was written.
  const windows = Array.from({ length: text.length - ECHO + 1 }, (_, start) => {
    const window = text.slice(start, start + ECHO);
    return [window, JSON.stringify(window).slice(1, 1 + ECHO)];
  });
  const echoes = foundIn(JSON.stringify(prompt), new Set(windows.flat()));
  const characters = text.split('');
  for (const [start, forms] of windows.entries()) {
    if (forms.some((form) => echoes.has(form))) characters.fill('\0', start, start + ECHO);
  }
  return characters.join('').replace(/\p{Cc}+/gu, '[…]');
}

/** The needles, each `ECHO` long, that a text holds. It makes one pass, since a prompt can be tens of megabytes. */
function foundIn(haystack: string, needles: ReadonlySet<string>): Set<string> {
  // For a sample's hash, a bit for each place at which some needle has such a sample.
  const places = new Uint16Array(2 ** 16);
  for (const needle of needles) {
    for (let place = 0; place < STRIDE; place++) {
      const hash = hashAt(needle, place);
      places[hash] = (places[hash] ?? 0) | (1 << place);
    }
  }
  const found = new Set<string>();
  for (let at = 0; at + SAMPLE <= haystack.length; at += STRIDE) {
    for (let bits = places[hashAt(haystack, at)] ?? 0, start = at; bits !== 0 && start >= 0; bits >>= 1, start--) {
      const run = bits & 1 ? haystack.slice(start, start + ECHO) : '';
      if (needles.has(run)) found.add(run);
    }
  }
  return found;
}

/** 16 bits. */
function hashAt(text: string, start: number): number {
  let hash = 0;
  for (let at = start; at < start + SAMPLE; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1);
  return hash >>> 16;
}
