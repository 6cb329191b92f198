import { deferred } from '../../deferred.ts';
import type { Deferred } from '../../deferred.ts';
import { isLocked } from './errors.ts';

/** Runs work in one durable transaction. */
type Transact = <T>(work: () => T) => T;

/** Changes that share a transaction, since a sync costs more than all else in a write. Each is settled once it is durable. */
export class Group {
  readonly #unsettled: { work(): unknown; outcome: Deferred<unknown> }[] = [];

  add<T>(work: () => T): Promise<T> {
    const outcome = deferred<unknown>();
    this.#unsettled.push({ work, outcome });
    return outcome.promise as Promise<T>;
  }

  /** Throws only for a lock, and may then be called again. If they fail together, each is tried alone. */
  commit(transact: Transact): void {
    for (let count = this.#unsettled.length; this.#unsettled.length > 0; count = 1) {
      const changes = this.#unsettled.slice(0, count);
      try {
        const results = transact(() => changes.map((change) => change.work()));
        changes.forEach(({ outcome }, at) => outcome.resolve(results[at]));
      } catch (error) {
        if (isLocked(error)) throw error;
        if (count > 1) continue;
        changes[0]?.outcome.reject(error);
      }
      this.#unsettled.splice(0, count);
    }
  }

  fail(error: unknown): void {
    for (const { outcome } of this.#unsettled.splice(0)) outcome.reject(error);
  }
}
