/** Reads an error's body, in any of the shapes that servers give it. */
import { isJsonObject, type JsonObject, parseJson } from '../../messages/json.ts';

/** What a server says is wrong. Only fields that explain are read, since others can repeat the prompt. */
export interface Complaint {
  /** Its own sentence. */
  message: string;
  /** The sentence, with its code before it and the places that it points at after it. */
  words: string;
  code: string | undefined;
  /** The field of the request that it blames. */
  param: string | undefined;
  status: number | undefined;
  requestId: string | undefined;
  retryAfterMs: number | undefined;
}

/** The status that an error's type or code stands for. */
const STATUS_OF_NAME = new Map<unknown, number>([
  ['invalid_request_error', 400],
  ['invalid_prompt', 400],
  ['authentication_error', 401],
  ['billing_error', 402],
  ['permission_error', 403],
  ['not_found_error', 404],
  ['request_too_large', 413],
  ['rate_limit_error', 429],
  ['rate_limit_exceeded', 429],
  ['insufficient_quota', 429],
  ['api_error', 500],
  ['server_error', 500],
  ['timeout_error', 504],
  ['overloaded_error', 529],
]);

export function complaintIn(payload: unknown): Complaint {
  const outer = errorIn(payload);
  // OpenRouter passes on the answer of the provider behind it, under a sentence of its own that says nothing.
  const { raw } = fieldsOf(outer.metadata);
  const inner = errorIn(typeof raw === 'string' ? (parseJson(raw) ?? raw) : raw);
  const error = { ...outer, ...inner };
  const { error_code: stableCode, paths } = fieldsOf(error.details);
  const name = [stableCode, error.code, error.type].find((each) => each && typeof each === 'string');
  const message = sentenceOf(error.message ?? error.detail);
  const words = [name, inner.message && sentenceOf(outer.message), message].filter((part) => part).join(': ');
  return {
    message,
    words: Array.isArray(paths) ? `${words} (${paths.join(', ')})` : words,
    code: nameIn(stableCode) ?? nameIn(error.code),
    param: typeof error.param === 'string' ? error.param : undefined,
    status: statusOf(outer),
    requestId: nameIn(fieldsOf(payload).request_id),
    retryAfterMs: waitIn(error.details),
  };
}

/** A code or an id is shown unmasked, so it must be no more than that. */
export function nameIn(value: unknown): string | undefined {
  return typeof value === 'string' && /^[\w.:-]{1,128}$/.test(value) ? value : undefined;
}

function fieldsOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** Gemini puts its error in a list, and Ollama's is a string. */
function errorIn(payload: unknown): JsonObject {
  const [first] = [payload].flat();
  const error = fieldsOf(first).error || first;
  return typeof error === 'string' ? { message: error } : fieldsOf(error);
}

/** Mistral's message, and a Python server's detail, can be a list of the fields that failed validation. */
function sentenceOf(message: unknown): string {
  const problems = [fieldsOf(message).detail ?? message ?? []].flat().map((problem) => {
    if (typeof problem === 'string') return problem;
    const { loc, msg } = fieldsOf(problem);
    return Array.isArray(loc) ? `${loc.join('.')}: ${String(msg)}` : JSON.stringify(problem);
  });
  return problems.join('; ');
}

function statusOf({ code, status_code: statusCode, status, type }: JsonObject): number | undefined {
  const stated = [statusCode, status, code].map(Number).find((number) => number >= 400 && number < 600);
  return stated ?? STATUS_OF_NAME.get(type) ?? STATUS_OF_NAME.get(code);
}

/** Gemini's wait, such as `34s`. */
function waitIn(details: unknown): number | undefined {
  const waits = [details].flat().map((detail) => Number.parseFloat(String(fieldsOf(detail).retryDelay)) * 1000);
  return waits.find((wait) => wait >= 0);
}
