import { z } from 'zod';
import { sendOptions } from '../agent/input.ts';
import { functionOption, parseOptions } from '../options.ts';
import { RESTARTING, SERVER_FAULT } from './endings.ts';
import { toUIMessages } from './messages.ts';
import { readRequest, Refusal } from './request.ts';
import type { Ask } from './request.ts';
import { Shift } from './shift.ts';
import type { ChatAgent } from './shift.ts';
import { answer, pickUp, rejoin, say } from './turns.ts';

/** What `chatHandler` takes. */
export interface ChatHandlerOptions {
  /**
   * Says whose conversation this is, by making a new agent on it. The handler closes that agent when it must. A
   * `Response`, such as a 401, is sent as it is.
   */
  agent(this: void, request: Request, chatId: string): ChatAgent | Response | Promise<ChatAgent | Response>;
  /** Gives the `data` of the turn that a message, an edit or a regenerate starts: JSON, or a promise of it. */
  data?(this: void, request: Request, chatId: string): unknown;
  /** How `useChat`'s `api` ends. Defaults to `/chat`. */
  api?: string;
  /** A larger body is refused with a 413. Defaults to 32 MiB, since `useChat` sends every message each time. */
  maxBodyBytes?: number;
  /** Gets each error whole, of which the browser is told only the kind. Defaults to `console.error`. */
  onError?(this: void, error: unknown): unknown;
}

/** Answers `useChat`'s requests. It never rejects. */
export interface ChatHandler {
  (request: Request): Promise<Response>;
  /**
   * For a deploy: refuses new requests, gives running tools `graceMs` (default 10 seconds), parks every turn and ends
   * every stream. The next request for a turn, on any instance, picks it up.
   */
  close(this: void, options?: { graceMs?: number }): Promise<void>;
}

const handlerOptions = z.strictObject({
  agent: functionOption<ChatHandlerOptions['agent']>(),
  data: functionOption<ChatHandlerOptions['data']>().optional(),
  api: z
    .string()
    .regex(/^(\/[^/?#]+)+$/, 'expected the end of a path, such as /chat')
    .default('/chat'),
  maxBodyBytes: z
    .int()
    .positive()
    .default(32 * 1024 * 1024),
  onError: functionOption<ChatHandlerOptions['onError']>().optional(),
});
const turnOptions = sendOptions.pick({ data: true });
const closeOptions = z.strictObject({ graceMs: z.number().nonnegative().optional() });

/** Serves an agent to the AI SDK's `useChat`, from any number of instances on one store. */
export function chatHandler(options: ChatHandlerOptions): ChatHandler {
  const {
    agent: agentFor,
    data: dataFor,
    onError = console.error,
    ...limits
  } = parseOptions('chatHandler', handlerOptions, options);
  const report = (error: unknown): void =>
    void Promise.resolve(error)
      .then(onError)
      .catch(() => {});
  const server = { shifts: new Set<Shift>(), closed: false, report };

  async function handle(request: Request): Promise<Response> {
    let shift: Shift | undefined;
    try {
      const { chatId, ...ask } = await readRequest(request, limits);
      const agent = await agentFor(request, chatId);
      if (typeof agent !== 'object' || !agent)
        throw new TypeError('chatHandler: agent: expected it to return an agent or a Response');
      if (!('send' in agent)) return agent;
      if (server.closed) throw new Refusal(503, RESTARTING);
      shift = new Shift(server, agent);
      // Checked here, since an edit or a regenerate has rewound by the time the agent would refuse it.
      const { data } = parseOptions('chatHandler', turnOptions, {
        data: 'message' in ask ? await dataFor?.(request, chatId) : undefined,
      });
      return await serve(shift, ask, data);
    } catch (error) {
      shift?.release();
      if (error instanceof Response) return error;
      if (error instanceof Refusal) return plain(error.status, error.message);
      if (server.closed) return plain(503, RESTARTING);
      report(error);
      return plain(500, SERVER_FAULT);
    }
  }

  async function close(given = {}): Promise<void> {
    const { graceMs } = parseOptions('handler.close', closeOptions, given);
    server.closed = true;
    await Promise.all([...server.shifts].map((shift) => shift.park(graceMs)));
  }

  return Object.assign(handle, { close });
}

async function serve(shift: Shift, ask: Ask, data: unknown): Promise<Response> {
  const { agent } = shift;
  const done = (response = new Response(null, { status: 204 })): Response => {
    shift.release();
    response.headers.set('cache-control', 'no-store');
    return response;
  };
  switch (ask.type) {
    case 'transcript':
      return done(Response.json(toUIMessages(await agent.transcript())));
    case 'stream': {
      const active = await pickUp(shift);
      return active ? rejoin(shift, active) : done();
    }
    case 'stop':
      await (await agent.active())?.stop();
      return done();
    case 'answer':
      return answer(shift, ask.calls);
    default:
      return say(shift, ask.type, ask.message, data);
  }
}

/** `useChat` gives a failed request's body to the page as its error's message. */
function plain(status: number, message: string): Response {
  return new Response(message, {
    status,
    headers: { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' },
  });
}
