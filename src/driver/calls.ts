import type { CommandOf } from '../../machines/commands.ts';
import type { CallFacts } from '../../machines/context.ts';
import type { PendingApproval } from '../agent/events.ts';
import type { CallFact } from '../conversation/journal.ts';
import type { ToolCall } from '../messages/blocks.ts';
import { copyData } from '../messages/data.ts';
import { cutOffRefusal } from '../messages/texts/refusals.ts';
import type { CutOffCause } from '../messages/texts/refusals.ts';
import { toCall, toCallResult } from '../tools/call-request.ts';
import { judge } from '../tools/gate.ts';
import type { Decision, Pass } from '../tools/gate.ts';
import { refused } from '../tools/outcome.ts';
import type { Outcome } from '../tools/outcome.ts';
import { runTool } from '../tools/run.ts';
import type { RunningCall, RunOptions } from '../tools/run.ts';
import { DELEGATION } from '../tools/tool.ts';
import type { CallResult } from '../tools/tool.ts';
import { isPrivateCall } from '../tools/toolbox.ts';
import { judging, reviewed } from './call-hooks.ts';
import type { Returned } from './call-hooks.ts';
import type { CallScope } from './call-scope.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { waitingFor } from './deadlock.ts';
import { Decisions } from './decisions.ts';
import { Delegation } from './delegation.ts';
import { atMost } from './limit.ts';
import type { Limit } from './limit.ts';
import { approvalOf, substitute } from './round.ts';
import type { CallRecord, Round } from './round.ts';
import { about, outcomeEvent, startEvent } from './tool-events.ts';

/** The machine's work for each event grows with its open calls, so it hears of only this many of one tool's at a time. */
const MOST_OPEN_CALLS = 64;

/** What this process holds for a call that is not yet settled. */
interface Live {
  pass?: Pass;
  awaiting?: boolean;
  running?: RunningCall;
  /** Its result has come, and may be with the host's hook. */
  returned?: boolean;
  /** Answers whoever made the call, when the model didn't. */
  answer?: (result: CallResult) => void;
}

/** Carries out the machine's commands about the calls of one round. */
export class Calls {
  readonly round: Round;
  /** The request that the round answers. */
  attempt = 0;
  readonly live = new Map<string, Live>();
  readonly #scope: CallScope;
  #decisions: Decisions | undefined;
  #delegations: Map<string, Delegation> | undefined;

  constructor(scope: CallScope, round: Round, answer?: Live['answer']) {
    this.#scope = scope;
    this.round = round;
    for (const { id } of round.calls) this.live.set(id, { answer });
  }

  facts(id: string): CallFacts {
    return this.round.facts(id, this.#scope.toolbox);
  }

  /** Made on first use, since most rounds ask the host nothing. */
  get decisions(): Decisions {
    return (this.#decisions ??= new Decisions(this.#scope, this));
  }

  *judge(command: CommandOf<'judge'>): Task {
    const { id, marked, ifRefused } = command;
    const scope = this.#scope;
    const record = this.round.record(id);
    const call = marked ? record.call : { ...record.call, unparseableInput: undefined };
    const { decision } = record;
    const verdict = yield* awaited(this.waitFor(id, () => judge(scope.toolbox, call, record, judging(scope, record))));
    const live = this.live.get(id);
    if (!live) return;
    // A recovered call can be decided at any moment, even this one.
    if (record.decision !== decision) return yield* this.judge(command);
    if (verdict.refusal !== undefined)
      return yield* this.#settle(record, ifRefused ? substitute(record, ifRefused) : refused(verdict.refusal));
    const { pass, shown, external } = verdict;
    live.pass = pass;
    if (shown === undefined) return scope.send({ type: 'call.passed', attempt: this.attempt, id });

    if (!(yield this.note({ type: 'asked', id, shown, external })) || record.outcome) return;
    if (record.decision) return yield* this.judge(command);
    this.decisions.setAwaiting(id, true);
    scope.send({ type: 'call.asked', attempt: this.attempt, id });
  }

  /** Unless a subscriber has decided already. */
  ask(id: string): void {
    if (this.live.get(id)?.awaiting && this.decisions.isPending(id)) this.#scope.ask(approvalOf(this.round.record(id)));
  }

  pendingApprovals(): PendingApproval[] {
    return this.round.pendingApprovals().filter(({ callId }) => this.decisions.isPending(callId));
  }

  decide(id: string, decision: Decision): boolean {
    return this.decisions.decide(id, decision);
  }

  /** The link to a call's sub-agent, which a decision may need before the call has started again. */
  delegationOf(id: string): Delegation {
    const delegation = this.#delegations?.get(id) ?? new Delegation(this.#scope, this, id);
    (this.#delegations ??= new Map()).set(id, delegation);
    return delegation;
  }

  /** Sub-agents get the same time to finish their own calls. */
  giveGrace(ms: number): void {
    for (const [id, { pass }] of this.live) if (pass && DELEGATION in pass.tool) this.delegationOf(id).park(ms);
  }

  *run(id: string): Task {
    const record = this.round.record(id);
    const live = this.live.get(id);
    if (!live || !(yield this.#scope.note({ type: 'started', id })) || record.outcome) return;
    this.#scope.events.emit(startEvent(record));
    this.#scope.begin({ type: 'call', callId: id }, this.#enterTool(record, live));
  }

  *settle({ id, as }: CommandOf<'settle'>): Task {
    const record = this.round.record(id);
    const live = this.live.get(id);
    if (!live) return;
    if (record.outcome) return this.#report(record, record.outcome);
    let outcome = substitute(record, as);
    const tool = this.#scope.toolbox.byName.get(record.call.name)?.definition;
    if (as === 'unknown' && tool && DELEGATION in tool)
      outcome = yield* awaited(this.delegationOf(id).abandoned(outcome));
    yield* this.#settle(record, outcome);
    live.running?.abort();
  }

  /** These refusals follow from the journaled response, so they need no facts of their own. */
  *refuseAll(cause: CutOffCause): Task {
    for (const record of this.round.records.values()) {
      record.outcome = refused(cutOffRefusal(record.call.name, cause, this.round.response.providerStop));
      this.live.delete(record.call.id);
      yield this.#scope.events.emit(outcomeEvent(record, record.outcome));
    }
  }

  /** Tells listeners, and any tool that is waiting, about each call that the round's end left without a result. */
  giveUp(): void {
    for (const [id, { answer }] of this.live) {
      const record = this.round.record(id);
      const outcome = record.outcome ?? substitute(record, 'interrupted');
      this.live.delete(id);
      if (!record.outcome) this.#scope.events.emit(outcomeEvent(record, outcome));
      answer?.(toCallResult(outcome));
    }
  }

  *#enterTool(record: CallRecord, live: Live): Task {
    const scope = this.#scope;
    const { id, name } = record.call;
    const { pass } = live;
    record.started = true;
    const answer = record.decision?.answer;
    if (answer) return yield* this.#settle(record, answer, answer.content);
    if (!pass) throw new Error(`Call ${id} has not passed the gate`);
    const delegation = DELEGATION in pass.tool ? this.delegationOf(id) : undefined;
    let limit: Limit<CallResult> | undefined;
    const context: RunOptions['context'] = {
      callId: id,
      data: copyData(scope.data),
      key: `${scope.id}:${id}`,
      savedResult: scope.savedResult,
      insideScript: this.round.callersOf(id).some((caller) => this.facts(caller).role === 'script'),
      callTool: (request, input) => {
        const call = toCall('', request, input);
        return (limit ??= atMost(MOST_OPEN_CALLS))(() => this.#callFrom(id, call));
      },
      progress: (value) => {
        if (this.#isAtWork(id)) scope.events.emit({ type: 'tool:progress', ...about(record), value });
      },
    };
    if (delegation) Object.assign(context, { [DELEGATION]: delegation });
    const options: RunOptions = {
      name,
      context,
      clock: scope.settings.clock,
      track: (running) => {
        live.running = running;
        scope.attempt.onCancel(() => this.live.has(id) && running.abort());
      },
      report: (outcome, output) => this.#returned(record, live, { outcome, output }),
      // A sub-agent stops at once, and only then is it known which of its calls took effect.
      reportsTimeout: () => delegation?.child !== undefined,
    };
    yield this.waitFor(id, () => runTool(pass, options));
  }

  /** Nothing sees a result before the host's hook has, not even one that has come too late. */
  #returned(record: CallRecord, live: Live, returned: Returned): void {
    const scope = this.#scope;
    const { id } = record.call;
    const isFirst = !live.returned;
    live.returned = true;
    const settle = ({ outcome, output }: Returned): void => {
      if (isFirst && this.isOpen(id)) scope.attempt.run(this.#settle(record, outcome, output));
      else scope.events.emit(outcomeEvent(record, outcome, { late: true }));
    };
    if (scope.settings.hooks.afterCall) void this.waitFor(id, () => reviewed(scope, record, returned)).then(settle);
    else settle(returned);
  }

  #callFrom(parent: string, made: ToolCall): Promise<CallResult> {
    const call = this.round.nestedCall(parent, made);
    const { id } = call;
    const isPrivate = isPrivateCall(this.#scope.toolbox, call.name) || undefined;
    if (!this.#isAtWork(parent)) {
      // No machine is listening any more.
      const record = { call, parent, started: false, private: isPrivate };
      const outcome = substitute(record, 'interrupted');
      this.#scope.events.emit(outcomeEvent(record, outcome));
      return Promise.resolve(toCallResult(outcome));
    }
    return new Promise((answer) => {
      this.live.set(id, { answer });
      if (!this.round.records.has(id)) void this.note({ type: 'call', id, call, parent, private: isPrivate });
      this.#scope.send({ type: 'call.made', attempt: this.attempt, call: this.facts(id) });
    });
  }

  *#settle(record: CallRecord, outcome: Outcome, output?: unknown): Task {
    const { id } = record.call;
    void this.note({ type: 'settled', id, outcome, spent: this.#delegations?.get(id)?.meter.byModel });
    yield this.#scope.events.emit(outcomeEvent(record, outcome, { output }));
    this.#report(record, outcome);
  }

  /** Passes an outcome on to whoever made the call, and to the machine. */
  #report(record: CallRecord, outcome: Outcome): void {
    const { id } = record.call;
    const live = this.live.get(id);
    if (live?.awaiting) this.decisions.setAwaiting(id, false);
    live?.answer?.(toCallResult(outcome));
    this.live.delete(id);
    const status = outcome.unknown ? 'unknown' : outcome.refused ? 'refused' : outcome.isError ? 'failed' : 'finished';
    this.#scope.send({ type: 'call.settled', attempt: this.attempt, id, status, endsTurn: outcome.endTurn });
  }

  note(fact: CallFact): Promise<boolean> {
    this.round.apply(fact);
    return this.#scope.note(fact);
  }

  waitFor<Value>(id: string, call: () => Value): Value {
    return waitingFor({ turn: this.#scope, isOpen: () => this.isOpen(id) }, call);
  }

  /** For what comes from outside any task: a tool's result, a tool's own call, or a person's decision. */
  isOpen(id: string): boolean {
    return this.live.has(id) && !this.round.record(id).outcome && !this.#scope.attempt.cancelled;
  }

  #isAtWork(id: string): boolean {
    return this.isOpen(id) && !this.live.get(id)?.returned;
  }
}
