import type { JsonObject } from './json.ts';

/** Fields of a provider's block that the engine has no name for. They are replayed to that provider only. */
interface Replayable {
  extra?: JsonObject;
}

/** Words, from a person, a tool or the model. */
export interface TextBlock extends Replayable {
  type: 'text';
  text: string;
}

/** An image, in a message or in a tool's result. */
export interface ImageBlock {
  type: 'image';
  mediaType: 'image/png' | 'image/jpeg' | 'image/gif' | 'image/webp';
  /** Base64, with no `data:` prefix. */
  data: string;
}

/** A PDF or a text file, in a message or in a tool's result. */
export interface FileBlock {
  type: 'file';
  /** `application/pdf`, or a type of text. */
  mediaType: string;
  /** Base64, with no `data:` prefix. */
  data: string;
  name?: string;
}

export type Media = ImageBlock | FileBlock;

/** The model's reasoning. It is never published. */
export interface ThinkingBlock extends Replayable {
  type: 'thinking';
  thinking: string;
  signature?: string;
}

/** Thinking that the provider encrypted. It is only ever sent back. */
export interface RedactedThinkingBlock extends Replayable {
  type: 'redacted_thinking';
  data: string;
}

/** One call, as the model wrote it. */
export interface ToolCall extends Replayable {
  type: 'tool_use';
  /** Unique in its conversation. */
  id: string;
  /** As written, so it may name no tool, and may not be a name that a provider accepts. */
  name: string;
  /** Always a plain object, and `{}` when the call is marked. */
  input: JsonObject;
  /** The marker: what came in place of one whole JSON object. It may be empty, so test for `undefined`. */
  unparseableInput?: string;
  /** The paths in `input` of numbers that were too large to hold as written. */
  inexact?: string[];
}

/** A block that only its provider understands, such as a server-side tool's call or result. */
export interface ProviderBlock {
  type: 'provider';
  /** The provider's own block, whole. */
  block: JsonObject;
  /** Set on a call that the provider itself will answer: its id. */
  opens?: string;
  /** Set on the answer to such a call: that call's id. */
  closes?: string;
}

/** What a person or a tool can say to the model. */
export type Content = TextBlock | Media;

/** The stored answer to one call. */
export interface ToolResult {
  type: 'tool_result';
  toolUseId: string;
  toolName: string;
  /** Never empty, and never blank text. */
  content: string | Content[];
  isError?: true;
  /** The call never started. Only the engine sets this. */
  refused?: true;
}

/** Anything that a response can hold. */
export type ResponseBlock = TextBlock | ThinkingBlock | RedactedThinkingBlock | ToolCall | ProviderBlock;

export function callsOf(blocks: readonly ResponseBlock[]): ToolCall[] {
  return blocks.filter((block) => block.type === 'tool_use');
}

export function isMedia(block: Content): block is Media {
  return block.type !== 'text';
}

/** The text of some content, without its media. */
export function textOf(content: string | readonly Content[]): string {
  if (typeof content === 'string') return content;
  return content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
}

/** Each run of adjacent text blocks, joined. Blank runs are left out. */
export function segmentsOf(blocks: readonly { type: string; text?: string }[]): string[] {
  const segments: string[] = [];
  let run = '';
  for (const block of blocks) {
    if (block.type === 'text') {
      run += block.text ?? '';
      continue;
    }
    if (run.trim()) segments.push(run);
    run = '';
  }
  if (run.trim()) segments.push(run);
  return segments;
}
