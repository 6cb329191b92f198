import type { Batch } from '../protocol.ts';
import type { RecordOf, TraceRecord } from '../trace.ts';
import type { RoundRequest } from './round.ts';
import { Turn } from './turn.ts';

/** Every turn that the viewer holds, and what joins one to another. */
export class Turns {
  /** In the order that they came. */
  records: TraceRecord[] = [];
  hasSystemPrompt = false;
  readonly #byKey = new Map<string, Turn>();
  readonly #byId = new Map<string, Turn>();
  /** The latest turn that took each agent's conversation. */
  readonly #owners = new Map<string, Turn>();
  readonly #requests = new Map<string, RoundRequest>();

  get size(): number {
    return this.#byKey.size;
  }

  get(key: string): Turn | undefined {
    return this.#byKey.get(key);
  }

  /** Oldest first, with each sub-agent's turn after its parent's. */
  inOrder(): Turn[] {
    const ordered: Turn[] = [];
    const add = (turn: Turn): void => {
      ordered.push(turn);
      for (const child of turn.children) add(child);
    };
    for (const turn of this.#byKey.values()) if (!turn.parent) add(turn);
    return ordered;
  }

  /** Returns the turns that it added to, the latest last. */
  take({ records, held }: Batch): Turn[] {
    if (held) this.#keepOnly(new Set(held));
    const touched = new Set<Turn>();
    for (const record of records) {
      const turn = this.get(record.turn) ?? (record.type === 'turn' ? this.#open(record) : undefined);
      if (!turn) continue;
      this.records.push(record);
      this.hasSystemPrompt ||= record.type === 'part' && record.kind === 'system' && record.text !== undefined;
      turn.add(record);
      this.#join(turn, record);
      touched.delete(turn);
      touched.add(turn);
    }
    return [...touched];
  }

  #open(opening: RecordOf<'turn'>): Turn {
    const turn = new Turn(opening, this.#requests);
    this.#byKey.set(opening.turn, turn);
    // A resumed turn keeps its id.
    const before = this.#byId.get(opening.id);
    if (before) turn.resume(before);
    this.#byId.set(opening.id, turn);
    return turn;
  }

  #join(turn: Turn, record: TraceRecord): void {
    const child = record.type === 'child' && this.get(record.child);
    // A sub-agent's turn is told of before it starts, so no record can make a turn its own ancestor.
    if (child && child !== turn && !child.parent && child.children.length === 0) turn.adopt(child, record.call);
    const { agent, conversation, recording } = turn.opening;
    if (record.type !== 'step' || record.event !== 'prepared' || conversation === undefined || turn.parent) return;
    // Another process has taken the conversation, and the turn that had it never ended.
    const place = JSON.stringify([agent, conversation]);
    const owner = this.#owners.get(place);
    if (owner && owner.opening.recording !== recording) owner.cutShort();
    this.#owners.set(place, turn);
  }

  #keepOnly(held: Set<string>): void {
    this.records = this.records.filter(({ turn }) => held.has(turn));
    for (const [key, turn] of this.#byKey) if (!held.has(key)) turn.forget();
    for (const turns of [this.#byKey, this.#byId, this.#owners])
      for (const [name, turn] of turns) if (!held.has(turn.key)) turns.delete(name);
    // Or one long conversation would keep every request that it ever made.
    for (const request of this.#requests.values())
      if (!this.#requests.has(request.base ?? '')) request.earlier = undefined;
  }
}
