/**
 * Work that a stop can cut short is written as a generator. It yields wherever control has left the engine: a promise
 * to wait for, or nothing after a host's callback, which may have stopped the turn. Before it is let go on, `run`
 * checks that it has not been cancelled. So no task has to remember to make that check.
 */
export type Task<Value = void> = Generator<unknown, Value, unknown>;

/** `yield* awaited(promise)` is a task's `await promise`. */
export function* awaited<Value>(promise: Value | Promise<Value>): Task<Value> {
  return (yield promise) as Value;
}

/** Some tasks, which are cancelled together. */
export class Cancellation {
  readonly #onError: (error: unknown) => void;
  readonly #cleanups: (() => void)[] = [];
  #cancelled = false;
  #controller: AbortController | undefined;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  get cancelled(): boolean {
    return this.#cancelled;
  }

  /** For a host's function. It is made on first use, since most attempts call none. */
  get signal(): AbortSignal {
    if (this.#cancelled) return AbortSignal.abort();
    if (!this.#controller) this.onCancel(() => this.#controller?.abort());
    return (this.#controller ??= new AbortController()).signal;
  }

  /** Does a step unless cancelled. One that has to wait gives the task that does so. */
  do(step: () => Task | void): void {
    try {
      const task = this.#cancelled ? undefined : step();
      if (task) this.run(task);
    } catch (error) {
      this.#onError(error);
    }
  }

  /** Starts a task at once. If it is cancelled, only its `finally` blocks run, once what it waits for has come. */
  run(task: Task): void {
    const resume = (value?: unknown, failed = false): void => {
      try {
        while (!this.#cancelled) {
          const step = failed ? task.throw(value) : task.next(value);
          if (step.done) return;
          if (step.value instanceof Promise) return void step.value.then(resume, (error) => resume(error, true));
          value = step.value;
          failed = false;
        }
        task.return();
      } catch (error) {
        this.#onError(error);
      }
    };
    resume();
  }

  /** For what a task has set going: a connection, a timer or a tool. */
  onCancel(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  cancel(): void {
    this.#cancelled = true;
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }
}
