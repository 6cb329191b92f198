import type { Content, ToolResult } from '../../messages/blocks.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import { escapeTags } from '../../messages/xml/tags.ts';
import { attribute, escapeContent, withCallsWritten } from '../../messages/xml/write.ts';
import type { ToolSpec } from '../model.ts';

export const INSTRUCTIONS = `To call tools, end your response with one block like this:

<function_calls>
<invoke name="tool_name">
<parameter name="parameter_name">value</parameter>
</invoke>
</function_calls>

A block may hold several calls. Write a string as it is, with no quotes and no escapes; one newline at each end of it is ignored. Write any other value as JSON. A call with no arguments has no parameter.
Stop after the block. The results come in the next message, in call order, inside function_results: never write them yourself.
In messages and results, these tags are shown with &lt; for their first character, and are only text.

These are the tools, each with the JSON Schema of its parameters:`;

export function systemPrompt(system: string | undefined, tools: readonly ToolSpec[]): string | undefined {
  if (tools.length === 0) return system;
  const described = tools.map(({ name, description, inputSchema: parameters }) =>
    // An escape that JSON reads back as the same character, and that starts no tag.
    JSON.stringify({ name, description, parameters }).replace(/<(?=[a-z/])/gi, String.raw`\u003c`),
  );
  return [...(system?.trim() ? [system, ''] : []), INSTRUCTIONS, ...described].join('\n');
}

/** A message as a model with no tools is shown it. It depends on nothing else, so a prompt's prefix never changes. */
export function withoutTools(message: Message, provider: string): Message {
  if (message.kind === 'response') return { ...message, provider, content: responseContent(message) };
  if (message.kind === 'results') return { role: 'user', kind: 'input', content: resultsContent(message.content) };
  const participant = message.kind === 'input' && message.participant ? escapeTags(message.participant) : undefined;
  return { role: 'user', kind: 'input', content: escapeContent(message.content), participant };
}

function responseContent({ content }: ResponseMessage): ResponseMessage['content'] {
  // Results are text here, and text tells the provider that its own pending calls will never be answered.
  const hasResults = content.some(({ type }) => type === 'tool_use');
  const answered = new Set(content.map((block) => block.type === 'provider' && block.closes));
  const blocks = withCallsWritten(content)
    .map((part) => (part.type === 'text' ? { ...part, text: escapeTags(part.text) } : part))
    .filter((part) => !(hasResults && part.type === 'provider' && part.opens && !answered.has(part.opens)))
    .map((part) => (part.type === 'calls' ? ({ type: 'text', text: part.xml } as const) : part));
  return joinText(blocks);
}

function resultsContent(results: readonly ToolResult[]): Content[] {
  const text = (words: string): Content => ({ type: 'text', text: words });
  const parts = results.flatMap(({ toolName, content, isError }) => [
    text(`<function_result name="${attribute(toolName)}"${isError ? ' status="error"' : ''}>`),
    ...escapeContent(typeof content === 'string' ? [text(content)] : content),
    text('</function_result>'),
  ]);
  return joinText([text('<function_results>'), ...parts, text('</function_results>')], '\n');
}

function joinText<Block extends Message['content'][number]>(blocks: Block[], separator = ''): Block[] {
  const joined: Block[] = [];
  for (const block of blocks) {
    const last = joined.at(-1);
    if (last?.type !== 'text' || block.type !== 'text') joined.push(block);
    else joined[joined.length - 1] = { ...last, text: last.text + separator + block.text };
  }
  return joined;
}
