import type { Substitute } from '../../machines/commands.ts';
import type { CallFacts } from '../../machines/context.ts';
import type { PendingApproval } from '../agent/events.ts';
import type { CallFact } from '../conversation/journal.ts';
import { callsOf, segmentsOf } from '../messages/blocks.ts';
import type { ToolCall, ToolResult } from '../messages/blocks.ts';
import { markerKind } from '../messages/markers.ts';
import type { Message, ResponseMessage } from '../messages/messages.ts';
import type { Response } from '../messages/response.ts';
import type { CallAccount } from '../messages/texts/notices.ts';
import { abandonedRefusal, deniedRefusal, tooLateRefusal, turnOverRefusal } from '../messages/texts/refusals.ts';
import type { CutOffCause } from '../messages/texts/refusals.ts';
import { interruptedText, processDiedText } from '../messages/texts/results.ts';
import { shownCall } from '../messages/transcript.ts';
import type { TranscriptCall } from '../messages/transcript.ts';
import { roleMeantBy } from '../speech/route.ts';
import type { SpokenRound } from '../speech/route.ts';
import type { Decision } from '../tools/gate.ts';
import { errored, refused } from '../tools/outcome.ts';
import type { Outcome } from '../tools/outcome.ts';
import { DELEGATION } from '../tools/tool.ts';
import { isPrivateCall } from '../tools/toolbox.ts';
import type { Toolbox } from '../tools/toolbox.ts';

/** All that the journal knows of one call. */
export interface CallRecord {
  call: ToolCall;
  parent?: string;
  /** The JSON of the input that was put up for approval. */
  shown?: string;
  /** It is the host that answers it, and doesn't merely approve. */
  external?: true;
  /** It is a sub-agent's call, and is here only while it waits for the host. */
  relayed?: true;
  decision?: Decision;
  started: boolean;
  /** It was running when its owner gave the round up alive. */
  left?: boolean;
  /** A reader may not see it. */
  private?: boolean;
  outcome?: Outcome;
}

/** The content of the open round, which the machine never sees. It is the sum of the round's journal facts. */
export class Round {
  readonly response: Response;
  /** The model's calls in written order, then those that tools made. */
  readonly records = new Map<string, CallRecord>();
  readonly calls: ToolCall[];
  readonly segments: string[];
  /** What its commit will store. */
  built: { messages: Message[]; cutOff: CutOffCause | null } = { messages: [], cutOff: null };
  /** How many calls each call has made in this process. */
  #made: Map<string, number> | undefined;

  constructor(response: Response, facts: readonly CallFact[] = []) {
    this.response = response;
    this.calls = callsOf(response.blocks);
    this.segments = segmentsOf(response.blocks);
    for (const call of this.calls)
      this.records.set(call.id, { call, started: false, private: response.privateCalls?.includes(call.id) });
    for (const fact of facts) this.apply(fact);
  }

  /** A round as the history has it. */
  static stored(message: ResponseMessage, results: readonly ToolResult[], isPrivate: (id: string) => boolean): Round {
    const { content: blocks, provider, model } = message;
    const privateCalls = callsOf(blocks).flatMap(({ id }) => (isPrivate(id) ? id : []));
    const facts = results.flatMap(({ toolUseId: id, content, isError, refused }): CallFact[] => [
      ...(refused ? [] : [{ type: 'started', id } as const]),
      { type: 'settled', id, outcome: { content, isError, refused } },
    ]);
    return new Round(
      { blocks, provider, model, privateCalls, stop: 'clean', providerStop: '', openBlock: false },
      facts,
    );
  }

  record(id: string): CallRecord {
    const record = this.records.get(id);
    if (!record) throw new Error(`The open round has no call ${id}`);
    return record;
  }

  /** The ids of the call that made this one, of the call that made that, and so on. */
  callersOf(id: string): string[] {
    const { parent } = this.record(id);
    return parent === undefined ? [] : [parent, ...this.callersOf(parent)];
  }

  relayedBy(id: string): CallRecord[] {
    return [...this.records.values()].filter(({ relayed, parent }) => relayed && parent === id);
  }

  /** What the machine may know of a call. */
  facts(id: string, toolbox: Toolbox): CallFacts {
    const { call, parent, shown, decision, started, outcome } = this.record(id);
    const facts: CallFacts = { id, name: call.name };
    const tool = toolbox.byName.get(call.name)?.definition;
    if (tool?.role) facts.role = tool.role;
    if (tool?.alone) facts.alone = true;
    if (tool?.lane) facts.lane = tool.lane;
    if (tool?.sharesLane) facts.sharesLane = true;
    if (tool?.idempotent || tool?.external) facts.idempotent = true;
    if (call.unparseableInput !== undefined) facts.marker = markerKind(call.unparseableInput);
    if (parent !== undefined) facts.parent = parent;
    if (outcome || started) facts.journaled = outcome ? 'settled' : 'started';
    else if (shown !== undefined) facts.journaled = decision?.approved === false ? 'denied' : 'asked';
    if (started && tool && DELEGATION in tool && this.relayedBy(id).some(awaitsHost)) facts.relaying = true;
    return facts;
  }

  /** Whether it makes exactly the calls of the last response in this history. */
  repeats(history: readonly Message[]): boolean {
    const written = (calls: ToolCall[]): string => JSON.stringify(calls.map(({ name, input }) => [name, input]));
    const last = history.findLast((message) => message.kind === 'response');
    return this.calls.length > 0 && written(this.calls) === written(callsOf(last?.content ?? []));
  }

  apply(fact: CallFact): void {
    if (fact.type === 'left') return this.records.forEach((record) => (record.left = true));
    if (fact.type === 'call') {
      this.records.set(fact.id, {
        call: fact.call,
        parent: fact.parent,
        started: false,
        private: fact.private,
        relayed: fact.relayed,
      });
      return;
    }
    const record = this.record(fact.id);
    if (fact.type === 'asked')
      Object.assign(record, { shown: fact.shown, external: fact.external, decision: undefined });
    else if (fact.type === 'decided') record.decision = fact.decision;
    else if (fact.type === 'started') Object.assign(record, { started: true, left: false });
    else record.outcome = fact.outcome;
  }

  /**
   * Gives a tool's call its id. When an idempotent tool runs again and makes the same call in the same place, that is
   * the journal's call, so it keeps its key and isn't run twice.
   */
  nestedCall(parent: string, call: ToolCall): ToolCall {
    const place = ((this.#made ??= new Map()).get(parent) ?? 0) + 1;
    this.#made.set(parent, place);
    for (let id = `${parent}.${place}`; ; id += '+') {
      const known = this.records.get(id)?.call;
      if (!known || JSON.stringify(known) === JSON.stringify({ ...call, id })) return { ...call, id };
    }
  }

  message(): ResponseMessage {
    const { blocks, provider, model, prefix, tokens, privateCalls } = this.response;
    const message: ResponseMessage = { role: 'assistant', kind: 'response', content: blocks, provider, model };
    if (prefix !== undefined) message.prefix = prefix;
    if (tokens) message.tokens = tokens;
    if (privateCalls?.length) message.privateCalls = privateCalls;
    return message;
  }

  /** The results of the model's calls, in call order. */
  results(): ToolResult[] {
    return this.calls.map((call) => {
      const { outcome } = this.record(call.id);
      if (!outcome) throw new Error(`Call ${call.id} has no result`);
      return resultOf(call, outcome);
    });
  }

  /** The calls that wait for the host's decision. */
  pendingApprovals(): PendingApproval[] {
    return [...this.records.values()].filter(awaitsHost).map(approvalOf);
  }

  /** Its calls as a reader may see them, while it is open or once it is dropped. */
  shownCalls(state: 'open' | 'dropped'): TranscriptCall[] {
    const isShown = (record: CallRecord): boolean =>
      state === 'open' && awaitsHost(record) ? true : !record.private && record.parent === undefined;
    return [...this.records.values()].filter(isShown).map((record): TranscriptCall => {
      const { call, parent, started, outcome } = record;
      const about = { callId: call.id, name: call.name, input: call.input };
      if (outcome && !outcome.unknown) return shownCall(call, resultOf(call, outcome));
      if (state === 'dropped' || outcome) return { ...about, status: started ? 'unknown' : 'refused' };
      if (!awaitsHost(record)) return { ...about, status: started ? 'running' : 'pending' };
      return { ...about, status: record.external ? 'awaiting_answer' : 'awaiting_approval', ...(parent && { parent }) };
    });
  }

  accounts(): CallAccount[] {
    const own = [...this.records.values()].filter(({ relayed }) => !relayed);
    return own.map(({ call, parent, started, external, decision, outcome = decision?.answer }) => ({
      call,
      parent,
      // The host may be running a call that it has been handed.
      started: started || (external === true && decision?.approved !== false),
      result: outcome && !outcome.unknown ? resultOf(call, outcome) : undefined,
    }));
  }

  spoken(toolbox: Toolbox): SpokenRound {
    const calls: SpokenRound['calls'] = [];
    let discarded = false;
    for (const { call, started, outcome, relayed } of this.records.values()) {
      if (relayed) continue;
      // A tool that a hook brought may have been a private one.
      discarded ||= this.response.offered?.includes(call.name) === true && !toolbox.byName.has(call.name);
      const role = toolbox.byName.get(call.name)?.definition.role;
      if (role) calls.push({ role, started, postedTo: outcome?.isError ? undefined : outcome?.postedTo });
      // A script that died may have been about to make the round private.
      discarded ||= role === 'script' && outcome?.unknown === true;
    }
    const name = this.#nameSoFar(toolbox);
    for (const [tool, { definition }] of name === undefined ? [] : toolbox.byName) {
      const role = roleMeantBy(name ?? '', tool, definition.role);
      if (role) calls.push({ role, started: false });
    }
    return { segments: this.segments, calls, discarded };
  }

  /** What had come of a call's name, if the response was cut before that was whole. */
  #nameSoFar({ byName }: Toolbox): string | undefined {
    const { cutName, stop, blocks } = this.response;
    const last = blocks.at(-1);
    if (cutName !== undefined || stop === 'clean' || last?.type !== 'tool_use') return cutName;
    return !byName.has(last.name) || last.unparseableInput === '' ? last.name : undefined;
  }
}

function resultOf({ id, name }: ToolCall, { content, isError, refused }: Outcome): ToolResult {
  const result: ToolResult = { type: 'tool_result', toolUseId: id, toolName: name, content };
  if (isError) result.isError = true;
  if (refused) result.refused = true;
  return result;
}

export function awaitsHost({ shown, decision, outcome }: CallRecord): boolean {
  return shown !== undefined && !decision && !outcome;
}

export function approvalOf({ call, parent, shown = 'null', external }: CallRecord): PendingApproval {
  return { callId: call.id, name: call.name, parent, input: JSON.parse(shown), ...(external && { external }) };
}

/** The words of a result that the machine has chosen for a call. */
export function substitute(
  { call: { name }, started, left, external, decision, outcome }: CallRecord,
  as: Substitute,
): Outcome {
  if (decision?.answer) return decision.answer;
  switch (as) {
    case 'journaled':
    case 'unknown':
      return outcome ?? { ...errored(left ? interruptedText(name) : processDiedText(name)), unknown: true };
    case 'abandoned':
      return external ? errored(interruptedText(name)) : refused(abandonedRefusal(name));
    case 'denied':
      // A call that is asked about as it starts again can't be told that nothing was done.
      return started ? errored(interruptedText(name)) : refused(deniedRefusal(name, decision?.reason));
    case 'interrupted':
      return started || (external && !decision) ? errored(interruptedText(name)) : refused(turnOverRefusal(name));
    case 'too_late':
      return refused(tooLateRefusal(name));
  }
}

/** A round that has just arrived. Which of its calls are private is recorded now, since the tools may change. */
export function roundOf(response: Response, toolbox: Toolbox): Round {
  const privateCalls = callsOf(response.blocks).flatMap(({ id, name }) => (isPrivateCall(toolbox, name) ? id : []));
  return new Round(privateCalls.length > 0 ? { ...response, privateCalls } : response);
}
