import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import type { Turn } from '../agent/turn.ts';
import type { CallFact } from '../conversation/journal.ts';
import type { JsonObject } from '../messages/json.ts';
import type { UsageByModel } from '../messages/meter.ts';
import type { Decision } from '../tools/gate.ts';
import type { CallScope } from './call-scope.ts';
import { approvalOf, awaitsHost } from './round.ts';
import type { Round } from './round.ts';

/** What a delegation needs of its round's calls. */
interface Delegator {
  readonly round: Round;
  note(fact: CallFact): Promise<boolean>;
  /** Says that the call only waits for the host, or with null that it is at work again. */
  setWaiting(id: string, waiting: { canPark: boolean } | null): void;
}

/**
 * A sub-agent's call, as its parent's round has it. The child's calls that wait for the host are relayed: each is
 * journaled in the parent's round too, so that it can be listed and decided there while nobody is running the child.
 */
export class Delegation {
  readonly scope: CallScope;
  /** What the child used, which is journaled with the call's result. */
  spent: UsageByModel | undefined;
  onPark: ((graceMs: number) => void) | undefined;
  readonly #calls: Delegator;
  readonly #id: string;
  /** By the id that the host sees, what passes a decision on to the child. */
  readonly #deciders = new Map<string, (decision: Decision) => void>();

  constructor(scope: CallScope, calls: Delegator, id: string) {
    this.scope = scope;
    this.#calls = calls;
    this.#id = id;
  }

  /** Once the call is aborted: whether for good, as opposed to being left for whoever resumes the parent. */
  get isStopped(): boolean {
    return this.scope.haltedBecause === undefined || this.scope.haltedBecause === 'stopped';
  }

  announce(turn: Turn): void {
    this.scope.events.emit({ type: 'child', callId: this.#id, turn });
  }

  report(event: TurnEvent & { type: 'usage' }): void {
    this.scope.events.emit({ ...event, parent: this.#id });
  }

  relay(approval: PendingApproval, decide: (decision: Decision) => void): void {
    const { name, input, external, private: isPrivate } = approval;
    const id = `${this.#id}.${approval.callId}`;
    const calls = this.#calls;
    const known = calls.round.records.get(id);
    if (known?.decision && known.external === external) return decide(known.decision);
    if (this.scope.attempt.cancelled) return;
    this.#deciders.set(id, decide);
    const call = { type: 'tool_use', id, name, input: input as JsonObject } as const;
    void calls.note({ type: 'call', id, call, parent: this.#id, private: isPrivate, relayed: true });
    void calls.note({ type: 'asked', id, shown: JSON.stringify(input), external }).then((journaled) => {
      const record = calls.round.record(id);
      if (journaled && awaitsHost(record) && !this.scope.attempt.cancelled) this.scope.ask(approvalOf(record));
    });
  }

  /** The host has decided a relayed call. If the child has yet to ask again, it is told when it does. */
  decided(id: string, decision: Decision): void {
    const decide = this.#deciders.get(id);
    if (!this.#deciders.delete(id)) return;
    this.#calls.setWaiting(this.#id, null);
    decide?.(decision);
  }

  /** One of the child's calls no longer waits, or with no id, none does. */
  withdraw(callId?: string): void {
    const only = callId && `${this.#id}.${callId}`;
    for (const id of this.#deciders.keys()) {
      if ((only && id !== only) || this.scope.attempt.cancelled) continue;
      this.#deciders.delete(id);
      void this.#calls.note({ type: 'settled', id, outcome: { content: '' } });
      this.#calls.setWaiting(this.#id, null);
    }
  }

  /** The parent's host hears of the wait only after each call in it. */
  waits(canPark: boolean): void {
    const open = this.#deciders.size;
    void Promise.resolve(this.scope.flushed()).then(() => {
      if (this.#deciders.size === open) this.#calls.setWaiting(this.#id, { canPark });
    });
  }

  /** The child is parked, so its call gets no result in this process. */
  parked(): Promise<never> {
    this.#calls.setWaiting(this.#id, { canPark: true });
    return new Promise(() => {});
  }
}
