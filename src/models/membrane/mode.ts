import type { Content, ToolResult } from '../../messages/blocks.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import type { ResponseEnd, ResponseSink } from '../model.ts';
import { isBlank, withMediaAllowed } from '../wire.ts';
import type {
  BlockEvent,
  EndEvent,
  MembraneContent,
  MembraneMessage,
  MembraneResult,
  TokensEvent,
} from './contract.ts';

/** What differs between membrane's two tool modes. One instance serves one stream. */
export interface ToolMode {
  history(messages: readonly Message[]): MembraneMessage[];
  reader(sink: ResponseSink): RoundReader;
  /** Whether the waiting stream holds exactly this response. */
  holds(committed: ResponseMessage): boolean;
  result(result: ToolResult): MembraneResult;
  /** Messages to follow the results, or undefined if the stream would drop them. */
  injected(messages: readonly Message[]): MembraneMessage[] | undefined;
}

/** Reads one response. Tokens and block events are for display, and only the last event is complete. */
export interface RoundReader {
  show(event: TokensEvent | BlockEvent): void;
  end(event: EndEvent): ResponseEnd;
}

export function membraneContent(content: readonly Content[]): MembraneContent[] {
  return content
    .filter((block) => !isBlank(block))
    .map((block) =>
      block.type === 'text'
        ? { type: 'text', text: block.text }
        : { type: 'image', source: { type: 'base64', data: block.data, mediaType: block.mediaType } },
    );
}

export function membraneResult(result: ToolResult): MembraneResult {
  const { toolUseId, toolName, content, isError } = withMediaAllowed(result);
  return { toolUseId, toolName, content: typeof content === 'string' ? content : membraneContent(content), isError };
}
