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
  reader(sink: ResponseSink, context: ModelContext): ResponseReader;
  /** For a format that sends reasoning back in the tags that it came in. */
  tagOrigin?: TagOrigin;
  /** In this format llama.cpp calls every response complete. */
  hidesCuts?: boolean;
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

  function encodedFor(context: ModelContext): Encoded {
    const { system, messages } = context;
    const head = JSON.stringify(format.head(context));
    const left = leftOvers.take(messages);
    if (left?.head === head && left.system === system) return left;
    const body = new RequestBody(head, format.list);
    return { head, system, messages: [], body, write: format.writer(body, context) };
  }

  const open = (context: ModelContext): ModelSession => {
    const encoded = encodedFor(context);
    let exchange: Exchange | undefined;
    let lookup: AbortController | undefined;
    let closed = false;
    const extend = (messages: readonly Message[]): boolean => {
      if (closed) return false;
      for (const message of messages) {
        encoded.write(message);
        encoded.messages.push(message);
      }
      return true;
    };
    extend(context.messages.slice(encoded.messages.length));
    return {
      extend,
      async respond(sink) {
        const watch = new LocalServerWatch(sink);
        const end = await new Promise<ResponseEnd>((resolve, reject) => {
          exchange = new Exchange(endpoint, watch, format.reader(watch, context), resolve, reject);
          if (closed) exchange.close();
          else exchange.send(encoded.body.view());
        });
        if (!watch.server || closed) return end;
        const mustAsk = format.hidesCuts && watch.server === 'llama.cpp';
        const window = mustAsk ? await windowOf(endpoint, (lookup = new AbortController()).signal) : undefined;
        return watch.amend(end, context.tools.length > 0, window);
      },
      close() {
        if (closed) return;
        closed = true;
        exchange?.close();
        lookup?.abort();
        leftOvers.leave(encoded);
      },
    };
  };
  return withReasoningTags(open, format.tagOrigin);
}
