import { isJsonObject, type JsonObject, parseJson } from '../../messages/json.ts';
import { ModelError, type ModelErrorFacts } from '../model-error.ts';
import { complaintIn, nameIn } from './complaint.ts';
import { failureOf } from './failures.ts';
import type { Endpoint, ResponseHeaders } from './transport.ts';

const MAX_DETAIL = 2000;

/** An answer that is no event stream. */
export function statusError(status: number, headers: ResponseHeaders, body: string): ModelError {
  const parsed = parseJson(body);
  if (status < 300 && isJsonObject(parsed) && parsed.error) return eventError(parsed);
  if (status < 400) {
    const what = status < 300 ? 'something other than an event stream' : "a redirect, which isn't followed";
    return new ModelError('fatal', `The provider answered with ${what} (HTTP ${status}); check baseURL`, { status });
  }
  const complaint = complaintIn(parsed ?? body.trim());
  const retryAfterMs = retryAfterOf(headers) ?? complaint.retryAfterMs;
  const advice = headers['x-should-retry'];
  const failure = failureOf({ ...complaint, status, retryAfterMs }, advice ? advice === 'true' : undefined);
  return new ModelError(failure, `The provider answered HTTP ${status}`, {
    detail: complaint.words || body.trim(),
    status,
    code: complaint.code,
    requestId: requestIdIn(headers) ?? complaint.requestId,
    retryAfterMs,
  });
}

/** An error inside a stream. */
export function eventError(event: JsonObject): ModelError {
  const complaint = complaintIn(event);
  return new ModelError(failureOf(complaint), 'The provider sent an error event', {
    ...complaint,
    detail: complaint.words,
  });
}

export function connectionError(thrown: unknown, { url }: Endpoint): ModelError {
  const error = thrown instanceof Error && thrown.cause instanceof Error ? thrown.cause : thrown;
  const { code, message }: JsonObject = isJsonObject(error) ? error : {};
  const lasting =
    typeof code === 'string' && /CERT|UNABLE_TO_VERIFY|WRONG_VERSION|INVALID_ARG|NOT_SUPPORTED/.test(code);
  const detail = complaintIn({ code, message }).words;
  return new ModelError(lasting ? 'fatal' : 'transient', `The connection to ${url.host} failed`, { detail });
}

export function requestIdIn(headers: ResponseHeaders): string | undefined {
  return nameIn(headers['request-id'] ?? headers['x-request-id']);
}

/** The same error, with some of its facts replaced. */
export function withFacts(error: ModelError, facts: ModelErrorFacts): ModelError {
  const known: ModelErrorFacts = error;
  return new ModelError(error.failure, error.summary, { ...known, ...facts });
}

/** Servers quote the credentials that they refuse. */
export function withoutSecrets(error: ModelError, { headers, url }: Endpoint): ModelError {
  const secrets = [...Object.entries(headers), ...url.searchParams]
    .filter(([name]) => /auth|key|token|secret|cookie/i.test(name))
    .map(([, value]) => value.replace(/^(Bearer|Basic) /i, ''))
    // Masking a placeholder such as "x" would only garble the message.
    .filter((secret) => secret.length > 3);
  const masked = (text: string | undefined): string | undefined =>
    text &&
    secrets
      .reduce((rest, secret) => rest.replaceAll(secret, '[key]'), text)
      .slice(0, MAX_DETAIL)
      .toWellFormed();
  return withFacts(error, {
    detail: masked(error.detail),
    code: masked(error.code),
    requestId: masked(error.requestId),
  });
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
