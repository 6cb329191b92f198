import { z } from 'zod';
import type { Content, ProviderBlock, ResponseBlock } from '../../messages/blocks.ts';
import { convertEach, input, instructions, media, partsOf, response, result, results } from '../../messages/foreign.ts';
import type { Message } from '../../messages/messages.ts';
import { toBase64 } from '../../platform/base64.ts';

/** The Messages API's `messages`, in the form that `agent.import` takes. Throws a `TypeError` with the index of one that has no such form. */
export function fromAnthropicMessages(messages: readonly unknown[]): Message[] {
  return convertEach('fromAnthropicMessages', messages, message);
}

const SERVER_RESULTS = [
  'web_search',
  'web_fetch',
  'code_execution',
  'bash_code_execution',
  'text_editor_code_execution',
  'tool_search',
  'mcp',
].map((tool) => `${tool}_tool_result`);

const message = z.lazy(() => {
  const text = z.object({ type: z.literal('text'), text: z.string() });
  const file = z
    .object({
      type: z.literal(['image', 'document']),
      title: z.string().nullish(),
      source: z.object({
        type: z.literal(['base64', 'text'], 'expected the content itself; no URL or file id is fetched'),
        media_type: z.string(),
        data: z.string(),
      }),
    })
    .transform(({ source: { type, media_type, data }, title }, context) =>
      media(context, media_type, type === 'text' ? toBase64(new TextEncoder().encode(data)) : data, title),
    );
  const toolResult = z
    .object({
      type: z.literal('tool_result'),
      tool_use_id: z.string(),
      content: partsOf(z.discriminatedUnion('type', [text, file])),
      is_error: z.boolean().nullish(),
    })
    .transform(({ tool_use_id, content, is_error }) => result(tool_use_id, content, is_error === true));
  const written = z.discriminatedUnion('type', [
    text,
    z.object({ type: z.literal('thinking'), thinking: z.string(), signature: z.string().optional() }),
    z.object({ type: z.literal('redacted_thinking'), data: z.string() }),
    z.object({
      type: z.literal('tool_use'),
      id: z.string(),
      name: z.string(),
      input: z.record(z.string(), z.unknown()),
    }),
    z
      .looseObject({ type: z.literal(['server_tool_use', 'mcp_tool_use']), id: z.string() })
      .transform((block): ProviderBlock => ({ type: 'provider', block, opens: block.id })),
    z
      .looseObject({ type: z.literal(SERVER_RESULTS), tool_use_id: z.string() })
      .transform((block): ProviderBlock => ({ type: 'provider', block, closes: block.tool_use_id })),
  ]);

  return z.discriminatedUnion('role', [
    z
      .object({ role: z.literal('user'), content: partsOf(z.discriminatedUnion('type', [text, file, toolResult])) })
      .transform(({ content }) => {
        const answers = content.filter((block) => block.type === 'tool_result');
        const said = input(content.filter((block): block is Content => block.type !== 'tool_result'));
        return answers.length > 0 && said.content.length === 0 ? [results(answers)] : [results(answers), said];
      }),
    z
      .object({ role: z.literal('assistant'), content: partsOf(written) })
      .transform(({ content }) => [response(content satisfies ResponseBlock[], 'anthropic')]),
    instructions('system'),
  ]);
});
