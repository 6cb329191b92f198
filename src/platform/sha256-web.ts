/** `#sha256` elsewhere. The web's own is asynchronous, and missing from a page that is served without TLS. */
import { hash } from 'fast-sha256';

export function sha256(text: string): Uint8Array {
  return hash(new TextEncoder().encode(text));
}
