/** Results past the inline cap: the model gets their start, and a tool that reads the rest. */
import { isMedia, textOf } from '../messages/blocks.ts';
import type { ToolResult } from '../messages/blocks.ts';
import { quote } from '../messages/quote.ts';
import { spillNote } from '../messages/texts/results.ts';
import { toolResult } from './outcome.ts';
import type { Tool, ToolContext } from './tool.ts';

export function spillKey(callId: string): string {
  return `result:${callId}`;
}

/** A store gives a result whole, and the model reads it a page at a time. */
export function keepingLast(fetchResult: ToolContext['savedResult']): ToolContext['savedResult'] {
  let last: { id: string; text: string | undefined } | undefined;
  return async (id) => {
    if (last?.id !== id || last.text === undefined) last = { id, text: await fetchResult(id) };
    return last.text;
  };
}

/** One page of a result's text. It never ends inside a surrogate pair. */
function page(callId: string, text: string, offset: number, cap: number, saved: boolean): string {
  let end = offset + cap;
  if (end >= text.length) return text.slice(offset);
  if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
  return `${text.slice(offset, end)}\n${spillNote(callId, end, text.length, saved)}`;
}

export function capped(result: ToolResult, cap: number, saved: boolean): ToolResult {
  const text = page(result.toolUseId, textOf(result.content), 0, cap, saved);
  const media = typeof result.content === 'string' ? [] : result.content.filter(isMedia);
  return { ...result, content: media.length > 0 ? [{ type: 'text', text }, ...media] : text };
}

const READ_INPUT = {
  type: 'object',
  properties: { id: { type: 'string' }, offset: { type: 'integer', minimum: 0 } },
  required: ['id', 'offset'],
  additionalProperties: false,
};

export function readResult(cap: number): Tool<{ id: string; offset: number }> {
  return {
    description: 'Read more of a tool result that was too long to show. Its note gives the id and offset.',
    input: READ_INPUT,
    idempotent: true,
    async run({ id, offset }, { savedResult }) {
      const text = await savedResult(id);
      if (text === undefined) return toolResult(`No result was saved under ${quote(id, 140)}.`, { isError: true });
      return offset < text.length ? page(id, text, offset, cap, true) : `The result ends at ${text.length} characters.`;
    },
  };
}
