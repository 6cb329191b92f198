import { builtin } from './builtin.ts';

/** Node itself, and not one of the runtimes that imitate its modules. */
export const isNode =
  builtin('node:async_hooks') !== undefined &&
  !/^(Bun|Deno|Cloudflare)/.test((globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent ?? '');

/** A page or one of its workers. */
export const isBrowser = 'document' in globalThis || 'importScripts' in globalThis;
