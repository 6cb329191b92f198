import type { ModelFailure } from '../messages/draft.ts';

export type { ModelFailure };

/** What a rejection points at. */
export interface Culprits {
  /** Images and PDFs, counted from 0 in the order that `ModelContext.messages` holds them. */
  media?: readonly number[];
  /** Tools, by name. */
  tools?: readonly string[];
}

export interface ModelErrorFacts {
  /** The provider's own words. The engine bounds them and masks any part of the prompt; the adapter masks its key. */
  detail?: string;
  status?: number;
  /** The provider's stable name for the cause. */
  code?: string;
  /** What the provider's support asks for. */
  requestId?: string;
  retryAfterMs?: number;
  culprits?: Culprits;
}

/** A request that gave no whole response. It has no `cause`, since errors from lower layers can hold the prompt. */
export class ModelError extends Error implements ModelErrorFacts {
  override readonly name = 'ModelError';
  readonly failure: ModelFailure;
  /** The cause in our own words. */
  readonly summary: string;
  readonly detail: string | undefined;
  readonly status: number | undefined;
  readonly code: string | undefined;
  readonly requestId: string | undefined;
  readonly retryAfterMs: number | undefined;
  readonly culprits: Culprits | undefined;

  constructor(failure: ModelFailure, summary: string, facts: ModelErrorFacts = {}) {
    const { detail, requestId } = facts;
    super(summary + (detail ? `: ${detail}` : '') + (requestId ? ` (request ${requestId})` : ''));
    this.failure = failure;
    this.summary = summary;
    this.detail = detail;
    this.status = facts.status;
    this.code = facts.code;
    this.requestId = requestId;
    this.retryAfterMs = facts.retryAfterMs;
    this.culprits = facts.culprits;
  }
}

/** The same error, with other words from the provider. */
export function withDetail(error: ModelError, detail: string | undefined): ModelError {
  const { failure, summary, status, code, requestId, retryAfterMs, culprits } = error;
  return new ModelError(failure, summary, { detail, status, code, requestId, retryAfterMs, culprits });
}
