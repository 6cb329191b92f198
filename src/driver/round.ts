import { callsOf, segmentsOf } from '../messages/blocks.ts';
import type { ToolCall, ToolResult } from '../messages/blocks.ts';
import type { ResponseMessage } from '../messages/messages.ts';
import type { CallAccount } from '../messages/texts/notices.ts';
import type { Response } from '../messages/response.ts';
import type { SpokenRound } from '../speech/route.ts';
import type { Decision } from '../tools/gate.ts';
import type { Outcome } from '../tools/outcome.ts';
import type { Toolbox } from '../tools/toolbox.ts';
import type { CallFact } from '../conversation/journal.ts';

/** All that the journal knows of one call. */
export interface CallRecord {
  call: ToolCall;
  parent?: string;
  /** The JSON of the input that was put up for approval. */
  shown?: string;
  decision?: Decision;
  started: boolean;
  outcome?: Outcome;
}

/** The content of the open round, which the machine never sees. It is the sum of the round's journal facts. */
export class Round {
  readonly response: Response;
  /** The model's calls in written order, then those that tools made. */
  readonly records = new Map<string, CallRecord>();
  readonly calls: ToolCall[];
  /** How many calls each call has made in this process. */
  #made: Map<string, number> | undefined;

  constructor(response: Response, facts: readonly CallFact[] = []) {
    this.response = response;
    this.calls = callsOf(response.blocks);
    for (const call of this.calls) this.records.set(call.id, { call, started: false });
    for (const fact of facts) this.apply(fact);
  }

  record(id: string): CallRecord {
    const record = this.records.get(id);
    if (!record) throw new Error(`The open round has no call ${id}`);
    return record;
  }

  apply(fact: CallFact): void {
    if (fact.type === 'call') {
      this.records.set(fact.id, { call: fact.call, parent: fact.parent, started: false });
      return;
    }
    const record = this.record(fact.id);
    if (fact.type === 'asked') record.shown = fact.shown;
    else if (fact.type === 'decided') record.decision = fact.decision;
    else if (fact.type === 'started') record.started = true;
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
    const { blocks, provider, model, prefix, tokens } = this.response;
    const message: ResponseMessage = { role: 'assistant', kind: 'response', content: blocks, provider, model };
    if (prefix !== undefined) message.prefix = prefix;
    if (tokens) message.tokens = tokens;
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

  accounts(): CallAccount[] {
    return Array.from(this.records.values(), ({ call, parent, started, outcome }) => ({
      call,
      parent,
      started,
      result: outcome && !outcome.unknown ? resultOf(call, outcome) : undefined,
    }));
  }

  spoken(toolbox: Toolbox): SpokenRound {
    const calls: SpokenRound['calls'] = [];
    let discarded = false;
    for (const { call, started, outcome } of this.records.values()) {
      const role = toolbox.byName.get(call.name)?.definition.role;
      if (role) calls.push({ role, started, postedTo: outcome?.isError ? undefined : outcome?.postedTo });
      // A script that died may have been about to make the round private.
      discarded ||= role === 'script' && outcome?.unknown === true;
    }
    return { segments: segmentsOf(this.response.blocks), calls, discarded };
  }
}

function resultOf({ id, name }: ToolCall, { content, isError, refused }: Outcome): ToolResult {
  const result: ToolResult = { type: 'tool_result', toolUseId: id, toolName: name, content };
  if (isError) result.isError = true;
  if (refused) result.refused = true;
  return result;
}
