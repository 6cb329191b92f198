interface Entry {
  shared: boolean;
  admit: () => void;
}

/** A readers-writer lock that admits in order of arrival. */
export class Lock {
  /** Those that hold it, and then those that wait. */
  readonly #entries = new Set<Entry>();

  /** Resolves with the function that releases it. Rejects, and gives up its place, if `signal` aborts first. */
  acquire(shared: boolean, signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const release = (): void => (this.#entries.delete(entry), this.#admit());
      const giveUp = (): void => (reject(signal.reason), release());
      const entry = { shared, admit: () => (signal.removeEventListener('abort', giveUp), resolve(release)) };
      signal.addEventListener('abort', giveUp);
      this.#entries.add(entry);
      this.#admit();
    });
  }

  #admit(): void {
    const [first] = this.#entries;
    for (const entry of this.#entries) {
      if (entry.shared || entry === first) entry.admit();
      if (!entry.shared) return;
    }
  }
}
