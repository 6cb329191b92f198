import { z } from 'zod';
import { parseOptions } from '../options.ts';

const count = z.int().min(0).or(z.literal(Infinity));
const rangeSchema = z.object({ from: count.default(0), limit: count.default(Infinity) });

/** Checks the range that `history` or `times` was given, and fills in its defaults. */
export function parseRange(method: string, range: unknown = {}): { from: number; limit: number } {
  return parseOptions(method, rangeSchema, range);
}

const pageSchema = z.strictObject({
  prefix: z.string().default(''),
  after: z.string().optional(),
  limit: count.default(Infinity),
});

/** At most `limit` of the names that begin with `prefix`, from `first` on. */
export interface NameRange {
  prefix: string;
  first: string;
  limit: number;
}

/** Checks the page that `conversations` was given. */
export function parsePage(page: unknown = {}): NameRange {
  const { prefix, after, limit } = parseOptions('conversations', pageSchema, page);
  // No string sorts between another and the same with a NUL added.
  return { prefix, first: after === undefined || after < prefix ? prefix : `${after}\0`, limit };
}

/** Text that a database sorts, byte by byte, as JavaScript's `<` sorts the names: their UTF-16 code units in hex. */
export function sortKey(name: string): string {
  return Buffer.from(name, 'utf16le').swap16().toString('hex');
}

/** The least sort key of a range, and one that is past its end. */
export function sortKeysOf({ prefix, first }: NameRange): [from: string, to: string] {
  return [sortKey(first), `${sortKey(prefix)}g`];
}
