import type { Content, ResponseBlock, ToolResult } from './blocks.ts';
import { PDF } from './files.ts';
import type { Message } from './messages.ts';

export const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 1600;
/** A PDF is charged by the page, and its size says little of that. This errs low, until the provider has counted. */
const PDF_DATA_PER_TOKEN = 256;

/** Media takes few tokens and many bytes, so what is worth leaving out depends on which there are too many of. */
export type Measure = 'tokens' | 'bytes';

/** A rough count, for messages that no provider has counted yet. */
export function estimateTokens(messages: readonly Message[]): number {
  return Math.ceil(weigh(messages) / CHARACTERS_PER_TOKEN);
}

/** In characters. */
export function weigh(messages: readonly Message[], measure: Measure = 'tokens'): number {
  let characters = 0;
  for (const { content } of messages) for (const block of content) characters += charactersOf(block, measure);
  return characters;
}

function charactersOf(block: Content | ResponseBlock | ToolResult, measure: Measure): number {
  switch (block.type) {
    case 'text':
      return block.text.length;
    case 'image':
      return measure === 'bytes' ? block.data.length : TOKENS_PER_IMAGE * CHARACTERS_PER_TOKEN;
    case 'file':
      if (measure === 'bytes') return block.data.length;
      if (block.mediaType !== PDF) return Math.ceil((block.data.length * 3) / 4);
      return Math.max(Math.ceil(block.data.length / PDF_DATA_PER_TOKEN), TOKENS_PER_IMAGE) * CHARACTERS_PER_TOKEN;
    case 'tool_result':
      if (typeof block.content === 'string') return block.content.length;
      return block.content.reduce((sum, inner) => sum + charactersOf(inner, measure), 0);
    default:
      return JSON.stringify(block).length;
  }
}
