import type { Content, ResponseBlock, ToolResult } from '../../../messages/blocks.ts';
import type { JsonObject } from '../../../messages/json.ts';
import type { ResponseMessage } from '../../../messages/messages.ts';
import type { RequestBody } from '../../http/body.ts';
import { isBlank, legalName, listOrNothing, pdfName } from '../../wire.ts';
import { type Destination, MAX_NAME_LENGTH } from '../destination.ts';
import { originAt } from '../origin.ts';
import { ERROR_LABEL, HistoryWriter } from '../writer.ts';

export class InputWriter extends HistoryWriter {
  readonly #to: Destination;

  constructor(body: RequestBody, to: Destination) {
    super(body, /^.{1,64}$/);
    this.#to = to;
  }

  protected resultOf(id: string, output: string | JsonObject[]): JsonObject {
    return { type: 'function_call_output', call_id: id, output };
  }

  protected partOf(block: Content): JsonObject {
    if (block.type === 'text') return { type: 'input_text', text: block.text };
    if (block.type === 'file')
      return { type: 'input_file', filename: pdfName(block.name), file_data: this.dataUrl(block) };
    return { type: 'input_image', image_url: this.dataUrl(block), detail: 'auto' };
  }

  /** OpenAI takes media inside a result. llama.cpp, for one, doesn't. */
  protected override addResults(results: ToolResult[]): void {
    if (!this.#to.service) return super.addResults(results);
    for (const result of results) {
      const { toolUseId, content, isError } = result;
      if (typeof content === 'string') super.addResults([result]);
      else {
        const blocks: Content[] = isError ? [{ type: 'text', text: ERROR_LABEL }, ...content] : content;
        const output = blocks.map((block) => this.partOf(block));
        this.add(this.resultOf(this.wireId(toolUseId), output));
      }
    }
  }

  protected addResponse({ content, model }: ResponseMessage): void {
    const items = content
      .filter((block) => !isBlank(block))
      .map((block) => this.#itemOf(block, model === this.#to.model));
    // Reasoning is rejected unless something follows it, and a response can be cut off before anything does.
    const end = items.findLastIndex((item) => item && item.type !== 'reasoning') + 1;
    // Ids tie reasoning and what follows it to each other, and then each is rejected without the other.
    const intact = items.every((item) => item?.id) && items.some((item) => item?.type === 'reasoning');
    for (const item of items.slice(0, end)) {
      if (item) this.add(intact || !TIED.has(item.type) ? item : { ...item, id: undefined });
    }
  }

  #itemOf(block: ResponseBlock, sameModel: boolean): JsonObject | undefined {
    const came = originAt(this.#to.server, block.type === 'provider' ? block.block : block.extra)?.item;
    const own = sameModel ? came : undefined;
    switch (block.type) {
      case 'text': {
        const content = [{ type: 'output_text', text: block.text, annotations: [] }];
        return { ...own, type: 'message', role: 'assistant', status: 'completed', phase: came?.phase, content };
      }
      case 'tool_use': {
        const call = { name: legalName(block.name, MAX_NAME_LENGTH), arguments: JSON.stringify(block.input) };
        return { ...own, type: 'function_call', call_id: this.wireId(block.id), ...call };
      }
      case 'thinking':
        // An item that holds its reasoning in neither form only refers to one that the server hasn't kept.
        if (!own || !(block.signature || listOrNothing(own.content))) return undefined;
        return { summary: [], ...own, encrypted_content: block.signature };
      default:
        return own;
    }
  }
}

const TIED = new Set<unknown>(['reasoning', 'message', 'function_call']);
