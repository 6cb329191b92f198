/**
 * undici takes a fifth less CPU than `node:http` over a turn, but loading it would add a fifth to a cold start. So a
 * process begins on `node:http`, and moves once it has read enough to be taken for a long-lived one.
 */
import { isUntouched } from './node-settings.ts';
import type { Transport } from './transport.ts';

declare const WebAssembly: { Memory: new (size: { initial: number }) => object };

const BUSY_BYTES = 256 * 1024;

let bytesRead = 0;
let loading: Promise<unknown> | undefined;
let pool: Transport | undefined;

export function countRead(url: URL, bytes: number): void {
  if (loading || (bytesRead += bytes) < BUSY_BYTES || !isUntouched(url)) return;
  // A process that can't have the pool stays as it is.
  loading = loadPool().catch(() => {});
}

/** undici can't be loaded from some ESM bundles. Its parser is WebAssembly, which it would miss only in mid-request. */
async function loadPool(): Promise<void> {
  // It throws under `--jitless`, and under a limit on address space.
  new WebAssembly.Memory({ initial: 0 });
  pool = (await import('#pool')).sendByPool;
}

/** The pool knows nothing of the host's settings for `node:http`, so it is used only while there are none. */
export function poolFor(url: URL): Transport | undefined {
  return pool && isUntouched(url) ? pool : undefined;
}
