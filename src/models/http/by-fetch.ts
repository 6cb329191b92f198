import { redirectError, setupError } from './errors.ts';
import type { Receiver, Transport } from './transport.ts';

/** Bun would give up on a response that is silent for five minutes. The engine has the timers. */
const NO_TIMEOUT = 'Bun' in globalThis ? { timeout: false } : {};

export const sendByFetch: Transport = ({ url, headers, fetch: send = globalThis.fetch }, body, receiver) => {
  if (typeof send !== 'function') throw new Error('this runtime has no fetch; pass one as the fetch option');
  const controller = new AbortController();
  const { signal } = controller;
  const request: RequestInit = {
    method: body ? 'POST' : 'GET',
    // llama.cpp offers to keep a connection and then closes it, which `fetch` finds out only with its next request.
    // Without TLS a new one costs little.
    headers: { ...(url.protocol === 'http:' && { connection: 'close' }), ...headers },
    body: body && new TextDecoder().decode(body),
    redirect: 'manual',
    signal,
    ...NO_TIMEOUT,
  };
  receiver.connected(() => controller.abort());
  receive(() => send(url.href, request), signal, receiver).catch((error: unknown) => receiver.lost(error));
};

async function receive(ask: () => Promise<Response>, signal: AbortSignal, receiver: Receiver): Promise<void> {
  const response = await ask();
  if (typeof response?.status !== 'number') throw setupError(new Error('fetch did not return a Response'));
  // A browser hides a redirect's status.
  if (response.type === 'opaqueredirect') throw redirectError();
  receiver.started(response.status, Object.fromEntries(response.headers));
  const decoder = new TextDecoder();
  for await (const chunk of response.body ? chunksOf(response.body) : []) {
    if (signal.aborted) return;
    receiver.received(decoder.decode(chunk, { stream: true }));
  }
  receiver.ended();
}

/** Safari can't iterate over a stream, and the body that node-fetch gives has no reader. */
function chunksOf(body: ReadableStream<Uint8Array>): AsyncIterable<Uint8Array> {
  if (Symbol.asyncIterator in (body as object)) return body;
  const reader = body.getReader();
  return { [Symbol.asyncIterator]: () => ({ next: () => reader.read() as Promise<IteratorResult<Uint8Array>> }) };
}
