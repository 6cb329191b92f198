import { messageOf } from '../messages/quote.ts';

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

type Listener = (value: never) => void;

/** Listeners by event type. `*` hears everything. */
export class Emitter<Event extends { type: string }> {
  readonly #logger: Logger;
  // Each list is replaced rather than changed, so a listener may add or remove others while it is being called.
  readonly #listeners = new Map<string, readonly Listener[]>();
  #everything: readonly Listener[] = [];

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  on(type: string, listener: (event: never) => unknown): () => void {
    const wrapped = guarded(this.#logger, `a "${type}" listener`, listener);
    this.#update(type, (listeners) => [...listeners, wrapped]);
    return () => this.#update(type, (listeners) => listeners.filter((other) => other !== wrapped));
  }

  /** Lets a caller skip building an event that nobody would hear. */
  hears(type: Event['type']): boolean {
    return this.#everything.length > 0 || this.#listeners.has(type);
  }

  emit(event: Event): void {
    // `*` goes first: if a listener stops the turn, those that record everything still see cause before effect.
    for (const listener of this.#everything) listener(event as never);
    const listeners = this.#listeners.get(event.type);
    if (listeners) for (const listener of listeners) listener(event as never);
  }

  #update(type: string, change: (listeners: readonly Listener[]) => readonly Listener[]): void {
    if (type === '*') this.#everything = change(this.#everything);
    else this.#listeners.set(type, change(this.#listeners.get(type) ?? []));
  }
}
