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

/** Why a request gave no whole response, as far as its adapter can tell. */
export type ModelFailure =
  /** Overload, a rate limit, a 5xx, a lost connection or a stall. */
  | 'transient'
  /** The account's credit or quota is spent. Another model may answer, and this one won't. */
  | 'out_of_credit'
  /** The server checked a call that the model wrote, and refused it. */
  | 'bad_call'
  /** Too many tokens. */
  | 'context_too_long'
  /** Too many bytes. */
  | 'request_too_large'
  | 'media_rejected'
  | 'thinking_rejected'
  | 'tool_rejected'
  /** A content filter declined what was sent. */
  | 'content_flagged'
  /** Any other 400 or 422: something in the request was not accepted, and the error doesn't say what. */
  | 'rejected'
  /** Nothing in the conversation is the cause: the key, the account, the model or an option is. */
  | 'fatal';

/** Whether another request might fare better at once, as opposed to the same one later or none at all. */
export function isAboutRequest(failure: ModelFailure): boolean {
  return failure !== 'transient' && failure !== 'out_of_credit' && failure !== 'fatal';
}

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

/** All that the model read, cached or not. */
export function promptTokens(usage: Usage): number {
  return usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
}

export function totalTokens(usage: Usage): number {
  return promptTokens(usage) + usage.outputTokens;
}
