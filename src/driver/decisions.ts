import type { CallState } from '../../machines/context.ts';
import type { Decision } from '../tools/gate.ts';
import type { Outcome } from '../tools/outcome.ts';
import { reviewed } from './call-hooks.ts';
import type { CallScope } from './call-scope.ts';
import type { Calls } from './calls.ts';
import { awaitsHost } from './round.ts';
import type { CallRecord } from './round.ts';
import { outcomeEvent } from './tool-events.ts';

/** The calls of one round that wait for the host, and the host's approvals, denials and answers. */
export class Decisions {
  readonly #scope: CallScope;
  readonly #calls: Calls;
  /** Calls whose answer has come, and is with a hook. */
  readonly #answering = new Set<string>();
  readonly #stored = new Map<string, Promise<boolean>>();

  constructor(scope: CallScope, calls: Calls) {
    this.#scope = scope;
    this.#calls = calls;
  }

  isPending(id: string): boolean {
    const record = this.#calls.round.records.get(id);
    return !!record && !this.#answering.has(id) && this.#waits(record);
  }

  /** Returns false unless the call is waiting for a decision of this kind. */
  decide(id: string, decision: Decision): boolean {
    if (!this.isPending(id)) return false;
    const record = this.#calls.round.record(id);
    const { approved, answer } = decision;
    if (approved && !!record.external !== !!answer) return false;
    const needsHook = answer && (record.relayed || this.#scope.settings.hooks.afterCall);
    this.#stored.set(id, needsHook ? this.#takeAfterHook(record, answer) : this.#take(record, decision));
    return true;
  }

  /** Resolves to whether the latest decision about a call would survive a crash. */
  async stored(id: string): Promise<boolean> {
    return (await this.#stored.get(id)) ?? false;
  }

  /** Says that a call's sub-agent only waits for the host, or with null that it is at work. */
  setWaiting(id: string, waiting: NonNullable<CallState['waiting']> | null): void {
    const calls = this.#calls;
    const live = calls.live.get(id);
    if (!live || !calls.isOpen(id) || (waiting === null && live.awaiting === false)) return;
    this.setAwaiting(id, waiting !== null);
    this.#scope.send({ type: 'call.delegated', attempt: calls.attempt, id, waiting });
  }

  /** Waiting for a person counts against neither the turn's time nor that of the calls behind this one. */
  setAwaiting(id: string, awaiting: boolean): void {
    const { live, round } = this.#calls;
    const own = live.get(id);
    if (!own) return;
    const changes = awaiting !== !!own.awaiting;
    own.awaiting = awaiting;
    if (!changes) return;
    const action = awaiting ? 'pause' : 'resume';
    this.#scope.stopwatch[action]();
    for (const each of [id, ...round.callersOf(id)]) live.get(each)?.running?.stopwatch?.[action]();
  }

  #take({ call: { id }, relayed, parent = '' }: CallRecord, decision: Decision): Promise<boolean> {
    const calls = this.#calls;
    const stored = calls.note({ type: 'decided', id, decision });
    const live = calls.live.get(id);
    if (relayed) calls.delegationOf(parent).pass(id, decision);
    else if (live?.awaiting) {
      this.setAwaiting(id, false);
      // An external call that is approved has still to be answered, and the gate asks for that.
      const approval = live.pass?.tool.external ? 'call.cleared' : 'call.approved';
      this.#scope.send({ type: decision.approved ? approval : 'call.denied', attempt: calls.attempt, id });
    }
    return stored;
  }

  /** An answer is a result, so nothing may store it before `afterCall` has seen it. */
  async #takeAfterHook(record: CallRecord, answer: Outcome): Promise<boolean> {
    const { call, relayed, parent = '' } = record;
    const calls = this.#calls;
    this.#answering.add(call.id);
    try {
      if (relayed) return await calls.delegationOf(parent).passAnswer(call.id, { approved: true, answer });
      const { outcome } = await calls.waitFor(call.id, () => reviewed(this.#scope, record, { outcome: answer }));
      if (this.#waits(record)) return await this.#take(record, { approved: true, answer: outcome });
      this.#scope.events.emit(outcomeEvent(record, outcome, { late: true }));
      return false;
    } finally {
      this.#answering.delete(call.id);
    }
  }

  /** A call that a tool made in another process can be decided before that tool has made it again. */
  #waits(record: CallRecord): boolean {
    if (!awaitsHost(record)) return false;
    const calls = this.#calls;
    const { call, relayed, parent = '' } = record;
    if (calls.isOpen(relayed ? parent : call.id)) return true;
    const callers = calls.round.callersOf(call.id);
    return (
      callers.some((id) => calls.isOpen(id)) &&
      callers.every((id) => !calls.round.record(id).outcome && calls.facts(id).idempotent)
    );
  }
}
