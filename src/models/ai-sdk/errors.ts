import { isJsonObject, type JsonObject } from '../../rounds/json.ts';
import { messageOf } from '../../rounds/quote.ts';
import { connectionError, eventError, statusError } from '../http/errors.ts';
import type { ResponseHeaders } from '../http/transport.ts';
import { ModelError } from '../model-error.ts';

/** Their messages quote the event that they could not read. */
const MALFORMED = new Set<unknown>(['AI_JSONParseError', 'AI_TypeValidationError', 'AI_InvalidResponseDataError']);

/** Classifies by the rules of the built-in providers. Nothing else of the error is kept: it carries the whole request. */
export function modelErrorOf(error: unknown, streaming: boolean): ModelError {
  if (error instanceof ModelError) return error;
  const fields: JsonObject = isJsonObject(error) ? error : { message: messageOf(error) };
  const { name, message, statusCode, responseHeaders = {}, responseBody, isRetryable, url } = fields;
  if (MALFORMED.has(name)) return new ModelError('transient', 'The provider sent a malformed or unfinished response');
  if (typeof statusCode === 'number' && statusCode >= 300) {
    const body = typeof responseBody === 'string' && responseBody ? responseBody : JSON.stringify({ message });
    return statusError(statusCode, responseHeaders as ResponseHeaders, body);
  }
  if (typeof url === 'string' && URL.canParse(url))
    return connectionError(error, { url: new URL(url), headers: {}, fetch: undefined });
  if (streaming && !(error instanceof Error)) return eventError(fields);
  const failure = (isRetryable ?? streaming) ? 'transient' : 'fatal';
  return new ModelError(failure, "The AI SDK provider's request failed", { detail: messageOf(error) });
}

const WORD = /[\w~+/=*-]+/g;
const LOOKS_LIKE_A_KEY = /^sk-|^AIza|^(?=.*\d).{16}/;
/** A word, a number such as a status, or an error code. */
const PLAIN =
  /^([A-Za-z][a-z]{0,14}|[A-Z]{1,15}|\d{1,3}|([a-z]{1,15}_)+[a-z]{1,15}|([A-Z]{1,15}_)+[A-Z]{1,15}|x-api-key)$/;
const MAX_DETAIL = 2000;

/**
 * A provider keeps its key to itself, so whatever looks like one is masked. Servers quote the credentials that they
 * refuse, whatever those look like, so from such an answer only plain words are kept.
 */
export function withoutKeys(error: ModelError, modelId: string, headers: JsonObject = {}): ModelError {
  const { failure, summary, detail, status, retryAfterMs } = error;
  if (!detail) return error;
  const refused = status === 401 || status === 403 || /authenticat|api.key/i.test(detail);
  const sent = new Set(Object.values(headers).flatMap((value) => String(value).match(WORD) ?? []));
  const isKey = (word: string): boolean =>
    (word.length > 7 && sent.has(word)) || (refused ? !PLAIN.test(word) : LOOKS_LIKE_A_KEY.test(word));
  const masked = detail.replace(WORD, (word) => (isKey(word) && !modelId.includes(word) ? '[key]' : word));
  return new ModelError(failure, summary, { detail: masked.slice(0, MAX_DETAIL).toWellFormed(), status, retryAfterMs });
}
