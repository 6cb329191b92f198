import { z } from 'zod';
import { parseOptions } from '../options.ts';

const count = z.int().min(0).or(z.literal(Infinity));
const rangeSchema = z.object({ from: count.default(0), limit: count.default(Infinity) });

/** Checks the range that `history` was given, and fills in its defaults. */
export function parseRange(range: unknown = {}): { from: number; limit: number } {
  return parseOptions('history', rangeSchema, range);
}
