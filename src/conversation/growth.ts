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
  /** Our estimate of the latest request, and how much of that was new. */
  latest: number;
  added: number;
  /** How many times its count has risen with our estimate. */
  rises: number;
  /** It once rose although no more was new than the time before, which a count of uncached tokens doesn't. */
  countsAll?: true;
  /** Set while the latest count is stuck at the peak. */
  stuck?: true;
}

/** A count that is real rises by at least this for each estimated token. */
const TRACKS = 0.6;
const RISES_NEEDED = 2;
/** Rounds that are alike still differ a little. */
const ALIKE = 1.1;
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
  const request = { latest: estimate, added: estimate - (before?.latest ?? 0) };
  const fresh = { model, peak: count, estimate, ratio: count / estimate, rises: 0, ...request };
  if (before?.model !== model) return fresh;

  const { peak, rises, countsAll } = before;
  const higher = { ...fresh, ratio: Math.min(before.ratio, fresh.ratio), rises, countsAll };
  if (estimate > before.estimate && count - peak >= TRACKS * (estimate - before.estimate))
    return { ...higher, rises: rises + 1, countsAll: countsAll || request.added <= before.added * ALIKE || undefined };
  if (count > peak * FLAT.below) return higher;

  const expected = expectedTokens(before, characters);
  if (count < FLAT.above * Math.min(peak, expected)) return fresh;
  const stuck = countsAll && rises >= RISES_NEEDED && expected > peak * OVERFLOW;
  return { ...before, ...request, stuck: stuck || undefined };
}

/** The least that a server which kept everything would count. Below the peak the system prompt makes it too high. */
export function expectedTokens({ peak, estimate, ratio }: Growth, characters: number): number {
  return Math.round(peak + (characters / CHARACTERS_PER_TOKEN - estimate) * Math.min(ratio, 1));
}
