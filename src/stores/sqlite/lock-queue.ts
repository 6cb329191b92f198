import { setTimeout as sleep } from 'node:timers/promises';
import { isLocked } from './errors.ts';

const LONGEST_PAUSE_MS = 16;

/**
 * Runs work at once, and tries it again on a timer while the file is locked. SQLite's own waiting would block the
 * event loop. Work keeps its order: a write that was overtaken would be taken for a repeat, and dropped.
 */
export class LockQueue {
  readonly #timeoutMs: number;
  #waiting = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  run<T>(work: () => T): T | Promise<T> {
    if (this.#waiting === 0) {
      try {
        return work();
      } catch (error) {
        if (!isLocked(error)) throw error;
      }
    }
    const deadline = performance.now() + this.#timeoutMs;
    const result = this.#last.then(() => retry(work, deadline));
    const leave = (): number => this.#waiting--;
    this.#waiting++;
    this.#last = result.then(leave, leave);
    return result;
  }
}

async function retry<T>(work: () => T, deadline: number): Promise<T> {
  for (let pause = 2; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      return work();
    } catch (error) {
      if (!isLocked(error) || performance.now() >= deadline) throw error;
    }
    // Random, so that two processes that turned each other away don't meet again.
    await sleep(pause * Math.random());
  }
}
