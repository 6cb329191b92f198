import { unref } from '../platform/tasks.ts';
import type { Mailbox } from './shared.ts';

const RETRY_MS = 1000;

/** Who waits to hear of a change, by the name of a box or a line. */
export class Listeners {
  readonly #byName = new Map<string, Set<() => void>>();

  get size(): number {
    return this.#byName.size;
  }

  names(): string[] {
    return [...this.#byName.keys()];
  }

  /** Returns a function that stops. */
  add(name: string, onChange: () => void): () => void {
    const listeners = this.#byName.get(name) ?? new Set();
    const listener = (): void => queueMicrotask(() => listeners.has(listener) && onChange());
    this.#byName.set(name, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#byName.delete(name);
    };
  }

  /** They are called later, so none runs inside the store's own work. */
  wake(name: string): void {
    this.#byName.get(name)?.forEach((listener) => listener());
  }

  clear(): void {
    this.#byName.forEach((listeners) => listeners.clear());
    this.#byName.clear();
  }
}

/** Some of the items that come after a place in a box, oldest first, and whether there may be more. */
export interface MailPage {
  items: { place: number; body: unknown }[];
  more: boolean;
}

type ReadPage = (box: string, after: number) => Promise<MailPage>;

/** `Mailbox.follow`, made of a way to hear that a box may have grown and a way to read it. */
export function followOf(listeners: Pick<Listeners, 'add'>, read: ReadPage): Mailbox['follow'] {
  return (box, after, onBody) => {
    let following = true;
    let reading = false;
    let stale = false;

    async function catchUp(): Promise<void> {
      for (reading = true; stale;) {
        stale = false;
        const page = await read(box, after).catch(retryUnlessClosed);
        if (page?.more) look();
        for (const { place, body } of page?.items ?? []) {
          after = place;
          queueMicrotask(() => following && onBody(body));
        }
      }
      reading = false;
    }

    function retryUnlessClosed({ code }: { code?: string }): undefined {
      if (code !== 'closed') unref(setTimeout(look, RETRY_MS));
    }

    function look(): void {
      stale = following;
      if (!reading) void catchUp();
    }

    const stop = listeners.add(box, look);
    look();
    return () => {
      following = stale = false;
      stop();
    };
  };
}
