import type { Usage } from '../../messages/draft.ts';
import { countsIn } from '../wire.ts';

export interface CacheCounts {
  cached_tokens?: number;
  cache_write_tokens?: number;
}

/** OpenAI counts cached tokens as input, where the engine keeps them apart. */
export function usageOf(input: unknown, outputTokens: unknown, cache: CacheCounts | null | undefined): Partial<Usage> {
  const cacheReadTokens = cache?.cached_tokens ?? 0;
  const cacheWriteTokens = cache?.cache_write_tokens ?? 0;
  const inputTokens = Number(input) - cacheReadTokens - cacheWriteTokens;
  return countsIn({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens });
}
