import { type ModelError, withDetail } from './model-error.ts';

const WORD = /[\w~+/=*-]+/g;
const BEARER = /\bBearer [\w.~+/=*-]{8,}/g;
const LOOKS_LIKE_A_KEY = /\bsk-|\bAIza|^(?=.*\d).{16}/;
/** A word, a number such as a status, or an error code. */
const PLAIN =
  /^([A-Za-z][a-z]{0,14}|[A-Z]{1,15}|\d{1,3}|([a-z]{1,15}_)+[a-z]{1,15}|([A-Z]{1,15}_)+[A-Z]{1,15}|x-api-key)$/;
const MAX_DETAIL = 2000;

/**
 * For adapters that are never told the key: whatever looks like one is masked. Servers quote the credentials that they
 * refuse, whatever those look like, so from such an answer only plain words are kept.
 */
export function withoutKeys(error: ModelError, modelId: string, headers: object = {}): ModelError {
  const { detail, status } = error;
  if (!detail) return error;
  const refused = status === 401 || status === 403 || /authenticat|api.key/i.test(detail);
  const sent = new Set(Object.values(headers).flatMap((value) => String(value).match(WORD) ?? []));
  const isKey = (word: string): boolean =>
    (word.length > 7 && sent.has(word)) || (refused ? !PLAIN.test(word) : LOOKS_LIKE_A_KEY.test(word));
  const masked = detail
    .replace(BEARER, 'Bearer [key]')
    .replace(WORD, (word) => (isKey(word) && !modelId.includes(word) ? '[key]' : word));
  return withDetail(error, masked.slice(0, MAX_DETAIL).toWellFormed());
}
