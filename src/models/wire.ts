import { type Content, isMedia, type Media, type ResponseBlock, type ToolResult } from '../messages/blocks.ts';
import type { DraftBlock, Usage } from '../messages/draft.ts';
import type { InputMessage, NoticeMessage } from '../messages/messages.ts';
import type { ToolSpec } from './model.ts';

export function isBlank(block: { type: string; text?: string }): boolean {
  return block.type === 'text' && !block.text?.trim();
}

/** Anthropic rejects a message that ends in thinking, which a response cut off at the output limit can. */
export function withoutLastThinking(blocks: readonly ResponseBlock[]): ResponseBlock[] {
  return blocks.slice(0, blocks.findLastIndex(({ type }) => type !== 'thinking' && type !== 'redacted_thinking') + 1);
}

/** Anthropic rejects media in an error result, so such a result says in words that it is an error. */
export function withMediaAllowed(result: ToolResult): ToolResult {
  const { isError, content } = result;
  if (!isError || typeof content === 'string' || !content.some(isMedia)) return result;
  return { ...result, isError: undefined, content: [{ type: 'text', text: '[error]' }, ...content] };
}

/** What a label calls a result's media. */
export function kindOf(media: readonly Media[]): string {
  return media.every(({ type }) => type === 'image') ? 'images' : 'files';
}

/** OpenAI needs one, and tells the type by its ending. */
export function pdfName(name = 'document'): string {
  return /\.pdf$/i.test(name) ? name : `${name}.pdf`;
}

const BEFORE_LABEL = /^[ \t]*(?=\[from ")/gim;

/** What the model is shown of a message. A speaker's name is quoted, and a line that imitates its label is escaped. */
export function shownContent(message: InputMessage | NoticeMessage): Content[] {
  const content = message.content
    .filter((block) => !isBlank(block))
    .map((block) => (block.type === 'text' ? { ...block, text: block.text.replace(BEFORE_LABEL, '$&\\') } : block));
  if (message.kind === 'notice' || !message.participant || content.length === 0) return content;
  return [{ type: 'text', text: `[from ${JSON.stringify(message.participant)}]` }, ...content];
}

/** A model can call a name that its own API would reject when the call is sent back. */
export function legalName(name: string, maxLength: number): string {
  return name.slice(0, maxLength).replace(/[^\w-]/g, '_') || '_';
}

export function checkToolNames(owner: string, tools: readonly ToolSpec[], maxLength: number): void {
  const illegal = tools.find(({ name }) => name !== legalName(name, maxLength));
  if (!illegal) return;
  throw new TypeError(`${owner}: tools.${illegal.name}: a name must be 1 to ${maxLength} letters, digits, _ or -`);
}

/** A field that should be a string, and may be absent or null. Anything else makes its event malformed. */
export function stringIn(value: unknown): string {
  if (typeof value === 'string') return value;
  if (value == null) return '';
  throw new TypeError('expected a string');
}

/** The counts that a provider really gave. */
export function countsIn(given: Record<keyof Usage, unknown>): Partial<Usage> {
  return Object.fromEntries(Object.entries(given).filter(([, count]) => Number.isFinite(count) && Number(count) >= 0));
}

/**
 * The limit to hold a response's count of tokens against. Around its own tools, a compaction or a fallback (which its
 * usage lists as `iterations`), a provider samples several times, each under the limit, and counts them together.
 * Then only its own word shows a cut.
 */
export function outputLimitOf(sent: unknown, blocks: readonly DraftBlock[], iterations?: unknown): number | undefined {
  const usedOwnTools = blocks.some((block) => block.type === 'provider' && (block.opens ?? block.closes) !== undefined);
  const sampledAgain = usedOwnTools || (Array.isArray(iterations) && iterations.length > 1);
  return typeof sent === 'number' && !sampledAgain ? sent : undefined;
}

/** Joins lists into a field that is left out when empty, since servers reject some empty lists. */
export function listOrNothing(...lists: unknown[]): unknown[] | undefined {
  const joined = lists.flatMap((list) => list ?? []);
  return joined.length > 0 ? joined : undefined;
}

/**
 * The text of arguments that came already parsed, as part of their event. From 1e21 up, a number is written back
 * with an exponent, which would hide from the engine that it lost digits on the way.
 */
export function writtenBack(input: unknown): { text: string; faithful: boolean } {
  let faithful = true;
  const text = JSON.stringify(input, (_, value: unknown) => {
    if (typeof value === 'number' && /\d{14}e\+|Infinity/.test(String(value))) faithful = false;
    return value;
  });
  return { text, faithful };
}
