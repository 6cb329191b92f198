/** A validator keeps hundreds of bytes for each problem, and one value can have many. Past this it stops at the first. */
export const MANY_VALUES = 10_000;
export const MOST_VALUES = 250_000;

/** Counts a JSON value and all inside it. Throws as soon as there are too many. */
export function countValues(value: unknown, before = 0): number {
  if (before >= MOST_VALUES) throw new Error(`it holds more than ${MOST_VALUES} values; send them in parts`);
  const inner = typeof value === 'object' && value !== null ? Object.values(value) : [];
  return inner.reduce<number>((count, each) => countValues(each, count), before + 1);
}
