import { z } from 'zod';
import type { Content } from '../messages/blocks.ts';
import { readMedia } from '../messages/files.ts';
import { copyJson, isJsonObject, wellFormed } from '../messages/json.ts';
import { RESPONSE_LIMITS } from '../messages/limits.ts';
import type { InputMessage } from '../messages/messages.ts';
import type { Decision } from '../tools/gate.ts';
import { outcomeOf } from '../tools/outcome.ts';
import { schemaOption } from '../tools/toolbox.ts';

/** What a host can send: text, or text, image and file blocks. */
export type Input = string | readonly Content[];

export const sendOptions = z.strictObject({
  output: schemaOption.optional(),
  signal: z.instanceof(AbortSignal).optional(),
  channel: z.string().min(1).optional(),
  participant: z.string().min(1).optional(),
  messageId: z.string().min(1).optional(),
  ifBusy: z.enum(['wait', 'reject', 'takeOver']).optional(),
  data: z
    .custom((value) => isJson(value), 'expected a value that JSON can hold')
    .transform(copyJson)
    .optional(),
});

export const steerOptions = z.lazy(() => sendOptions.pick({ participant: true }));

/** Throws a `TypeError` for input that a provider would reject, since once stored it would fail every later request. */
export function toMessage(
  owner: string,
  input: Input,
  from: Pick<InputMessage, 'participant' | 'channel' | 'id'>,
): InputMessage {
  const blocks: unknown = typeof input === 'string' ? [{ type: 'text', text: input }] : input;
  if (!Array.isArray(blocks))
    throw new TypeError(`${owner}: input: expected text, or an array of text, image and file blocks`);
  const content = blocks.flatMap((block, index) => readBlock(`${owner}: input.${index}`, block));
  if (content.length === 0) throw new TypeError(`${owner}: input: the message is empty`);
  const message: InputMessage = { role: 'user', kind: 'input', content };
  if (from.participant !== undefined) message.participant = from.participant;
  if (from.channel !== undefined) message.channel = from.channel;
  if (from.id !== undefined) message.id = from.id;
  return wellFormed(message);
}

function readBlock(field: string, block: unknown): Content[] {
  const { type, text, data, mediaType, name } = isJsonObject(block) ? block : ({} as Record<string, undefined>);
  if (type === 'text' && typeof text === 'string') return text.trim() ? [{ type, text }] : [];
  if ((type !== 'image' && type !== 'file') || typeof data !== 'string')
    throw new TypeError(`${field}: expected a text block, or an image or a file with its data in base64`);
  const media = readMedia({ type, data, mediaType, name });
  if (typeof media === 'string') throw new TypeError(`${field}: the ${type} can't be sent: ${media}`);
  return [media];
}

/** A field that is undefined is simply left out. Anything else that JSON would change is refused. */
function isJson(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null)
    return ['string', 'boolean', 'undefined', 'object'].includes(typeof value) || Number.isFinite(value);
  const isPlain = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return (
    isPlain && depth < RESPONSE_LIMITS.argumentDepth && Object.values(value).every((inner) => isJson(inner, depth + 1))
  );
}

export function denial(reason: unknown): Decision {
  return { approved: false, reason: reason ? String(reason as string) : undefined };
}

export function answerOf(content: unknown): Decision {
  return { approved: true, answer: outcomeOf(content) };
}
