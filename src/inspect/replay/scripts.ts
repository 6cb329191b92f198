/** What a scripted model must send for the engine to reach the verdict that it reached on a real one. */
import type { ModelFailure, ResponseStop } from '../../messages/draft.ts';
import type { ScriptedResponse } from '../../testing/stand-in/script.ts';
import type { FactOf } from '../trace.ts';

const STOPS: Record<ResponseStop, string | undefined> = {
  clean: undefined,
  max_tokens: 'max_tokens',
  context_window: 'model_context_window_exceeded',
  refusal: 'refusal',
  pause: 'pause_turn',
  unknown: 'unknown',
};

const rejection = (message: string): ScriptedResponse => ({
  status: 400,
  body: { error: { type: 'invalid_request_error', message } },
});

const FAILURES: Record<ModelFailure, ScriptedResponse> = {
  transient: { status: 529 },
  out_of_credit: { status: 402 },
  fatal: { status: 401 },
  rejected: { status: 400 },
  request_too_large: { status: 413 },
  context_too_long: rejection('prompt is too long'),
  media_rejected: rejection('Could not process image'),
  thinking_rejected: rejection('Invalid signature in thinking block'),
  tool_rejected: rejection('tools.0: rejected'),
  content_flagged: rejection('content_filter'),
  bad_call: rejection('tool_use_failed'),
};

// A trace of version 1 has no outcomes, so there the provider's word and the step's incident stand in.

export function stopWord({ outcome }: FactOf<'step'>, providerStop: string): string | undefined {
  return outcome === undefined ? providerStop : new Map(Object.entries(STOPS)).get(outcome);
}

export function failureScript({ outcome = '', incident }: FactOf<'step'>): ScriptedResponse {
  return new Map(Object.entries(FAILURES)).get(outcome) ?? FAILURES[incident === 'retry' ? 'transient' : 'fatal'];
}
