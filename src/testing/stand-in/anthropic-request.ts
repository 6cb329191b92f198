import { z } from 'zod';
import { demand, shaped } from './dialect.ts';

const name = z.string().regex(/^[\w-]{1,128}$/);
const id = z.string().regex(/^[\w-]+$/);
const words = z.string().regex(/\S/, 'text must not be empty or only whitespace');
const marker = z.strictObject({ type: z.literal('ephemeral'), ttl: z.enum(['5m', '1h']).optional() }).nullish();
const noMarker = z.never('thinking cannot carry cache_control').optional();
const anyBlock = z.looseObject({ type: z.string(), cache_control: marker });

export type Block = z.output<typeof anyBlock>;

/** A string stands for one text block. */
const content = z.preprocess(
  (given) => (typeof given === 'string' ? [{ type: 'text', text: given }] : given),
  z.array(anyBlock),
);

const requestSchema = z.looseObject({
  model: z.string().min(1),
  max_tokens: z.int().positive(),
  stream: z.literal(true, 'the stand-in only streams'),
  system: content.default([]),
  messages: z
    .array(z.strictObject({ role: z.enum(['user', 'assistant']), content }))
    .min(1)
    .max(100_000),
  tools: z.array(z.looseObject({ type: z.string().optional(), cache_control: marker })).default([]),
  tool_choice: z.looseObject({ type: z.enum(['auto', 'none', 'any', 'tool']), name: name.optional() }).optional(),
  thinking: z.looseObject({ type: z.string(), budget_tokens: z.int().min(1024).optional() }).optional(),
  container: z.union([z.string(), z.object({ id: z.string().nullish() }).transform((given) => given.id)]).nullish(),
  stop_sequences: z.array(words).default([]),
  cache_control: marker,
});

export type MessagesRequest = z.output<typeof requestSchema>;

const toolSchema = z.object({ name, input_schema: z.object({ type: z.literal('object') }) });

/** Blocks of any other type, and fields that a response may have carried, pass unchecked. */
const blockSchemas = new Map<string, z.ZodType>(
  Object.entries({
    text: z.object({ text: words }),
    image: z.object({
      source: z.discriminatedUnion('type', [
        z.object({
          type: z.literal('base64'),
          media_type: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']),
          data: z.base64().min(1),
        }),
        z.object({ type: z.enum(['url', 'file']) }),
      ]),
    }),
    document: z.object({
      source: z.discriminatedUnion('type', [
        z.object({ type: z.literal('base64'), media_type: z.literal('application/pdf'), data: z.string().min(1) }),
        z.object({ type: z.enum(['text', 'content', 'url', 'file']) }),
      ]),
      title: z.string().min(1).max(500).nullish(),
    }),
    thinking: z.object({ thinking: z.string(), signature: z.string().min(1), cache_control: noMarker }),
    redacted_thinking: z.object({ data: z.string().min(1), cache_control: noMarker }),
    tool_use: z.object({ id, name, input: z.looseObject({}) }),
    server_tool_use: z.object({ id, name, input: z.looseObject({}) }),
    tool_result: z.strictObject({
      type: z.string(),
      tool_use_id: id,
      content: z.union([z.string(), z.array(anyBlock)]).optional(),
      is_error: z.boolean().optional(),
      cache_control: marker,
    }),
  }),
);

/** Checks each part of a request by itself. */
export function readRequest(body: unknown): MessagesRequest {
  const request = shaped(requestSchema, body);
  for (const [index, tool] of request.tools.entries()) {
    if ((tool.type ?? 'custom') === 'custom') shaped(toolSchema, tool, `tools.${index}`);
    else demand(!tool.input_schema && !tool.description, `tools.${index}: Anthropic describes its own tools`);
    demand(!(tool.defer_loading && tool.cache_control), `tools.${index}: a deferred tool cannot carry cache_control`);
  }
  checkBlocks(request.system, 'system');
  for (const [index, message] of request.messages.entries()) checkBlocks(message.content, `messages.${index}.content`);
  return request;
}

function checkBlocks(blocks: Block[], at: string): void {
  for (const [index, block] of blocks.entries()) {
    const schema = blockSchemas.get(block.type);
    if (schema) shaped(schema, block, `${at}.${index}`);
    checkBlocks(innerBlocks(block), `${at}.${index}.content`);
  }
}

export function innerBlocks(block: Block): Block[] {
  return block.type === 'tool_result' && Array.isArray(block.content) ? block.content : [];
}

export function isThinking(block: Block): boolean {
  return block.type === 'thinking' || block.type === 'redacted_thinking';
}

/** A call that the API itself answers. */
export function isServerCall(block: { type?: unknown }): boolean {
  return block.type === 'server_tool_use' || block.type === 'mcp_tool_use';
}
