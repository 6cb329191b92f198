import type { Part } from '../parts.ts';
import type { FactOf, RecordOf, TraceRecord } from '../trace.ts';
import { Round } from './round.ts';
import type { Call, RoundRequest } from './round.ts';

export interface Step extends RecordOf<'step'> {
  index: number;
  round: Round;
}

/** After one of these a call no longer waits for the host. */
const DECIDED = ['call.approved', 'call.cleared', 'call.denied', 'call.settled'];

/** One turn, built up from its records. */
export class Turn {
  readonly opening: RecordOf<'turn'>;
  readonly records: TraceRecord[] = [];
  readonly steps: Step[] = [];
  /** The steps, each round's under a heading. */
  readonly rows: (Step | Round)[] = [];
  /** Its own calls that wait for the host. */
  readonly asked = new Set<Call>();
  /** What started it. */
  cause: FactOf<'message'> | undefined;
  /** The step that most needs explaining: the incident that ended the turn, or else its first incident. */
  keyStep: Step | undefined;
  end: FactOf<'end'> | undefined;
  /** Its process was gone before its end. */
  crashed = false;
  /** The halves of a turn that was resumed. */
  earlier: Turn | undefined;
  later: Turn | undefined;
  parent: Turn | undefined;
  children: Turn[] = [];
  /** Counts its changes, so that a view knows when to redraw. */
  version = 0;
  readonly #calls = new Map<string, Call>();
  readonly #positions = new Map<number | undefined, Round>();
  /** Those of all turns, by id. */
  readonly #requests: Map<string, RoundRequest>;
  #parts: Part[] = [];

  constructor(opening: Turn['opening'], requests: Map<string, RoundRequest>) {
    this.opening = opening;
    this.#requests = requests;
  }

  get key(): string {
    return this.opening.turn;
  }

  get running(): boolean {
    return !this.end && !this.crashed && this.steps.at(-1)?.ends === undefined;
  }

  /** Whether it can't end without a decision of the host's. */
  get blocked(): boolean {
    return this.running && (this.asked.size > 0 || this.children.some((child) => child.blocked));
  }

  get depth(): number {
    return this.parent ? this.parent.depth + 1 : 0;
  }

  resume(earlier: Turn): void {
    this.earlier = earlier;
    this.cause = earlier.cause;
    earlier.later = this;
    earlier.version++;
    earlier.cutShort();
  }

  cutShort(): void {
    if (!this.running) return;
    this.crashed = true;
    this.version++;
    for (const child of this.children) child.cutShort();
  }

  adopt(child: Turn, callId: string): void {
    child.parent = this;
    this.children.push(child);
    this.#calls.get(callId)?.children.push(child);
  }

  /** Unties it from the turns that stay, so that its memory is freed. */
  forget(): void {
    if (this.later) this.later.earlier = undefined;
    if (this.earlier) this.earlier.later = undefined;
    for (const child of this.children) child.parent = undefined;
    if (this.parent) this.parent.children = this.parent.children.filter((child) => child !== this);
    for (const record of this.records) if (record.type === 'request') this.#requests.delete(record.id);
  }

  add(record: TraceRecord): void {
    this.version++;
    this.records.push(record);
    // It was only quiet.
    this.crashed = false;
    if (record.type === 'step') return this.#addStep(record);
    const step = this.steps.at(-1);
    if (!step) return;
    const { round, index } = step;
    // A response is told of just before the step that it causes.
    const next = index + 1;
    switch (record.type) {
      case 'part':
        return void this.#parts.push(record);
      case 'request':
        round.request = { ...record, earlier: this.#requests.get(record.base ?? ''), added: this.#parts };
        this.#parts = [];
        return void this.#requests.set(record.id, round.request);
      case 'usage':
        return void round.usage.push(record);
      case 'decision':
        return void round.decisions.push({ ...record, since: index });
      case 'response':
        round.response = record;
        this.#positions.set(record.position, round);
        return;
      case 'segment':
        return void round.segments.push({ text: record.text, since: next, pieces: [] });
      case 'message':
      case 'thinking':
        if (record.type === 'message' && round.attempt === 0 && (!this.cause || record.kind !== 'notice'))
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
      case 'child':
    }
  }

  #addStep(record: RecordOf<'step'>): void {
    const index = this.steps.length;
    let round = this.steps.at(-1)?.round;
    if (round?.attempt !== record.attempt) this.rows.push((round = new Round(record, round)));
    const step: Step = { ...record, index, round };
    this.steps.push(step);
    this.rows.push(step);
    if (step.incident && (step.decides || !this.keyStep)) this.keyStep = step;
    if (step.event === 'round.committed') round.fate = { word: 'stored', since: index };
    else if (step.to === 'dropped') round.fate ??= { word: 'dropped', since: index };
    const call = this.#calls.get(step.call ?? '');
    if (step.to !== 'waiting_for_tools') this.asked.clear();
    else if (call && DECIDED.includes(step.event)) this.asked.delete(call);
    // A call's outcome, too, is told of just before its step.
    const outcome = step.event === 'call.settled' && call?.verdicts.at(-1);
    if (outcome) outcome.since = index;
  }

  #addCall(record: RecordOf<'call'>, { round, index }: Step): void {
    const { id, name, parent, input, marked, verdict, result, external, at } = record;
    let call = this.#calls.get(id);
    if (!call || !verdict) {
      call = { id, name, parent, input, marked, since: verdict ? index : index + 1, verdicts: [], children: [] };
      this.#calls.set(id, call);
      round.calls.set(id, call);
    }
    if (verdict === 'asked') this.asked.add(call);
    else this.asked.delete(call);
    const last = call.verdicts.at(-1);
    // The journal's word on a call that has just been told of corrects that verdict, and keeps its text.
    if (verdict && name === undefined && last?.result !== undefined) last.verdict = verdict;
    else if (verdict) call.verdicts.push({ verdict, result, external, at, since: index });
  }
}
