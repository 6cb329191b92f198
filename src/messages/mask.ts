import { clip } from './quote.ts';

const LONGEST_DETAIL = 400;
/** Shorter matches are ordinary words rather than an echo. */
const ECHO = 16;

/** A provider's error text, bounded, with whatever it repeats from the prompt left out. */
export function withoutEchoes(detail: string, prompt: unknown): string {
  const text = clip(detail, LONGEST_DETAIL).replace(/\p{Cc}+/gu, ' ');
  if (text.length < ECHO) return text;
  const haystack = JSON.stringify(prompt);
  const characters = text.split('');
  for (let start = 0; start + ECHO <= text.length; start++) {
    const window = text.slice(start, start + ECHO);
    if (haystack.includes(window) || haystack.includes(JSON.stringify(window).slice(1, -1))) {
      characters.fill('\0', start, start + ECHO);
    }
  }
  return characters.join('').replace(/\p{Cc}+/gu, '[…]');
}
