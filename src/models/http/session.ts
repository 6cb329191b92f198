import type { Message } from '../../messages/messages.ts';
import type { TagOrigin } from '../../messages/reasoning/blocks.ts';
import { LeftOvers } from '../left-overs.ts';
import type { ModelContext, ModelSession, ResponseEnd, ResponseSink } from '../model.ts';
import { withReasoningTags } from '../reasoning-tags.ts';
import { RequestBody } from './body.ts';
import { Exchange, type ResponseReader } from './exchange.ts';
import { LocalServerWatch, windowOf } from './local-servers.ts';
import type { Endpoint } from './transport.ts';

/** How one API's requests are written and its responses read. */
export interface WireFormat {
  /** The field that holds the history, if it isn't `messages`. */
  list?: string;
  /** Every other field of a request. */
  head(context: ModelContext): object;
  /** Returns what adds each message to this body, in order. */
  writer(body: RequestBody, context: ModelContext): (message: Message) => void;
  reader: (sink: ResponseSink, context: ModelContext) => ResponseReader;
  /** For a format that sends reasoning back in the tags that it came in. */
  tagOrigin?: TagOrigin;
  /** In this format llama.cpp calls every response complete. */
  hidesCuts?: boolean;
  /** Returns a session's `respond`, for a format that doesn't always send the whole history. */
  responder?: (session: OpenSession) => ModelSession['respond'];
}

/** What a format's `responder` is given of a session. */
export interface OpenSession {
  /** The format's `head`, as JSON. */
  readonly head: string;
  /** All so far. The list only grows. */
  readonly messages: readonly Message[];
  readonly closed: boolean;
  /** The server is one that only imitates the API, as far as its responses have shown. */
  readonly isImitated: boolean;
  /** The body that holds every message. */
  whole(): RequestBody;
  /** Makes one request. */
  send(body: Uint8Array, sink: ResponseSink, reader: WireFormat['reader']): Promise<ResponseEnd>;
}

/** A request's bytes, and what they were made from. */
interface Encoded {
  head: string;
  system: string | undefined;
  messages: Message[];
  body: RequestBody;
  write: (message: Message) => void;
}

/** Returns a model's `open`. The endpoint, and so the key, is held by this closure alone. */
export function sessionsOver(endpoint: Endpoint, format: WireFormat): (context: ModelContext) => ModelSession {
  const leftOvers = new LeftOvers<Encoded>();
  return withReasoningTags((context) => new HttpSession(endpoint, format, leftOvers, context), format.tagOrigin);
}

class HttpSession implements ModelSession, OpenSession {
  readonly head: string;
  readonly messages: Message[];
  readonly respond: ModelSession['respond'];
  closed = false;
  isImitated = false;
  readonly #context: ModelContext;
  readonly #endpoint: Endpoint;
  readonly #format: WireFormat;
  readonly #leftOvers: LeftOvers<Encoded>;
  #encoded: Encoded | undefined;
  #exchange: Exchange | undefined;
  #lookup: AbortController | undefined;

  constructor(endpoint: Endpoint, format: WireFormat, leftOvers: LeftOvers<Encoded>, context: ModelContext) {
    this.#endpoint = endpoint;
    this.#format = format;
    this.#leftOvers = leftOvers;
    this.#context = context;
    this.head = JSON.stringify(format.head(context));
    this.messages = context.messages.slice();
    this.respond = format.responder?.(this) ?? (async (sink) => this.send(this.whole().view(), sink, format.reader));
  }

  extend(messages: readonly Message[]): boolean {
    if (!this.closed) for (const message of messages) this.messages.push(message);
    return !this.closed;
  }

  /** A message is encoded only once a request needs it, which a turn's last response may never be. */
  whole(): RequestBody {
    const encoded = (this.#encoded ??= this.#startEncoding());
    for (const message of this.messages.slice(encoded.messages.length)) {
      encoded.write(message);
      encoded.messages.push(message);
    }
    return encoded.body;
  }

  async send(body: Uint8Array, sink: ResponseSink, reader: WireFormat['reader']): Promise<ResponseEnd> {
    const watch = new LocalServerWatch(sink);
    const end = await new Promise<ResponseEnd>((resolve, reject) => {
      this.#exchange = new Exchange(this.#endpoint, watch, reader(watch, this.#context), resolve, reject);
      if (this.closed) this.#exchange.close();
      else this.#exchange.send(body);
    });
    if (!watch.server || this.closed) return end;
    this.isImitated = true;
    const mustAsk = this.#format.hidesCuts && watch.server === 'llama.cpp';
    const window = mustAsk ? await windowOf(this.#endpoint, (this.#lookup = new AbortController()).signal) : undefined;
    return watch.amend(end, this.#context.tools.length > 0, window);
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.#exchange?.close();
    this.#lookup?.abort();
    if (this.#encoded) this.#leftOvers.leave(this.#encoded);
    // It is the next session's from here on.
    this.#encoded = undefined;
  }

  #startEncoding(): Encoded {
    const { head } = this;
    const { system } = this.#context;
    const left = this.#leftOvers.take(this.messages);
    if (left?.head === head && left.system === system) return left;
    const body = new RequestBody(head, this.#format.list);
    return { head, system, messages: [], body, write: this.#format.writer(body, this.#context) };
  }
}
