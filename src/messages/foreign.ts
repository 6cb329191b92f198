/** What the converters from other histories have in common. Each gives a schema that reads one of its messages. */
import { z } from 'zod';
import { callsOf } from './blocks.ts';
import type { Content, ResponseBlock, ToolResult } from './blocks.ts';
import { readMedia } from './files.ts';
import type { InputMessage, Message } from './messages.ts';

/** Throws a `TypeError` that gives the index, in what was given, of the first message that can't be converted. */
export function convertEach(owner: string, given: unknown, schema: z.ZodType<Message[]>): Message[] {
  if (!Array.isArray(given)) throw new TypeError(`${owner}: messages: expected an array of messages`);
  const history: Message[] = [];
  /** The calls of the last response that have no result yet. */
  let open: { id: string; name: string }[] = [];
  for (const [index, each] of given.entries()) {
    const refusal = (problem: string, path: PropertyKey[] = []): TypeError =>
      new TypeError(`${owner}: ${['messages', index, ...path].map(String).join('.')}: ${problem}`);
    const named = (result: ToolResult): ToolResult => {
      const at = open.findIndex(({ id }) => id === result.toolUseId);
      if (at < 0) throw refusal('it answers no open call of the response before it');
      return { ...result, toolName: open.splice(at, 1)[0]?.name ?? '' };
    };
    const { data = [], error } = schema.safeParse(each);
    if (error?.issues[0]) throw refusal(error.issues[0].message, error.issues[0].path);

    for (const read of data) {
      if (read.kind === 'input' && read.content.length === 0) throw refusal('the message is empty');
      if (read.content.length === 0) continue;
      const message = read.kind === 'results' ? { ...read, content: read.content.map(named) } : read;
      const last = history.at(-1);
      // Some formats give each result, or each piece of a response, a message of its own.
      const continues = last?.kind === message.kind && (message.kind === 'results' || continuing.has(read));
      if (message.kind !== 'results' && !continues) open = [];
      if (message.kind === 'response') open.push(...callsOf(message.content));
      if (continues) (last.content as unknown[]).push(...message.content);
      else history.push(message);
    }
  }
  return history;
}

const continuing = new WeakSet<Message>();

export function input(content: Content[], more: { id?: string; participant?: string } = {}): InputMessage {
  return { role: 'user', kind: 'input', content: content.filter(isSaid), ...more };
}

/** Whoever kept this history showed its words to a reader, so they count as published. */
export function response(blocks: ResponseBlock[], provider = 'imported'): Message {
  const content = blocks.filter(isSaid);
  return { role: 'assistant', kind: 'response', content, provider, model: 'unknown', published: true };
}

/** A part of a response, which joins the response just before it. */
export function responsePiece(blocks: ResponseBlock[]): Message {
  const piece = response(blocks);
  continuing.add(piece);
  return piece;
}

export function results(content: ToolResult[]): Message {
  return { role: 'user', kind: 'results', content };
}

export function result(toolUseId: string, content: string | Content[], isError = false): ToolResult {
  return { type: 'tool_result', toolUseId, toolName: '', content, ...(isError && { isError }) };
}

export const text = (words: string): Content & { type: 'text' } => ({ type: 'text', text: words });

function isSaid(block: Content | ResponseBlock): boolean {
  return (
    (block.type === 'text'
      ? block.text
      : block.type === 'thinking'
        ? block.thinking + (block.signature ?? '')
        : '.'
    ).trim() !== ''
  );
}

/** For a transform to return. */
function refuse(context: z.RefinementCtx, message: string): never {
  context.addIssue({ code: 'custom', message });
  return z.NEVER;
}

export function media(context: z.RefinementCtx, mediaType: string, data: string, name?: string | null): Content {
  const block = {
    type: mediaType.startsWith('image/') ? 'image' : 'file',
    mediaType,
    data,
    ...(name && { name }),
  } as const;
  const read = readMedia(block);
  return typeof read === 'string' ? refuse(context, `it can't be sent: ${read}`) : read;
}

/** Any other URL is refused, since fetching it would let a message choose where the host connects. */
export function mediaAt(context: z.RefinementCtx, url: string, name?: string | null): Content {
  const [head, mediaType = ''] = /^data:([^;,]*)[^,]{0,200};base64,/.exec(url.slice(0, 400)) ?? [];
  return head
    ? media(context, mediaType, url.slice(head.length), name)
    : refuse(context, 'expected a base64 data: URL; no other is fetched');
}

/** An array of parts, or a string in place of one text part of this type. */
export function partsOf<Part extends z.ZodType>(part: Part, textType = 'text'): z.ZodType<z.output<Part>[]> {
  return z.preprocess(
    (given) => (typeof given === 'string' ? [{ type: textType, text: given }] : (given ?? [])),
    z.array(part),
  );
}

/** Instructions are an agent's, and no part of its history. To leave them out unasked would change how it behaves. */
export function instructions(
  ...roles: string[]
): z.ZodPipe<z.ZodObject<{ role: z.ZodLiteral<string> }>, z.ZodTransform<Message[], { role: string }>> {
  return z
    .object({ role: z.literal(roles) })
    .transform((_, context): Message[] =>
      refuse(context, 'a history holds no instructions; leave this out, and give its text to createAgent as `system`'),
    );
}
