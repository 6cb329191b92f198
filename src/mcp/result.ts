import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { type GivenMedia, PDF } from '../messages/files.ts';
import { isJsonObject, parseJson } from '../messages/json.ts';
import { quote } from '../messages/quote.ts';

export type Part = { type: 'text'; text: string } | GivenMedia;

/** What the model is shown of a result. Whatever it can't be shown is named. */
export function partsOf(result: CallToolResult): Part[] {
  const parts = result.content.flatMap(fromBlock);
  return addsStructure(result) ? [...parts, text(JSON.stringify(result.structuredContent))] : parts;
}

function text(said: string): Part {
  return { type: 'text', text: said };
}

function fromBlock(block: ContentBlock): Part[] {
  switch (block.type) {
    case 'text':
      return [text(block.text)];
    case 'image':
      return [{ type: 'image', data: block.data }];
    case 'audio':
      return [text(`[Audio was left out: ${quote(block.mimeType, 100)}.]`)];
    case 'resource_link': {
      const { uri, name, description, mimeType } = block;
      return [text(`[Link to a resource: ${JSON.stringify({ uri, name, description, mimeType })}]`)];
    }
    case 'resource': {
      const { resource } = block;
      const heading = `Resource ${quote(resource.uri, 500)}`;
      if ('text' in resource) return [text(`[${heading}]\n${resource.text}`)];
      const { blob, mimeType = 'application/octet-stream' } = resource;
      if (mimeType.startsWith('image/')) return [text(`[${heading}]`), { type: 'image', data: blob }];
      if (mimeType.startsWith(PDF)) return [text(`[${heading}]`), { type: 'file', mediaType: PDF, data: blob }];
      if (mimeType.startsWith('text/')) return [text(`[${heading}]\n${Buffer.from(blob, 'base64').toString()}`)];
      return [text(`[${heading} was left out: ${quote(mimeType, 100)}.]`)];
    }
  }
}

/** Servers usually send the same thing both ways, often wrapped in one key, and the model should pay for it once. */
function addsStructure({ content, structuredContent: structured }: CallToolResult): boolean {
  if (structured === undefined) return false;
  const texts = content.flatMap((block) => (block.type === 'text' ? [block.text] : []));
  const parsed = texts.map(parseJson);
  const shown = [content, texts, parsed, ...texts, ...parsed];
  const values = isJsonObject(structured) ? Object.values(structured) : [];
  const forms = values.length === 1 && content.length > 0 ? [structured, values[0]] : [structured];
  return !forms.some((form) => shown.some((said) => isDeepStrictEqual(said, form)));
}
