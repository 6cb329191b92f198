import { setTimeout as sleep } from 'node:timers/promises';
import {
  INTERNAL_ERROR,
  isJSONRPCRequest,
  isJSONRPCResponse,
  SSEClientTransport,
  SseError,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import type { FetchLike, Transport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { HttpAddress, StdioAddress } from './config.ts';
import { descendantsOf, signalEach } from './processes.ts';
import type { Secrets } from './secrets.ts';

/** The client keeps this limit over stdio, and none over HTTP. */
export const MOST_BYTES = STDIO_DEFAULT_MAX_BUFFER_SIZE;
/** How both transports' errors name that limit. */
export const OVER_THE_LIMIT = `exceeded maximum size of ${MOST_BYTES} bytes`;
const GRACE_MS = 2000;
const MOST_UNSENT_ANSWERS = 1000;

/** A fetch that bounds each message, and learns the tokens that an auth provider sends. */
function fetchFor(secrets: Secrets): FetchLike {
  return async (url, init = {}) => {
    const authorization = new Headers(init.headers).get('authorization');
    if (authorization) secrets.addToken(authorization);
    const response = await fetch(url, init);
    // This stream lasts as long as the session, so the limit is for each of its events.
    const endless =
      init.method !== 'POST' && response.ok && /event-stream/.test(response.headers.get('content-type') ?? '');
    let bytes = 0;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, output) {
        if ((bytes += chunk.length) > MOST_BYTES) throw new Error(OVER_THE_LIMIT);
        if (endless && /\n\r?\n/.test(Buffer.from(chunk).toString('latin1'))) bytes = 0;
        output.enqueue(chunk);
      },
    });
    return response.body ? new Response(response.body.pipeThrough(counter), response) : response;
  };
}

/** A server may ask faster than it reads, as by endless pings. Answers go one at a time, and past a limit are dropped. */
export function withBoundedAnswers(transport: Transport): Transport {
  const send = transport.send.bind(transport);
  let last = Promise.resolve();
  let unsent = 0;
  transport.send = async (message, options) => {
    if (!isJSONRPCResponse(message)) return send(message, options);
    if (unsent >= MOST_UNSENT_ANSWERS) return;
    unsent++;
    const next = (): Promise<void> => send(message, options).finally(() => unsent--);
    return (last = last.then(next, next));
  };
  return transport;
}

export function overSse({ url, headers, authProvider }: HttpAddress, secrets: Secrets): Transport {
  const transport = new SSEClientTransport(new URL(url), {
    requestInit: { headers },
    authProvider,
    fetch: fetchFor(secrets),
  });
  // The stream is the session. The client would reopen it, and go on waiting for answers in one that was never set up.
  transport.onerror = (error) => {
    if (error instanceof SseError) queueMicrotask(() => void transport.close());
  };
  return transport;
}

export function overHttp({ url, headers, authProvider }: HttpAddress, secrets: Secrets): Transport {
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    authProvider,
    fetch: fetchFor(secrets),
  });
  const send = transport.send.bind(transport);
  // The client would go on waiting for an answer whose stream is gone. It ignores this one if the real one came.
  transport.send = (message, options) => {
    if (!isJSONRPCRequest(message) || message.method !== 'tools/call') return send(message, options);
    const error = { code: INTERNAL_ERROR, message: 'The connection was lost before the server answered' };
    const onRequestStreamEnd = (): void => transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return send(message, { ...options, onRequestStreamEnd });
  };
  return transport;
}

export function overStdio(address: StdioAddress, onStderr: (text: string) => void): Transport {
  const transport = new StdioClientTransport({ ...address, stderr: 'pipe' });
  const decoder = new TextDecoder();
  transport.stderr?.on('data', (bytes: Uint8Array) => onStderr(decoder.decode(bytes, { stream: true })));
  let ended = false;
  const ending = new Promise<void>((resolve) => (transport.onclose = () => ((ended = true), resolve())));
  const closeChild = transport.close.bind(transport);
  // The client signals only its own child. Behind a launcher such as `npx`, the server could live on and hold the pipes.
  const close = async (): Promise<void> => {
    const descendants = transport.pid === null ? [] : await descendantsOf(transport.pid);
    await closeChild();
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      if (ended || descendants.length === 0) return;
      signalEach(descendants, signal);
      await Promise.race([ending, sleep(GRACE_MS, 0, { ref: false })]);
    }
  };
  // Only the first `close` waits for the process to end, and after a failed start the client doesn't await its own.
  let closed: Promise<void> | undefined;
  transport.close = () => (closed ??= close());
  return transport;
}
