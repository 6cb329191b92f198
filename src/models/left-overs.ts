import type { Message } from '../messages/messages.ts';

/**
 * What closed sessions made of their messages, for the next session over the same history to go on with.
 * It is held weakly, or every idle agent would keep a second copy of its history.
 */
export class LeftOvers<Work extends { messages: readonly Message[] }> {
  readonly #byFirstMessage = new WeakMap<Message, WeakRef<Work>>();

  leave(work: Work): void {
    const [first] = work.messages;
    if (first) this.#byFirstMessage.set(first, new WeakRef(work));
  }

  /** Hands over work that was done on the start of these messages, if it is still there. */
  take(messages: readonly Message[]): Work | undefined {
    const [first] = messages;
    if (!first) return undefined;
    const left = this.#byFirstMessage.get(first)?.deref();
    this.#byFirstMessage.delete(first);
    return left?.messages.every((each, at) => each === messages[at]) ? left : undefined;
  }
}
