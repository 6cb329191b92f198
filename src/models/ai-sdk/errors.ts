import { isJsonObject, type JsonObject } from '../../messages/json.ts';
import { messageOf } from '../../messages/quote.ts';
import { culpritsOf } from '../http/culprits.ts';
import { connectionError, eventError, statusError, withFacts } from '../http/errors.ts';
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
  if (name === 'AI_UnsupportedFunctionalityError' && /file|pdf|image|media type/i.test(String(fields.functionality)))
    return new ModelError('media_rejected', "The AI SDK provider can't send this media", { detail: messageOf(error) });
  if (typeof statusCode === 'number' && statusCode >= 300) {
    const body = typeof responseBody === 'string' && responseBody ? responseBody : JSON.stringify({ message });
    const rejection = statusError(statusCode, responseHeaders as ResponseHeaders, body);
    return withFacts(rejection, { culprits: culpritsOf(rejection, () => fields.requestBodyValues) });
  }
  if (typeof url === 'string' && URL.canParse(url))
    return connectionError(error, { url: new URL(url), headers: {}, fetch: undefined });
  if (streaming && !(error instanceof Error)) return eventError(fields);
  const failure = (isRetryable ?? streaming) ? 'transient' : 'fatal';
  return new ModelError(failure, "The AI SDK provider's request failed", { detail: messageOf(error) });
}
