import type { Batch, Now } from '../protocol.ts';
import { matcher } from './search.ts';
import type { Step, Turn } from './turn.ts';
import { Turns } from './turns.ts';

/** Where the reader is among the turns. It touches no DOM. */
export class Timeline {
  readonly turns = new Turns();
  /** The turns that the filter lets through. */
  shown: Turn[] = [];
  turn: Turn | undefined;
  query = '';
  /** Which side of the current round is shown. */
  view: 'round' | 'request' = 'round';
  /** Whether each new step becomes the current one. */
  following = true;
  now: Now | undefined;
  #index = 0;
  /** Where the reader was before the filter hid that turn. */
  #displaced: { turn: Turn; index: number } | undefined;
  #blocked = new Set<Turn>();
  readonly #seen = new WeakSet<Turn>();
  #clock = { at: 0, heard: 0, runs: false };

  get step(): Step | undefined {
    return this.turn?.steps[this.#index];
  }

  /** By the viewer's clock. It stands still while the viewer can't be reached. */
  get time(): number {
    const { at, heard, runs } = this.#clock;
    return runs ? at + Math.round(performance.now() - heard) : at;
  }

  take(batch: Batch): void {
    this.now = batch.now;
    this.#clock = { at: batch.at, heard: performance.now(), runs: true };
    if (batch.records.length === 0 && !batch.held) return;
    const touched = this.turns.take(batch);
    this.#refilter();
    const blocked = this.shown.filter((turn) => turn.blocked && !turn.parent);
    if (this.following) this.#keepUp(touched, blocked);
    this.#blocked = new Set(blocked);
    for (const turn of touched) this.#seen.add(turn);
  }

  disconnect(): void {
    this.#clock = { at: this.time, heard: 0, runs: false };
  }

  /** After the first load: shows a turn that waits for the host, or the latest if it runs, or else the latest incident. */
  settle(): void {
    if (!this.following) return;
    const roots = this.shown.filter(({ parent }) => !parent);
    const latest = roots.findLast(({ blocked }) => blocked) ?? roots.at(-1) ?? this.shown.at(-1);
    const incident = !latest?.running && roots.findLast(({ keyStep }) => keyStep);
    if (incident) this.#show(incident);
    else this.#show(latest, Infinity);
  }

  filter(query: string): void {
    this.query = query;
    this.#refilter();
  }

  follow(on: boolean): void {
    this.following = on;
    this.#displaced = undefined;
    const { shown } = this;
    const running = shown.filter((turn) => turn.running && !turn.parent);
    if (on) this.#show(running.findLast(({ blocked }) => blocked) ?? running.at(-1) ?? shown.at(-1), Infinity);
  }

  /** Opens a turn at a step, or without one at the step that most needs explaining. A filter that hides it is cleared. */
  open(turn: Turn | undefined, index?: number): void {
    if (!turn || !this.turns.get(turn.key)) return;
    if (!this.shown.includes(turn)) this.filter('');
    this.following = false;
    this.#displaced = undefined;
    this.#show(turn, index);
  }

  /** Goes to the nearest step in a direction that passes a test, in this turn or another. Returns whether there is one. */
  seek(direction: 1 | -1, wanted: (step: Step, previous: Step | undefined) => unknown = () => true): boolean {
    let index: number | undefined = this.#index + direction;
    for (let place = this.#place, turn; (turn = this.shown[place]); place += direction, index = undefined) {
      index ??= direction > 0 ? 0 : turn.steps.length - 1;
      for (let step; (step = turn.steps[index]); index += direction) {
        if (!wanted(step, turn.steps[index - 1])) continue;
        this.open(turn, index);
        return true;
      }
    }
    return false;
  }

  moveTurn(direction: 1 | -1): void {
    this.open(this.shown[this.#place + direction]);
  }

  /**
   * With several agents at work: goes to a turn that has just come to need the host, or has just started, and stays with
   * it while it moves. Then it takes another that is moving, or one that still waits.
   */
  #keepUp(touched: Turn[], blocked: Turn[]): void {
    const roots = new Set(this.shown.filter(({ parent }) => !parent));
    const moved = touched.filter((turn) => roots.has(turn));
    const moving = moved.filter((turn) => turn.running && !turn.blocked);
    const current = this.turn?.running ? this.turn : undefined;
    const next =
      blocked.findLast((turn) => !this.#blocked.has(turn)) ??
      moving.findLast((turn) => !this.#seen.has(turn)) ??
      (current && !current.blocked ? current : undefined) ??
      moving.at(-1) ??
      current ??
      blocked.at(-1) ??
      [...roots].findLast(({ running }) => running) ??
      moved.at(-1);
    if (next) this.#show(next, Infinity);
  }

  get #place(): number {
    return this.turn ? this.shown.indexOf(this.turn) : -1;
  }

  #show(turn: Turn | undefined, index = (turn?.running ? undefined : turn?.keyStep?.index) ?? Infinity): void {
    this.turn = turn;
    this.#index = Math.max(0, Math.min(index, (turn?.steps.length ?? 0) - 1));
  }

  #refilter(): void {
    this.shown = this.turns.inOrder().filter(matcher(this.query));
    const { turn } = this;
    const back = this.#displaced;
    if (back && this.shown.includes(back.turn)) {
      this.#displaced = undefined;
      this.#show(back.turn, back.index);
    } else if (this.#place < 0) {
      if (turn && this.turns.get(turn.key)) this.#displaced ??= { turn, index: this.#index };
      this.#show(this.shown.at(-1));
    }
  }
}
