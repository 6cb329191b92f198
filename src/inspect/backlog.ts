import type { Batch, Now } from './protocol.ts';
import type { FactOf, TraceRecord } from './trace.ts';

interface HeldTurn {
  id: string;
  size: number;
  state: 'running' | 'parked' | 'ended';
  /** Its calls that wait for the host. */
  asked: Set<string>;
}

const BATCH_CHARACTERS = 2 ** 20;
/** A sweep reads all that is held, so it makes this share of the limit free. */
const SWEPT = 0.1;

function trackWaiting(asked: Set<string>, { event, call, to }: FactOf<'step'>): void {
  if (to !== 'waiting_for_tools') asked.clear();
  else if (call !== undefined) asked[event === 'call.asked' || event === 'call.delegated' ? 'add' : 'delete'](call);
}

/** The latest turns of a trace, up to a size. Pages pull from it, so a slow one costs no memory. */
export class Backlog {
  /** Counts changes. */
  revision = 0;
  readonly #limit: number;
  readonly #activity: (() => Now) | undefined;
  readonly #turns = new Map<string, HeldTurn>();
  readonly #waiting = new Set<() => void>();
  #lines: { number: number; turn: string; json: string }[] = [];
  #next = 0;
  #size = 0;
  #sweepAt: number;
  #sweeps = 0;
  #trimmed = false;
  #problem: string | undefined;
  #now: string | undefined;

  constructor(limit: number, activity?: () => Now) {
    this.#limit = this.#sweepAt = limit;
    this.#activity = activity;
  }

  holds(turn: string): boolean {
    return this.#turns.has(turn);
  }

  records(): TraceRecord[] {
    return this.#lines.map(({ json }) => JSON.parse(json) as TraceRecord);
  }

  push(record: TraceRecord): void {
    if (record.type === 'turn' && !this.holds(record.turn))
      this.#turns.set(record.turn, { id: record.id, size: 0, state: 'running', asked: new Set() });
    const turn = this.#turns.get(record.turn);
    if (!turn) return;
    if (record.type === 'end') turn.state = record.stopReason === 'parked' ? 'parked' : 'ended';
    if (record.type === 'step') trackWaiting(turn.asked, record);
    const json = JSON.stringify(record);
    this.#lines.push({ number: this.#next++, turn: record.turn, json });
    turn.size += json.length;
    this.#size += json.length;
    if (this.#size > this.#sweepAt) this.#sweep();
    this.#wake();
  }

  clear(): void {
    this.#turns.clear();
    this.#lines = [];
    this.#size = 0;
    this.#sweepAt = this.#limit;
    this.#sweeps++;
    this.#trimmed = false;
    this.#wake();
  }

  /** Tells pages why no more will come, or that nothing is wrong. Returns whether that is news. */
  report(problem: string | undefined): boolean {
    if (problem === this.#problem) return false;
    this.#problem = problem;
    this.#wake();
    return true;
  }

  /** Reads the agents' activity, and counts it as a change if it is one. */
  look(): void {
    const now = this.#activity && JSON.stringify(this.#activity());
    if (now === this.#now) return;
    this.#now = now;
    this.#wake();
  }

  /** Calls back once, at the next change. Returns a function that cancels. */
  onChange(callback: () => void): () => void {
    this.#waiting.add(callback);
    return () => this.#waiting.delete(callback);
  }

  /** A `Batch`, as JSON. */
  batch(from: number, sweepsKnown: number): string {
    const records: string[] = [];
    let index = this.#lines.findLastIndex(({ number }) => number < from) + 1;
    for (let size = 0, line; size < BATCH_CHARACTERS && (line = this.#lines[index]); index++) {
      records.push(line.json);
      size += line.json.length;
    }
    const head: Omit<Batch, 'records'> = {
      next: this.#lines[index]?.number ?? this.#next,
      more: index < this.#lines.length,
      revision: this.revision,
      sweeps: this.#sweeps,
      held: sweepsKnown === this.#sweeps ? undefined : [...this.#turns.keys()],
      trimmed: this.#trimmed,
      at: Date.now(),
      problem: this.#problem,
      now: this.#activity?.(),
    };
    return `${JSON.stringify(head).slice(0, -1)},"records":[${records.join()}]}`;
  }

  /**
   * Lets the oldest ended turns go, then the oldest parked: another process may finish those unheard.
   * A running one goes only to keep to the limit, and one that waits for the host never.
   */
  #sweep(): void {
    const turns = [...this.#turns];
    // A turn that a later one has resumed will never end by itself.
    const latest = new Map(turns.map(([, turn]) => [turn.id, turn]));
    const isOver = (turn: HeldTurn): boolean => turn.state === 'ended' || latest.get(turn.id) !== turn;
    const over = turns.filter(([, turn]) => isOver(turn));
    const open = turns.filter(([, turn]) => !isOver(turn));
    const parked = open.filter(([, turn]) => turn.state === 'parked');
    const running = open.filter(([, turn]) => turn.state === 'running' && turn.asked.size === 0);
    const letGo = (candidates: typeof turns, downTo: number): void => {
      for (const [key, { size }] of candidates) {
        if (this.#size <= downTo) return;
        this.#turns.delete(key);
        this.#size -= size;
        this.#trimmed = true;
      }
    };
    letGo([...over, ...parked], this.#limit * (1 - SWEPT));
    letGo(
      running.sort(([, a], [, b]) => b.size - a.size),
      this.#limit,
    );
    this.#lines = this.#lines.filter(({ turn }) => this.holds(turn));
    this.#sweepAt = Math.max(this.#limit, this.#size + this.#limit * SWEPT);
    this.#sweeps++;
  }

  #wake(): void {
    this.revision++;
    if (this.#waiting.size === 0) return;
    for (const callback of this.#waiting) callback();
    this.#waiting.clear();
  }
}
