import { byId, fill } from './dom.ts';

const SHOWN_MS = 6000;

let timer: ReturnType<typeof setTimeout> | undefined;

/** Tells the reader what came of something that they did. */
export function say(text: string): void {
  const message = byId('message');
  fill(message, text);
  clearTimeout(timer);
  timer = setTimeout(() => fill(message), SHOWN_MS);
}
