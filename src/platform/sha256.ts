/** `#sha256` on Node, Bun and Deno. */
import { builtin } from './builtin.ts';

export function sha256(text: string): Uint8Array {
  const crypto = builtin('node:crypto');
  if (!crypto) throw new Error('turnwright was bundled for Node, and this runtime has no node:crypto');
  return crypto.createHash('sha256').update(text).digest();
}
