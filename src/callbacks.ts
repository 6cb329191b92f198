/** How the engine calls a host that only watches: whatever the callback does, it harms nothing. */
import { copyData } from './messages/data.ts';
import { messageOf } from './messages/quote.ts';

/** Where the engine reports what an operator should know. `console` is one, and is the default. */
export interface Logger {
  warn(line: string): void;
  error(line: string): void;
}

/** Wraps a host's callback, so that neither a throw nor a rejection can harm the turn or the process. */
export function guarded<Value>(
  logger: Logger,
  what: string,
  callback: (value: Value) => unknown,
): (value: Value) => void {
  const report = (error: unknown): void => logger.error(`[turnwright] ${what} threw: ${messageOf(error)}`);
  return (value) => {
    try {
      const returned = callback(value);
      if (returned instanceof Promise) returned.catch(report);
    } catch (error) {
      report(error);
    }
  };
}

/** A logger is a host's callback too, but its own failures have nowhere to go. */
export function safeLogger(logger: Logger): Logger {
  const nowhere = { warn(): void {}, error(): void {} };
  return {
    warn: guarded(nowhere, 'logger', (line: string) => logger.warn(line)),
    error: guarded(nowhere, 'logger', (line: string) => logger.error(line)),
  };
}

/** Callbacks that all hear the same values. One that is added while they are being called hears only later values. */
export class Listeners<Value> {
  readonly #logger: Logger;
  readonly #what: string;
  readonly #callbacks = new Set<(value: Value) => void>();
  #inOrder: ((value: Value) => void)[] | undefined;

  constructor(logger: Logger, what: string) {
    this.#logger = logger;
    this.#what = what;
  }

  get size(): number {
    return this.#callbacks.size;
  }

  /** Returns a function that removes it. */
  add(callback: (value: Value) => unknown): () => void {
    const wrapped = guarded(this.#logger, this.#what, callback);
    this.#callbacks.add(wrapped);
    this.#inOrder = undefined;
    return () => {
      this.#callbacks.delete(wrapped);
      this.#inOrder = undefined;
    };
  }

  call(value: Value): void {
    const callbacks = (this.#inOrder ??= [...this.#callbacks]);
    for (const callback of callbacks) if (callbacks === this.#inOrder || this.#callbacks.has(callback)) callback(value);
  }
}

/** These come by the thousand, and hold nothing but text. */
const DELTAS = new Set(['text', 'thinking', 'speech:delta', 'tool:input']);

/** Listeners by event type. `*` hears everything, and each listener gets a copy of its own. */
export class Emitter<Event extends { type: string }> {
  readonly #logger: Logger;
  readonly #byType = new Map<string, Listeners<Event>>();
  #everything: Listeners<Event> | undefined;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  on(type: string, listener: (event: never) => unknown): () => void {
    const listeners = this.#byType.get(type) ?? new Listeners<Event>(this.#logger, `a "${type}" listener`);
    this.#byType.set(type, listeners);
    if (type === '*') this.#everything = listeners;
    const copy = DELTAS.has(type) ? (event: Event): Event => ({ ...event }) : copyData;
    return listeners.add((event) => listener(copy(event) as never));
  }

  hears(type: Event['type']): boolean {
    return !!(this.#everything?.size || this.#byType.get(type)?.size);
  }

  emit(event: Event): void {
    // `*` goes first: if a listener stops the turn, those that record everything still see cause before effect.
    this.#everything?.call(event);
    this.#byType.get(event.type)?.call(event);
  }
}
