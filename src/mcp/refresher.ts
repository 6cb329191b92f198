import { setTimeout as sleep } from 'node:timers/promises';

/** A server may announce changes without end, even in answer to being listed. */
const PAUSE_MS = 100;

/** Refreshes one at a time. However many requests come meanwhile, they make one more refresh. */
export class Refresher {
  #start!: (refresh: () => Promise<void>) => void;
  /** Requests that come before `start` wait for it. */
  #ready = new Promise<() => Promise<void>>((resolve) => (this.#start = resolve));
  #latest: Promise<void> | undefined;
  #isQueued = false;
  #stopped = false;

  /** Resolves once every request so far has been served. */
  get served(): Promise<void> | undefined {
    return this.#latest;
  }

  /** `refresh` must not reject. */
  start(refresh: () => Promise<void>): void {
    this.#start(refresh);
  }

  request(): void {
    if (this.#isQueued) return;
    this.#isQueued = true;
    const ready = this.#ready;
    const latest = (this.#latest = ready.then((refresh) => {
      this.#isQueued = false;
      return this.#stopped ? undefined : refresh();
    }));
    this.#ready = latest.then(() => sleep(PAUSE_MS)).then(() => ready);
  }

  stop(): void {
    this.#stopped = true;
  }
}
