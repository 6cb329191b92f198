/** All the agents of a process that wait on one line share one watch of it, so a change costs one read however many wait. */
import type { Line } from '../stores/shared.ts';

export interface Places {
  first: string | undefined;
  all: ReadonlySet<string>;
}

interface Waiter {
  holds(places: Places): boolean;
  act(places: Places): void;
}

const AGAIN_MS = 500;

const watches = new WeakMap<Line, Map<string, LineWatch>>();

/** Acts once, as soon as the line is seen to be as the waiter wants. Returns a function that cancels. */
export function whenLine(line: Line, conversation: string, waiter: Waiter): () => void {
  const byName = watches.get(line) ?? new Map<string, LineWatch>();
  const watch = byName.get(conversation) ?? new LineWatch(line, conversation, () => byName.delete(conversation));
  watches.set(line, byName.set(conversation, watch));
  watch.add(waiter);
  return () => watch.remove(waiter);
}

class LineWatch {
  readonly #read: () => Promise<string[]>;
  readonly #end: () => void;
  readonly #waiters = new Set<Waiter>();
  #reading = false;
  #stale = false;

  constructor(line: Line, conversation: string, onEnd: () => void) {
    const unwatch = line.watch(conversation, () => void this.#look());
    this.#read = () => line.places(conversation);
    this.#end = () => {
      unwatch();
      onEnd();
    };
  }

  add(waiter: Waiter): void {
    this.#waiters.add(waiter);
    void this.#look();
  }

  remove(waiter: Waiter): void {
    if (this.#waiters.delete(waiter) && this.#waiters.size === 0) this.#end();
  }

  async #look(): Promise<void> {
    this.#stale = true;
    if (this.#reading) return;
    for (this.#reading = true; this.#stale && this.#waiters.size > 0;) {
      this.#stale = false;
      // A read says nothing about a place that was taken after it began.
      const waiters = [...this.#waiters];
      await this.#read().then(
        (places) => this.#show(waiters, { first: places[0], all: new Set(places) }),
        (error: { code?: string }) => error.code === 'closed' || setTimeout(() => void this.#look(), AGAIN_MS),
      );
    }
    this.#reading = false;
  }

  #show(waiters: readonly Waiter[], places: Places): void {
    for (const waiter of waiters) {
      if (!this.#waiters.has(waiter) || !waiter.holds(places)) continue;
      this.remove(waiter);
      waiter.act(places);
    }
  }
}
