import type { Inbox, PendingMessage } from '../conversation/inbox.ts';
import type { TurnFact } from '../conversation/journal.ts';
import type { IfBusy } from '../conversation/line.ts';
import type { TurnRun } from './turn.ts';

/** Work on the conversation that is no turn, such as an import. */
interface Operation {
  /** Whether an unfinished turn must be wound up first. */
  windsUp: boolean;
  /** Is given a promise that resolves once the conversation is ours, and rejects if it can't be. Never rejects. */
  run(ready: Promise<unknown>): Promise<unknown>;
}

/** Something that waits for the conversation: a turn, an operation, or a message that has no turn of its own. */
export interface Job {
  run?: TurnRun;
  message?: PendingMessage;
  operation?: Operation;
  /** Absent from a turn that the engine starts, which never takes the conversation. */
  ifBusy?: IfBusy;
  /** The counts that a resumed follow-up had reached. */
  followUps?: TurnFact['followUps'];
}

/** A steer names its turn, and a sent message has its turn's id. */
function turnOf({ message, run }: Job): string | undefined {
  return message ? (message.fact.turn ?? message.fact.id) : run?.id;
}

/** What waits, in order. It is indexed by turn, so that a turn costs the same however many are behind it. */
export class Jobs {
  readonly #inbox: Inbox;
  readonly #inOrder: Job[] = [];
  readonly #byTurn = new Map<string | undefined, Set<Job>>();
  #takeOvers = 0;

  constructor(inbox: Inbox) {
    this.#inbox = inbox;
  }

  /** The next that is still to be done. */
  get first(): Job | undefined {
    for (let job; (job = this.#inOrder[0]) && isDone(job);) this.#discard(job);
    return this.#inOrder[0];
  }

  get firstRun(): TurnRun | undefined {
    return this.#inOrder.find(({ run }) => run)?.run;
  }

  /** Whether one of them asks to take the conversation over. */
  get holdsTakeOver(): boolean {
    return this.#takeOvers > 0;
  }

  /** The job of a turn that has yet to begin. */
  of(turn: string): Job | undefined {
    return [...(this.#byTurn.get(turn) ?? [])].find(({ run }) => run?.id === turn);
  }

  /** A turn's steers: those that still wait for a round, or those that a stop silenced. */
  steersOf(turn: string, mode: 'steer' | 'silent'): PendingMessage[] {
    const steers: PendingMessage[] = [];
    for (const job of this.#byTurn.get(turn) ?? []) {
      if (isDone(job)) this.#discard(job);
      else if (job.message?.fact.turn === turn && job.message.fact.mode === mode) steers.push(job.message);
    }
    return steers;
  }

  /** No steer that waits for this turn may start another. */
  silenceSteers(turn: string): void {
    for (const steer of this.steersOf(turn, 'steer')) this.#inbox.silence(steer);
  }

  push(job: Job): void {
    if (job.ifBusy === 'takeOver') this.#takeOvers++;
    this.#inOrder.push(job);
    const turn = turnOf(job);
    this.#byTurn.set(turn, (this.#byTurn.get(turn) ?? new Set<Job>()).add(job));
  }

  putFirst(jobs: readonly Job[]): void {
    for (const job of [...jobs, ...this.takeAll()]) this.push(job);
  }

  /** Removes the first, and gives its messages. Steers that came too late for their turn start the next one together. */
  take(job: Job): PendingMessage[] {
    this.#remove(job);
    const messages = job.message ? [job.message] : [];
    const { mode, turn } = job.message?.fact ?? {};
    for (let next; mode === 'steer' && (next = this.first); this.#remove(next)) {
      if (next.message?.fact.mode !== mode || next.message.fact.turn !== turn) break;
      messages.push(next.message);
    }
    return messages;
  }

  takeAll(): Job[] {
    this.#byTurn.clear();
    this.#takeOvers = 0;
    return this.#inOrder.splice(0);
  }

  #discard(job: Job): void {
    this.#remove(job);
    if (job.message) this.#inbox.forget(job.message);
  }

  #remove(job: Job): void {
    if (job.ifBusy === 'takeOver') this.#takeOvers--;
    if (job === this.#inOrder[0]) this.#inOrder.shift();
    else this.#inOrder.splice(this.#inOrder.indexOf(job), 1);
    const turn = turnOf(job);
    const ofTurn = this.#byTurn.get(turn);
    if (ofTurn?.delete(job) && ofTurn.size === 0) this.#byTurn.delete(turn);
  }
}

function isDone({ message, run }: Job): boolean {
  return message?.status === 'stored' && !run;
}
