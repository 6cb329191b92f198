/**
 * In a thread the server holds the conversation, and a request sends only what is new. One rule makes that safe: a
 * request goes on with a thread only if the history that it would otherwise send is exactly what the server holds.
 * So nothing here knows of stops, repairs, compaction or rewinds. Any other request starts a thread, with all of it.
 */
import type { DraftBlock } from '../../messages/draft.ts';
import { parseJson } from '../../messages/json.ts';
import { readArguments } from '../../messages/markers.ts';
import type { Message } from '../../messages/messages.ts';
import { RequestBody } from '../http/body.ts';
import type { OpenSession } from '../http/session.ts';
import { ModelError } from '../model-error.ts';
import type { ModelSession, ResponseEnd, ResponseSink } from '../model.ts';
import { containerTracker } from './container.ts';
import { messageWriter, responseBlock, responseContent } from './request.ts';
import type { MessageReader } from './response.ts';

export const THREADS_BETA = 'message-threads-2026-08-12';

const UNSUPPORTED = 'thread_unsupported_request';

/** What the server holds: a request, which had this head and the first `count` of these messages, and its reply. */
interface Thread {
  head: string;
  messages: readonly Message[];
  count: number;
  id: string;
  /** The reply's content, as JSON. */
  reply: string;
}

/** What a request that goes on with a thread has to say. */
interface Continuation {
  id: string;
  added: Message[];
}

interface Format {
  marker: object | undefined;
  /** The host's own, from `body`. */
  container: unknown;
  reader: (sink: ResponseSink) => MessageReader;
}

/** One model's threads. Each is kept under the last message that was sent in it, and so for as long as its history. */
class Threads {
  supported = true;
  readonly #byLastSent = new WeakMap<Message, Thread>();

  keep({ head, messages }: OpenSession, { reply }: MessageReader): void {
    const last = messages.at(-1);
    const content = reply?.blocks.map(asHeld);
    if (!last || !reply || !content?.length || content.includes(undefined)) return;
    const { id } = reply;
    this.#byLastSent.set(last, { head, messages, count: messages.length, id, reply: JSON.stringify(content) });
  }

  /** A thread is handed over once, since the server lets each reply be continued once. */
  take({ head, messages }: OpenSession): Continuation | undefined {
    const count = messages.findLastIndex(({ role }) => role === 'assistant');
    const [last, reply] = [messages[count - 1], messages[count]];
    const thread = last && this.#byLastSent.get(last);
    if (!thread || reply?.kind !== 'response') return undefined;
    this.#byLastSent.delete(last);
    const isHeld =
      thread.head === head &&
      thread.count === count &&
      (thread.messages === messages || messages.every((each, at) => at >= count || each === thread.messages[at])) &&
      thread.reply === JSON.stringify(responseContent(reply));
    return isHeld ? { id: thread.id, added: messages.slice(count + 1) } : undefined;
  }
}

/** Unset for arguments that don't parse to exactly what was written: there is no telling what the server made of them. */
function asHeld(block: DraftBlock): object | undefined {
  if (block.type !== 'tool_use') return responseBlock(block);
  const { input, unparseableInput, inexact } = readArguments(block, true);
  if (unparseableInput !== undefined || inexact) return undefined;
  return { ...responseBlock({ ...block, input }), name: block.name };
}

/** Returns a format's `responder`. */
export function threaded(format: Format): (session: OpenSession) => ModelSession['respond'] {
  const threads = new Threads();
  return (session) => {
    const continuing = continuationWriter(session, format);

    return async function respond(sink): Promise<ResponseEnd> {
      if (!threads.supported) return session.send(session.whole().view(), sink, format.reader);
      const continuation = threads.take(session);
      const body = continuation ? continuing(continuation) : session.whole().view({ thread: { type: 'create' } });
      let reader: MessageReader | undefined;
      try {
        const end = await session.send(body, sink, (watched) => (reader = format.reader(watched)));
        // The server may or may not hold a refusal.
        if (reader && end.stop !== 'refusal' && !session.isImitated) threads.keep(session, reader);
        return end;
      } catch (error) {
        if (!(error instanceof ModelError) || session.closed) throw error;
        const { failure, summary, code = '' } = error;
        const isAboutThread = code.startsWith('thread_');
        if (code === UNSUPPORTED) threads.supported = false;
        // A sink can't take back what it was given, so only the engine can ask again now.
        if (reader?.began) throw isAboutThread ? new ModelError('transient', summary, error) : error;
        // Whatever the cause, an error that points into a request can be followed only in one that holds everything.
        const isRefused = isAboutThread || (failure !== 'transient' && failure !== 'out_of_credit');
        if (continuation ? isRefused : code === UNSUPPORTED) return respond(sink);
        throw error;
      }
    };
  };
}

/** Returns what writes the body of each request of a session that goes on with a thread. */
function continuationWriter(session: OpenSession, { marker, container }: Format): (next: Continuation) => Uint8Array {
  const fieldsAfter = containerTracker(container);
  let head: string | undefined;
  let lastFields: object | undefined;
  let tracked = 0;
  return ({ id, added }) => {
    // The server keeps these two, and rejects a request that repeats them.
    head ??= JSON.stringify({ ...(parseJson(session.head) as object), system: undefined, tools: undefined });
    for (const message of session.messages.slice(tracked)) lastFields = fieldsAfter(message);
    tracked = session.messages.length;
    const body = new RequestBody(head);
    added.forEach(messageWriter(body, marker));
    return body.view({ ...lastFields, thread: { type: 'continue', previous_message_id: id } });
  };
}
