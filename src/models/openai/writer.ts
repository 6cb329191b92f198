import { type Content, isMedia, type Media, textOf, type ToolResult } from '../../messages/blocks.ts';
import type { JsonObject } from '../../messages/json.ts';
import type { Message, ResponseMessage } from '../../messages/messages.ts';
import type { RequestBody } from '../http/body.ts';
import { kindOf, shownContent } from '../wire.ts';

/** Adds messages to a body. This is what OpenAI's two APIs have in common. */
export abstract class HistoryWriter {
  readonly #body: RequestBody;
  readonly #legalId: RegExp;
  readonly #wireIds = new Map<string, string>();
  readonly #usedIds = new Set<string>();
  /** Set while the body ends in a user's message: where its content starts, and that content if it is one string. */
  #user: { start: number; text: string | undefined } | undefined;

  constructor(body: RequestBody, legalId: RegExp) {
    this.#body = body;
    this.#legalId = legalId;
  }

  write(message: Message): void {
    if (message.kind === 'response') this.addResponse(message);
    else if (message.kind === 'results') this.addResults(message.content);
    else this.addUser(shownContent(message));
  }

  protected abstract addResponse(response: ResponseMessage): void;
  protected abstract resultOf(id: string, text: string): JsonObject;
  protected abstract partOf(block: Content): JsonObject;

  protected dataUrl({ mediaType, data }: Media): string {
    return `data:${mediaType};base64,${this.#body.embed(data)}`;
  }

  protected add(entry: JsonObject): void {
    this.#body.add(JSON.stringify(entry));
    this.#user = undefined;
  }

  /** Some chat templates reject two user messages in a row, so a second one goes on inside the first. */
  protected addUser(content: Content[]): void {
    if (content.length === 0) return;
    const body = this.#body;
    const text = content.some(isMedia) ? undefined : textOf(content);
    const partsJson = (blocks: Content[]): string => JSON.stringify(blocks.map((block) => this.partOf(block)));
    const last = this.#user;
    if (!last) {
      body.add('{"role":"user","content":');
      this.#user = { start: body.length, text };
      body.replaceEnd(0, `${text === undefined ? partsJson(content) : JSON.stringify(text)}}`);
    } else if (last.text === undefined) {
      body.replaceEnd(']}'.length, `,${partsJson(content).slice(1)}}`);
    } else if (text === undefined) {
      body.replaceEnd(body.length - last.start, `${partsJson([{ type: 'text', text: last.text }, ...content])}}`);
      last.text = undefined;
    } else {
      body.replaceEnd('"}'.length, `${JSON.stringify(`\n\n${text}`).slice(1)}}`);
      last.text += `\n\n${text}`;
    }
  }

  /** A result has no error flag, and most servers take only text in one. Its media follows in a user message. */
  protected addResults(results: ToolResult[]): void {
    const shown: Content[] = [];
    for (const { toolUseId, content, isError } of results) {
      const id = this.wireId(toolUseId);
      const media = typeof content === 'string' ? [] : content.filter(isMedia);
      const parts = [isError && ERROR_LABEL, textOf(content), media.length > 0 && `[its ${kindOf(media)} follow]`];
      this.add(this.resultOf(id, parts.filter(Boolean).join(' ')));
      if (media.length > 0)
        shown.push({ type: 'text', text: `[${kindOf(media)} returned by the call ${id}]` }, ...media);
    }
    this.addUser(shown);
  }

  /** Depends only on the history before it, so a call has the same id in every request. */
  protected wireId(id: string): string {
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

export const ERROR_LABEL = '[error]';
