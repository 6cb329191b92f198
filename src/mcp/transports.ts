import { setTimeout as sleep } from 'node:timers/promises';
import {
  INTERNAL_ERROR,
  isJSONRPCRequest,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import type { Transport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { HttpServer, StdioServer } from './config.ts';
import { descendantsOf, signalEach } from './processes.ts';

/** The client keeps this limit over stdio, and none over HTTP. */
const MOST_BYTES = STDIO_DEFAULT_MAX_BUFFER_SIZE;
/** How both transports' errors name that limit. */
export const OVER_THE_LIMIT = `exceeded maximum size of ${MOST_BYTES} bytes`;
const GRACE_MS = 2000;

async function boundedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      if ((bytes += chunk.length) > MOST_BYTES) throw new Error(OVER_THE_LIMIT);
      output.enqueue(chunk);
    },
  });
  return response.body ? new Response(response.body.pipeThrough(counter), response) : response;
}

export function overHttp({ url, headers }: HttpServer): Transport {
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: boundedFetch });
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

export function overStdio({ command, args = [], env, cwd }: StdioServer, onStderr: (text: string) => void): Transport {
  const transport = new StdioClientTransport({ command, args: [...args], env, cwd, stderr: 'pipe' });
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
