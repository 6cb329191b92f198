/** `#pool` on Node. */
import { StringDecoder } from 'node:string_decoder';
import Pool from 'undici/lib/dispatcher/pool.js';
import { IDLE_MS } from './transport.ts';
import type { Transport } from './transport.ts';

// The pool is imported by its own path, since the whole of undici takes three times as long to load.
// undici unreferences idle sockets, so a pool never keeps the process alive.
const pools = new Map<string, Pool>();

// The engine has the timers. A connection outlives an ordinary tool call, unless the server says that it won't.
const POOL_OPTIONS = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: IDLE_MS };

const withoutKeepAlive = new Set<string>();

/** llama.cpp offers to keep a connection, and closes it after the stream. A request sent meanwhile would be lost. */
function stopKeepingAlive(origin: string): void {
  if (withoutKeepAlive.has(origin)) return;
  withoutKeepAlive.add(origin);
  retire(origin);
}

/** Closes an origin's connections as their responses end. Later requests get new ones. */
function retire(origin: string): void {
  pools.get(origin)?.close(() => {});
  pools.delete(origin);
}

function poolOf(origin: string): Pool {
  let pool = pools.get(origin);
  if (!pool) {
    pool = new Pool(origin, { ...POOL_OPTIONS, pipelining: withoutKeepAlive.has(origin) ? 0 : 1 });
    pools.set(origin, pool);
  }
  return pool;
}

export const sendByPool: Transport | undefined = ({ url, headers }, body, receiver) => {
  const { origin } = url;
  const decoder = new StringDecoder();
  poolOf(origin).dispatch(
    { method: body ? 'POST' : 'GET', path: url.pathname + url.search, headers, body },
    {
      onRequestStart: (controller) => receiver.connected(() => controller.abort(new Error('closed'))),
      onResponseStart(_, status, responseHeaders) {
        if (responseHeaders.server === 'llama.cpp') stopKeepingAlive(origin);
        // A server may refuse a request that it will never read to its end, and undici would go on writing it.
        if (status >= 300) retire(origin);
        receiver.started(status, responseHeaders);
      },
      onResponseData: (_, chunk) => receiver.received(decoder.write(chunk)),
      onResponseEnd: () => receiver.ended(),
      onResponseError: (_, error) => receiver.lost(error),
    },
  );
};
