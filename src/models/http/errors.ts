import { isJsonObject, type JsonObject, parseJson } from '../../messages/json.ts';
import { ModelError, type ModelErrorFacts } from '../model-error.ts';
import { complaintIn, nameIn } from './complaint.ts';
import { failureOf } from './failures.ts';
import type { Endpoint, ResponseHeaders } from './transport.ts';

const MAX_DETAIL = 2000;

/** `fetch` rejects in one way for the network's faults and the program's, so these go by name, code and message. */
const SETUP_FAULTS = [
  /^(ReferenceError|SyntaxError|NotCapable) /,
  /^\S+ \w*(MODULE_NOT_FOUND|INVALID_ARG|INVALID_CHAR|INVALID_PROTOCOL|INVALID_CONFIG|REQ_CONTENT_LENGTH|NOT_SUPPORTED|ACCESS_DENIED)/,
  /^TypeError .*(is not (a function|a constructor|an object|iterable)|Cannot read prop|Illegal invocation)/,
  /: (Dynamic require of|Disallowed operation|bad port)/,
];

/** TLS that can't be agreed on, and a proxy that forbids the tunnel. Deno gives no codes. */
const LASTING = [
  /CERT|UNABLE_TO_VERIFY|WRONG_VERSION|wrong version number|invalid peer certificate/,
  /alert (protocol version|handshake failure)/,
  /ERR_PROXY_TUNNEL .* 40[37]\b|Proxy response \(40[37]\)/,
];

/** A chain of causes may be a ring. */
const MAX_CAUSES = 5;

/** An answer that is no event stream. */
export function statusError(status: number, headers: ResponseHeaders, body: string): ModelError {
  const parsed = parseJson(body);
  if (status < 300 && isJsonObject(parsed) && parsed.error) return eventError(parsed);
  if (status < 300) {
    const answer = `something other than an event stream (HTTP ${status})`;
    return new ModelError('fatal', `The provider answered with ${answer}; check baseURL`, { status });
  }
  if (status < 400) return redirectError(status);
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

export function redirectError(status?: number): ModelError {
  const answer = `a redirect, which isn't followed${status ? ` (HTTP ${status})` : ''}`;
  return new ModelError('fatal', `The provider answered with ${answer}; check baseURL`, { status });
}

/** A fault on this side, which no retry would mend. */
export function setupError(error: unknown): ModelError {
  return new ModelError('fatal', "The request couldn't be made", { detail: wordsOf(error) });
}

/** Why a request got no whole answer. */
export function connectionError(thrown: unknown, { url }: Endpoint): ModelError {
  if (thrown instanceof ModelError) return thrown;
  const error = firstCauseOf(thrown);
  const { name, code, message }: JsonObject = isJsonObject(error) ? error : {};
  if (SETUP_FAULTS.some((fault) => fault.test(`${String(name)} ${String(code)}: ${String(message)}`)))
    return setupError(error);
  const failure = LASTING.some((fault) => fault.test(`${String(code)} ${String(message)}`)) ? 'fatal' : 'transient';
  return new ModelError(failure, `The connection to ${url.host} failed`, { detail: wordsOf(error) });
}

/** `fetch` wraps what went wrong, and wraps a proxy's refusal twice. */
function firstCauseOf(error: unknown, depth = 0): unknown {
  const isWrapper = error instanceof Error && error.cause instanceof Error && depth < MAX_CAUSES;
  return isWrapper ? firstCauseOf(error.cause, depth + 1) : error;
}

function wordsOf(error: unknown): string {
  const { code, message }: JsonObject = isJsonObject(error) ? error : { message: error };
  // Node quotes a proxy's URL, with its password.
  return complaintIn({ code, message }).words.replaceAll(/\/\/[^\s/]*@/g, '//');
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
