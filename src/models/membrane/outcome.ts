import type { ResponseStop } from '../../messages/draft.ts';
import { isJsonObject, type JsonObject } from '../../messages/json.ts';
import { ModelError } from '../model-error.ts';
import type { ResponseEnd } from '../model.ts';
import type { CompleteEvent } from './contract.ts';

/** membrane's words, and those of its providers that it reports as `end_turn`. */
const WORDS: [ResponseStop, string[]][] = [
  ['clean', ['end_turn', 'tool_use', 'stop_sequence', 'stop', 'STOP', 'completed', 'tool_calls', 'eos']],
  ['max_tokens', ['max_tokens']],
  ['context_window', ['model_context_window_exceeded']],
  ['refusal', ['refusal', 'schema_enforcement_failed']],
  ['pause', ['pause_turn', 'compaction']],
];

export function stopOf({ response: { stopReason, details, raw } }: CompleteEvent): ResponseEnd {
  // A reason that membrane doesn't know becomes `end_turn`, and calls must not run on that.
  const original = details?.stop?.providerReason ?? raw?.response?.stop_reason;
  const providerStop = (stopReason === 'end_turn' && original) || stopReason;
  const stop = WORDS.find(([, words]) => words.includes(providerStop))?.[0] ?? 'unknown';
  return { stop, providerStop, stopSequence: details?.stop?.triggeredSequence };
}

export function abortErrorOf({ reason, message }: { reason: string; message?: string }): ModelError {
  return new ModelError('transient', `membrane aborted the request (${reason})`, { detail: message });
}

/** Nothing else of the error is kept: it carries the whole request. */
export function modelErrorOf(error: unknown): ModelError {
  const { type, message, retryable, httpStatus, retryAfterMs }: JsonObject = isJsonObject(error) ? error : {};
  const failure = type === 'context_length' ? 'context_too_long' : retryable === true ? 'transient' : 'fatal';
  const status = typeof httpStatus === 'number' ? httpStatus : undefined;
  const cause = [typeof type === 'string' && type, status && `HTTP ${status}`].filter(Boolean).join(', ');
  return new ModelError(failure, `membrane's request failed${cause && ` (${cause})`}`, {
    // Servers quote the credentials that they refuse, whatever those look like.
    detail: type === 'auth' || typeof message !== 'string' ? undefined : message,
    status,
    retryAfterMs: typeof retryAfterMs === 'number' ? retryAfterMs : undefined,
  });
}
