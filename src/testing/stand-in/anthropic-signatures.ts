import { createHash } from 'node:crypto';
import type { JsonObject } from '../../messages/json.ts';
import { isThinking, type MessagesRequest } from './anthropic-request.ts';
import { demand } from './dialect.ts';

// A signature is a digest of its thinking, of the signature before it in the same response, and of everything that
// preceded that response. It needs no secret and no memory, so it still holds against a stand-in started later.

const SIGNED = 'standin+';

function digest(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('base64');
}

/** Cache markers, how arguments are streamed and the order of a block's fields are taken not to reach the model. */
export function asRead(part: JsonObject): unknown {
  return Object.entries(part)
    .filter(([field]) => field !== 'cache_control' && field !== 'eager_input_streaming')
    .sort(([a], [b]) => (a < b ? -1 : 1));
}

/** The digest of all that precedes each message, and then of the whole request. */
export function prefixesOf({ system, tools, messages }: MessagesRequest): string[] {
  let prefix = digest(system.map(asRead), tools.map(asRead));
  const prefixes = [prefix];
  for (const { role, content } of messages) {
    for (const block of content) prefix = digest(prefix, role, asRead(block));
    prefixes.push(prefix);
  }
  return prefixes;
}

/** Signs the thinking of one response, in order. */
export function signerAfter(prefix: unknown): (thinking: unknown) => string {
  let last = prefix;
  return (thinking) => (last = SIGNED + digest(last, thinking));
}

export function checkSignatures(request: MessagesRequest): void {
  if (!request.messages.some(({ content }) => content.some(isThinking))) return;
  const prefixes = prefixesOf(request);
  for (const [index, { content }] of request.messages.entries()) {
    const sign = signerAfter(prefixes[index]);
    for (const { type, thinking, signature, data } of content.filter(isThinking)) {
      // A script may give redacted thinking data of its own, which nothing can verify.
      if (type === 'redacted_thinking' && !String(data).startsWith(SIGNED)) continue;
      demand(
        (signature ?? data) === sign(thinking ?? ''),
        `messages.${index}: invalid signature in a ${type} block: it, or something before it, has changed`,
      );
    }
  }
}
