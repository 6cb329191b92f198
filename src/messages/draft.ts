import type { ProviderBlock, RedactedThinkingBlock, TextBlock, ThinkingBlock } from './blocks.ts';
import type { JsonObject } from './json.ts';

/** A call as it arrives. The engine alone turns `arguments` into input or a marker. */
export interface DraftCall {
  type: 'tool_use';
  /** The provider's id. The engine replaces one that is empty, illegal or already used. */
  id: string;
  name: string;
  /** The raw argument text: never parsed, never repaired. */
  arguments: string;
  /** Set once the arguments are known to have arrived whole and in order. A call without it is marked. */
  whole: boolean;
  extra?: JsonObject;
}

/** A block of a response that is still arriving. */
export type DraftBlock = TextBlock | ThinkingBlock | RedactedThinkingBlock | DraftCall | ProviderBlock;

/** Why a response ended, in the engine's words. */
export type ResponseStop = 'clean' | 'max_tokens' | 'context_window' | 'refusal' | 'pause' | 'unknown';

/** `transient` is worth another attempt, `context_too_long` needs a shorter context, and `fatal` is neither. */
export type ModelFailure = 'transient' | 'context_too_long' | 'fatal';

/** Tokens, in four counts that don't overlap. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
}

export function noUsage(): Usage {
  return { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
}

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cacheReadTokens: a.cacheReadTokens + b.cacheReadTokens,
    cacheWriteTokens: a.cacheWriteTokens + b.cacheWriteTokens,
  };
}

export function totalTokens(usage: Usage): number {
  return usage.inputTokens + usage.outputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
}
