export interface Endpoint {
  url: URL;
  /** By lower-case name. They hold the key. */
  headers: Record<string, string>;
  fetch: typeof fetch | undefined;
}

export type ResponseHeaders = Record<string, string | string[] | undefined>;

/** Takes one HTTP response as it arrives. No method throws. */
export interface Receiver {
  /** Gives the means to abort the request. If it is called from in here, nothing is sent. */
  connected(abort: () => void): void;
  started(status: number, headers: ResponseHeaders): void;
  received(text: string): void;
  ended(): void;
  lost(error: unknown): void;
}

/** Posts once: no retry, no timeout on the response, and no redirect, which would take the key elsewhere. */
export type Transport = (endpoint: Endpoint, body: Uint8Array, receiver: Receiver) => void;

let pooled: Transport | undefined;

export const post: Transport = (endpoint, body, receiver) => {
  const lost = (error: unknown): void => receiver.lost(error);
  if (endpoint.fetch) postByFetch(endpoint.fetch, endpoint, body, receiver).catch(lost);
  else if (pooled) pooled(endpoint, body, receiver);
  else import('./pool.ts').then(({ postByPool }) => (pooled = postByPool)(endpoint, body, receiver)).catch(lost);
};

async function postByFetch(
  send: typeof fetch,
  { url, headers }: Endpoint,
  bytes: Uint8Array,
  receiver: Receiver,
): Promise<void> {
  const controller = new AbortController();
  const { signal } = controller;
  receiver.connected(() => controller.abort());
  const decoder = new TextDecoder();
  const body = decoder.decode(bytes);
  const response = await send(url.href, { method: 'POST', headers: { ...headers }, body, redirect: 'manual', signal });
  receiver.started(response.status, Object.fromEntries(response.headers));
  for await (const chunk of response.body ?? []) {
    if (signal.aborted) return;
    receiver.received(decoder.decode(chunk, { stream: true }));
  }
  receiver.ended();
}
