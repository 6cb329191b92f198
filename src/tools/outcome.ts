import type { Content } from '../messages/blocks.ts';
import { asText, isTextFile, readMedia } from '../messages/files.ts';
import { isJsonObject, showJson } from '../messages/json.ts';
import type { Opaque } from '../messages/json.ts';
import { mediaLeftOutText, NO_OUTPUT, opaqueText } from '../messages/texts/results.ts';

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

/** What a tool returned, less any `toolResult()` around it. */
export function valueOf(returned: unknown): unknown {
  return isJsonObject(returned) && OPTIONS in returned ? returned.content : returned;
}

/** Throws if the value holds a cycle. */
export function outcomeOf(returned: unknown): Outcome {
  if (!isJsonObject(returned) || !(OPTIONS in returned)) return shown(returned);
  const { isError, endTurn, postedTo, wakeInSeconds } = returned[OPTIONS] as ResultOptions;
  return {
    isError,
    endTurn,
    postedTo: postedTo ? String(postedTo) : undefined,
    wakeInSeconds,
    ...shown(returned.content),
  };
}

function shown(value: unknown): Outcome {
  if (Array.isArray(value) && value.length > 0 && value.every(isContent)) {
    const blocks = value.flatMap(usable);
    return { content: blocks.length > 0 ? blocks : NO_OUTPUT };
  }
  const { text, opaque } = typeof value === 'string' ? { text: value, opaque: [] } : showJson(value);
  // Nothing else will await these, and one that rejected unheard would end the process.
  for (const each of opaque) if (each.value instanceof Promise) each.value.catch(() => {});
  const [first] = opaque;
  if (first) return errored(opaqueText(first.key, kindOf(first)));
  return { content: text?.trim() ? text : NO_OUTPUT };
}

function kindOf({ value }: Opaque): string {
  return String(Reflect.get(value, Symbol.toStringTag) ?? value.constructor?.name);
}

/** Records that merely have a `type` and a `text` among other fields are JSON, and keep those fields. */
function isContent(value: unknown): value is Content {
  if (!isJsonObject(value)) return false;
  if (value.type === 'image') return typeof value.data === 'string';
  if (value.type === 'file') {
    const { type: _type, name: _name, mediaType, data, ...others } = value;
    return typeof mediaType === 'string' && typeof data === 'string' && Object.keys(others).length === 0;
  }
  return value.type === 'text' && typeof value.text === 'string' && Object.keys(value).length === 2;
}

function usable(block: Content): Content[] {
  if (block.type === 'text') return block.text.trim() ? [{ type: 'text', text: block.text }] : [];
  const media = readMedia(block);
  if (typeof media === 'string') return [{ type: 'text', text: mediaLeftOutText(block, media) }];
  // As text it meets the inline cap, and `afterCall` can read it.
  return [isTextFile(media) ? asText(media) : media];
}
