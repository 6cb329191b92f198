import type { ResponseStop } from '../../messages/draft.ts';
import { isJsonObject, type JsonObject, parseJson } from '../../messages/json.ts';
import { refusalCategoryIn } from '../claude.ts';
import { culpritsOf } from '../http/culprits.ts';
import { eventError, statusError } from '../http/errors.ts';
import type { ResponseHeaders } from '../http/transport.ts';
import { ModelError, type ModelFailure } from '../model-error.ts';
import type { ResponseEnd } from '../model.ts';
import type { CompleteEvent } from './contract.ts';

/** membrane's words, and those of its providers that it reports as `end_turn`. */
const WORDS: [ResponseStop, string[]][] = [
  ['clean', ['end_turn', 'tool_use', 'stop_sequence', 'stop', 'STOP', 'completed', 'tool_calls', 'eos']],
  ['max_tokens', ['max_tokens', 'max_output_tokens']],
  ['context_window', ['model_context_window_exceeded']],
  ['refusal', ['refusal', 'schema_enforcement_failed', 'content_filter']],
  ['pause', ['pause_turn', 'compaction']],
];

export function stopOf({ response: { stopReason, details, raw } }: CompleteEvent): ResponseEnd {
  // A reason that membrane doesn't know becomes `end_turn`, and calls must not run on that.
  const original =
    raw?.response?.incomplete_details?.reason ?? details?.stop?.providerReason ?? raw?.response?.stop_reason;
  const providerStop = (stopReason === 'end_turn' && original) || stopReason;
  const stop = WORDS.find(([, words]) => words.includes(providerStop))?.[0] ?? 'unknown';
  const refusalCategory = refusalCategoryIn(raw?.response?.stop_details);
  return { stop, providerStop, refusalCategory, stopSequence: details?.stop?.triggeredSequence };
}

export function abortErrorOf({ reason, message }: { reason: string; message?: string }): ModelError {
  return new ModelError('transient', `membrane aborted the request (${reason})`, { detail: message });
}

/** membrane's own reading of an error, which counts where ours finds nothing. */
const FAILURE_OF_TYPE = new Map<unknown, ModelFailure>([
  ['context_length', 'context_too_long'],
  ['thinking_binding', 'thinking_rejected'],
  ['safety', 'content_flagged'],
  ['invalid_request', 'rejected'],
  ['auth', 'fatal'],
]);

/** membrane's message ends in the provider's answer, often after its status. */
const ANSWER = /(?:\b([45]\d\d) |^)(\[?\{.*)/s;

/** Classifies by the rules of the built-in providers. Nothing else of the error is kept: it carries the whole request. */
export function modelErrorOf(error: unknown): ModelError {
  const fields: JsonObject = isJsonObject(error) ? error : {};
  const { type, retryAfterMs, rawRequest } = fields;
  const read = answerIn(fields);
  const { status, code, requestId } = read;
  const cause = [typeof type === 'string' && type, status && `HTTP ${status}`].filter(Boolean).join(', ');
  return new ModelError(failureOf(read, fields), `membrane's request failed${cause && ` (${cause})`}`, {
    // Servers quote the credentials that they refuse, whatever those look like.
    detail: type === 'auth' ? undefined : read.detail,
    status,
    code,
    requestId,
    retryAfterMs: typeof retryAfterMs === 'number' ? retryAfterMs : read.retryAfterMs,
    culprits: culpritsOf(read, () => rawRequest),
  });
}

function failureOf({ failure, status }: ModelError, { type, retryable }: JsonObject): ModelFailure {
  if (type === 'rate_limit' && retryable === false) return 'out_of_credit';
  if (failure === 'rejected') return FAILURE_OF_TYPE.get(type) ?? failure;
  if (failure !== 'transient' || status) return failure;
  return FAILURE_OF_TYPE.get(type) ?? (retryable === true ? 'transient' : 'fatal');
}

function answerIn({ message, httpStatus, rawError }: JsonObject): ModelError {
  const said = typeof message === 'string' ? message : '';
  const [, quotedStatus, body = said] = ANSWER.exec(said) ?? [];
  const { status: rawStatus, headers = {} }: JsonObject = isJsonObject(rawError) ? rawError : {};
  const status = Number(rawStatus ?? httpStatus ?? quotedStatus);
  if (!(status >= 400)) {
    const event = parseJson(body);
    return eventError(isJsonObject(event) ? event : { message: said });
  }
  const named = headers instanceof Headers ? Object.fromEntries(headers) : (headers as ResponseHeaders | null);
  return statusError(status, named ?? {}, body);
}
