import type { Clock } from '../clock.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { JoinOptions, Line, SharedStore } from '../stores/shared.ts';
import type { Store } from '../stores/store.ts';
import { whenLine } from './line-watch.ts';
import type { Places } from './line-watch.ts';
import { persistently } from './write-queue.ts';

/** What to do about a conversation that another agent is at work in. */
export type IfBusy = NonNullable<JoinOptions['ifBusy']>;

const AGAIN_MS = 500;

export function isShared(store: Store): store is SharedStore {
  return 'line' in store;
}

/** Throws for a store that lacks what `owner` needs. */
export function shared(owner: string, store: Store): SharedStore {
  if (isShared(store)) return store;
  throw new TypeError(`${owner}: the store is not a SharedStore, as the memory, SQLite and Postgres stores are`);
}

/** An agent's place in its conversation's line. With no line, it is always first. */
export class PlaceInLine {
  /** Set from `join` until `leave`. */
  id: string | undefined;
  readonly #line: Line | undefined;
  readonly #conversation: string;
  readonly #clock: Clock;
  /** Leaves that have failed so far. */
  readonly #stuck = new Set<() => Promise<void>>();
  #leaving: Promise<void> | undefined;

  constructor(line: Line | undefined, conversation: string, clock: Clock) {
    this.#line = line;
    this.#conversation = conversation;
    this.#clock = clock;
  }

  async join(options: (id: string) => JoinOptions): Promise<{ first: boolean; displaced?: boolean }> {
    const line = this.#line;
    if (!line) return { first: true };
    const id = (this.id ??= randomUUID());
    const given = options(id);
    // Our own last place must not be taken for another's.
    if (this.#leaving) await this.#leaving;
    for (const leave of this.#stuck) await leave();
    const { places, displaced } = await persistently(this.#clock, () => line.join(this.#conversation, id, given));
    return { first: places[0] === id, displaced };
  }

  /** The living places behind ours. */
  async others(): Promise<string[]> {
    const line = this.#line;
    const places = line ? await persistently(this.#clock, () => line.places(this.#conversation)) : [];
    return places.filter((place) => place !== this.id);
  }

  /** Calls back once, when ours is first or has been taken out of the line. Returns a function that cancels. */
  whenMoved(onMoved: (removed: boolean) => void): () => void {
    const { id = '' } = this;
    return this.#when(
      ({ first, all }) => first === id || !all.has(id),
      ({ first }) => onMoved(first !== id),
    );
  }

  /** The same, for when ours has been taken out of the line. */
  whenRemoved(onRemoved: () => void): () => void {
    const { id = '' } = this;
    return this.#when(({ all }) => !all.has(id), onRemoved);
  }

  #when(holds: (places: Places) => boolean, act: (places: Places) => void): () => void {
    return this.#line ? whenLine(this.#line, this.#conversation, { holds, act }) : () => {};
  }

  /** Never rejects. Others would wait behind a place that stayed, so a failure is tried again while the process lives. */
  leave(after: Promise<unknown> | undefined): Promise<void> | undefined {
    const [line, id] = [this.#line, this.id];
    this.id = undefined;
    if (!line || id === undefined) return undefined;
    const leave = (): Promise<void> =>
      line.leave(this.#conversation, id).then(
        () => void this.#stuck.delete(leave),
        () => {
          this.#stuck.add(leave);
          this.#clock.after(AGAIN_MS, () => (this.#stuck.has(leave) ? void leave() : undefined), { unref: true });
        },
      );
    const leaving = (this.#leaving = after ? after.then(leave) : leave());
    void leaving.then(() => this.#leaving === leaving && (this.#leaving = undefined));
    return leaving;
  }
}
