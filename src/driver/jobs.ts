import type { PendingMessage } from '../conversation/inbox.ts';
import type { TurnRun } from './turn.ts';

/** Something that waits for the conversation: a turn, or a message that has no turn of its own. */
export interface Job {
  /** Absent when the engine starts the turn. */
  message?: PendingMessage;
  run?: TurnRun;
}

/** A steer names its turn, and a sent message has its turn's id. */
function turnOf({ fact }: PendingMessage): string {
  return fact.turn ?? fact.id;
}

/** What waits, in order. It is indexed by turn, so that a turn costs the same however many are behind it. */
export class Jobs {
  readonly #inOrder: Job[] = [];
  readonly #byTurn = new Map<string, Set<Job>>();

  get first(): Job | undefined {
    return this.#inOrder[0];
  }

  /** The turn's own message and its steers, in order. */
  about(turnId: string): Job[] {
    return [...(this.#byTurn.get(turnId) ?? [])];
  }

  push(job: Job): void {
    this.#inOrder.push(job);
    if (!job.message) return;
    const turnId = turnOf(job.message);
    this.#byTurn.set(turnId, (this.#byTurn.get(turnId) ?? new Set<Job>()).add(job));
  }

  putFirst(jobs: readonly Job[]): void {
    for (const job of [...jobs, ...this.takeAll()]) this.push(job);
  }

  takeAll(): Job[] {
    this.#byTurn.clear();
    return this.#inOrder.splice(0);
  }

  remove(job: Job): void {
    if (job === this.first) this.#inOrder.shift();
    else this.#inOrder.splice(this.#inOrder.indexOf(job), 1);
    if (!job.message) return;
    const turnId = turnOf(job.message);
    const ofTurn = this.#byTurn.get(turnId);
    if (ofTurn?.delete(job) && ofTurn.size === 0) this.#byTurn.delete(turnId);
  }
}
