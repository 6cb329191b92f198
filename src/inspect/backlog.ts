import type { TraceRecord } from './trace.ts';

/** What a page gets each time that it asks. Records are numbered from 0 in the order that they came. */
export interface Batch {
  /** The oldest record that is still held. */
  first: number;
  /** Whether older ones were let go to make room. */
  trimmed: boolean;
  /** The number of `records[0]`. */
  from: number;
  /** Whether more are waiting. */
  more: boolean;
  /** A request that has `seen` this is held until something changes. */
  revision: number;
  problem?: string;
  records: TraceRecord[];
}

const BATCH_CHARACTERS = 2 ** 20;

/** The latest lines of a trace, up to a size. Pages pull from it, so a slow one costs no memory. */
export class Backlog {
  /** Counts changes. */
  revision = 0;
  readonly #limit: number;
  readonly #lines = new Map<number, string>();
  readonly #waiting = new Set<() => void>();
  #first = 0;
  #size = 0;
  #trimmed = false;
  #problem: string | undefined;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get #next(): number {
    return this.#first + this.#lines.size;
  }

  lines(): string[] {
    return [...this.#lines.values()];
  }

  push(line: string): void {
    this.#lines.set(this.#next, line);
    this.#size += line.length;
    this.#trimmed ||= this.#size > this.#limit;
    this.#trim(this.#limit);
  }

  clear(): void {
    this.#trimmed = false;
    this.#trim(0);
  }

  /** Tells pages why no more will come, or that nothing is wrong. Returns whether that is news. */
  report(problem: string | undefined): boolean {
    if (problem === this.#problem) return false;
    this.#problem = problem;
    this.#wake();
    return true;
  }

  /** Calls back once, at the next change. Returns a function that cancels. */
  onChange(callback: () => void): () => void {
    this.#waiting.add(callback);
    return () => this.#waiting.delete(callback);
  }

  /** A `Batch`, as JSON. */
  batch(wanted: number): string {
    const from = Math.min(Math.max(wanted, this.#first), this.#next);
    const lines: string[] = [];
    for (
      let size = 0, line;
      size < BATCH_CHARACTERS && (line = this.#lines.get(from + lines.length));
      size += line.length
    )
      lines.push(line);
    const head: Omit<Batch, 'records'> = {
      first: this.#first,
      trimmed: this.#trimmed,
      from,
      more: from + lines.length < this.#next,
      revision: this.revision,
      problem: this.#problem,
    };
    return `${JSON.stringify(head).slice(0, -1)},"records":[${lines.join()}]}`;
  }

  #trim(limit: number): void {
    while (this.#size > limit) {
      this.#size -= this.#lines.get(this.#first)?.length ?? 0;
      this.#lines.delete(this.#first++);
    }
    this.#wake();
  }

  #wake(): void {
    this.revision++;
    if (this.#waiting.size === 0) return;
    for (const callback of this.#waiting) callback();
    this.#waiting.clear();
  }
}
