import type { Command } from '../../machines/commands.ts';
import type { CallFacts } from '../../machines/context.ts';
import type { ToolCall } from '../messages/blocks.ts';
import { markerKind } from '../messages/markers.ts';
import { label } from '../messages/quote.ts';
import { abandonedRefusal, cutOffRefusal, deniedRefusal, turnOverRefusal } from '../messages/texts/refusals.ts';
import type { CutOffCause } from '../messages/texts/refusals.ts';
import { interruptedText, processDiedText } from '../messages/texts/results.ts';
import { toCall, toCallResult } from '../tools/call-request.ts';
import { judge } from '../tools/gate.ts';
import type { Decision, Pass } from '../tools/gate.ts';
import { errored, refused } from '../tools/outcome.ts';
import type { Outcome } from '../tools/outcome.ts';
import { runTool } from '../tools/run.ts';
import type { RunningCall, RunOptions } from '../tools/run.ts';
import type { CallResult } from '../tools/tool.ts';
import type { PendingApproval } from '../agent/events.ts';
import type { CallFact } from '../conversation/journal.ts';
import { atMost } from './limit.ts';
import type { Limit } from './limit.ts';
import type { CallRecord, Round } from './round.ts';
import type { TurnScope } from './scope.ts';
import { announceOutcome, announceStart } from './tool-events.ts';

/** The machine's work for each event grows with its open calls, so it hears of only this many of one tool's at a time. */
const MOST_OPEN_CALLS = 64;

/** What this process holds for a call that is not yet settled. */
interface Live {
  pass?: Pass;
  awaiting?: boolean;
  running?: RunningCall;
  /** Answers the tool that made the call. */
  answer?: (result: CallResult) => void;
}

/** Carries out the machine's commands about the calls of one round. */
export class Calls {
  readonly round: Round;
  /** The request that the round answers. */
  attempt = 0;
  readonly #scope: TurnScope;
  readonly #live = new Map<string, Live>();

  constructor(scope: TurnScope, round: Round) {
    this.#scope = scope;
    this.round = round;
    for (const { id } of round.calls) this.#live.set(id, {});
  }

  /** What the machine may know of a call. */
  facts(id: string): CallFacts {
    const { call, parent, shown, started, outcome } = this.round.record(id);
    const facts: CallFacts = { id, name: call.name };
    const tool = this.#scope.settings.toolbox.byName.get(call.name)?.definition;
    if (tool?.role) facts.role = tool.role;
    if (tool?.alone) facts.alone = true;
    if (tool?.lane) facts.lane = tool.lane;
    if (tool?.sharesLane) facts.sharesLane = true;
    if (tool?.idempotent) facts.idempotent = true;
    if (call.unparseableInput !== undefined) facts.marker = markerKind(call.unparseableInput);
    if (parent !== undefined) facts.parent = parent;
    if (outcome || started) facts.journaled = outcome ? 'settled' : 'started';
    else if (shown !== undefined) facts.journaled = 'asked';
    return facts;
  }

  async judge(id: string, marked: boolean): Promise<void> {
    const record = this.round.record(id);
    const call = marked ? record.call : { ...record.call, unparseableInput: undefined };
    const { decision } = record;
    const verdict = await judge(this.#scope.settings.toolbox, call, record);
    const live = this.#live.get(id);
    if (this.#scope.halted || !live) return;
    // A recovered call can be decided at any moment, even this one.
    if (record.decision !== decision) return this.judge(id, marked);
    // A call that started in a dead process can't be told that nothing was done.
    if (verdict.refusal !== undefined && record.started) return this.settle(id, 'unknown');
    if (verdict.refusal !== undefined) return this.#settle(record, refused(verdict.refusal));
    live.pass = verdict;
    if (verdict.shown === undefined) return this.#scope.tell({ type: 'call.passed', attempt: this.attempt, id });

    if (!(await this.#note({ type: 'asked', id, shown: verdict.shown })) || this.#scope.halted || record.outcome)
      return;
    if (record.decision) return this.judge(id, marked);
    this.#setAwaiting(record, live, true);
    this.#scope.tell({ type: 'call.asked', attempt: this.attempt, id });
    if (!live.awaiting || this.#scope.halted) return;
    const { events, settings } = this.#scope;
    if (events.hears('approval')) events.emit({ type: 'approval', ...approvalOf(record) });
    else if (!this.#scope.watched)
      settings.logger.warn(
        `[turnwright] ${label(record.call.name)} awaits approval, and the turn has no "approval" listener`,
      );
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
    this.#scope.tell({ type: decision.approved ? 'call.approved' : 'call.denied', attempt: this.attempt, id });
    return true;
  }

  async run(id: string): Promise<void> {
    const { conversation, events, settings, turnId } = this.#scope;
    const record = this.round.record(id);
    const live = this.#live.get(id);
    if (!live) return;
    const journaled = await conversation.note({ type: 'started', id });
    if (!journaled || this.#scope.halted || record.outcome || !live.pass) return;
    announceStart(events, record);
    let limit: Limit<CallResult> | undefined;
    const options: RunOptions = {
      name: record.call.name,
      clock: settings.clock,
      callId: id,
      key: `${turnId}:${id}`,
      savedResult: this.#scope.savedResult,
      insideScript: this.#callersOf(record).some((caller) => this.facts(caller).role === 'script'),
      callTool: (request, input) => {
        const call = toCall('', request, input);
        return (limit ??= atMost(MOST_OPEN_CALLS))(() => this.#callFrom(id, call));
      },
      track: (running) => (live.running = running),
      report: (outcome) => {
        if (this.#scope.halted || record.outcome) announceOutcome(events, record, outcome, true);
        else this.#settle(record, outcome);
      },
    };
    const { pass } = live;
    await this.#scope.around({ type: 'call', callId: id }, async () => {
      // A listener or a wrapper may have stopped the turn just now.
      if (this.#scope.halted) return;
      record.started = true;
      await runTool(pass, options);
    });
  }

  settle(id: string, as: (Command & { type: 'settle' })['as']): void {
    const record = this.round.record(id);
    const { name } = record.call;
    if (!this.#live.has(id)) return;
    if (record.outcome) this.#report(id, record.outcome);
    else if (as === 'unknown') this.#settle(record, { ...errored(processDiedText(name)), unknown: true });
    else if (record.decision?.approved === false)
      this.#settle(record, refused(deniedRefusal(name, record.decision.reason)));
    else this.#settle(record, refused(abandonedRefusal(name)));
  }

  /** These refusals follow from the journaled response, so they need no facts of their own. */
  refuseAll(cause: CutOffCause): void {
    for (const record of this.round.records.values()) {
      if (this.#scope.halted) return;
      record.outcome = refused(cutOffRefusal(record.call.name, cause, this.round.response.providerStop));
      this.#live.delete(record.call.id);
      announceOutcome(this.#scope.events, record, record.outcome);
    }
  }

  abort(): void {
    for (const { running } of this.#live.values()) running?.abort();
  }

  /** Tells listeners, and any tool that is waiting, about each call that the round's end left without a result. */
  abandon(): void {
    for (const [id, { answer }] of this.#live) {
      const record = this.round.record(id);
      const outcome = record.outcome ?? cutShort(record);
      this.#live.delete(id);
      if (!record.outcome) announceOutcome(this.#scope.events, record, outcome);
      answer?.(toCallResult(outcome));
    }
  }

  #callFrom(parent: string, made: ToolCall): Promise<CallResult> {
    const call = this.round.nestedCall(parent, made);
    const { id } = call;
    if (this.#scope.halted || !this.#live.has(parent)) {
      const outcome = refused(turnOverRefusal(call.name));
      announceOutcome(this.#scope.events, { call, parent }, outcome);
      return Promise.resolve(toCallResult(outcome));
    }
    return new Promise((answer) => {
      this.#live.set(id, { answer });
      if (!this.round.records.has(id)) void this.#note({ type: 'call', id, call, parent });
      this.#scope.tell({ type: 'call.made', attempt: this.attempt, call: this.facts(id) });
    });
  }

  #settle(record: CallRecord, outcome: Outcome): void {
    const { id } = record.call;
    void this.#note({ type: 'settled', id, outcome });
    announceOutcome(this.#scope.events, record, outcome);
    if (outcome.isError && record.started) this.#endCallsOf(id);
    this.#report(id, outcome);
  }

  /** Passes an outcome on to the tool that made the call, and to the machine. */
  #report(id: string, outcome: Outcome): void {
    this.#live.get(id)?.answer?.(toCallResult(outcome));
    this.#live.delete(id);
    if (this.#scope.halted) return;
    const status = outcome.unknown ? 'unknown' : outcome.refused ? 'refused' : outcome.isError ? 'failed' : 'finished';
    this.#scope.tell({ type: 'call.settled', attempt: this.attempt, id, status, endsTurn: outcome.endTurn });
  }

  #note(fact: CallFact): Promise<boolean> {
    this.round.apply(fact);
    return this.#scope.conversation.note(fact);
  }

  /** A call that has failed or timed out takes its own open calls with it, since nobody is left to act on them. */
  #endCallsOf(parent: string): void {
    for (const [id, live] of this.#live) {
      const record = this.round.record(id);
      if (record.parent !== parent) continue;
      if (live.awaiting) this.#setAwaiting(record, live, false);
      this.#settle(record, cutShort(record));
      live.running?.abort();
    }
  }

  /** The ids of the call that made this one, of the call that made that, and so on. */
  #callersOf({ parent }: CallRecord): string[] {
    return parent === undefined ? [] : [parent, ...this.#callersOf(this.round.record(parent))];
  }

  #isPending({ call, shown, decision, outcome }: CallRecord): boolean {
    return shown !== undefined && !decision && !outcome && this.#live.has(call.id) && !this.#scope.halted;
  }

  /** Waiting for a person counts against neither the turn's time nor that of the calls behind this one. */
  #setAwaiting(record: CallRecord, live: Live, awaiting: boolean): void {
    live.awaiting = awaiting;
    const action = awaiting ? 'pause' : 'resume';
    this.#scope.stopwatch[action]();
    for (const caller of this.#callersOf(record)) this.#live.get(caller)?.running?.stopwatch?.[action]();
  }
}

function cutShort({ call, started }: CallRecord): Outcome {
  return started ? errored(interruptedText(call.name)) : refused(turnOverRefusal(call.name));
}

export function approvalOf({ call, parent, shown = 'null' }: CallRecord): PendingApproval {
  return { callId: call.id, name: call.name, parent, input: JSON.parse(shown) };
}
