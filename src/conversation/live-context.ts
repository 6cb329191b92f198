import { callsOf } from '../messages/blocks.ts';
import type { Message } from '../messages/messages.ts';
import { trackProviderCalls } from '../messages/replay.ts';
import { estimateTokens } from '../messages/size.ts';
import type { Standing, Store } from '../stores/store.ts';
import type { Edits } from './edits.ts';
import type { Growth } from './growth.ts';
import { View } from './view.ts';
import type { Audience, Placed } from './view.ts';

/** What the engine keeps about a conversation beside its history. It is a stored format. */
export type ConversationState = Edits & {
  /** The position of the results that the result guard has yet to admit. */
  staged?: number;
  growth?: Growth;
  /** Changes whenever the history is no longer what it was plus more. */
  epoch?: string;
  /** How the last turn ended and where, for someone who was following it from elsewhere. */
  lastTurn?: { id: string; end: number; answered?: boolean; result: object };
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
  #view: { key: unknown[]; view: View; length: number } | undefined;

  get from(): number {
    return this.state.compaction?.from ?? 0;
  }

  get length(): number {
    return this.from + this.messages.length;
  }

  /** Reads only what other owners have added since we last looked, and nothing from before a compaction. */
  async catchUp(store: Store, conversation: string, standing: Standing): Promise<void> {
    const state: ConversationState = standing.state;
    // A cut that we made may never have been stored. A conversation from before there were epochs may have been deleted.
    const cutLost = (state.compaction?.from ?? 0) < this.from;
    if (cutLost || state.epoch !== this.state.epoch || standing.length < this.length) this.#clear();
    this.setState(state);
    const missing = standing.length - this.length;
    if (missing > 0) this.append(await store.history(conversation, { from: this.length, limit: missing }));
  }

  append(messages: readonly Message[]): void {
    for (const message of messages) {
      this.messages.push(message);
      for (const id of callIdsOf(message)) this.callIds.add(id);
      if (message.kind === 'response') trackProviderCalls(this.providerCalls, message.content);
      else if (message.kind !== 'results') this.providerCalls.clear();
    }
  }

  setState(state: ConversationState): void {
    const before = this.from;
    this.state = state;
    if (this.from === before) return;
    for (const id of this.messages.splice(0, this.from - before).flatMap(callIdsOf)) this.callIds.delete(id);
  }

  /** The context under these edits, before they are applied to each message. */
  placed({ compaction }: Edits): Placed[] {
    const from = compaction?.from ?? 0;
    const lead = (compaction?.lead ?? []).map((message): Placed => [message, from - 1]);
    return [...lead, ...this.#placedFrom(from)];
  }

  /** What a model is shown. It is the same object for as long as that only grows. */
  view(audience: Audience, edits: Edits = this.state): View {
    const key = [audience.model, edits.revision?.id, edits.compaction?.from, edits.withheld?.length];
    const last = this.#view;
    const isSame = last?.key.every((part, at) => part === key[at]);
    const grown = last && isSame ? last.view.continued(audience, this.#placedFrom(last.length)) : undefined;
    const view = grown ?? View.of(audience, edits, this.placed(edits));
    this.#view = { key, view, length: this.length };
    return view;
  }

  /** The provider's last count of the context as it is now edited, plus an estimate of what has been added since. */
  tokens(): number | undefined {
    const editedAt = Math.max(this.state.revision?.at ?? this.state.compaction?.at ?? 0, this.from);
    for (let index = this.messages.length - 1; index >= editedAt - this.from; index--) {
      const message = this.messages[index];
      if (message?.kind === 'response' && message.tokens)
        return message.tokens + estimateTokens(this.messages.slice(index + 1));
    }
    return undefined;
  }

  /** How many of the context's tokens have come since it was last shortened. Undefined if it never was. */
  tokensSinceCut(tokens: number): number | undefined {
    const at = this.state.revision?.shortenedAt ?? this.state.compaction?.at;
    if (at === undefined) return undefined;
    const since = this.messages.slice(Math.max(at - this.from, 0));
    const first = since.find((message) => message.kind === 'response');
    return Math.max(estimateTokens(since), first?.tokens ? tokens - first.tokens : 0);
  }

  #placedFrom(position: number): Placed[] {
    return this.messages.slice(position - this.from).map((message, index) => [message, position + index]);
  }

  #clear(): void {
    this.state = {};
    this.messages = [];
    this.callIds.clear();
    this.providerCalls.clear();
    this.#view = undefined;
  }
}
