import { isJsonObject, type JsonObject, parseJson } from '../../messages/json.ts';
import { ModelError, type ModelFailure } from '../model-error.ts';
import type { Endpoint, ResponseHeaders } from './transport.ts';

const MAX_DETAIL = 2000;
const TOO_LONG =
  /(prompt|input) is too long|input token count.{0,30}exceeds|exceed.{0,44}context|context.{0,20}exceed|maximum context length/i;
const SPENT = /spend(ing)?.(limit|cap)|usage limit|credit balance/i;

/** The status that an error event's type stands for. Any other type counts as the server's own trouble. */
const STATUS_OF_TYPE = new Map<unknown, number>([
  ['invalid_request_error', 400],
  ['authentication_error', 401],
  ['billing_error', 402],
  ['permission_error', 403],
  ['not_found_error', 404],
  ['request_too_large', 413],
  ['rate_limit_error', 429],
  ['insufficient_quota', 429],
]);

/** An answer that is no event stream. */
export function statusError(status: number, headers: ResponseHeaders, body: string): ModelError {
  const parsed = parseJson(body);
  if (status < 300 && isJsonObject(parsed) && parsed.error) return eventError(parsed);
  if (status < 400) {
    const what = status < 300 ? 'something other than an event stream' : "a redirect, which isn't followed";
    return new ModelError('fatal', `The provider answered with ${what} (HTTP ${status}); check baseURL`, { status });
  }
  const retryAfterMs = retryAfterOf(headers);
  const detail = (isJsonObject(parsed) && wordsOf(errorIn(parsed))) || body.trim();
  const failure = failureOf(status, body, retryAfterMs);
  return new ModelError(failure, `The provider answered HTTP ${status}`, { detail, status, retryAfterMs });
}

/** An error inside a stream. */
export function eventError(event: JsonObject): ModelError {
  const error = errorIn(event);
  const coded = typeof error.code === 'number' && error.code >= 400;
  const status = coded ? Number(error.code) : (STATUS_OF_TYPE.get(error.type) ?? 500);
  const failure = failureOf(status, JSON.stringify(error), undefined);
  return new ModelError(failure, 'The provider sent an error event', { detail: wordsOf(error) });
}

export function connectionError(thrown: unknown, { url }: Endpoint): ModelError {
  const error = thrown instanceof Error && thrown.cause instanceof Error ? thrown.cause : thrown;
  const { code, message }: JsonObject = isJsonObject(error) ? error : {};
  const lasting =
    typeof code === 'string' && /CERT|UNABLE_TO_VERIFY|WRONG_VERSION|INVALID_ARG|NOT_SUPPORTED/.test(code);
  const detail = wordsOf({ code, message });
  return new ModelError(lasting ? 'fatal' : 'transient', `The connection to ${url.host} failed`, { detail });
}

/** Servers quote the credentials that they refuse. */
export function withoutSecrets(error: ModelError, { headers, url }: Endpoint): ModelError {
  let { detail } = error;
  if (!detail) return error;
  for (const [name, value] of [...Object.entries(headers), ...url.searchParams]) {
    const secret = value.replace(/^(Bearer|Basic) /i, '');
    // Masking a placeholder such as "x" would only garble the message.
    if (secret.length > 3 && /auth|key|token|secret|cookie/i.test(name)) detail = detail.replaceAll(secret, '[key]');
  }
  const { failure, summary, status, retryAfterMs } = error;
  return new ModelError(failure, summary, { detail: detail.slice(0, MAX_DETAIL).toWellFormed(), status, retryAfterMs });
}

function failureOf(status: number, said: string, retryAfterMs: number | undefined): ModelFailure {
  if (status === 429) {
    const spent = said.includes('insufficient_quota') || (retryAfterMs === undefined && SPENT.test(said));
    return spent ? 'fatal' : 'transient';
  }
  // Go servers report a timeout as "context deadline exceeded".
  if (status === 413 || (TOO_LONG.test(said) && !said.includes('deadline'))) return 'context_too_long';
  return status === 408 || status >= 500 ? 'transient' : 'fatal';
}

function errorIn(payload: JsonObject): JsonObject {
  if (isJsonObject(payload.error)) return payload.error;
  return typeof payload.error === 'string' ? { message: payload.error } : payload;
}

function wordsOf({ type, code, message }: JsonObject): string {
  return [typeof code === 'string' ? code : type, message]
    .filter((part) => part && typeof part === 'string')
    .join(': ');
}

function retryAfterOf(headers: ResponseHeaders): number | undefined {
  const after = String(headers['retry-after']);
  const readings = [
    Number.parseFloat(String(headers['retry-after-ms'])),
    Number(after || Number.NaN) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const wait = readings.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}
