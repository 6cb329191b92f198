import { sha256 } from '#sha256';
import type { LanguageModelV3Message, LanguageModelV3Prompt } from '@ai-sdk/provider';
import { isMedia, textOf } from '../../messages/blocks.ts';
import type { Content, ResponseBlock, ToolResult } from '../../messages/blocks.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import type { ModelContext } from '../model.ts';
import { isBlank, kindOf, legalName, shownContent } from '../wire.ts';
import { withoutReferences } from './items.ts';

/** These two are OpenAI's limits, which are the strictest among the large providers. */
export const MAX_NAME_LENGTH = 64;
const MAX_ID_LENGTH = 40;

const CACHED = { anthropic: { cacheControl: { type: 'ephemeral' } } };
const CACHED_AT_BEDROCK = { ...CACHED, bedrock: { cachePoint: { type: 'default' } } };

export interface Target {
  provider: string;
  version: 'v3' | 'v4';
  cache: boolean;
  cachePoints: boolean;
  /** The host has asked the server to store responses. */
  stores: boolean;
}

/** A context in the AI SDK's form. Each message is converted once. */
export class Prompt {
  readonly #target: Target;
  readonly #messages: LanguageModelV3Prompt = [];

  constructor(target: Target, { system, messages }: ModelContext) {
    this.#target = target;
    if (system?.trim()) this.#messages.push({ role: 'system', content: system });
    for (const message of messages) this.add(message);
  }

  add(message: Message): void {
    if (message.kind === 'response') this.#push('assistant', this.#responseParts(message));
    else if (message.kind === 'results') this.#addResults(message.content);
    else this.#addUser(shownContent(message));
  }

  /** With a cache marker on the system prompt and at the end of the last two user turns. */
  messages(): LanguageModelV3Prompt {
    const messages = [...this.#messages];
    if (!this.#target.cache) return messages;
    const turnEnds = messages.flatMap(({ role }, index) =>
      role !== 'assistant' && (messages[index + 1]?.role ?? 'assistant') === 'assistant' ? [index] : [],
    );
    const providerOptions = this.#target.cachePoints ? CACHED_AT_BEDROCK : CACHED;
    for (const index of [...(messages[0]?.role === 'system' ? [0] : []), ...turnEnds.slice(-2)]) {
      messages[index] = { ...(messages[index] as LanguageModelV3Message), providerOptions };
    }
    return messages;
  }

  #push(role: 'user' | 'assistant' | 'tool', content: object[]): void {
    if (content.length > 0) this.#messages.push({ role, content } as LanguageModelV3Message);
  }

  #addUser(content: Content[]): void {
    this.#push(
      'user',
      content.map((block) => this.#partOf(block, 'file')),
    );
  }

  /** Many providers would send media in a result as base64 text, so for all but Anthropic it follows the results. */
  #addResults(results: ToolResult[]): void {
    const following: Content[] = [];
    const parts = results.map(({ toolUseId, toolName, content, isError }) => {
      const toolCallId = wireId(toolUseId);
      const head = { type: 'tool-result', toolCallId, toolName: legalName(toolName, MAX_NAME_LENGTH) };
      const blocks = typeof content === 'string' ? [] : content;
      const media = blocks.filter(isMedia);
      if (media.length > 0 && !isError && this.#target.provider.includes('anthropic')) {
        return {
          ...head,
          output: { type: 'content', value: blocks.map((block) => this.#partOf(block, `${block.type}-data`)) },
        };
      }
      if (media.length > 0)
        following.push({ type: 'text', text: `[${kindOf(media)} returned by the call ${toolCallId}]` }, ...media);
      return {
        ...head,
        output: { type: isError ? 'error-text' : 'text', value: textOf(content) || `[its ${kindOf(media)} follow]` },
      };
    });
    this.#push('tool', parts);
    this.#addUser(following);
  }

  #partOf(block: Content, v3Type: 'file' | `${string}-data`): object {
    if (block.type === 'text') return { type: 'text', text: block.text };
    const { mediaType, data } = block;
    const filename = block.type === 'file' ? block.name : undefined;
    if (this.#target.version === 'v3') return { type: v3Type, mediaType, data, filename };
    return { type: 'file', mediaType, data: { type: 'data', data }, filename };
  }

  #responseParts({ content, provider }: ResponseMessage): object[] {
    const ours = provider === this.#target.provider;
    const shown = content.filter((block) => (block.type === 'thinking' ? ours : !isBlank(block)));
    const blocks = withoutReferences(shown, this.#target.stores);
    // Providers reject a message that ends in thinking, which a response cut off at the output limit can.
    return blocks.slice(0, blocks.findLastIndex(({ type }) => type !== 'thinking') + 1).flatMap(responsePart);
  }
}

/** A block's `extra` is the metadata that its provider attached, which goes back as that part's options. */
function responsePart(block: ResponseBlock): object[] {
  switch (block.type) {
    case 'text':
      return [{ type: 'text', text: block.text, providerOptions: block.extra }];
    case 'thinking':
      return [{ type: 'reasoning', text: block.thinking, providerOptions: block.extra }];
    case 'tool_use': {
      const toolName = legalName(block.name, MAX_NAME_LENGTH);
      return [
        { type: 'tool-call', toolCallId: wireId(block.id), toolName, input: block.input, providerOptions: block.extra },
      ];
    }
    case 'provider':
      return [block.block];
    case 'redacted_thinking':
      return [];
  }
}

function wireId(id: string): string {
  if (id.length <= MAX_ID_LENGTH) return id;
  const hex = Array.from(sha256(id), (byte) => byte.toString(16).padStart(2, '0'));
  return hex.join('').slice(0, MAX_ID_LENGTH);
}
