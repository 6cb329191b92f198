/** How long an idle connection is kept, so that it outlives an ordinary tool call. */
export const IDLE_MS = 30_000;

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

/**
 * Sends once: no retry, no timeout on the response, and no redirect, which would take the key elsewhere.
 * With a body it is a POST, and without one a GET.
 */
export type Transport = (endpoint: Endpoint, body: Uint8Array | undefined, receiver: Receiver) => void;
