import type { Message } from '../messages/messages.ts';
import type { Source } from './parts.ts';
import { changeBetween, sourcesOf } from './request-diff.ts';
import type { Sent } from './request-diff.ts';
import type { FactOf, TraceFact } from './trace.ts';

export interface RequestSink {
  /** Whether it may hold the system prompt. */
  system: boolean;
  /** Whether it still has a turn. Absent if it lets none go. */
  holds?: (turn: string) => boolean;
}

interface Logged {
  id: string;
  sources: Source[];
  /** The turn in which its chain of changes starts. */
  since: string;
}

/** Chooses the earlier request of one agent that each new one is told as a change to. */
export class RequestLog {
  readonly #sink: RequestSink;
  /** `agent.run` has conversations of its own between the agent's turns. A first message tells them apart. */
  readonly #byFirstMessage = new WeakMap<Message, Logged>();
  #latest: Logged | undefined;

  constructor(sink: RequestSink) {
    this.#sink = sink;
  }

  factsOf(turn: string, request: Pick<FactOf<'request'>, 'id' | 'provider' | 'model'>, sent: Sent): TraceFact[] {
    const { holds, system } = this.#sink;
    const [first] = sent.messages;
    const known = (first && this.#byFirstMessage.get(first)) ?? this.#latest;
    const base = known && holds?.(known.since) !== false ? known : undefined;
    const sources = sourcesOf(sent);
    const { added, same, rest } = changeBetween(base?.sources ?? [], sources);
    this.#latest = { id: request.id, sources, since: base?.since ?? turn };
    if (first) this.#byFirstMessage.set(first, this.#latest);
    return [
      ...added.map((part) => (part.kind === 'system' && !system ? { ...part, text: undefined } : part)),
      { type: 'request', ...request, base: base?.id, same, rest },
    ];
  }
}
