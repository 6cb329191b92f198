import { callsOf } from '../messages/blocks.ts';
import type { Message } from '../messages/messages.ts';
import { Replay, trackProviderCalls, withheld } from '../messages/replay.ts';
import type { Reader } from '../messages/replay.ts';
import { estimateTokens } from '../messages/size.ts';
import type { Standing, Store } from '../stores/store.ts';

/** What the engine keeps about a conversation beside its history. It is a stored format. */
export type ConversationState = {
  /**
   * The context is `lead`, then the history from position `from` on. It was cut when the history's length was `at`.
   * The first `task` inputs of `lead`, or else all of them, began the turn that was running, and the rest steered it.
   */
  compaction?: { from: number; at: number; lead: Message[]; task?: number };
  /** The position of the results that the result guard has yet to admit, and of those that it withheld. */
  staged?: number;
  withheld?: number[];
};

export function callIdsOf(message: Message): string[] {
  if (message.kind === 'response') return callsOf(message.content).map(({ id }) => id);
  return message.kind === 'notice' ? (message.callIds ?? []) : [];
}

/** The part of a conversation's history that is still in context, held in memory. */
export class LiveContext {
  state: ConversationState = {};
  /** The stored messages from position `from` on. */
  messages: Message[] = [];
  readonly callIds = new Set<string>();
  /** The provider's calls to its own tools that it has yet to answer. */
  readonly providerCalls = new Set<string>();
  /** The context's size in tokens, as far as the first `counted` messages. */
  #size: { tokens: number; counted: number } | undefined;
  #view: { model: object; version: string; reader: Reader; replay: Replay; added: number } | undefined;

  get from(): number {
    return this.state.compaction?.from ?? 0;
  }

  get length(): number {
    return this.from + this.messages.length;
  }

  /** Reads only what other owners have added since we last looked, and nothing from before a compaction. */
  async catchUp(store: Store, conversation: string, standing: Standing): Promise<void> {
    this.setState(standing.state);
    const missing = standing.length - this.length;
    if (missing > 0) this.append(await store.history(conversation, { from: this.length, limit: missing }));
  }

  append(messages: readonly Message[]): void {
    for (const message of messages) {
      this.messages.push(message);
      for (const id of callIdsOf(message)) this.callIds.add(id);
      if (message.kind === 'response') trackProviderCalls(this.providerCalls, message.content);
      else if (message.kind !== 'results') this.providerCalls.clear();
      // A count from before the last cut is of a context that no longer exists.
      if (message.kind === 'response' && message.tokens && this.length > (this.state.compaction?.at ?? 0)) {
        this.#size = { tokens: message.tokens, counted: this.messages.length };
      }
    }
  }

  setState(state: ConversationState): void {
    const before = this.from;
    this.state = state;
    if (this.from === before) return;
    for (const id of this.messages.splice(0, this.from - before).flatMap(callIdsOf)) this.callIds.delete(id);
    this.#size = undefined;
  }

  /** The live messages as they are sent, in their stored positions. */
  sent(): Message[] {
    const { withheld: positions } = this.state;
    if (!positions) return this.messages;
    return this.messages.map((message, index) => (positions.includes(this.from + index) ? withheld(message) : message));
  }

  /** What a model is shown. `reader` is asked for only when the model, the cut or what is withheld has changed. */
  contextFor(model: object, reader: () => Reader): { reader: Reader; messages: Message[] } {
    const version = `${this.from} ${this.state.withheld?.length}`;
    if (this.#view?.model !== model || this.#view.version !== version) {
      const fresh = reader();
      this.#view = { model, version, reader: fresh, replay: new Replay(fresh), added: this.messages.length };
      for (const message of [...(this.state.compaction?.lead ?? []), ...this.sent()]) this.#view.replay.add(message);
    }
    const view = this.#view;
    for (const message of this.messages.slice(view.added)) view.replay.add(message);
    view.added = this.messages.length;
    return { reader: view.reader, messages: view.replay.shown.slice() };
  }

  /** The provider's last count, plus an estimate of what has been added since. */
  tokens(): number {
    const { tokens, counted } = this.#size ?? { tokens: estimateTokens(this.state.compaction?.lead ?? []), counted: 0 };
    this.#size = { tokens: tokens + estimateTokens(this.messages.slice(counted)), counted: this.messages.length };
    return this.#size.tokens;
  }
}
