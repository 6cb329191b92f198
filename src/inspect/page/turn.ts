import type { FactOf, TraceRecord } from '../trace.ts';
import { Round } from './round.ts';
import type { Call } from './round.ts';

export interface Step extends FactOf<'step'> {
  at: number;
  index: number;
  round: Round;
}

/** One turn, built up from its records. */
export class Turn {
  readonly opening: TraceRecord & { type: 'turn' };
  /** The number of its first record. */
  readonly number: number;
  readonly steps: Step[] = [];
  /** The steps, each round's under a heading. */
  readonly rows: (Step | Round)[] = [];
  /** What started it. */
  cause: FactOf<'message'> | undefined;
  /** The step that most needs explaining: the incident that ended the turn, or else its first incident. */
  keyStep: Step | undefined;
  end: FactOf<'end'> | undefined;
  /** Counts its records, so that a view knows when to redraw. */
  version = 0;
  readonly #calls = new Map<string, Call>();
  readonly #positions = new Map<number | undefined, Round>();
  #terms: string | undefined;

  constructor(opening: Turn['opening'], number: number) {
    this.opening = opening;
    this.number = number;
  }

  /** What the filter searches, in lower case: its agent, id, input, states, guards, incidents, tools and stop reason. */
  get terms(): string {
    return (this.#terms ??= [
      this.opening.agent,
      this.opening.id,
      this.cause?.text,
      ...new Set(this.steps.flatMap(({ to, guard, incident, ends }) => [to, guard, incident, ends])),
      ...new Set(Array.from(this.#calls.values(), ({ name }) => name)),
    ]
      .join(' ')
      .toLowerCase());
  }

  add(record: TraceRecord): void {
    this.version++;
    this.#terms = undefined;
    if (record.type === 'step') return this.#addStep(record);
    const step = this.steps.at(-1);
    if (!step) return;
    const { round, index } = step;
    // A response is told of just before the step that it causes.
    const next = index + 1;
    switch (record.type) {
      case 'response':
        round.response = record;
        this.#positions.set(record.position, round);
        return;
      case 'segment':
        return void round.segments.push({ text: record.text, since: next, pieces: [] });
      case 'message':
      case 'thinking':
        if (record.type === 'message' && round.attempt === 0 && (!this.cause || record.kind === 'input'))
          this.cause = record;
        return void round.notes.push({ ...record, since: record.type === 'thinking' ? next : index });
      case 'words':
        return (this.#positions.get(record.position) ?? round).addWords(record, index);
      case 'call':
        return this.#addCall(record, step);
      case 'retry':
        round.error = record.error;
        round.fate = { word: 'retried', since: index };
        this.#positions.delete(round.response?.position);
        return;
      case 'end':
        this.end = record;
        round.error = record.error ?? round.error;
        return;
      case 'turn':
    }
  }

  #addStep(record: TraceRecord & { type: 'step' }): void {
    const index = this.steps.length;
    let round = this.steps.at(-1)?.round;
    if (round?.attempt !== record.attempt) this.rows.push((round = new Round(record, round)));
    const step: Step = { ...record, index, round };
    this.steps.push(step);
    this.rows.push(step);
    if (step.incident && (step.decides || !this.keyStep)) this.keyStep = step;
    if (step.event === 'round.committed') round.fate = { word: 'stored', since: index };
    else if (step.to === 'dropped') round.fate ??= { word: 'dropped', since: index };
    // A call's outcome, too, is told of just before its step.
    const outcome = step.event === 'call.settled' && this.#calls.get(step.call ?? '')?.verdicts.at(-1);
    if (outcome) outcome.since = index;
  }

  #addCall({ id, name, parent, input, marked, verdict, result }: FactOf<'call'>, { round, index }: Step): void {
    let call = this.#calls.get(id);
    if (!call || !verdict) {
      call = { id, name, parent, input, marked, since: verdict ? index : index + 1, verdicts: [] };
      this.#calls.set(id, call);
      round.calls.set(id, call);
    }
    const last = call.verdicts.at(-1);
    // The journal's word on a call that has just been told of corrects that verdict, and keeps its text.
    if (verdict && name === undefined && last?.result !== undefined) last.verdict = verdict;
    else if (verdict) call.verdicts.push({ verdict, result, since: index });
  }
}
