/**
 * Notices a server that drops history without a word, as Ollama does past its window: its count of input tokens grew
 * with the context, and now stays where it was while the context goes on growing.
 */
import { CHARACTERS_PER_TOKEN } from '../messages/size.ts';

/** What one model's counts have shown so far. It is a stored format. */
export interface Growth {
  model: string;
  /** Its highest count, and our estimate of that request. */
  peak: number;
  estimate: number;
  /** The fewest tokens that it has counted for each that we estimate. */
  ratio: number;
  /** How many times in a row its count has risen with our estimate. */
  rises: number;
  /** Set while the latest count is stuck at the peak. */
  stuck?: true;
}

/** A count that leaves cached tokens out, or a constant, rises by less than this for each estimated token. */
const TRACKS = 0.6;
const RISES_NEEDED = 2;
/** A server drops whole messages, so a stuck count wanders within these shares of the peak. */
const FLAT = { above: 0.5, below: 1.05 };
const OVERFLOW = 1.15;

export function grown(
  before: Growth | undefined,
  model: string,
  count: number,
  characters: number,
): Growth | undefined {
  if (count <= 0) return undefined;
  const estimate = Math.ceil(characters / CHARACTERS_PER_TOKEN) || 1;
  const fresh = { model, peak: count, estimate, ratio: count / estimate, rises: 0 };
  if (before?.model !== model) return fresh;
  const { peak, ratio, rises } = before;
  const expected = expectedTokens(before, characters);
  const tracks = estimate > before.estimate && count - peak >= TRACKS * (estimate - before.estimate);
  if (tracks && count > peak) return { ...fresh, ratio: Math.min(ratio, fresh.ratio), rises: rises + 1 };
  if (count > peak * FLAT.below) return { ...fresh, ratio: Math.min(ratio, fresh.ratio), rises };
  if (count < FLAT.above * Math.min(peak, expected)) return fresh;
  const stuck = rises >= RISES_NEEDED && expected > peak * OVERFLOW;
  return { ...before, stuck: stuck || undefined };
}

/** The least that a server which kept everything would count. Below the peak the system prompt makes it too high. */
export function expectedTokens({ peak, estimate, ratio }: Growth, characters: number): number {
  return Math.round(peak + (characters / CHARACTERS_PER_TOKEN - estimate) * Math.min(ratio, 1));
}
