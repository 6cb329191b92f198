/**
 * The real Anthropic adapter, joined to the stand-in's dialect by a function in place of a socket. So a script means
 * what it means to the stand-in, and each request is checked as the adapter would have sent it.
 */
import { anthropic } from '../models/anthropic/index.ts';
import type { Model, ModelContext } from '../models/model.ts';
import { wellFormed } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { anthropicDialect } from './stand-in/anthropic.ts';
import { beyondRepair, demand, Rejection } from './stand-in/dialect.ts';
import type { Dialect } from './stand-in/dialect.ts';
import type { ScriptedResponse } from './stand-in/script.ts';

/** One request: what the engine showed the model, and what the Anthropic adapter made of it. */
export interface ScriptedRequest extends ModelContext {
  /** The `id` of the model that it was for. */
  model: string;
  /** The Messages API request. */
  body: JsonObject;
  /** Why the stand-in's rules refused it. That fails the turn with no repair, and uses up no script. */
  rejected?: string;
  /** Its response has ended, or the engine has hung up. */
  closed: boolean;
}

/** Answers a request. After a script that leaves the stream open, another may follow that begins with its blocks. */
export type Answer = (script: ScriptedResponse) => void;

/** Returns a maker of models, which share one stand-in's ids and memory. `answer` is absent for a refused request. */
export function scriptedWire(): (id: string, onRequest: (request: ScriptedRequest, answer?: Answer) => void) => Model {
  let ids = 0;
  const dialect = anthropicDialect((kind) => `${kind}_${++ids}`);
  return (id, onRequest) => {
    let asking: ModelContext;
    const fetch: typeof globalThis.fetch = (_url, { body, headers, signal } = {}) =>
      new Promise((resolve) => {
        const request: ScriptedRequest = { ...asking, model: id, body: JSON.parse(body as string), closed: false };
        signal?.addEventListener('abort', () => (request.closed = true));
        onRequest(request, receive(dialect, request, headers as Record<string, string>, resolve));
      });
    const adapter = anthropic({ model: id, apiKey: 'key-of-no-account', baseURL: 'http://127.0.0.1', fetch });
    return {
      ...adapter,
      open(context) {
        const session = adapter.open(context);
        let { messages } = context;
        return {
          respond(sink) {
            asking = { ...context, messages };
            return session.respond(sink);
          },
          extend(added) {
            messages = [...messages, ...added];
            return session.extend(added);
          },
          close: () => session.close(),
        };
      },
    };
  };
}

function receive(
  dialect: Dialect,
  request: ScriptedRequest,
  requestHeaders: Record<string, string>,
  reply: (response: Response) => void,
): Answer | undefined {
  const refuse = (
    status: number,
    { headers, body = dialect.errorBody(status, 'A scripted error.') }: ScriptedResponse,
  ): void => {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    reply(new Response(text, { status, headers: { 'content-type': 'application/json', ...headers } }));
    request.closed = true;
  };
  let eventsOf: ReturnType<Dialect['accept']>;
  try {
    demand(wellFormed(request.body) === request.body, 'the body is not valid JSON: it holds a lone surrogate');
    eventsOf = dialect.accept({ headers: requestHeaders, body: request.body, shown: request.body });
  } catch (error) {
    if (!(error instanceof Rejection)) throw error;
    request.rejected = error.message;
    refuse(error.status, { body: dialect.errorBody(error.status, beyondRepair(error.message)) });
    return undefined;
  }

  let write: ReturnType<typeof openStream> | undefined;
  let sent = 0;
  return (script) => {
    if (script.status) return refuse(script.status, script);
    const events = [...(script.chunks ?? eventsOf(script))].slice(sent);
    const { end = 'close' } = script;
    sent += events.length;
    write ??= openStream((body) => reply(new Response(body, { headers: script.headers })));
    write(events.map((event) => dialect.frame(event)).join(''), end);
    request.closed ||= end === 'close' || end === 'destroy';
  };
}

function openStream(use: (body: ReadableStream) => void): (text: string, end: ScriptedResponse['end']) => void {
  let controller: ReadableStreamDefaultController<Uint8Array>;
  let destroyed = false;
  // An error discards whatever is unread, so it waits until the reader asks for more.
  const pull = (): void => {
    if (destroyed) controller.error(new Error('The socket was destroyed'));
  };
  use(new ReadableStream({ start: (given) => void (controller = given), pull }, { highWaterMark: 0 }));
  return (text, end) => {
    controller.enqueue(Buffer.from(text));
    destroyed = end === 'destroy';
    if (end === 'close') controller.close();
  };
}
