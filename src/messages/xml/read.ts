import type { DraftBlock } from '../draft.ts';
import type { JsonObject } from '../json.ts';
import { type XmlEnding, XmlScanner } from './scanner.ts';

export interface XmlResponse {
  blocks: DraftBlock[];
  openBlock: boolean;
}

/** Reads a response that has ended. Its text blocks are scanned as one text, and its other blocks keep their places. */
export function readXmlResponse(
  arrived: readonly DraftBlock[],
  ending: XmlEnding,
  tools: readonly { name: string; inputSchema: JsonObject }[],
): XmlResponse {
  const schemaOf = (name: string): JsonObject | undefined => tools.find((tool) => tool.name === name)?.inputSchema;
  const blocks: DraftBlock[] = [];
  let thought = { type: 'thinking' as const, thinking: '' };
  const scanner = new XmlScanner({
    text(text) {
      const last = blocks.at(-1);
      if (last?.type === 'text') last.text += text;
      else blocks.push({ type: 'text', text });
    },
    thought: () => blocks.push((thought = { type: 'thinking', thinking: '' })),
    thinking: (delta) => (thought.thinking += delta),
    block(block, closed) {
      for (const inner of closed ? block.finish(schemaOf) : block.cut(schemaOf)) blocks.push(inner);
    },
  });
  for (const block of arrived) {
    if (block.type === 'text') scanner.push(block.text);
    else if (scanner.block) scanner.block.keep(block);
    else blocks.push(block);
  }
  const openBlock = scanner.end(ending);
  return { blocks: blocks.filter((block) => block.type !== 'text' || /\S/.test(block.text)), openBlock };
}
