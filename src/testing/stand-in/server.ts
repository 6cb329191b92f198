import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { isJsonObject, type JsonObject, parseJson, wellFormed } from '../../messages/json.ts';
import { anthropicDialect } from './anthropic.ts';
import { Threads } from './anthropic-threads.ts';
import { beyondRepair, demand, type Dialect, type Received, Rejection } from './dialect.ts';
import { openaiDialect } from './openai.ts';
import { responsesDialect } from './responses.ts';
import type { ScriptedResponse } from './script.ts';

/** A request as the stand-in received it. */
export interface StandInRequest extends Received {
  path: string;
  /** Why it was refused. A refused request uses up no script. */
  rejected?: string;
  /** Resolves once its response has been sent whole, or its connection has closed. */
  closed: Promise<void>;
}

/** A response, or a function that gives one when its request arrives. */
export type StandInScript =
  | ScriptedResponse
  | ((request: StandInRequest) => ScriptedResponse | Promise<ScriptedResponse>);

/** What `startStandIn` takes. */
export interface StandInOptions {
  /** Played whenever nothing is queued. Defaults to the answer "Done." */
  otherwise?: StandInScript;
}

/** A scripted model API that is listening on loopback. */
export interface StandIn {
  /** The origin. It is the `baseURL` for Anthropic, and `${url}/v1` is the one for OpenAI. */
  readonly url: string;
  readonly requests: readonly StandInRequest[];
  /** Queues one script for each of the next valid requests. */
  play(...scripts: StandInScript[]): void;
  /** Forgets every thread, as Anthropic does five minutes after a thread's last use. */
  expireThreads(): void;
  /** Stops listening and closes every connection. */
  close(): Promise<void>;
}

const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
const PING_INTERVAL_MS = 10;

/** Starts a model API on loopback that plays scripted responses, and rejects the requests that real APIs reject. */
export async function startStandIn({ otherwise = { blocks: ['Done.'] } }: StandInOptions = {}): Promise<StandIn> {
  let ids = 0;
  const nextId = (kind: string): string => `${kind}_${++ids}`;
  const threads = new Threads();
  const dialects = [anthropicDialect(nextId, threads), openaiDialect(nextId), responsesDialect(nextId)];
  const queue: StandInScript[] = [];
  const requests: StandInRequest[] = [];

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const closed = new Promise<void>((resolve) => response.once('close', resolve));
    const bytes = await buffer(incoming);
    const body = parseJson(bytes.toString());
    const { url: path = '', headers, method } = incoming;
    const fields = isJsonObject(body) ? body : {};
    const request: StandInRequest = { path, headers, body: fields, shown: fields, closed };
    requests.push(request);
    const dialect = dialects.find((each) => path.split('?')[0]?.endsWith(each.path));
    try {
      if (!dialect || method !== 'POST') throw new Rejection(`nothing is served at ${method} ${path}`, 404);
      if (bytes.length > MAX_REQUEST_BYTES) throw new Rejection('the request is larger than 32 MB', 413);
      demand(isJsonObject(body), 'the body is not a JSON object');
      demand(wellFormed(body) === body, 'the body is not valid JSON: it holds a lone surrogate');
      const eventsOf = dialect.accept(request);
      const next = queue.shift() ?? otherwise;
      const script = typeof next === 'function' ? await next(request) : next;
      if (script.status) answer(response, script.status, dialect, script);
      else stream(response, script.chunks ?? [...eventsOf(script)], dialect, script);
    } catch (error) {
      // A faulty script is a 400 too, so that it is reported at once and never retried.
      const rejection = error instanceof Rejection ? error : new Rejection(`the script failed: ${String(error)}`);
      const { status, code } = rejection;
      request.rejected = rejection.message;
      const message = beyondRepair(rejection.message);
      answer(response, status, dialect, { body: dialect?.errorBody(status, message, code) ?? message });
    }
  }

  const server = createServer({ keepAliveTimeout: 120_000 }, (incoming, response) => {
    serve(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 2048 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    play: (...scripts) => void queue.push(...scripts),
    expireThreads: () => threads.expire(),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function answer(
  response: ServerResponse,
  status: number,
  dialect: Dialect | undefined,
  { headers, body = dialect?.errorBody(status, 'A scripted error.') }: ScriptedResponse,
): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

function stream(
  response: ServerResponse,
  events: Iterable<JsonObject | string>,
  dialect: Dialect,
  { headers, end = 'close' }: ScriptedResponse,
): void {
  if (response.destroyed) return;
  response.writeHead(200, { 'content-type': 'text/event-stream', ...headers }).flushHeaders();
  for (const event of events) response.write(dialect.frame(event));
  if (end === 'close') response.end();
  // The blank line is no event. It is written only to learn when the events before it have left.
  if (end === 'destroy') response.write('\n', () => response.destroy());
  if (end === 'ping') {
    const timer = setInterval(() => response.write(dialect.ping), PING_INTERVAL_MS);
    response.once('close', () => clearInterval(timer));
  }
}
