import type { Content } from '../messages/blocks.ts';
import { readImage } from '../messages/images.ts';
import { isJsonObject, showJson } from '../messages/json.ts';
import { NO_OUTPUT, unusableImageText } from '../messages/texts/results.ts';

/** What a result can say beyond its content. */
export interface ResultOptions {
  isError?: boolean;
  /** The turn ends once this round is stored. */
  endTurn?: boolean;
  /** For a `send` tool: the channel that it posted to. */
  postedTo?: string;
  /** Start a turn this long after this one ends, unless another starts first. */
  wakeInSeconds?: number;
}

/** How a call ended. It is plain JSON, and is journaled as it is. */
export interface Outcome extends ResultOptions {
  content: string | Content[];
  refused?: boolean;
  /** It started in a process that died. */
  unknown?: boolean;
}

/** A symbol, so that no JSON a tool passes along can end the turn or claim a post. */
const OPTIONS = Symbol.for('turnwright.resultOptions');

/** For a tool's `run` to return when it has more to say than its content. */
export function toolResult(content: unknown, options: ResultOptions = {}): unknown {
  return { content, [OPTIONS]: options };
}

export function refused(text: string): Outcome {
  return { content: text, isError: true, refused: true };
}

export function errored(text: string): Outcome {
  return { content: text, isError: true };
}

/** Throws if the value can't be written as JSON. */
export function outcomeOf(returned: unknown): Outcome {
  if (!isJsonObject(returned) || !(OPTIONS in returned)) return { content: contentOf(returned) };
  const { isError, endTurn, postedTo, wakeInSeconds } = returned[OPTIONS] as ResultOptions;
  return {
    content: contentOf(returned.content),
    isError,
    endTurn,
    postedTo: postedTo ? String(postedTo) : undefined,
    wakeInSeconds,
  };
}

function contentOf(value: unknown): string | Content[] {
  if (Array.isArray(value) && value.length > 0 && value.every(isContent)) {
    const blocks = value.flatMap(usable);
    return blocks.length > 0 ? blocks : NO_OUTPUT;
  }
  const text = typeof value === 'string' ? value : showJson(value);
  return text?.trim() ? text : NO_OUTPUT;
}

/** Records that merely have a `type` and a `text` among other fields are JSON, and keep those fields. */
function isContent(value: unknown): value is Content {
  if (!isJsonObject(value)) return false;
  if (value.type === 'image') return typeof value.data === 'string';
  return value.type === 'text' && typeof value.text === 'string' && Object.keys(value).length === 2;
}

function usable(block: Content): Content[] {
  if (block.type === 'text') return block.text.trim() ? [{ type: 'text', text: block.text }] : [];
  const image = readImage(block.data);
  return [typeof image === 'string' ? { type: 'text', text: unusableImageText(image) } : image];
}
