import type { Content, ResponseBlock, ToolResult } from '../../messages/blocks.ts';
import type { Message } from '../../messages/messages.ts';
import type { RequestBody } from '../http/body.ts';
import { isBlank, legalName, shownContent, withMediaAllowed, withoutLastThinking } from '../wire.ts';
import { isContainer } from './container.ts';
import { withUpdatesOnce } from './updates.ts';

export const MAX_NAME_LENGTH = 128;

/** What closes a message's last block, its content and the message. */
const MESSAGE_END = '}]}';

/**
 * Adds messages to a body, and keeps a cache marker at the end of the last two user turns: the later one writes
 * the cache, and the earlier one reads what the previous request wrote, however many blocks lie between them.
 */
export function messageWriter(body: RequestBody, cacheControl: object | undefined): (message: Message) => void {
  const marker = cacheControl ? `,"cache_control":${JSON.stringify(cacheControl)}` : '';
  let earlier: number | undefined;
  let later: number | undefined;
  let lastRole: Message['role'] | undefined;
  return (message) => {
    const { role } = message;
    const content = contentOf(message);
    if (content.length === 0) return;
    const json = JSON.stringify({ role, content });
    if (role === 'user' && marker) {
      const sameTurn = lastRole === 'user';
      const retired = sameTurn ? later : earlier;
      if (retired !== undefined) body.remove(retired, marker.length);
      if (!sameTurn && later !== undefined) earlier = retired === undefined ? later : later - marker.length;
      body.add(json.slice(0, -MESSAGE_END.length) + marker + MESSAGE_END);
      later = body.length - MESSAGE_END.length - marker.length;
    } else body.add(json);
    lastRole = role;
  };
}

export function contentOf(message: Message): object[] {
  if (message.kind === 'results') return message.content.map(withMediaAllowed).map(wireBlock);
  if (message.kind !== 'response') return shownContent(message).map(wireBlock);
  const blocks = withUpdatesOnce(message.content).filter((block) =>
    block.type === 'thinking' ? block.signature : !isBlank(block) && !isContainer(block),
  );
  return withoutLastThinking(blocks).map(wireBlock);
}

export function wireBlock(block: Content | ResponseBlock | ToolResult): object {
  const { type } = block;
  switch (type) {
    case 'text':
      return { type, text: block.text, ...block.extra };
    case 'image':
      return { type, source: { type: 'base64', media_type: block.mediaType, data: block.data } };
    case 'file':
      return {
        type: 'document',
        source: { type: 'base64', media_type: block.mediaType, data: block.data },
        title: block.name,
      };
    case 'thinking':
      return { type, thinking: block.thinking, signature: block.signature, ...block.extra };
    case 'redacted_thinking':
      return { type, data: block.data, ...block.extra };
    case 'tool_use':
      return { type, id: block.id, name: legalName(block.name, MAX_NAME_LENGTH), input: block.input, ...block.extra };
    case 'tool_result': {
      const content = typeof block.content === 'string' ? block.content : block.content.map(wireBlock);
      return { type, tool_use_id: block.toolUseId, content, is_error: block.isError };
    }
    case 'provider':
      return block.block;
  }
}
