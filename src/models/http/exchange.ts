import { createParser } from 'eventsource-parser';
import { parseJson } from '../../messages/json.ts';
import { RESPONSE_LIMITS } from '../../messages/limits.ts';
import { ModelError } from '../model-error.ts';
import type { ResponseEnd } from '../model.ts';
import { culpritsOf } from './culprits.ts';
import { connectionError, requestIdIn, statusError, withFacts, withoutSecrets } from './errors.ts';
import type { LocalServerWatch } from './local-servers.ts';
import { send } from './send.ts';
import type { Endpoint, Receiver, ResponseHeaders } from './transport.ts';

/** Turns one dialect's events into a response. */
export interface ResponseReader {
  /** Takes one event's data. Returns true if no event should follow it. */
  read(data: string): boolean;
  /** Called once, when no more will come. Returns nothing unless a stop reason arrived. */
  end(): ResponseEnd | undefined;
}

/** A stream may begin with one. The parser would take it for part of a field's name, and pass over that line. */
const BYTE_ORDER_MARK = /^\uFEFF/;

const MAX_ERROR_BODY = 64 * 1024;

/** The parser limits an event's characters, but each line costs it far more memory than the one character it counts. */
const MAX_EVENT_LINES = 100_000;

/** How long to wait, after the last event, for the HTTP response to end so that its connection can be used again. */
const LINGER_MS = 250;

function tooLarge(limit = `${RESPONSE_LIMITS.characters} characters`): ModelError {
  return new ModelError('fatal', `The response passed the limit of ${limit}`);
}

/** Returns a counter for the characters that a reader keeps and its sink doesn't count. It throws past the limit. */
export function keptCounter(): (characters: number) => void {
  let kept = 0;
  return (characters) => {
    kept += characters;
    if (kept > RESPONSE_LIMITS.characters) throw tooLarge();
  };
}

/** One request and its response. It settles once, and lets go of its connection when it does. */
export class Exchange implements Receiver {
  readonly #endpoint: Endpoint;
  readonly #sink: LocalServerWatch;
  readonly #reader: ResponseReader;
  readonly #resolve: (end: ResponseEnd) => void;
  readonly #reject: (error: ModelError) => void;
  readonly #parser = createParser({
    maxBufferSize: RESPONSE_LIMITS.characters,
    onEvent: ({ data }) => {
      this.#lines = undefined;
      if (this.#settled || this.#linger || !data) return;
      if (this.#events++ === 0) this.#sink.identify(this.#headers, data);
      if (this.#reader.read(data)) this.#linger = setTimeout(() => this.#finish(), LINGER_MS);
    },
    onError: ({ type }) => {
      if (type === 'max-buffer-size-exceeded') throw tooLarge();
    },
  });
  #body: Uint8Array | undefined;
  #headers: ResponseHeaders = {};
  #settled = false;
  #isAtStart = true;
  #events = 0;
  /** The lines in the reads that have come since the last one with an event. */
  #lines: number | undefined;
  #abort: (() => void) | undefined;
  #linger: ReturnType<typeof setTimeout> | undefined;
  /** Set when the answer is no event stream. */
  #refusal: { status: number; body: string } | undefined;

  constructor(
    endpoint: Endpoint,
    sink: LocalServerWatch,
    reader: ResponseReader,
    resolve: (end: ResponseEnd) => void,
    reject: (error: ModelError) => void,
  ) {
    this.#endpoint = endpoint;
    this.#sink = sink;
    this.#reader = reader;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  send(body: Uint8Array): void {
    this.#sink.alive?.();
    this.#body = body;
    send(this.#endpoint, body, this);
  }

  connected(abort: () => void): void {
    if (this.#settled) abort();
    else this.#abort = abort;
  }

  started(status: number, headers: ResponseHeaders): void {
    this.#sink.alive?.();
    this.#headers = headers;
    const isDocument = /\/(json|html)/.test(String(headers['content-type']));
    if (status >= 300 || isDocument) this.#refusal = { status, body: '' };
  }

  received(text: string): void {
    if (this.#settled) return;
    this.#sink.alive?.();
    if (this.#refusal) {
      this.#refusal.body += text.slice(0, MAX_ERROR_BODY);
      if (this.#refusal.body.length >= MAX_ERROR_BODY) this.#finish();
      return;
    }
    try {
      this.#lines ??= 0;
      this.#parser.feed(this.#isAtStart ? text.replace(BYTE_ORDER_MARK, '') : text);
      this.#isAtStart &&= !text;
      if (this.#lines !== undefined) this.#lines += text.match(/[\r\n]+/g)?.length ?? 0;
      if (this.#lines > MAX_EVENT_LINES) throw tooLarge(`${MAX_EVENT_LINES} lines in one event`);
    } catch (error) {
      this.#fail(error);
    }
  }

  ended(): void {
    this.#abort = undefined;
    this.#finish();
  }

  lost(error: unknown): void {
    this.#abort = undefined;
    if (!this.#settled) this.#finish(connectionError(error, this.#endpoint));
  }

  close(): void {
    if (!this.#settled) this.#fail(new ModelError('fatal', 'The request was closed before its response ended'));
  }

  #finish(loss?: ModelError): void {
    if (this.#settled) return;
    try {
      if (this.#refusal) throw statusError(this.#refusal.status, this.#headers, this.#refusal.body);
      const end = this.#reader.end();
      if (!end) throw loss ?? new ModelError('transient', 'The response ended with no stop reason');
      this.#settle();
      this.#resolve(end);
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(thrown: unknown): void {
    this.#settle();
    // Anything else was thrown by reading an event, and its message may quote that event.
    const error =
      thrown instanceof ModelError ? thrown : new ModelError('transient', 'The provider sent a malformed event');
    const requestId = error.requestId ?? requestIdIn(this.#headers);
    const culprits = culpritsOf(error, () => parseJson(new TextDecoder().decode(this.#body)));
    this.#reject(withoutSecrets(withFacts(error, { requestId, culprits }), this.#endpoint));
  }

  #settle(): void {
    this.#settled = true;
    clearTimeout(this.#linger);
    this.#abort?.();
  }
}
