import type { NameRange } from '../range.ts';

/** Where `name` is in a sorted list, or would go. */
export function positionOf(sorted: readonly string[], name: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as string) < name) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function namesIn(sorted: readonly string[], { prefix, first, limit }: NameRange): string[] {
  const start = positionOf(sorted, first);
  let end = start;
  while (end - start < limit && sorted[end]?.startsWith(prefix)) end++;
  return sorted.slice(start, end);
}
