import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import type { Turn } from '../agent/turn.ts';
import { deferred } from '../deferred.ts';
import { totalTokens } from '../messages/draft.ts';
import type { JsonObject } from '../messages/json.ts';
import { Meter } from '../messages/meter.ts';
import type { Decision } from '../tools/gate.ts';
import type { Caller, CallScope } from './call-scope.ts';
import type { Calls } from './calls.ts';
import { approvalOf, awaitsHost } from './round.ts';
import type { TurnRun } from './turn.ts';

/**
 * The link between a sub-agent's turn and the call that it answers. The child's calls that wait for the host are
 * relayed: each is journaled in the parent's round too, so that it can be listed and decided while nobody is running
 * the child. The child's journal is the truth, and the copies are brought into line with it whenever the child starts.
 */
export class Delegation implements Caller {
  readonly scope: CallScope;
  /** What the child has used, which is journaled with the call's result. */
  readonly meter = new Meter();
  child: TurnRun | undefined;
  readonly #attached = deferred<TurnRun>();
  readonly #calls: Calls;
  readonly #id: string;
  #graceMs: number | undefined;
  #onPark: ((graceMs: number) => void) | undefined;

  constructor(scope: CallScope, calls: Calls, id: string) {
    this.scope = scope;
    this.#calls = calls;
    this.#id = id;
    this.meter.countIn(scope.meter);
  }

  get outOfTokens(): boolean {
    const { meter, settings, caller } = this.scope;
    return totalTokens(meter.total) >= (settings.policy.limits.tokens ?? Infinity) || caller?.outOfTokens === true;
  }

  async holds(): Promise<boolean> {
    const { conversation, caller } = this.scope;
    // Only a write can tell, so this one changes nothing.
    return !(await Promise.all([conversation?.write({}), caller?.holds()])).includes(false);
  }

  /** Records whose the child's conversation is, so that it is deleted with the parent's. */
  async adopt(child: string): Promise<void> {
    const { conversation } = this.scope;
    if (!conversation) return;
    const audit = [{ verdict: 'delegated', position: conversation.context.length, conversation: child } as const];
    if (!(await conversation.write({ audit }))) throw conversation.lost?.error;
  }

  /** Joins the child's turn to the parent's, just before it starts. */
  attach(child: TurnRun, turn: Turn): void {
    const { events } = this.scope;
    this.child = child;
    child.caller = this;
    child.meter.countIn(this.meter);
    child.events.on('usage', (usage: TurnEvent & { type: 'usage' }) => events.emit({ ...usage, parent: this.#id }));
    child.events.on('approval', (approval: PendingApproval) => this.#relay(approval));
    child.events.on('waiting', () => void this.#reportWait(child));
    this.#catchUp(child);
    this.#attached.resolve(child);
    events.emit({ type: 'child', callId: this.#id, agentName: child.settings.name, turn });
  }

  /** Passes on a decision that the parent has journaled. A child that has yet to start is told when it does. */
  pass(id: string, decision: Decision): void {
    this.child?.open?.decide(this.#childsId(id), decision);
  }

  /** Only the child stores an answer, since its hook must see it first. Resolves to whether it has. */
  async passAnswer(id: string, decision: Decision): Promise<boolean> {
    const { open } = this.child ?? (await this.#attached.promise);
    const callId = this.#childsId(id);
    return !!open?.decide(callId, decision) && open.decisions.stored(callId);
  }

  movedOn(callId: string): void {
    this.#withdraw(`${this.#id}.${callId}`);
    this.#calls.decisions.setWaiting(this.#id, null);
  }

  /** The child's turn has ended, so nothing of it waits any more. */
  ended(): void {
    for (const { call } of this.#calls.round.relayedBy(this.#id)) this.#withdraw(call.id);
  }

  /** The child is parked, so its call gets no result in this process. */
  parked(): Promise<never> {
    this.#calls.decisions.setWaiting(this.#id, 'parkable');
    return new Promise(() => {});
  }

  park(graceMs: number): void {
    this.#graceMs = graceMs;
    this.#onPark?.(graceMs);
  }

  whenParking(act: (graceMs: number) => void): void {
    this.#onPark = act;
    if (this.#graceMs !== undefined) act(this.#graceMs);
  }

  #childsId(id: string): string {
    return id.slice(this.#id.length + 1);
  }

  #catchUp({ open }: TurnRun): void {
    const waiting = open?.pendingApprovals() ?? [];
    for (const { call, external, decision } of this.#calls.round.relayedBy(this.#id)) {
      const stillWaits = waiting.some((each) => each.callId === this.#childsId(call.id) && each.external === external);
      if (!stillWaits) this.#withdraw(call.id);
      else if (decision) this.pass(call.id, decision);
    }
  }

  #relay({ callId, name, input, external }: PendingApproval): void {
    const [calls, parent] = [this.#calls, this.#id];
    // The child's own listeners hear first, and may have decided.
    if (!calls.isOpen(parent) || !this.child?.open?.decisions.isPending(callId)) return;
    const id = `${parent}.${callId}`;
    const call = { type: 'tool_use', id, name, input: input as JsonObject } as const;
    void calls.note({ type: 'call', id, call, parent, relayed: true });
    void calls.note({ type: 'asked', id, shown: JSON.stringify(input), external }).then((journaled) => {
      if (journaled && calls.decisions.isPending(id)) this.scope.ask(approvalOf(calls.round.record(id)));
    });
  }

  #withdraw(id: string): void {
    const record = this.#calls.round.records.get(id);
    if (record && awaitsHost(record) && this.#calls.isOpen(this.#id))
      void this.#calls.note({ type: 'settled', id, outcome: { content: '' } });
  }

  /** The parent's host hears of the wait only after each call in it, by when it may be over. */
  async #reportWait(child: TurnRun): Promise<void> {
    await this.scope.conversation?.flushed();
    const { wait } = child;
    if (wait) this.#calls.decisions.setWaiting(this.#id, wait.canPark ? 'parkable' : 'held');
  }
}
