/** How what is sent differs from the history. It is part of a conversation's state, and so a stored format. */
import { sha256 } from '#sha256';
import { callsOf, textOf } from '../messages/blocks.ts';
import type { Media, ToolResult } from '../messages/blocks.ts';
import { withoutMedia } from '../messages/media.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { isSignedThinking } from '../messages/replay.ts';
import { withoutResults } from '../messages/texts/notices.ts';
import {
  trimmedResultText,
  WITHHELD_MESSAGE,
  WITHHELD_RESPONSE,
  withoutQuotations,
} from '../messages/texts/omissions.ts';
import { WITHHELD_RESULT } from '../messages/texts/results.ts';
import type { Model, ToolSpec } from '../models/model.ts';
import { toBase64 } from '../platform/base64.ts';
import { capped } from '../tools/spill.ts';

export type Edits = {
  /**
   * The context is `lead`, then the history from position `from` on. It was cut when the history's length was `at`.
   * The first `task` inputs of `lead`, or else all of them, began the turn that was running, and the rest steered it.
   */
  compaction?: { from: number; at: number; lead: Message[]; task?: number };
  /** The positions of results, notices and messages that are not shown. */
  withheld?: number[];
  /** The positions of responses whose words and arguments are not shown, and of what quotes them. */
  muted?: number[];
  /** Signed thinking before this position is left out. */
  thinkingBefore?: number;
  /** Before these positions, media and large results give way to notes. */
  trimmed?: { media: number; results: number };
  /** By position, how many characters of each result are shown. */
  paged?: Record<number, number>;
  /** By model, the digests of the media and tools that it won't take. Another model is shown them. */
  rejectedBy?: Record<string, string[]>;
  /** Names this set of edits, and gives the history's length when it was made and when it last shortened anything. */
  revision?: { id: string; at: number; shortenedAt?: number };
};

/** A note would save little of a smaller result. */
const LARGE_RESULT = 1000;

export function isLarge({ content, refused }: ToolResult): boolean {
  return !refused && textOf(content).length > LARGE_RESULT;
}

export function modelKey({ provider, id }: Model): string {
  return `${provider}/${id}`;
}

export function digest(text: string): string {
  return toBase64(sha256(text)).slice(0, 22).replaceAll('+', '-').replaceAll('/', '_');
}

const digests = new WeakMap<object, string>();

export function digestOf(thing: Media | ToolSpec): string {
  const known = digests.get(thing) ?? digest('data' in thing ? thing.data : JSON.stringify(thing));
  digests.set(thing, known);
  return known;
}

/** A stored message as it is sent to this model. It is the same object if no edit touches it. */
export function edited(stored: Message, position: number, edits: Edits, model: Model): Message {
  const { thinkingBefore = 0, trimmed, paged, rejectedBy } = edits;
  const isMuted = edits.muted?.includes(position);
  const message = edits.withheld?.includes(position) ? withheld(stored) : stored;
  if (isMuted && message.kind !== 'results') return muted(message);
  if (message.kind === 'response') {
    if (position >= thinkingBefore || !message.content.some(isSignedThinking)) return message;
    return { ...message, content: message.content.filter((block) => !isSignedThinking(block)) };
  }
  const rejected = rejectedBy?.[modelKey(model)];
  let shown = isMuted ? muted(message) : message;
  if (trimmed && position < trimmed.media) shown = withoutMedia(shown, () => 'there was no room for it');
  else if (rejected)
    shown = withoutMedia(shown, (image) =>
      rejected.includes(digestOf(image)) ? 'the provider rejected it' : undefined,
    );
  if (trimmed && position < trimmed.results)
    return withResults(shown, isLarge, (result) => ({ ...result, content: trimmedResultText(result.toolUseId) }));
  const cap = paged?.[position];
  if (cap === undefined) return shown;
  const isLonger = (result: ToolResult): boolean => isLarge(result) && textOf(result.content).length > cap;
  return withResults(shown, isLonger, (result) => capped(result, cap, true));
}

/** A message as it is sent once withheld. A result still says that its tool ran, and the engine's own refusals stay. */
export function withheld(message: Message): Message {
  if (message.kind === 'input') return notice(WITHHELD_MESSAGE);
  if (message.kind !== 'notice')
    return withResults(
      message,
      ({ refused }) => !refused,
      (result) => ({ ...result, content: WITHHELD_RESULT }),
    );
  return withText(message, withoutResults);
}

/** A message without what the agent wrote. Each call keeps its name and its result, so the agent knows what it did. */
export function muted(message: Message): Message {
  if (message.kind === 'response') {
    const calls = callsOf(message.content).map(({ type, id, name }) => ({ type, id, name, input: {} }));
    return { ...message, content: [{ type: 'text', text: WITHHELD_RESPONSE }, ...calls] };
  }
  // What an `[output]` notice quotes is the host's schema, which the answer needs.
  if (message.kind === 'notice')
    return withText(message, (text) => (text.startsWith('[output]') ? text : withoutQuotations(text)));
  return withResults(
    message,
    ({ refused }) => refused === true,
    (result) => ({ ...result, content: withoutQuotations(textOf(result.content)) }),
  );
}

function withText(message: Message & { kind: 'notice' }, change: (text: string) => string): Message {
  const before = textOf(message.content);
  const text = change(before);
  return text === before ? message : { ...message, content: [{ type: 'text', text }] };
}

function withResults(
  message: Message,
  applies: (result: ToolResult) => boolean,
  change: (result: ToolResult) => ToolResult,
): Message {
  if (message.kind !== 'results' || !message.content.some(applies)) return message;
  return { ...message, content: message.content.map((result) => (applies(result) ? change(result) : result)) };
}
