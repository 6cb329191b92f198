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

/** The history as one model is sent it under one set of edits. The system prompt and the tools have no part in it. */
class EditedHistory {
  readonly model: Model;
  readonly edits: Edits;
  readonly messages: Message[] = [];
  /** By index, the position and size of each message that is not sent as it was stored. */
  readonly changes = new Map<number, [position: number, characters: number]>();
  characters = 0;
  readonly #media: MediaAllowance;

  constructor(model: Model, edits: Edits) {
    this.model = model;
    this.edits = edits;
    this.#media = new MediaAllowance(model.limits);
  }

  /** Returns whether earlier media had to make room. */
  add(messages: readonly Placed[]): boolean {
    const changed = messages.map(([message, position]) =>
      withFilesAsText(edited(message, position, this.edits, this.model)),
    );
    let evicted = false;
    for (const message of changed) for (const media of mediaOf(message)) evicted = this.#media.add(media) || evicted;
    const { leftOut } = this.#media;
    for (const [index, [stored, position]] of messages.entries()) {
      let shown = asUserWords(changed[index] ?? stored);
      if (leftOut.size > 0) shown = withoutMedia(shown, (media) => leftOut.get(media));
      const characters = weigh([withoutThinking(shown)]);
      if (shown !== stored) this.changes.set(this.messages.length, [position, characters]);
      this.characters += characters;
      this.messages.push(shown);
    }
    return evicted;
  }
}

/** What one model is shown under one set of edits. It grows a message at a time, so a round costs only what it adds. */
export class View {
  readonly tools: readonly ToolSpec[];
  /** By name, why each other tool is not offered. */
  readonly toolsLeftOut = new Map<string, string>();
  /** Whether the operator has been told of those. */
  reported = false;
  /** Roughly, and without thinking, which servers count or not as they please. */
  characters = 0;
  readonly #audience: Audience;
  readonly #history: EditedHistory;
  readonly #replay: Replay;
  #replayed = 0;
  /** All that signed thinking is bound to, apart from history that is sent as it was stored. */
  readonly #before: unknown[];
  #prefix: string | undefined;

  static of(audience: Audience, edits: Edits, messages: readonly Placed[]): View {
    const history = new EditedHistory(audience.model, edits);
    history.add(messages);
    return new View(audience, history);
  }

  private constructor(audience: Audience, history: EditedHistory) {
    const { system, tools } = audience;
    const { model, edits } = history;
    const { provider, preamble, limits } = model;
    const rejected = edits.rejectedBy?.[modelKey(model)];
    for (const tool of tools) {
      const problem = rejected?.includes(digestOf(tool)) ? 'the provider rejected it' : limits?.toolProblem?.(tool);
      if (problem) this.toolsLeftOut.set(tool.name, problem);
    }
    this.tools = this.toolsLeftOut.size > 0 ? tools.filter(({ name }) => !this.toolsLeftOut.has(name)) : tools;
    this.#audience = audience;
    this.#history = history;
    this.#before = [provider, preamble, system, this.tools, edits.compaction?.from ?? 0];
    this.#replay = new Replay({ provider, prefix: () => this.prefix });
    if (this.toolsLeftOut.size > 0) {
      // A hook may offer the same tools with and without those that are left out.
      this.#before.push(this.toolsLeftOut.size);
      this.#replay.add(notice(toolsLeftOutNotice(this.toolsLeftOut.size)));
    }
    this.#catchUp();
  }

  get messages(): readonly Message[] {
    return this.#replay.shown;
  }

  /** A digest of what precedes the next response. */
  get prefix(): string {
    return (this.#prefix ??= digest(JSON.stringify(this.#before)));
  }

  /**
   * This view with more messages. Another system prompt or other tools give a new one, which edits no message again.
   * Undefined if they changed how earlier messages must be shown.
   */
  continued(audience: Audience, messages: readonly Placed[]): View | undefined {
    if (this.#history.add(messages) && this.characters > 0) return undefined;
    const { system, tools } = this.#audience;
    if (audience.system !== system || audience.tools !== tools) return new View(audience, this.#history);
    this.#catchUp();
    return this;
  }

  #catchUp(): void {
    const { messages, changes, characters } = this.#history;
    for (; this.#replayed < messages.length; this.#replayed++) {
      const change = changes.get(this.#replayed);
      if (change) {
        this.#before.push(...change);
        this.#prefix = undefined;
      }
      this.#replay.add(messages[this.#replayed] as Message);
    }
    this.characters = characters;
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
