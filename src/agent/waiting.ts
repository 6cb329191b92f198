import type { Streak } from '../../machines/follow-up.ts';
import type { Letter } from '../conversation/inbox.ts';
import type { TurnRun } from '../driver/turn.ts';

/** Something that waits for the conversation: a turn, or a message that has no turn of its own. */
export interface Entry {
  /** Absent when the engine starts the turn. */
  letter?: Letter;
  run?: TurnRun;
  streak?: Streak;
}

/** A steer names its turn, and a sent message has its turn's id. */
function turnOf({ fact }: Letter): string {
  return fact.turn ?? fact.id;
}

/** What waits, in order. It is indexed by turn, so that a turn costs the same however many are behind it. */
export class Waiting {
  readonly #entries: Entry[] = [];
  readonly #byTurn = new Map<string, Set<Entry>>();

  get entries(): readonly Entry[] {
    return this.#entries;
  }

  /** The turn's own message and its steers, in order. */
  about(turnId: string): Entry[] {
    return [...(this.#byTurn.get(turnId) ?? [])];
  }

  push(entry: Entry): void {
    this.#entries.push(entry);
    if (!entry.letter) return;
    const turnId = turnOf(entry.letter);
    this.#byTurn.set(turnId, (this.#byTurn.get(turnId) ?? new Set<Entry>()).add(entry));
  }

  putFirst(entries: readonly Entry[]): void {
    for (const entry of [...entries, ...this.take(Infinity)]) this.push(entry);
  }

  take(count: number): Entry[] {
    const taken = this.#entries.splice(0, count);
    for (const entry of taken) this.#unindex(entry);
    return taken;
  }

  remove(entry: Entry): void {
    this.#entries.splice(this.#entries.indexOf(entry), 1);
    this.#unindex(entry);
  }

  #unindex(entry: Entry): void {
    if (!entry.letter) return;
    const turnId = turnOf(entry.letter);
    const ofTurn = this.#byTurn.get(turnId);
    if (ofTurn?.delete(entry) && ofTurn.size === 0) this.#byTurn.delete(turnId);
  }
}
