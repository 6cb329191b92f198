import type { CommandOf } from '../../machines/commands.ts';
import type { CallFacts } from '../../machines/context.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import type { PendingApproval, ToolEvent } from '../agent/events.ts';
import type { Settings } from '../agent/settings.ts';
import type { Work } from '../agent/turn.ts';
import type { Stopwatch } from '../clock.ts';
import type { CallFact } from '../conversation/journal.ts';
import type { ToolCall } from '../messages/blocks.ts';
import { cutOffRefusal } from '../messages/texts/refusals.ts';
import type { CutOffCause } from '../messages/texts/refusals.ts';
import { toCall, toCallResult } from '../tools/call-request.ts';
import { judge } from '../tools/gate.ts';
import type { Decision, Pass } from '../tools/gate.ts';
import { refused } from '../tools/outcome.ts';
import type { Outcome } from '../tools/outcome.ts';
import { runTool } from '../tools/run.ts';
import type { RunningCall, RunOptions } from '../tools/run.ts';
import type { CallResult } from '../tools/tool.ts';
import { isPrivateCall } from '../tools/toolbox.ts';
import { awaited } from './cancellation.ts';
import type { Cancellation, Task } from './cancellation.ts';
import { waitingFor } from './deadlock.ts';
import type { Awaitable } from './deadlock.ts';
import { atMost } from './limit.ts';
import type { Limit } from './limit.ts';
import { approvalOf, substitute } from './round.ts';
import type { CallRecord, Round } from './round.ts';
import { about, outcomeEvent, startEvent } from './tool-events.ts';

/** The machine's work for each event grows with its open calls, so it hears of only this many of one tool's at a time. */
const MOST_OPEN_CALLS = 64;

/** What calls need of the turn that they are in, or of the host that makes one outside any turn. */
export interface CallScope extends Awaitable {
  readonly id: string;
  /** The host's own JSON. */
  readonly data: unknown;
  readonly settings: Settings;
  readonly events: { emit(event: ToolEvent): void };
  /** Cancels all that belongs to the latest request: the request itself, its calls, and any wait after it. */
  readonly attempt: Cancellation;
  readonly stopwatch: Stopwatch;
  readonly savedResult: Settings['savedResult'];
  /** Resolves to whether the fact is journaled. */
  note(fact: CallFact): Promise<boolean>;
  /** Tells the host that a call waits for its decision. */
  ask(approval: PendingApproval): void;
  /** Starts a request or a call, inside whatever the host has wrapped around such work. */
  begin(work: Work, task: Task): void;
  send(event: TurnMachineEvent): void;
}

/** What this process holds for a call that is not yet settled. */
interface Live {
  pass?: Pass;
  awaiting?: boolean;
  running?: RunningCall;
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
    return this.round.facts(id, this.#scope.settings.toolbox);
  }

  *judge(command: CommandOf<'judge'>): Task {
    const { id, marked, ifRefused } = command;
    const scope = this.#scope;
    const record = this.round.record(id);
    const call = marked ? record.call : { ...record.call, unparseableInput: undefined };
    const { decision } = record;
    const verdict = yield* awaited(this.#waitFor(id, () => judge(scope.settings.toolbox, call, record)));
    const live = this.#live.get(id);
    if (!live) return;
    // A recovered call can be decided at any moment, even this one.
    if (record.decision !== decision) return yield* this.judge(command);
    if (verdict.refusal !== undefined)
      return yield* this.#settle(record, ifRefused ? substitute(record, ifRefused) : refused(verdict.refusal));
    live.pass = verdict;
    if (verdict.shown === undefined) return scope.send({ type: 'call.passed', attempt: this.attempt, id });

    if (!(yield this.#note({ type: 'asked', id, shown: verdict.shown })) || record.outcome) return;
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

  /** Returns false unless the call is waiting for a decision. */
  decide(id: string, decision: Decision): boolean {
    const record = this.round.records.get(id);
    const live = this.#live.get(id);
    if (!record || !live || !this.#isPending(record)) return false;
    void this.#note({ type: 'decided', id, decision });
    if (!live.awaiting) return true;
    this.#setAwaiting(record, live, false);
    this.#scope.send({ type: decision.approved ? 'call.approved' : 'call.denied', attempt: this.attempt, id });
    return true;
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
    if (live.awaiting) this.#setAwaiting(record, live, false);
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
      report: (outcome, output) => {
        if (this.#isOpen(id)) scope.attempt.run(this.#settle(record, outcome, output));
        else scope.events.emit(outcomeEvent(record, outcome, { late: true }));
      },
    };
    record.started = true;
    yield this.#waitFor(id, () => runTool(pass, options));
  }

  #callFrom(parent: string, made: ToolCall): Promise<CallResult> {
    const call = this.round.nestedCall(parent, made);
    const { id } = call;
    const isPrivate = isPrivateCall(this.#scope.settings.toolbox, call.name) || undefined;
    if (!this.#isOpen(parent)) {
      // No machine is listening any more.
      const record = { call, parent, started: false, private: isPrivate };
      const outcome = substitute(record, 'interrupted');
      this.#scope.events.emit(outcomeEvent(record, outcome));
      return Promise.resolve(toCallResult(outcome));
    }
    return new Promise((answer) => {
      this.#live.set(id, { answer });
      if (!this.round.records.has(id)) void this.#note({ type: 'call', id, call, parent, private: isPrivate });
      this.#scope.send({ type: 'call.made', attempt: this.attempt, call: this.facts(id) });
    });
  }

  *#settle(record: CallRecord, outcome: Outcome, output?: unknown): Task {
    void this.#note({ type: 'settled', id: record.call.id, outcome });
    yield this.#scope.events.emit(outcomeEvent(record, outcome, { output }));
    this.#report(record, outcome);
  }

  /** Passes an outcome on to whoever made the call, and to the machine. */
  #report({ call: { id } }: CallRecord, outcome: Outcome): void {
    this.#live.get(id)?.answer?.(toCallResult(outcome));
    this.#live.delete(id);
    const status = outcome.unknown ? 'unknown' : outcome.refused ? 'refused' : outcome.isError ? 'failed' : 'finished';
    this.#scope.send({ type: 'call.settled', attempt: this.attempt, id, status, endsTurn: outcome.endTurn });
  }

  #note(fact: CallFact): Promise<boolean> {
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

  #isPending({ call, shown, decision }: CallRecord): boolean {
    return shown !== undefined && !decision && this.#isOpen(call.id);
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
    for (const caller of this.#callersOf(record)) this.#live.get(caller)?.running?.stopwatch?.[action]();
  }
}
