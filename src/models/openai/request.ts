import { callsOf, type Content, segmentsOf, textOf, type ToolResult } from '../../messages/blocks.ts';
import type { JsonObject } from '../../messages/json.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import type { RequestBody } from '../http/body.ts';
import { legalName, listOrNothing, shownContent } from '../wire.ts';
import type { Origin } from './origin.ts';
import { THINK_CLOSER, THINK_OPENER } from './think-tags.ts';

export const MAX_NAME_LENGTH = 64;

/** Where requests go. */
export interface Destination {
  server: string;
  model: string;
}

/** Adds messages to a body. */
export class ChatWriter {
  readonly #body: RequestBody;
  readonly #to: Destination;
  /** Mistral's models have rules of their own, wherever they are served. */
  readonly #isMistral: boolean;
  readonly #legalId: RegExp;
  readonly #wireIds = new Map<string, string>();
  readonly #usedIds = new Set<string>();
  #endsInUserText = false;
  #endsInResult = false;

  constructor(body: RequestBody, to: Destination, system: string | undefined) {
    this.#body = body;
    this.#to = to;
    this.#isMistral = /[sx]tral/i.test(to.model);
    this.#legalId = this.#isMistral ? /^[a-z\d]{9}$/i : /^.{1,40}$/;
    if (system?.trim()) this.#add({ role: 'system', content: system });
  }

  write(message: Message): void {
    if (message.kind === 'response') this.#addResponse(message);
    else if (message.kind === 'results') this.#addResults(message.content);
    else this.#addUser(shownContent(message));
  }

  #add(message: JsonObject): void {
    this.#body.add(JSON.stringify(message));
    this.#endsInUserText = message.role === 'user' && typeof message.content === 'string';
    this.#endsInResult = message.role === 'tool';
  }

  #addUser(content: Content[]): void {
    if (content.length === 0) return;
    // They reject a user's message straight after a result, and an empty reply too.
    if (this.#isMistral && this.#endsInResult) this.#add({ role: 'assistant', content: '…' });
    if (content.some(({ type }) => type === 'image')) this.#add({ role: 'user', content: content.map(partOf) });
    else if (!this.#endsInUserText) this.#add({ role: 'user', content: textOf(content) });
    // Some chat templates reject two user messages in a row, so this text goes on inside the last one's string.
    else this.#body.replaceEnd('"}'.length, `${JSON.stringify(`\n\n${textOf(content)}`).slice(1)}}`);
  }

  /** A tool message holds only text, with no error flag. Its images follow in a user message. */
  #addResults(results: ToolResult[]): void {
    const shown: Content[] = [];
    for (const { toolUseId, content, isError } of results) {
      const id = this.#wireId(toolUseId);
      const images = typeof content === 'string' ? [] : content.filter(({ type }) => type === 'image');
      const parts = [isError && '[error]', textOf(content), images.length > 0 && '[its images follow]'];
      this.#add({ role: 'tool', tool_call_id: id, content: parts.filter(Boolean).join(' ') });
      if (images.length > 0) shown.push({ type: 'text', text: `[images returned by the call ${id}]` }, ...images);
    }
    this.#addUser(shown);
  }

  #addResponse({ content: blocks, model }: ResponseMessage): void {
    const originOf = (block: { extra?: JsonObject } | undefined): Origin | undefined =>
      block?.extra?.server === this.#to.server ? (block.extra as Origin) : undefined;
    const opaqueOf = (block: { extra?: JsonObject } | undefined): JsonObject | undefined =>
      model === this.#to.model ? originOf(block)?.opaque : undefined;

    const text = segmentsOf(blocks).join('\n\n');
    const calls = callsOf(blocks).map((call) => ({
      id: this.#wireId(call.id),
      type: 'function',
      function: { name: legalName(call.name, MAX_NAME_LENGTH), arguments: JSON.stringify(call.input) },
      ...opaqueOf(call),
    }));
    if (!text && calls.length === 0) return;
    const thought = blocks.find((block) => block.type === 'thinking');
    const message: JsonObject = { role: 'assistant', content: text || null, tool_calls: listOrNothing(calls) };
    const form = originOf(thought)?.form;
    if (form === 'tags') message.content = `${THINK_OPENER}${thought?.thinking}${THINK_CLOSER}${text}`;
    else if (form) message[form] = thought?.thinking;
    // DeepSeek demands this field beside every call, even one that another model made.
    if (calls.length > 0 && /^deepseek-(v|chat|reasoner)/.test(this.#to.model)) message.reasoning_content ??= '';
    this.#add({ ...message, ...opaqueOf(thought) });
  }

  /** Depends only on the history before it, so a call has the same id in every request. */
  #wireId(id: string): string {
    let wireId = this.#wireIds.get(id);
    if (wireId) return wireId;
    wireId = id;
    for (let serial = this.#usedIds.size; !this.#legalId.test(wireId) || this.#usedIds.has(wireId); serial++) {
      wireId = `c${String(serial).padStart(8, '0')}`;
    }
    this.#wireIds.set(id, wireId);
    this.#usedIds.add(wireId);
    return wireId;
  }
}

function partOf(block: Content): JsonObject {
  if (block.type === 'text') return { type: 'text', text: block.text };
  return { type: 'image_url', image_url: { url: `data:${block.mediaType};base64,${block.data}` } };
}
