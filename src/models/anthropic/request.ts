import type { Content, ResponseBlock, ToolResult } from '../../messages/blocks.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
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
    const content = contentOf(message, body);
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

function contentOf(message: Message, body: RequestBody): object[] {
  if (message.kind === 'response') return responseContent(message);
  const blocks = message.kind === 'results' ? message.content.map(withMediaAllowed) : shownContent(message);
  return blocks.map((block) => userBlock(block, body));
}

export function responseContent({ content }: ResponseMessage): object[] {
  const blocks = withUpdatesOnce(content).filter((block) =>
    block.type === 'thinking' ? block.signature : !isBlank(block) && !isContainer(block),
  );
  return withoutLastThinking(blocks).map(responseBlock);
}

export function responseBlock(block: ResponseBlock): object {
  const { type } = block;
  switch (type) {
    case 'text':
      return { type, text: block.text, ...block.extra };
    case 'thinking':
      return { type, thinking: block.thinking, signature: block.signature, ...block.extra };
    case 'redacted_thinking':
      return { type, data: block.data, ...block.extra };
    case 'tool_use':
      return { type, id: block.id, name: legalName(block.name, MAX_NAME_LENGTH), input: block.input, ...block.extra };
    case 'provider':
      return block.block;
  }
}

function userBlock(block: Content | ToolResult, body: RequestBody): object {
  const { type } = block;
  if (type === 'text') return responseBlock(block);
  if (type === 'tool_result') {
    const { toolUseId, content: given, isError } = block;
    const content = typeof given === 'string' ? given : given.map((inner) => userBlock(inner, body));
    return { type, tool_use_id: toolUseId, content, is_error: isError };
  }
  const source = { type: 'base64', media_type: block.mediaType, data: body.embed(block.data) };
  return type === 'image' ? { type, source } : { type: 'document', source, title: block.name };
}
