import type { Content, ResponseBlock, ToolResult } from './blocks.ts';
import type { Message } from './messages.ts';

const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 1600;

/** A rough count, for messages that no provider has counted yet. */
export function estimateTokens(messages: readonly Message[]): number {
  let characters = 0;
  for (const { content } of messages) for (const block of content) characters += charactersOf(block);
  return Math.ceil(characters / CHARACTERS_PER_TOKEN);
}

function charactersOf(block: Content | ResponseBlock | ToolResult): number {
  switch (block.type) {
    case 'text':
      return block.text.length;
    case 'image':
      return TOKENS_PER_IMAGE * CHARACTERS_PER_TOKEN;
    case 'tool_result':
      if (typeof block.content === 'string') return block.content.length;
      return block.content.reduce((sum, inner) => sum + charactersOf(inner), 0);
    default:
      return JSON.stringify(block).length;
  }
}
