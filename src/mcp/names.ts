import { createHash } from 'node:crypto';

/** OpenAI's limit, which is the strictest. */
const LONGEST_NAME = 64;
const HASH_LENGTH = 8;
const SERVER_SHARE = 16;

/** It begins with a letter, as Gemini asks, and leaves no doubt about which `__` ends it. */
const PLAIN_SERVER = /^[a-z][a-z\d-]*(_[a-z\d-]+)*$/i;

/**
 * The name that the model sees: `server__tool`, or a legal likeness of it that ends in a hash of the two.
 * It depends on no other tool, so a name in a history or an approval list never comes to mean something else.
 */
export function exposedName(server: string, tool: string): string {
  const plain = `${server}__${tool}`;
  if (PLAIN_SERVER.test(server) && /^[\w-]+$/.test(tool) && plain.length <= LONGEST_NAME) return plain;
  const hash = createHash('sha256')
    .update(JSON.stringify([server, tool]))
    .digest('hex');
  return `${likenessOf(server, tool).slice(0, LONGEST_NAME - HASH_LENGTH - 1)}_${hash.slice(0, HASH_LENGTH)}`;
}

/** Whether one of a server's tools could have this name. */
export function mayBelongTo(server: string, name: string): boolean {
  return name.startsWith(`${server}__`) || name.startsWith(likenessOf(server, ''));
}

function likenessOf(server: string, tool: string): string {
  return `${server.slice(0, SERVER_SHARE)}__${tool}`.replace(/[^\w-]/g, '_').replace(/^[\d-]/, '_$&');
}
