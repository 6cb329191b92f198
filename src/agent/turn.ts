import type { InspectionEvent, Observer, Subscription } from 'xstate';
import type { TurnSnapshot } from '../../machines/turn.ts';
import type { PendingApproval, TurnEvent } from './events.ts';
import type { Input } from './input.ts';
import type { TurnResult } from './result.ts';

/** A request or a call that is about to begin, just after its `request` or `tool:started` event. */
export type Work = { type: 'request' } | { type: 'call'; callId: string };

/** What `turn.wrap` takes. It must call `begin` before it returns, or the work begins without it. */
export type Wrapper = (work: Work, begin: () => void) => void;

/** One turn, from the moment it is sent. Iterating it gives its events until it ends. */
export interface Turn<Output = unknown> extends AsyncIterable<TurnEvent> {
  readonly id: string;
  /**
   * Never rejects. By the time it resolves, all that the turn will store is stored. Reading it throws in a tool that
   * this turn is queued behind, since that wait would never end.
   */
  readonly result: Promise<TurnResult<Output>>;
  /** Each snapshot is seen before anything that it leads to begins. */
  subscribe(this: void, observer: ((snapshot: TurnSnapshot) => unknown) | Observer<TurnSnapshot>): Subscription;
  getSnapshot(this: void): TurnSnapshot;
  /** Receives xstate's inspection events for this turn. */
  inspect(this: void, inspector: (event: InspectionEvent) => unknown): Subscription;
  /** Returns a function that removes the listener. `*` hears every event. */
  on<Type extends TurnEvent['type'] | '*'>(
    this: void,
    type: Type,
    listener: (event: Type extends '*' ? TurnEvent : TurnEvent & { type: Type }) => unknown,
  ): () => void;
  /** Runs each request and call inside `wrapper`, for example to give it a tracing context. */
  wrap(this: void, wrapper: Wrapper): void;
  /** Takes effect at once. After it no request, call or post begins, nor any turn that would follow from this one. */
  stop(this: void): void;
  /** Adds a message after the current round's results. If the turn ends first, the message starts the next one. */
  steer(this: void, input: Input, options?: { participant?: string }): void;
  /** The calls that are waiting for a decision. */
  approvals(this: void): PendingApproval[];
  /** Returns false, and does nothing, unless that call is waiting. */
  approve(this: void, callId: string): boolean;
  deny(this: void, callId: string, reason?: string): boolean;
  /** Gives the call of an external tool its result: whatever a `run` may return. */
  answer(this: void, callId: string, content: unknown): boolean;
}

/** Buffers from the moment it is made, so a slow reader misses nothing and never holds the turn up. */
export function buffered(
  listen: (give: (event: TurnEvent) => void) => { done: Promise<unknown>; cancel(this: void): void },
): AsyncIterator<TurnEvent, undefined> {
  let buffer: TurnEvent[] = [];
  let head = 0;
  let ended: Promise<IteratorResult<TurnEvent, undefined>> | undefined;
  const readers: ((step: IteratorResult<TurnEvent, undefined> | NonNullable<typeof ended>) => void)[] = [];
  const { done, cancel } = listen((value) => {
    const reader = readers.shift();
    if (reader) reader({ value, done: false });
    else buffer.push(value);
  });
  const end = (outcome: Promise<unknown>): NonNullable<typeof ended> => {
    ended = outcome.then(() => ({ value: undefined, done: true }));
    ended.catch(() => {});
    cancel();
    for (const reader of readers.splice(0)) reader(ended);
    return ended;
  };
  const finish = (): void => void end(done);
  done.then(finish, finish);
  return {
    next() {
      const value = buffer[head];
      if (!value) return ended ?? new Promise((resolve) => readers.push(resolve));
      if (++head === buffer.length) [buffer, head] = [[], 0];
      return Promise.resolve({ value, done: false });
    },
    return: () => end(Promise.resolve()),
  };
}

export function iterate(turn: Pick<Turn, 'on' | 'result'>): AsyncIterator<TurnEvent, undefined> {
  return buffered((give) => ({ done: turn.result, cancel: turn.on('*', give) }));
}
