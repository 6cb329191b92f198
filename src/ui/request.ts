/** Reads what `useChat` asks for. Only a body's last message counts, since the store is the record. */
import { z } from 'zod';
import type { Content } from '../messages/blocks.ts';
import { input } from '../messages/foreign.ts';
import { parseJson } from '../messages/json.ts';
import { assistantParts, userParts } from './import.ts';
import type { ToolPart } from './import.ts';

/** A request that is turned away. Its message is for the person at the browser. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface UserMessage {
  id: string;
  content: Content[];
}

export type Ask =
  | { type: 'transcript' | 'stream' | 'stop' }
  | { type: 'send' | 'edit' | 'regenerate'; message: UserMessage }
  /** `calls` are those of the page's last step. */
  | { type: 'answer'; calls: ToolPart[] };

/** A host builds a conversation's name from it, so it can hold no separator. */
const chatId = z.string().regex(/^[\w-]{1,128}$/, 'a chat id is 1 to 128 letters, digits, hyphens or underscores');

const envelope = z.object({
  id: chatId,
  messages: z.array(z.unknown()).min(1),
  trigger: z.enum(['submit-message', 'regenerate-message']).default('submit-message'),
  messageId: z.string().nullish(),
});

const lastMessage = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), id: z.string().min(1).max(256), parts: userParts }),
  z.object({ role: z.literal('assistant'), parts: assistantParts }),
]);

export async function readRequest(
  request: Request,
  { api, maxBodyBytes }: { api: string; maxBodyBytes: number },
): Promise<Ask & { chatId: string }> {
  const path = new URL(request.url).pathname.replace(/\/$/, '');
  const chatAt = (method: string, tail: string): string | undefined => {
    const chat = path.slice(0, path.length - tail.length);
    const slash = chat.lastIndexOf('/');
    const matches = request.method === method && path.endsWith(tail) && chat.slice(0, slash).endsWith(api);
    return matches ? checked(chatId, chat.slice(slash + 1)) : undefined;
  };
  if (request.method === 'POST' && path.endsWith(api)) return readPost(await readJson(request, maxBodyBytes));
  for (const [type, method, tail] of [
    ['stop', 'POST', '/stop'],
    ['stream', 'GET', '/stream'],
    ['transcript', 'GET', ''],
  ] as const) {
    const id = chatAt(method, tail);
    if (id !== undefined) return { type, chatId: id };
  }
  throw new Refusal(404, `Expected POST …${api}, GET …${api}/:id, GET …${api}/:id/stream or POST …${api}/:id/stop.`);
}

function readPost(body: unknown): Ask & { chatId: string } {
  const { id: chatId, messages, trigger, messageId } = checked(envelope, body);
  const last = checked(lastMessage, messages.at(-1), ['messages', messages.length - 1]);
  if (last.role === 'assistant') {
    if (trigger === 'regenerate-message') throw new Refusal(400, 'Only the answer to a message can be regenerated.');
    const step = last.parts.slice(last.parts.findLastIndex(({ type }) => type === 'step-start') + 1);
    return { type: 'answer', chatId, calls: step.filter((part) => part.type === 'dynamic-tool') };
  }
  const message = { id: last.id, content: input(last.parts).content };
  if (message.content.length === 0) throw new Refusal(400, 'The message is empty.');
  return {
    type: trigger === 'regenerate-message' ? 'regenerate' : messageId === last.id ? 'edit' : 'send',
    chatId,
    message,
  };
}

function checked<Value>(schema: z.ZodType<Value>, given: unknown, at: PropertyKey[] = []): Value {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const { path = [], message } = parsed.error.issues[0] ?? {};
  const where = [...at, ...path].join('.');
  throw new Refusal(400, `The request can't be read: ${where && `${where}: `}${message}.`);
}

async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  // Another site's page can't send this type with the user's cookies, unless the host's CORS rules allow it.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? ''))
    throw new Refusal(415, 'Send the body as application/json.');
  const tooLarge = (): Refusal => new Refusal(413, `The request is too large. The limit is ${maxBytes} bytes.`);
  if (Number(request.headers.get('content-length')) > maxBytes) throw tooLarge();
  // The host's function gets the request unread. Cancelling a clone would wait for the original, so it is only let go.
  const body = request.clone().body?.values({ preventCancel: true }) ?? [];
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of body as AsyncIterable<Uint8Array>) {
    if ((size += piece.length) > maxBytes) throw tooLarge();
    pieces.push(piece);
  }
  const json = parseJson(await new Blob(pieces).text());
  if (json === undefined) throw new Refusal(400, 'The body is not JSON.');
  return json;
}
