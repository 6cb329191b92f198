import type { Content, ResponseBlock, ToolResult } from '../messages/blocks.ts';
import type { Message } from '../messages/messages.ts';
import { label, quote } from '../messages/quote.ts';
import type { ConversationSummary } from '../stores/store.ts';

export const LIST_HEADING = 'MESSAGES  CONVERSATION';

export function summaryAsText({ conversation, length, unfinished }: ConversationSummary): string {
  return `${String(length).padStart(8)}  ${nameAsText(conversation)}${unfinished ? '  (unfinished turn)' : ''}`;
}

/** Never shortened, since it is what the next command is given. */
export function nameAsText(conversation: string): string {
  return label(conversation) === conversation ? conversation : quote(conversation, Infinity);
}

/** Only headings begin a line, and others' words follow a bar, so that no text can pose as a message or a call. */
export function messageAsText(message: Message, position: number): string {
  const lines = message.content.flatMap(linesOf).map((line) => `  ${line}\n`);
  return `#${position} ${headingOf(message)}\n${lines.join('')}\n`;
}

function headingOf(message: Message): string {
  if (message.kind === 'response') return `response from ${label(message.model)}`;
  if (message.kind !== 'input') return message.kind;
  const { participant, channel } = message;
  return `input${participant ? ` from ${label(participant)}` : ''}${channel ? ` in ${label(channel)}` : ''}`;
}

function linesOf(block: Content | ResponseBlock | ToolResult): string[] {
  switch (block.type) {
    case 'text':
      return barred(block.text);
    case 'image':
      return [`image (${label(block.mediaType)}, ${Buffer.byteLength(block.data, 'base64')} bytes)`];
    case 'file': {
      const name = block.name === undefined ? '' : ` ${quote(block.name, Infinity)}`;
      return [`file${name} (${label(block.mediaType)}, ${Buffer.byteLength(block.data, 'base64')} bytes)`];
    }
    case 'thinking':
      return ['thinking', ...indented(barred(block.thinking))];
    case 'redacted_thinking':
      return ['thinking (redacted)'];
    case 'provider':
      return [`provider block ${JSON.stringify(block.block)}`];
    case 'tool_use': {
      const { name, id, input, unparseableInput: marker } = block;
      const given = marker === undefined ? JSON.stringify(input) : `with broken arguments ${quote(marker, Infinity)}`;
      return [`call ${label(name)} (${id}) ${given}`];
    }
    case 'tool_result': {
      const { toolName, toolUseId, content, isError, refused } = block;
      const lines = typeof content === 'string' ? barred(content) : content.flatMap(linesOf);
      return [
        `${refused ? 'refusal' : isError ? 'error' : 'result'} of ${label(toolName)} (${toolUseId})`,
        ...indented(lines),
      ];
    }
  }
}

const barred = (text: string): string[] => text.split(/\r?\n/).map((line) => `| ${line}`);
const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
