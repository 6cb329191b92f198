import type { Batch } from '../backlog.ts';
import type { FactOf } from '../trace.ts';
import { Turn } from './turn.ts';
import type { Step } from './turn.ts';

/** Every turn that the viewer holds, and where the reader is among them. It touches no DOM. */
export class Timeline {
  /** The turns that the filter lets through, oldest first. */
  shown: Turn[] = [];
  turn: Turn | undefined;
  /** Whether each new step becomes the current one. */
  following = true;
  /** Whether older turns have been left out. */
  partial = false;
  readonly #turns = new Map<string, Turn>();
  #index = 0;
  #words: string[] = [];

  get step(): Step | undefined {
    return this.turn?.steps[this.#index];
  }

  get total(): number {
    return this.#turns.size;
  }

  take({ first, from, records, trimmed }: Batch): void {
    this.partial = trimmed;
    for (const [key, turn] of this.#turns) {
      if (turn.number >= first) break;
      this.#turns.delete(key);
    }
    const stepped: [Turn, FactOf<'step'>][] = [];
    for (const [offset, record] of records.entries()) {
      if (record.type === 'turn' && !this.#turns.has(record.turn))
        this.#turns.set(record.turn, new Turn(record, from + offset));
      const turn = this.#turns.get(record.turn);
      turn?.add(record);
      if (turn && record.type === 'step') stepped.push([turn, record]);
    }
    this.#refilter();
    if (this.following) this.#keepUp(stepped);
  }

  /** After the first load: shows the latest turn if it is running, and otherwise the latest incident. */
  settle(): void {
    if (!this.following) return;
    const latest = this.shown.at(-1);
    const incident = latest?.end && this.shown.findLast(({ keyStep }) => keyStep);
    if (incident) this.#show(incident);
    else this.#show(latest, Infinity);
  }

  filter(query: string): void {
    this.#words = query.toLowerCase().split(/\s+/).filter(Boolean);
    this.#refilter();
  }

  follow(on: boolean): void {
    this.following = on;
    if (on) this.#show(this.shown.at(-1), Infinity);
  }

  /** Opens a turn at a step, or without one at the step that most needs explaining. */
  open(turn: Turn | undefined, index?: number): void {
    if (!turn) return;
    this.following = false;
    this.#show(turn, index);
  }

  /** Goes to the nearest step in a direction that passes a test, in this turn or another. */
  seek(direction: 1 | -1, wanted: (step: Step, previous: Step | undefined) => unknown = () => true): void {
    let index: number | undefined = this.#index + direction;
    for (let place = this.#place, turn; (turn = this.shown[place]); place += direction, index = undefined) {
      index ??= direction > 0 ? 0 : turn.steps.length - 1;
      for (let step; (step = turn.steps[index]); index += direction) {
        if (wanted(step, turn.steps[index - 1])) return this.open(turn, index);
      }
    }
  }

  moveTurn(direction: 1 | -1): void {
    this.open(this.shown[this.#place + direction]);
  }

  /** With several agents at work, stays with one turn until it ends or another starts. */
  #keepUp(stepped: [Turn, FactOf<'step'>][]): void {
    let free = this.step?.ends !== undefined || this.turn?.end !== undefined;
    for (const [turn, { from, ends }] of stepped) {
      if (!this.#matches(turn)) continue;
      if (!free && from !== undefined && turn !== this.turn) continue;
      this.#show(turn, Infinity);
      free = ends !== undefined;
    }
  }

  #matches(turn: Turn): boolean {
    return this.#words.every((word) => turn.terms.includes(word));
  }

  get #place(): number {
    return this.turn ? this.shown.indexOf(this.turn) : -1;
  }

  #show(turn: Turn | undefined, index = turn?.keyStep?.index ?? Infinity): void {
    this.turn = turn;
    this.#index = Math.max(0, Math.min(index, (turn?.steps.length ?? 0) - 1));
  }

  #refilter(): void {
    this.shown = [...this.#turns.values()].filter((turn) => this.#matches(turn));
    if (this.#place < 0) this.#show(this.shown.at(-1));
  }
}
