/**
 * undici takes a fifth less CPU than `node:http` over a turn, but loading it would add a fifth to a cold start. So a
 * process begins on `node:http`, and moves once it has read enough to be taken for a long-lived one.
 */
import { isUntouched } from './node-settings.ts';
import type { Transport } from './transport.ts';

const BUSY_BYTES = 256 * 1024;

let bytesRead = 0;
let loading: Promise<unknown> | undefined;
let pool: Transport | undefined;

export function countRead(url: URL, bytes: number): void {
  if (loading || (bytesRead += bytes) < BUSY_BYTES || !isUntouched(url)) return;
  // undici can't be loaded from some ESM bundles, which then stay as they are.
  loading = import('#pool').then(({ sendByPool }) => (pool = sendByPool)).catch(() => {});
}

/** The pool knows nothing of the host's settings for `node:http`, so it is used only while there are none. */
export function poolFor(url: URL): Transport | undefined {
  return pool && isUntouched(url) ? pool : undefined;
}
