import type { CommandOf } from '../../machines/commands.ts';
import type { CallFacts } from '../../machines/context.ts';
import type { PendingApproval } from '../agent/events.ts';
import type { CallFact } from '../conversation/journal.ts';
import { copyData } from '../messages/data.ts';
import { messageOf } from '../messages/quote.ts';
import { reviewed } from '../tools/after-call.ts';
import type { Returned } from '../tools/after-call.ts';
import { DELEGATION } from '../tools/tool.ts';
import type { CallScope } from './call-scope.ts';
import { Delegation } from './delegation.ts';
import type { ToolCall } from '../messages/blocks.ts';
import { cutOffRefusal } from '../messages/texts/refusals.ts';
import type { CutOffCause } from '../messages/texts/refusals.ts';
import { toCall, toCallResult } from '../tools/call-request.ts';
import { judge } from '../tools/gate.ts';
import type { Decision, Judging, Pass } from '../tools/gate.ts';
import { refused } from '../tools/outcome.ts';
import type { Outcome } from '../tools/outcome.ts';
import { runTool } from '../tools/run.ts';
import type { RunningCall, RunOptions } from '../tools/run.ts';
import type { CallResult } from '../tools/tool.ts';
import { isPrivateCall } from '../tools/toolbox.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { waitingFor } from './deadlock.ts';
import { atMost } from './limit.ts';
import type { Limit } from './limit.ts';
import { approvalOf, awaitsHost, substitute } from './round.ts';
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
  delegation?: Delegation;
  /** Answers whoever made the call, when the model didn't. */
  answer?: (result: CallResult) => void;
}

/** Carries out the machine's commands about the calls of one round. */
export class Calls {
  readonly round: Round;
  /** The request that the round answers. */
  attempt = 0;
  readonly #scope: CallScope;
  readonly #live = new Map<string, Live>();

  constructor(scope: CallScope, round: Round, answer?: Live['answer']) {
    this.#scope = scope;
    this.round = round;
    for (const { id } of round.calls) this.#live.set(id, { answer });
  }

  facts(id: string): CallFacts {
    return this.round.facts(id, this.#scope.toolbox);
  }

  *judge(command: CommandOf<'judge'>): Task {
    const { id, marked, ifRefused } = command;
    const scope = this.#scope;
    const record = this.round.record(id);
    const call = marked ? record.call : { ...record.call, unparseableInput: undefined };
    const { decision } = record;
    const verdict = yield* awaited(this.#waitFor(id, () => judge(scope.toolbox, call, record, this.#judging(record))));
    const live = this.#live.get(id);
    if (!live) return;
    // A recovered call can be decided at any moment, even this one.
    if (record.decision !== decision) return yield* this.judge(command);
    if (verdict.refusal !== undefined)
      return yield* this.#settle(record, ifRefused ? substitute(record, ifRefused) : refused(verdict.refusal));
    live.pass = verdict;
    if (verdict.shown === undefined) return scope.send({ type: 'call.passed', attempt: this.attempt, id });

    if (!(yield this.note({ type: 'asked', id, shown: verdict.shown, external: verdict.external })) || record.outcome)
      return;
    if (record.decision) return yield* this.judge(command);
    this.#setAwaiting(record, live, true);
    scope.send({ type: 'call.asked', attempt: this.attempt, id });
  }

  /** Unless a subscriber has decided already. */
  ask(id: string): void {
    if (this.#live.get(id)?.awaiting) this.#scope.ask(approvalOf(this.round.record(id)));
  }

  pendingApprovals(): PendingApproval[] {
    return [...this.round.records.values()].filter((record) => this.#isPending(record)).map(approvalOf);
  }

  /** Returns false unless the call is waiting for a decision of this kind. */
  decide(id: string, decision: Decision): boolean {
    const record = this.round.records.get(id);
    if (!record || !this.#isPending(record)) return false;
    if (decision.approved && !!record.external !== !!decision.answer) return false;
    void this.note({ type: 'decided', id, decision });
    if (record.relayed) this.#live.get(record.parent ?? '')?.delegation?.decided(id, decision);
    const live = this.#live.get(id);
    if (!live?.awaiting) return true;
    this.#setAwaiting(record, live, false);
    // An external call that is approved has still to be answered, and the gate asks for that.
    const type = !decision.approved
      ? 'call.denied'
      : live.pass?.tool.external && !decision.answer
        ? 'call.cleared'
        : 'call.approved';
    this.#scope.send({ type, attempt: this.attempt, id });
    return true;
  }

  setWaiting(id: string, waiting: { canPark: boolean } | null): void {
    const live = this.#live.get(id);
    if (!live || !this.#isOpen(id) || (!waiting && !live.awaiting)) return;
    if (!!waiting !== !!live.awaiting) this.#setAwaiting(this.round.record(id), live, !!waiting);
    const state = waiting && (waiting.canPark ? 'parkable' : 'held');
    this.#scope.send({ type: 'call.delegated', attempt: this.attempt, id, waiting: state });
  }

  /** Sub-agents get the same time to finish their own calls. */
  giveGrace(ms: number): void {
    for (const { delegation } of this.#live.values()) delegation?.onPark?.(ms);
  }

  *run(id: string): Task {
    const record = this.round.record(id);
    const live = this.#live.get(id);
    if (!live?.pass || !(yield this.#scope.note({ type: 'started', id })) || record.outcome) return;
    this.#scope.events.emit(startEvent(record));
    this.#scope.begin({ type: 'call', callId: id }, this.#enterTool(record, live, live.pass));
  }

  *settle({ id, as }: CommandOf<'settle'>): Task {
    const record = this.round.record(id);
    const live = this.#live.get(id);
    if (!live) return;
    if (record.outcome) return this.#report(record, record.outcome);
    yield* this.#settle(record, substitute(record, as));
    live.running?.abort();
  }

  /** These refusals follow from the journaled response, so they need no facts of their own. */
  *refuseAll(cause: CutOffCause): Task {
    for (const record of this.round.records.values()) {
      record.outcome = refused(cutOffRefusal(record.call.name, cause, this.round.response.providerStop));
      this.#live.delete(record.call.id);
      yield this.#scope.events.emit(outcomeEvent(record, record.outcome));
    }
  }

  /** Tells listeners, and any tool that is waiting, about each call that the round's end left without a result. */
  giveUp(): void {
    for (const [id, { answer }] of this.#live) {
      const record = this.round.record(id);
      const outcome = record.outcome ?? substitute(record, 'interrupted');
      this.#live.delete(id);
      if (!record.outcome) this.#scope.events.emit(outcomeEvent(record, outcome));
      answer?.(toCallResult(outcome));
    }
  }

  *#enterTool(record: CallRecord, live: Live, pass: Pass): Task {
    const scope = this.#scope;
    const { id, name } = record.call;
    let limit: Limit<CallResult> | undefined;
    const options: RunOptions = {
      name,
      clock: scope.settings.clock,
      callId: id,
      data: copyData(scope.data),
      key: `${scope.id}:${id}`,
      savedResult: scope.savedResult,
      insideScript: this.#callersOf(record).some((caller) => this.facts(caller).role === 'script'),
      callTool: (request, input) => {
        const call = toCall('', request, input);
        return (limit ??= atMost(MOST_OPEN_CALLS))(() => this.#callFrom(id, call));
      },
      track: (running) => {
        live.running = running;
        scope.attempt.onCancel(() => this.#live.has(id) && running.abort());
      },
      progress: (value) => {
        if (this.#isOpen(id)) scope.events.emit({ type: 'tool:progress', ...about(record), value });
      },
      report: (outcome, output) => this.#returned(record, live, { outcome, output }),
    };
    record.started = true;
    const answer = record.decision?.answer;
    if (answer) return this.#returned(record, live, { outcome: answer, output: answer.content });
    if (DELEGATION in pass.tool)
      Object.assign(options, { [DELEGATION]: (live.delegation = new Delegation(scope, this, id)) });
    yield this.#waitFor(id, () => runTool(pass, options));
  }

  /** Nothing sees a result before the host's hook has, not even one that has come too late. */
  #returned(record: CallRecord, live: Live, returned: Returned): void {
    const { settings, data, events, attempt } = this.#scope;
    const { id: callId, name, input } = record.call;
    const isFirst = !live.returned;
    live.returned = true;
    const settle = ({ outcome, output }: Returned): void => {
      if (isFirst && this.#isOpen(callId)) attempt.run(this.#settle(record, outcome, output));
      else events.emit(outcomeEvent(record, outcome, { late: true }));
    };
    const { afterCall } = settings.hooks;
    if (!afterCall) return settle(returned);
    const onError = (error: unknown): void =>
      settings.logger.error(`[turnwright] hooks.afterCall threw: ${messageOf(error)}`);
    const review: Parameters<typeof reviewed>[2] = (result) =>
      this.#waitFor(callId, () => afterCall({ ...copyData({ name, callId, input, data }), ...result }));
    void reviewed(name, returned, review, onError).then(settle);
  }

  #judging({ call: { id: callId, name }, parent }: CallRecord): Judging {
    const { settings, data, events, attempt } = this.#scope;
    const { beforeCall } = settings.hooks;
    if (!beforeCall) return { data };
    const rule = async (input: unknown): Promise<unknown> => {
      const ruling = await beforeCall({ name, input, callId, parent, data: copyData(data), signal: attempt.signal });
      const decision = typeof ruling === 'object' ? 'deny' : ruling;
      if (decision && this.#isOpen(callId)) events.emit({ type: 'hook', hook: 'beforeCall', callId, decision });
      return ruling;
    };
    return { data, rule };
  }

  #callFrom(parent: string, made: ToolCall): Promise<CallResult> {
    const call = this.round.nestedCall(parent, made);
    const { id } = call;
    const isPrivate = isPrivateCall(this.#scope.toolbox, call.name) || undefined;
    if (!this.#isOpen(parent)) {
      // No machine is listening any more.
      const record = { call, parent, started: false, private: isPrivate };
      const outcome = substitute(record, 'interrupted');
      this.#scope.events.emit(outcomeEvent(record, outcome));
      return Promise.resolve(toCallResult(outcome));
    }
    return new Promise((answer) => {
      this.#live.set(id, { answer });
      if (!this.round.records.has(id)) void this.note({ type: 'call', id, call, parent, private: isPrivate });
      this.#scope.send({ type: 'call.made', attempt: this.attempt, call: this.facts(id) });
    });
  }

  *#settle(record: CallRecord, outcome: Outcome, output?: unknown): Task {
    void this.note({
      type: 'settled',
      id: record.call.id,
      outcome,
      spent: this.#live.get(record.call.id)?.delegation?.spent,
    });
    yield this.#scope.events.emit(outcomeEvent(record, outcome, { output }));
    this.#report(record, outcome);
  }

  /** Passes an outcome on to whoever made the call, and to the machine. */
  #report(record: CallRecord, outcome: Outcome): void {
    const { id } = record.call;
    const live = this.#live.get(id);
    if (live?.awaiting) this.#setAwaiting(record, live, false);
    live?.answer?.(toCallResult(outcome));
    this.#live.delete(id);
    const status = outcome.unknown ? 'unknown' : outcome.refused ? 'refused' : outcome.isError ? 'failed' : 'finished';
    this.#scope.send({ type: 'call.settled', attempt: this.attempt, id, status, endsTurn: outcome.endTurn });
  }

  note(fact: CallFact): Promise<boolean> {
    this.round.apply(fact);
    return this.#scope.note(fact);
  }

  #waitFor<Value>(id: string, call: () => Value): Value {
    return waitingFor({ turn: this.#scope, isOpen: () => this.#isOpen(id) }, call);
  }

  /** For what comes from outside any task: a tool's result, a tool's own call, or a person's decision. */
  #isOpen(id: string): boolean {
    return this.#live.has(id) && !this.round.record(id).outcome && !this.#scope.attempt.cancelled;
  }

  /** A call that a tool made in another process can be decided before that tool has made it again. */
  #isPending(record: CallRecord): boolean {
    const callers = this.#callersOf(record);
    const willBeMade =
      callers.some((id) => this.#isOpen(id)) &&
      callers.every((id) => !this.round.record(id).outcome && this.facts(id).idempotent);
    return awaitsHost(record) && (this.#isOpen(record.call.id) || willBeMade);
  }

  /** The ids of the call that made this one, of the call that made that, and so on. */
  #callersOf({ parent }: CallRecord): string[] {
    return parent === undefined ? [] : [parent, ...this.#callersOf(this.round.record(parent))];
  }

  /** Waiting for a person counts against neither the turn's time nor that of the calls behind this one. */
  #setAwaiting(record: CallRecord, live: Live, awaiting: boolean): void {
    live.awaiting = awaiting;
    const action = awaiting ? 'pause' : 'resume';
    this.#scope.stopwatch[action]();
    for (const caller of [record.call.id, ...this.#callersOf(record)])
      this.#live.get(caller)?.running?.stopwatch?.[action]();
  }
}
