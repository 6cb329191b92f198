import { z } from 'zod';
import type { ResponseBlock, ToolResult } from '../messages/blocks.ts';
import { convertEach, input, instructions, mediaAt, response, result, results, text } from '../messages/foreign.ts';
import { isJsonObject, showJson } from '../messages/json.ts';
import type { Message } from '../messages/messages.ts';
import { abandonedRefusal, deniedRefusal } from '../messages/texts/refusals.ts';

/** `useChat`'s messages, in the form that `agent.import` takes. Throws a `TypeError` with the index of one that has no such form. */
export function fromUIMessages(messages: readonly unknown[]): Message[] {
  return convertEach('fromUIMessages', messages, message);
}

/** Tools and data have a type for each name. Data and sources are for the page, and no model was ever sent them. */
function byKind(part: unknown): unknown {
  if (!isJsonObject(part) || typeof part.type !== 'string') return part;
  if (/^(data|source)-/.test(part.type)) return { type: 'page-only' };
  return part.type.startsWith('tool-')
    ? { ...part, type: 'dynamic-tool', toolName: part.type.slice('tool-'.length) }
    : part;
}

const words = z.object({ type: z.literal('text'), text: z.string() });
const pageOnly = z.object({ type: z.literal('page-only') });
const file = z
  .object({ type: z.literal('file'), url: z.string(), filename: z.string().optional() })
  .transform(({ url, filename }, context) => mediaAt(context, url, filename));

/** A user message's parts, as content. */
export const userParts = z
  .array(z.preprocess(byKind, z.discriminatedUnion('type', [words, file, pageOnly])))
  .transform((parts) => parts.filter((part) => part.type !== 'page-only'));

const toolPart = z.object({
  type: z.literal('dynamic-tool'),
  toolName: z.string(),
  toolCallId: z.string(),
  state: z.enum([
    'input-streaming',
    'input-available',
    'approval-requested',
    'approval-responded',
    'output-available',
    'output-error',
    'output-denied',
  ]),
  input: z.unknown().optional(),
  rawInput: z.unknown().optional(),
  output: z.unknown().optional(),
  preliminary: z.boolean().optional(),
  errorText: z.string().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});
export type ToolPart = z.infer<typeof toolPart>;

export const assistantParts = z.array(
  z.preprocess(
    byKind,
    z.discriminatedUnion('type', [
      words,
      toolPart,
      pageOnly,
      z.object({ type: z.literal('reasoning'), text: z.string() }),
      z.object({ type: z.literal('step-start') }),
      z.object({ type: z.literal('steering-message'), parts: userParts }),
    ]),
  ),
);

const asText = (value: unknown): string => (typeof value === 'string' ? value : (showJson(value).text ?? ''));

/** Nothing, if nobody knows what became of the call. The import closes it as unknown. */
function resultOf({
  toolCallId: id,
  toolName,
  state,
  output,
  preliminary,
  errorText = '',
  approval,
}: ToolPart): ToolResult[] {
  const refused = (why: string): ToolResult[] => [{ ...result(id, why, true), refused: true }];
  if (state === 'output-denied' || approval?.approved === false)
    return refused(deniedRefusal(toolName, approval?.reason));
  if (state === 'input-streaming' || state === 'approval-requested') return refused(abandonedRefusal(toolName));
  if (state === 'output-error') return [result(id, errorText, true)];
  return state === 'output-available' && !preliminary ? [result(id, asText(output))] : [];
}

function rounds(parts: z.infer<typeof assistantParts>): Message[] {
  const history: Message[] = [];
  let [blocks, answers]: [ResponseBlock[], ToolResult[]] = [[], []];
  const endRound = (): void => {
    history.push(response(blocks), results(answers));
    [blocks, answers] = [[], []];
  };
  for (const part of parts) {
    if (part.type === 'text') blocks.push(text(part.text));
    if (part.type === 'reasoning') blocks.push({ type: 'thinking', thinking: part.text });
    if (part.type === 'step-start' || part.type === 'steering-message') endRound();
    if (part.type === 'steering-message') history.push(input(part.parts));
    if (part.type !== 'dynamic-tool') continue;
    const given = part.state === 'input-streaming' ? (part.rawInput ?? '') : (part.input ?? part.rawInput);
    const written = isJsonObject(given) ? { input: given } : { input: {}, unparseableInput: asText(given) };
    blocks.push({ type: 'tool_use', id: part.toolCallId, name: part.toolName, ...written });
    answers.push(...resultOf(part));
  }
  endRound();
  return history;
}

const message = z.discriminatedUnion('role', [
  z
    .object({ role: z.literal('user'), id: z.string().optional(), parts: userParts })
    .transform(({ id, parts }) => [input(parts, id ? { id } : {})]),
  z.object({ role: z.literal('assistant'), parts: assistantParts }).transform(({ parts }) => rounds(parts)),
  instructions('system'),
]);
