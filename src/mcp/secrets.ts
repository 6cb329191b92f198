import { PLACEHOLDER } from './variables.ts';

/** Masking anything shorter would only garble messages. */
const SHORTEST_SECRET = 8;
/** A shorter one, such as the password `postgres`, may be an ordinary word in a result. */
const SHORTEST_CREDENTIAL = 16;
const NAMES_A_CREDENTIAL = /(key|token|secret|password|authorization|cookie|[_-]pat)$/i;
/** `sk-...`, `sk-ab…yz`, `xxxx` or `ghp_****`. */
const MASKED = /^[\w-]{0,20}(\.{3,}|…)\w{0,6}$|^([a-z\d]{1,10}[_-]){0,3}[x*•]{3}[x*•_-]*$/i;
const SCHEME = /^\s*(Bearer|Basic|DPoP|Token)(\s|$)/i;
const TOKENS_KEPT = 16;

interface Secret {
  name: string;
  value: string;
}

/** The values given to one server that may be keys. Servers quote the keys that they refuse. */
export class Secrets {
  readonly #configured: Secret[] = [];
  #tokens: Secret[] = [];

  add(name: string, value: string): void {
    this.#configured.unshift(secretOf(name, value));
  }

  /** An auth provider can make any number, so only the latest are kept. */
  addToken(authorization: string): void {
    const token = secretOf('Authorization', authorization);
    this.#tokens = [token, ...this.#tokens.filter(({ value }) => value !== token.value)].slice(0, TOKENS_KEPT);
  }

  /** For errors: puts its name in place of each value. */
  maskAll(text: string): string {
    return this.#mask(text, (_, value) => value.length >= SHORTEST_SECRET);
  }

  /** For results, in which a configured path or address is data. */
  maskCredentials(text: string): string {
    return this.#mask(text, (name, value) => value.length >= SHORTEST_CREDENTIAL && NAMES_A_CREDENTIAL.test(name));
  }

  #mask(text: string, isMasked: (name: string, value: string) => boolean): string {
    return [...this.#configured, ...this.#tokens]
      .filter(({ name, value }) => isMasked(name, value))
      .sort((a, b) => b.value.length - a.value.length)
      .reduce((masked, { name, value }) => masked.replaceAll(value, () => `[${name}]`), text);
  }
}

/** Why a credential can't be a real one, if it can't. Any other setting may be anything. */
export function flawIn(name: string, given: string): 'empty' | 'a placeholder' | undefined {
  if (!NAMES_A_CREDENTIAL.test(name)) return undefined;
  const value = (/authorization$/i.test(name) ? given.replace(SCHEME, '') : given).trim();
  if (!value) return 'empty';
  return MASKED.test(value) || PLACEHOLDER.test(value) ? 'a placeholder' : undefined;
}

function secretOf(name: string, value: string): Secret {
  return { name, value: value.replace(/^(Bearer|Basic|DPoP) /i, '') };
}
