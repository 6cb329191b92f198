/** `#pool` on Node. */
import { StringDecoder } from 'node:string_decoder';
import Pool from 'undici/lib/dispatcher/pool.js';
import type { Transport } from './transport.ts';

// The pool is imported by its own path, since the whole of undici takes three times as long to load.
// undici unreferences idle sockets, so a pool never keeps the process alive.
const pools = new Map<string, Pool>();

// The engine has the timers. A connection outlives an ordinary tool call, unless the server says that it won't.
const POOL_OPTIONS = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 30_000 };

const withoutKeepAlive = new Set<string>();

/** llama.cpp offers to keep a connection, and closes it after the stream. A request sent meanwhile would be lost. */
function stopKeepingAlive(origin: string): void {
  if (withoutKeepAlive.has(origin)) return;
  withoutKeepAlive.add(origin);
  pools.get(origin)?.close(() => {});
  pools.set(origin, new Pool(origin, { ...POOL_OPTIONS, pipelining: 0 }));
}

export const sendByPool: Transport | undefined = ({ url, headers }, body, receiver) => {
  const { origin } = url;
  let pool = pools.get(origin);
  if (!pool) pools.set(origin, (pool = new Pool(origin, POOL_OPTIONS)));
  const decoder = new StringDecoder();
  pool.dispatch(
    { method: body ? 'POST' : 'GET', path: url.pathname + url.search, headers, body },
    {
      onRequestStart: (controller) => receiver.connected(() => controller.abort(new Error('closed'))),
      onResponseStart(_, status, responseHeaders) {
        if (responseHeaders.server === 'llama.cpp') stopKeepingAlive(origin);
        receiver.started(status, responseHeaders);
      },
      onResponseData: (_, chunk) => receiver.received(decoder.write(chunk)),
      onResponseEnd: () => receiver.ended(),
      onResponseError: (_, error) => receiver.lost(error),
    },
  );
};
