import type { ModelFailure } from '../messages/draft.ts';

export type { ModelFailure };

export interface ModelErrorFacts {
  /** The provider's own words. The engine bounds them and masks any part of the prompt; the adapter masks its key. */
  detail?: string;
  status?: number;
  retryAfterMs?: number;
}

/** A request that gave no whole response. It has no `cause`, since errors from lower layers can hold the prompt. */
export class ModelError extends Error {
  override readonly name = 'ModelError';
  readonly failure: ModelFailure;
  /** The cause in our own words. */
  readonly summary: string;
  readonly detail: string | undefined;
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(failure: ModelFailure, summary: string, { detail, status, retryAfterMs }: ModelErrorFacts = {}) {
    super(detail ? `${summary}: ${detail}` : summary);
    this.failure = failure;
    this.summary = summary;
    this.detail = detail;
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}
