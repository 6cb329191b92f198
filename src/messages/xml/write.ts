import type { Content, ResponseBlock, ToolCall } from '../blocks.ts';
import { CLOSER, escapeTags, escapeValue, OPENER } from './tags.ts';

/** A run of adjacent calls, and the closed markup that replays it. */
export interface WrittenCalls {
  type: 'calls';
  calls: ToolCall[];
  xml: string;
}

/** A response's blocks, with each run of adjacent calls written out. */
export function withCallsWritten(
  blocks: readonly ResponseBlock[],
): (Exclude<ResponseBlock, ToolCall> | WrittenCalls)[] {
  const parts: (Exclude<ResponseBlock, ToolCall> | ToolCall[])[] = [];
  for (const block of blocks) {
    const last = parts.at(-1);
    if (block.type !== 'tool_use') parts.push(block);
    else if (Array.isArray(last)) last.push(block);
    else parts.push([block]);
  }
  return parts.map((part) => (Array.isArray(part) ? { type: 'calls', calls: part, xml: callsXml(part) } : part));
}

function callsXml(calls: readonly ToolCall[]): string {
  const written = calls.map(({ extra, unparseableInput }) => (unparseableInput === undefined ? extra?.xml : undefined));
  return written.every((part) => typeof part === 'string') ? written.join('') : rebuiltBlock(calls);
}

/** A closed block made from the calls' input. A marked or cut call has no parameters. */
export function rebuiltBlock(calls: readonly Pick<ToolCall, 'name' | 'input' | 'extra'>[]): string {
  const lines = calls.flatMap(({ name, input, extra }) => [
    `<invoke name="${attribute(name)}">`,
    ...Object.entries(extra?.cut ? {} : input).map(parameterXml),
    '</invoke>',
  ]);
  return [OPENER, ...lines, CLOSER].join('\n');
}

function parameterXml([name, value]: [string, unknown]): string {
  // Reading a value takes one newline from each end.
  const text =
    typeof value === 'string' ? value.replace(/^\r?\n/, '\n$&').replace(/\n$/, '\n\n') : JSON.stringify(value);
  return `<parameter name="${attribute(name)}">${escapeValue(text)}</parameter>`;
}

export function attribute(text: string): string {
  return text.replaceAll('"', '&quot;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Content from a person or a tool, in which no tag can open or close a block. */
export function escapeContent(content: readonly Content[]): Content[] {
  return content.map((block) => (block.type === 'text' ? { type: 'text', text: escapeTags(block.text) } : block));
}
