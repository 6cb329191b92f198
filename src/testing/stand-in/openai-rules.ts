import { z } from 'zod';
import { isJsonObject, parseJson } from '../../messages/json.ts';
import { demand, demandChosen, shaped } from './dialect.ts';

export const name = z.string().regex(/^[\w-]{1,64}$/);
export const choiceMode = z.enum(['auto', 'none', 'required']);
const id = z.string().min(1).max(40);
const textPart = z.strictObject({ type: z.literal('text'), text: z.string() });
const imagePart = z.strictObject({ type: z.literal('image_url'), image_url: z.object({ url: z.url() }) });
export const pdf = { filename: z.string().min(1), file_data: z.string().startsWith('data:application/pdf;base64,') };
const filePart = z.strictObject({ type: z.literal('file'), file: z.strictObject(pdf) });
const text = z.union([z.string(), z.array(textPart).min(1)], 'expected text');
export const objectJson = z.string().refine((json) => isJsonObject(parseJson(json)), 'expected the JSON of an object');

export const parameters = z
  .looseObject({ type: z.literal('object') })
  .refine(
    (schema) => !['anyOf', 'oneOf', 'allOf', 'enum', 'not'].some((keyword) => keyword in schema),
    'a schema cannot have anyOf, oneOf, allOf, enum or not at the top level',
  )
  .refine((schema) => !lacksItems(schema), 'an array schema is missing items')
  .optional();

function lacksItems(schema: unknown): boolean {
  if (!isJsonObject(schema)) return false;
  if ([schema.type].flat().includes('array') && !isJsonObject(schema.items)) return true;
  const named = [schema.properties, schema.$defs].filter(isJsonObject).flatMap((each) => Object.values(each));
  return [named, schema.items, schema.prefixItems, schema.anyOf, schema.oneOf, schema.allOf].flat().some(lacksItems);
}

const messageSchema = z.discriminatedUnion('role', [
  z.strictObject({ role: z.enum(['system', 'developer']), content: text, name: name.optional() }),
  z.strictObject({
    role: z.literal('user'),
    content: z.union([z.string(), z.array(z.union([textPart, imagePart, filePart])).min(1)]),
    name: name.optional(),
  }),
  z.looseObject({
    role: z.literal('assistant'),
    content: text.nullish(),
    tool_calls: z
      .array(z.looseObject({ id, type: z.literal('function'), function: z.object({ name, arguments: objectJson }) }))
      .min(1)
      .optional(),
  }),
  z.strictObject({ role: z.literal('tool'), tool_call_id: id, content: text }),
]);

const toolSchema = z.object({
  type: z.literal('function'),
  function: z.object({ name, parameters }),
});

const requestSchema = z.object({
  model: z.string().min(1),
  stream: z.literal(true, 'the stand-in only streams'),
  stream_options: z.object({ include_usage: z.boolean().optional() }).nullish(),
  max_tokens: z.int().positive().nullish(),
  max_completion_tokens: z.int().positive().nullish(),
  stop: z.union([z.string().transform((one) => [one]), z.array(z.string()).min(1).max(4)]).nullish(),
  tools: z.array(toolSchema).min(1).optional(),
  tool_choice: z
    .union([choiceMode, z.strictObject({ type: z.literal('function'), function: z.strictObject({ name }) })])
    .optional(),
  messages: z.array(messageSchema).min(1),
});

export type ChatRequest = z.output<typeof requestSchema>;

/** Checks a request. Rules that only some servers have are chosen by the model's name. */
export function checkedRequest(body: unknown): ChatRequest {
  const request = shaped(requestSchema, body);
  const { model, messages, tool_choice: choice } = request;
  const functions = request.tools?.map((tool) => tool.function);
  if (choice) demandChosen(typeof choice === 'object' ? choice.function.name : undefined, functions);
  const reasons = /^(gpt-5|o\d)/.test(model);
  demand(!(reasons && request.max_tokens), `max_tokens: ${model} takes max_completion_tokens`);
  demand(!((reasons || model.startsWith('grok-4')) && request.stop), `stop: ${model} takes no stop sequences`);
  demand(!/^(gpt-|o\d)/.test(model) || (request.tools?.length ?? 0) <= 128, `tools: ${model} takes at most 128`);
  const used = new Set<string>();
  const unanswered = new Set<string>();
  const demandAnswers = (at: string): void =>
    demand(!unanswered.size, `${at}: the call ${[...unanswered].join(', ')} needs a tool message immediately after`);
  for (const [index, message] of messages.entries()) {
    const at = `messages.${index}`;
    if (message.role === 'tool') {
      demand(unanswered.delete(message.tool_call_id), `${at}: a tool message answers no open call`);
      continue;
    }
    demandAnswers(at);
    const afterResults = message.role === 'user' && messages[index - 1]?.role === 'tool';
    demand(!(afterResults && model.includes('mistral')), `${at}: a user message cannot follow a tool message`);
    const repeatsRole = message.role === 'user' && messages[index - 1]?.role === 'user';
    demand(!(repeatsRole && model.startsWith('gemma')), `${at}: roles must alternate`);
    if (message.role !== 'assistant') continue;
    demand(message.content?.length || message.tool_calls, `${at}: an assistant message needs content or tool_calls`);
    const reasoning = Object.keys(message).find((field) => field.startsWith('reasoning'));
    demand(!(reasoning && /^(gpt-|o\d)/.test(model)), `${at}: ${model} does not take ${reasoning}`);
    const wantsReasoning = model.startsWith('deepseek-') && !model.startsWith('deepseek-r1');
    demand(!wantsReasoning || 'reasoning_content' in message, `${at}: an assistant message needs reasoning_content`);
    const [first] = message.tool_calls ?? [];
    demand(!model.startsWith('gemini-3') || !first || first.extra_content, `${at}: a call needs a thought_signature`);
    for (const call of message.tool_calls ?? []) {
      demand(!used.has(call.id), `${at}: call ids must be unique`);
      demand(!model.includes('mistral') || /^[a-z\d]{9}$/i.test(call.id), `${at}: an id must be 9 letters or digits`);
      used.add(call.id);
      unanswered.add(call.id);
    }
  }
  demandAnswers('messages');
  return request;
}
