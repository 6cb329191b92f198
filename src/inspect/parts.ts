/** A request as one list of parts, in the order that a provider caches them: tools, the system prompt, then messages. */
import type { Content, ResponseBlock, ToolResult } from '../messages/blocks.ts';
import type { Message } from '../messages/messages.ts';
import type { ToolSpec } from '../models/model.ts';
import type { FactOf } from './trace.ts';

export type Part = FactOf<'part'>;

/** What gives parts: a tool or the system prompt gives one, and a message one for each block. */
export type Source = ToolSpec | string | Message;

export function partsOf(source: Source): Part[] {
  const type = 'part';
  if (typeof source === 'string') return [{ type, kind: 'system', text: source }];
  if (!('content' in source))
    return [
      { type, kind: 'tool', name: source.name, text: source.description, schema: JSON.stringify(source.inputSchema) },
    ];
  return source.content.map((block) => ({ type, ...describe(block, source) }));
}

function describe(block: Content | ResponseBlock | ToolResult, message: Message): Omit<Part, 'type'> {
  switch (block.type) {
    case 'thinking':
      return { kind: 'thinking', text: block.thinking };
    case 'redacted_thinking':
      return { kind: 'thinking', text: '[encrypted by the provider]' };
    case 'provider':
      return { kind: 'other', text: `[the provider’s own block: ${String(block.block.type)}]` };
    case 'tool_use':
      return { kind: 'call', name: block.name, text: JSON.stringify(block.input) };
    case 'tool_result':
      return { kind: block.isError ? 'error' : 'result', name: block.toolName, text: shown(block.content) };
    default:
      if (message.kind === 'input') return { kind: 'input', name: message.participant, text: shown([block]) };
      return { kind: message.kind === 'notice' ? 'notice' : 'words', text: shown([block]) };
  }
}

/** Content as text, with a note in place of each image or file. */
export function shown(content: string | readonly Content[]): string {
  if (typeof content === 'string') return content;
  const noteOn = (type: string, mediaType: string): string =>
    `[${type === 'image' ? 'an' : 'a'} ${type}: ${mediaType}]`;
  return content.map((block) => (block.type === 'text' ? block.text : noteOn(block.type, block.mediaType))).join('\n');
}
