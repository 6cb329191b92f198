import { createHash } from 'node:crypto';
import { z } from 'zod';
import { isJsonObject } from '../../messages/json.ts';
import { demand, demandChosen, Rejection, shaped } from './dialect.ts';
import { choiceMode, name, objectJson, parameters, pdf } from './openai-rules.ts';

const callId = z.string().min(1).max(64);
const inputContent = z.union([
  z.string(),
  z
    .array(
      z.discriminatedUnion('type', [
        z.strictObject({ type: z.literal('input_text'), text: z.string() }),
        z.object({ type: z.literal('input_image'), image_url: z.url() }),
        z.strictObject({ type: z.literal('input_file'), ...pdf }),
      ]),
    )
    .min(1),
]);
const outputPart = z.object({ type: z.enum(['output_text', 'refusal']) });
const idOf = (kind: string): z.ZodOptional<z.ZodString> => z.string().startsWith(kind).optional();

const messageSchema = z.discriminatedUnion('role', [
  z.strictObject({ type: z.literal('message'), role: z.enum(['system', 'developer', 'user']), content: inputContent }),
  z.strictObject({
    type: z.literal('message'),
    role: z.literal('assistant'),
    id: idOf('msg'),
    status: z.string().optional(),
    phase: z.enum(['commentary', 'final_answer']).nullish(),
    content: z.union([z.string(), z.array(outputPart).min(1)]),
  }),
]);

const itemSchema = z.discriminatedUnion('type', [
  messageSchema,
  z.object({ type: z.literal('function_call'), id: idOf('fc'), call_id: callId, name, arguments: objectJson }),
  z.strictObject({ type: z.literal('function_call_output'), call_id: callId, output: inputContent }),
  z.object({
    type: z.literal('reasoning'),
    id: idOf('rs'),
    summary: z.array(z.object({ type: z.literal('summary_text'), text: z.string() })),
    content: z.array(z.unknown()).max(0).nullish(),
    encrypted_content: z.string().nullish(),
  }),
  z.object({ type: z.literal('compaction'), encrypted_content: z.string() }),
]);

/** A message may leave out its type, and the whole input may be one string. */
function asItems(input: unknown): unknown {
  const items: unknown = typeof input === 'string' ? [{ role: 'user', content: input }] : input;
  return Array.isArray(items) ? items.map((item) => (isJsonObject(item) ? { type: 'message', ...item } : item)) : items;
}

const requestSchema = z.object({
  model: z.string().min(1),
  stream: z.literal(true, 'the stand-in only streams'),
  instructions: z.string().nullish(),
  max_output_tokens: z.int().positive().nullish(),
  tools: z.array(z.object({ type: z.literal('function'), name, parameters })).optional(),
  tool_choice: z.union([choiceMode, z.strictObject({ type: z.literal('function'), name })]).optional(),
  input: z.preprocess(asItems, z.array(itemSchema).min(1)),
});

const CHAT_ONLY = ['messages', 'max_tokens', 'max_completion_tokens', 'stop', 'reasoning_effort', 'response_format'];

export type ResponsesRequest = z.output<typeof requestSchema>;
type Item = ResponsesRequest['input'][number];

/** Encrypted reasoning, which only the model that wrote it can read. It needs no state. */
export function sealed(model: string, id: string): string {
  return `${createHash('sha256').update(`${model} ${id}`).digest('base64url')}.${id}`;
}

export function checkedRequest(body: unknown): ResponsesRequest {
  const request = shaped(requestSchema, body);
  for (const field of CHAT_ONLY) demand(!(field in (body as object)), `${field}: unknown parameter`);
  const { tool_choice: choice, tools } = request;
  if (typeof choice === 'object' || choice === 'required')
    demandChosen(choice === 'required' ? undefined : choice.name, tools);
  checkCalls(request.input);
  checkReasoning(request);
  return request;
}

function checkCalls(input: Item[]): void {
  const used = new Set<string>();
  const unanswered = new Set<string>();
  for (const [index, item] of input.entries()) {
    if (item.type === 'function_call') {
      demand(!used.has(item.call_id), `input.${index}: call ids must be unique`);
      used.add(item.call_id);
      unanswered.add(item.call_id);
    } else if (item.type === 'function_call_output') {
      demand(unanswered.delete(item.call_id), `input.${index}: an output answers no open call`);
    }
  }
  demand(!unanswered.size, `input: no output was found for the call ${[...unanswered].join(', ')}`);
}

function checkReasoning({ model, input }: ResponsesRequest): void {
  const ids = new Set<string>();
  const idIn = (item: Item | undefined): string | undefined => (item && 'id' in item ? item.id : undefined);
  for (const [index, item] of input.entries()) {
    const at = `input.${index}`;
    const id = idIn(item);
    if (id) {
      demand(!ids.has(id), `${at}: a duplicate item has the id ${id}`);
      ids.add(id);
      const [reasoning = id] = /rs_\d+$/.exec(id) ?? [];
      demand(ids.has(reasoning), `${at}: ${id} was provided without its required reasoning item`);
    }
    if (item.type !== 'reasoning') continue;
    const { encrypted_content: encrypted } = item;
    if (!encrypted) throw new Rejection(`${at}: the item was not found, since items are not stored`, 404);
    const readable = encrypted === sealed(model, id ?? encrypted.slice(encrypted.indexOf('.') + 1));
    demand(readable, `${at}: the encrypted content could not be verified`);
    const next = input[index + 1];
    const isOutput =
      next?.type === 'message' ? next.role === 'assistant' : next && next.type !== 'function_call_output';
    demand(isOutput && (!id || idIn(next)), `${at}: reasoning was provided without its required following item`);
  }
}
