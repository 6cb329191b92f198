import type { DraftBlock } from '../draft.ts';
import type { JsonObject } from '../json.ts';
import { BlockWriter, intoList } from '../reasoning/blocks.ts';
import { type XmlEnding, XmlScanner } from './scanner.ts';

export interface XmlResponse {
  blocks: DraftBlock[];
  openBlock: boolean;
  cutName: string | undefined;
  beganInside: boolean;
}

/** Reads a response that has ended. Its text blocks are scanned as one text, and its other blocks keep their places. */
export function readXmlResponse(
  arrived: readonly DraftBlock[],
  ending: XmlEnding,
  tools: readonly { name: string; inputSchema: JsonObject }[],
  mayBeginInside = false,
): XmlResponse {
  const schemaOf = (name: string): JsonObject | undefined => tools.find((tool) => tool.name === name)?.inputSchema;
  const blocks: DraftBlock[] = [];
  const writer = new BlockWriter(intoList(blocks));
  const scanner = new XmlScanner(
    writer,
    {
      block(block, closed) {
        for (const inner of closed ? block.finish(schemaOf) : block.cut(schemaOf)) writer.open(inner);
      },
    },
    mayBeginInside,
  );
  for (const block of arrived) {
    if (block.type === 'text') scanner.push(block.text);
    else if (scanner.block) scanner.block.keep(block);
    else writer.open(block);
  }
  const openBlock = scanner.end(ending);
  return {
    blocks: blocks.filter((block) => block.type !== 'text' || /\S/.test(block.text)),
    openBlock,
    cutName: scanner.cutName,
    beganInside: scanner.beganInside,
  };
}
