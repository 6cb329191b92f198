import { unref } from './platform/tasks.ts';

/** The engine's only source of time, so that tests can supply their own. */
export interface Clock {
  /** Milliseconds since any fixed moment. */
  now(): number;
  /** Calls back once, and returns a function that cancels. A timer with `unref` doesn't keep the process alive. */
  after(ms: number, callback: () => void, options?: { unref?: boolean }): () => void;
}

/** A longer delay would make `setTimeout` fire at once. */
export const LONGEST_DELAY_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  after(ms, callback, options) {
    const timer = setTimeout(callback, Math.min(ms, LONGEST_DELAY_MS));
    if (options?.unref) unref(timer);
    return () => clearTimeout(timer);
  },
};

/** Measures time, less the time spent waiting for people. */
export class Stopwatch {
  readonly #clock: Clock;
  #since: number;
  #banked: number;
  #pauses = 0;

  constructor(clock: Clock, elapsed = 0) {
    this.#clock = clock;
    this.#since = clock.now();
    this.#banked = elapsed;
  }

  get elapsed(): number {
    return this.#banked + (this.#pauses > 0 ? 0 : this.#clock.now() - this.#since);
  }

  /** Pauses may overlap; each needs its own `resume`. */
  pause(): void {
    this.#banked = this.elapsed;
    this.#pauses++;
  }

  resume(): void {
    if (--this.#pauses === 0) this.#since = this.#clock.now();
  }

  /** Calls back once `elapsed` reaches `ms`, and returns a function that cancels. */
  at(ms: number, callback: () => void): () => void {
    const check = (): void => {
      const left = ms - this.elapsed;
      if (left <= 0) callback();
      else cancel = this.#clock.after(this.#pauses > 0 ? Math.max(left, PAUSED_CHECK_MS) : left, check);
    };
    let cancel = this.#clock.after(ms - this.elapsed, check);
    return () => cancel();
  }
}

const PAUSED_CHECK_MS = 1000;
