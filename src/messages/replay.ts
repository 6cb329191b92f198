/** Turns stored messages into what a given model may be shown. Stored history itself never changes. */
import type { ResponseBlock } from './blocks.ts';
import type { Message, ResponseMessage } from './messages.ts';

interface Reader {
  provider: string;
  /** The digest of what now precedes the history. Asked for only if there is signed thinking. */
  prefix: () => string;
}

export function isSignedThinking(block: ResponseBlock): boolean {
  return block.type === 'redacted_thinking' || (block.type === 'thinking' && !!block.signature);
}

/** Updates the ids of the provider's calls to its own tools that it has yet to answer. Returns any answers to no call. */
export function trackProviderCalls(pending: Set<string>, blocks: readonly ResponseBlock[]): ResponseBlock[] {
  return blocks.filter((block) => {
    if (block.type !== 'provider') return false;
    if (block.opens !== undefined) pending.add(block.opens);
    return block.closes !== undefined && !pending.delete(block.closes);
  });
}

/** What one reader is shown, built up a message at a time so that a new turn doesn't go over the whole history again. */
export class Replay {
  readonly shown: Message[] = [];
  readonly #reader: Reader;
  readonly #pending = new Set<string>();
  /** Where the last input or notice stands. No call before it can still be pending. */
  #spanStart = 0;

  constructor(reader: Reader) {
    this.#reader = reader;
  }

  add(message: Message): void {
    if (message.kind === 'response') {
      const response = readable(this.#reader, message);
      const strays = trackProviderCalls(this.#pending, response.content);
      this.shown.push(strays.length > 0 ? without(response, (block) => strays.includes(block)) : response);
      return;
    }
    if (message.kind !== 'results') {
      // Anything but results tells the provider that its pending calls will never be answered.
      if (this.#pending.size > 0) removeAbandoned(this.shown, this.#spanStart, this.#pending);
      this.#pending.clear();
      this.#spanStart = this.shown.length;
    }
    this.shown.push(message);
  }
}

function readable(reader: Reader, response: ResponseMessage): ResponseMessage {
  if (response.provider !== reader.provider) return { ...response, content: response.content.flatMap(portable) };
  const stale = response.prefix !== undefined && response.prefix !== reader.prefix();
  return stale ? without(response, isSignedThinking) : response;
}

function portable(block: ResponseBlock): ResponseBlock[] {
  if (block.type === 'provider' || isSignedThinking(block)) return [];
  const { extra: _, ...common } = block;
  return [common];
}

function removeAbandoned(shown: Message[], from: number, abandoned: ReadonlySet<string>): void {
  const isAbandoned = (block: ResponseBlock): boolean =>
    block.type === 'provider' && block.opens !== undefined && abandoned.has(block.opens);
  let prefixChanged = false;
  for (let index = from; index < shown.length; index++) {
    const message = shown[index];
    if (message?.kind !== 'response') continue;
    shown[index] = without(message, (block) => isAbandoned(block) || (prefixChanged && isSignedThinking(block)));
    prefixChanged ||= message.content.some(isAbandoned);
  }
}

function without(response: ResponseMessage, unwanted: (block: ResponseBlock) => boolean): ResponseMessage {
  return { ...response, content: response.content.filter((block) => !unwanted(block)) };
}
