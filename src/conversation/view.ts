import { textOf } from '../messages/blocks.ts';
import { MediaAllowance, mediaOf, withFilesAsText, withoutMedia } from '../messages/media.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { Replay } from '../messages/replay.ts';
import { weigh } from '../messages/size.ts';
import { imitatesEngine, quotedUserText, toolsLeftOutNotice } from '../messages/texts/omissions.ts';
import type { Model, ToolSpec } from '../models/model.ts';
import { digest, digestOf, edited, modelKey } from './edits.ts';
import type { Edits } from './edits.ts';

/** Who is shown the context, and what comes before it. */
export interface Audience {
  model: Model;
  system: string | undefined;
  tools: readonly ToolSpec[];
}

/** A stored message, and where it stands. Those that lead a compacted context stand just before it. */
export type Placed = readonly [message: Message, position: number];

/** What one model is shown under one set of edits. It grows a message at a time, so a round costs only what it adds. */
export class View {
  readonly tools: readonly ToolSpec[];
  /** By name, why each other tool is not offered. */
  readonly toolsLeftOut = new Map<string, string>();
  /** Whether the operator has been told of those. */
  reported = false;
  /** Roughly, and without thinking, which servers count or not as they please. */
  characters = 0;
  readonly #model: Model;
  readonly #edits: Edits;
  readonly #media: MediaAllowance;
  readonly #replay: Replay;
  /** All that signed thinking is bound to, apart from history that is sent as it was stored. */
  readonly #before: unknown[];
  #prefix: string | undefined;

  constructor({ model, system, tools }: Audience, edits: Edits, messages: readonly Placed[]) {
    const { provider, preamble, limits } = model;
    const rejected = edits.rejectedBy?.[modelKey(model)];
    for (const tool of tools) {
      const problem = rejected?.includes(digestOf(tool)) ? 'the provider rejected it' : limits?.toolProblem?.(tool);
      if (problem) this.toolsLeftOut.set(tool.name, problem);
    }
    this.tools = this.toolsLeftOut.size > 0 ? tools.filter(({ name }) => !this.toolsLeftOut.has(name)) : tools;
    this.#model = model;
    this.#edits = edits;
    this.#media = new MediaAllowance(limits);
    this.#before = [provider, preamble, system, this.tools, edits.compaction?.from ?? 0];
    this.#replay = new Replay({ provider, prefix: () => this.prefix });
    if (this.toolsLeftOut.size > 0) {
      // A hook may offer the same tools with and without those that are left out.
      this.#before.push(this.toolsLeftOut.size);
      this.#replay.add(notice(toolsLeftOutNotice(this.toolsLeftOut.size)));
    }
    this.add(messages);
  }

  get messages(): readonly Message[] {
    return this.#replay.shown;
  }

  /** A digest of what precedes the next response. */
  get prefix(): string {
    return (this.#prefix ??= digest(JSON.stringify(this.#before)));
  }

  /** Returns false if these changed how earlier messages must be shown, in which case a new view is needed. */
  add(messages: readonly Placed[]): boolean {
    const wasEmpty = this.characters === 0;
    const changed = messages.map(([message, position]) =>
      withFilesAsText(edited(message, position, this.#edits, this.#model)),
    );
    let evicted = false;
    for (const message of changed) for (const media of mediaOf(message)) evicted = this.#media.add(media) || evicted;
    const { leftOut } = this.#media;
    for (const [index, [stored, position]] of messages.entries()) {
      let shown = asUserWords(changed[index] ?? stored);
      if (leftOut.size > 0) shown = withoutMedia(shown, (media) => leftOut.get(media));
      const characters = weigh([withoutThinking(shown)]);
      if (shown !== stored) {
        this.#before.push(position, characters);
        this.#prefix = undefined;
      }
      this.characters += characters;
      this.#replay.add(shown);
    }
    return wasEmpty || !evicted;
  }
}

function withoutThinking(message: Message): Message {
  if (message.kind !== 'response') return message;
  return { ...message, content: message.content.filter(({ type }) => type === 'text' || type === 'tool_use') };
}

/** Notices and people's messages both reach the model as the user's, so only this keeps one from posing as the other. */
function asUserWords(message: Message): Message {
  if (message.kind !== 'input') return message;
  // A tag may be split between blocks, which some servers join with nothing between them.
  if (!imitatesEngine(message.content.map((block) => (block.type === 'text' ? block.text : '')).join('')))
    return message;
  const media = message.content.filter(({ type }) => type !== 'text');
  return { ...message, content: [{ type: 'text', text: quotedUserText(textOf(message.content)) }, ...media] };
}
