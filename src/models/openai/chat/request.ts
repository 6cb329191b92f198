import { callsOf, type Content, segmentsOf } from '../../../messages/blocks.ts';
import type { JsonObject } from '../../../messages/json.ts';
import type { ResponseMessage } from '../../../messages/messages.ts';
import { delimited } from '../../../messages/reasoning/delimiters.ts';
import type { RequestBody } from '../../http/body.ts';
import { legalName, listOrNothing, pdfName } from '../../wire.ts';
import { type Destination, MAX_NAME_LENGTH } from '../destination.ts';
import { originAt } from '../origin.ts';
import { HistoryWriter } from '../writer.ts';

/** What Gemini takes in place of its signature, on a call that it didn't make. */
const UNSIGNED = { google: { thought_signature: 'skip_thought_signature_validator' } };

export class ChatWriter extends HistoryWriter {
  readonly #to: Destination;
  /** These models have rules of their own, wherever they are served. */
  readonly #isMistral: boolean;
  readonly #isDeepSeek: boolean;
  readonly #isGemini: boolean;
  #endsInResult = false;

  constructor(body: RequestBody, to: Destination, system: string | undefined) {
    const isMistral = /[sx]tral/i.test(to.model);
    super(body, isMistral ? /^[a-z\d]{9}$/i : /^.{1,40}$/);
    this.#to = to;
    this.#isMistral = isMistral;
    // Its older open models are served by others, some of which reject the field that the newer ones demand.
    this.#isDeepSeek = /^deepseek-(?!r1|coder|llm|ai\/)/.test(to.model);
    this.#isGemini = /\bgemini-/.test(to.model);
    if (system?.trim()) this.add({ role: 'system', content: system });
  }

  protected override add(message: JsonObject): void {
    super.add(message);
    this.#endsInResult = message.role === 'tool';
  }

  protected override addUser(content: Content[]): void {
    // They reject a user's message straight after a result, and an empty reply too.
    if (this.#isMistral && this.#endsInResult && content.length > 0) this.add({ role: 'assistant', content: '…' });
    super.addUser(content);
  }

  protected resultOf(id: string, content: string): JsonObject {
    return { role: 'tool', tool_call_id: id, content };
  }

  protected partOf(block: Content): JsonObject {
    if (block.type === 'text') return { type: 'text', text: block.text };
    if (block.type === 'file')
      return { type: 'file', file: { filename: pdfName(block.name), file_data: this.dataUrl(block) } };
    return { type: 'image_url', image_url: { url: this.dataUrl(block) } };
  }

  protected addResponse({ content: blocks, model }: ResponseMessage): void {
    const { server } = this.#to;
    const opaqueOf = ({ extra }: { extra?: JsonObject }): JsonObject | undefined =>
      model === this.#to.model ? originAt(server, extra)?.opaque : undefined;

    const text = segmentsOf(blocks).join('\n\n');
    const calls = callsOf(blocks).map((call): JsonObject => ({
      id: this.wireId(call.id),
      type: 'function',
      function: { name: legalName(call.name, MAX_NAME_LENGTH), arguments: JSON.stringify(call.input) },
      ...opaqueOf(call),
    }));
    if (!text && calls.length === 0) return;
    const message: JsonObject = { role: 'assistant', content: text || null, tool_calls: listOrNothing(calls) };
    let tagged = '';
    for (const block of blocks) {
      if (block.type !== 'thinking') continue;
      const { form, tag = 'think' } = originAt(server, block.extra) ?? {};
      if (form === 'tags') tagged += delimited(tag, block.thinking);
      else if (form) message[form] = block.thinking;
      Object.assign(message, opaqueOf(block));
    }
    if (tagged) message.content = tagged + text;
    if (this.#isDeepSeek) message.reasoning_content ??= '';
    if (this.#isGemini && !message.reasoning_details && !calls.some((call) => call.extra_content)) {
      for (const call of calls) call.extra_content = UNSIGNED;
    }
    this.add(message);
  }
}
