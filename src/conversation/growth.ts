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
  /** The latest request: its count, our estimate, and how much of that was new. */
  last: { count: number; estimate: number; added: number };
  /** How often its count has risen past the peak in step with our estimate, and the least that it rose for a token. */
  rises: number;
  slope?: number;
  /** It once rose although no more was new than the time before, which a count of uncached tokens doesn't. */
  countsAll?: true;
  /** For how many requests in a row it has not kept up. One proves nothing: a new turn may shed earlier thinking. */
  lags: number;
  stuck?: true;
}

/** A count that is real rises by at least this for each estimated token. */
const TRACKS = 0.6;
const TIMES_NEEDED = 2;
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
  const estimate = Math.ceil(characters / CHARACTERS_PER_TOKEN);
  const last = { count, estimate, added: estimate - (before?.last.estimate ?? 0) };
  const fresh = { model, peak: count, estimate, last, rises: 0, lags: 0 };
  if (before?.model !== model) return fresh;

  const { peak, rises, slope, countsAll } = before;
  const rise = (count - peak) / (estimate - before.estimate);
  if (estimate > before.estimate && rise >= TRACKS) {
    const isSteady = last.added <= before.last.added * ALIKE;
    const least = Math.min(rise, slope ?? rise);
    return { ...fresh, rises: rises + 1, slope: least, countsAll: countsAll || isSteady || undefined };
  }
  if (count > peak * FLAT.below) return { ...fresh, rises, slope, countsAll };

  const expected = expectedTokens(before, characters);
  if (count < FLAT.above * Math.min(peak, expected)) return fresh;
  const lags = last.added > 0 && count - before.last.count < TRACKS * last.added ? before.lags + 1 : 0;
  const stuck = countsAll && Math.min(rises, lags) >= TIMES_NEEDED && expected > peak * OVERFLOW;
  return { ...before, last, lags, stuck: stuck || undefined };
}

/** What a server that kept everything would count. */
export function expectedTokens({ peak, estimate, slope = 1 }: Growth, characters: number): number {
  return Math.round(peak + (characters / CHARACTERS_PER_TOKEN - estimate) * slope);
}
