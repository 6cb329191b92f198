/** As much of the agent as a turn's records show: the tools that it called, and the settings that its guards read. */
import type { AgentOptions } from '../../agent/options.ts';
import { isJsonObject, parseJson } from '../../messages/json.ts';
import type { JsonObject } from '../../messages/json.ts';
import type { Part } from '../parts.ts';
import { partsSent } from '../sent-parts.ts';
import type { Request } from '../sent-parts.ts';
import { wasCut } from '../trace.ts';
import type { RecordOf, TraceRecord } from '../trace.ts';

export interface StandInTool {
  description: string;
  input: JsonObject;
  needsApproval?: true;
}

export interface Setup {
  tools: Map<string, StandInTool>;
  /** By call, what the gate made of it where its tool's definition doesn't tell. */
  verdicts: Map<string, 'ask' | { deny: string }>;
  fallbacks: number;
  options: Pick<AgentOptions, 'limits' | 'retry' | 'context'>;
}

export function setupOf(opening: RecordOf<'turn'>, records: TraceRecord[], all: readonly TraceRecord[]): Setup {
  const { limits, concurrency, retries, fallbacks = 0, compacts } = opening.policy ?? {};
  const calls = records.filter((record) => record.type === 'call').filter(({ parent }) => parent === undefined);
  const offered = toolsOffered(records, all);
  const tools: Setup['tools'] = new Map();
  const verdicts: Setup['verdicts'] = new Map();
  const withStep = (event: string): Set<string | undefined> =>
    new Set(records.flatMap((record) => (record.type === 'step' && record.event === event ? record.call : [])));
  const [asked, passed] = [withStep('call.asked'), withStep('call.passed')];

  for (const name of new Set(calls.flatMap(({ name }) => name ?? []))) {
    const own = calls.filter((call) => call.name === name);
    const spec = offered.get(name);
    const [asks, passes] = [asked, passed].map((ids) => own.some(({ id }) => ids.has(id)));
    // It is no tool, or else the trace doesn't say and no call of it got past the gate.
    if (!spec && !asks && !passes) continue;
    const schema = own.some(({ input = '' }) => wasCut(input)) ? undefined : parseJson(spec?.schema ?? '');
    const { $schema: _dialect, ...input } = isJsonObject(schema) ? schema : ANY_INPUT;
    tools.set(name, { description: spec?.text ?? name, input, needsApproval: (asks && !passes) || undefined });
    for (const { id } of own) if (passes && asked.has(id)) verdicts.set(id, 'ask');
  }
  return {
    tools,
    verdicts,
    fallbacks: Math.min(fallbacks, MOST_FALLBACKS),
    options: {
      limits: limits || concurrency ? { ...limits, concurrency } : undefined,
      retry: retries === undefined ? undefined : { retries },
      context: compacts === false ? false : undefined,
    },
  };
}

const ANY_INPUT: JsonObject = { type: 'object', additionalProperties: true };
const MOST_FALLBACKS = 100;

/** Those of the turn's first request, and any that a later one added. */
function toolsOffered(records: TraceRecord[], all: readonly TraceRecord[]): Map<string | undefined, Part> {
  const requests = new Map<string | undefined, Request>();
  const added = new Map<string, Part[]>();
  for (const record of all) {
    const parts = added.get(record.turn) ?? [];
    if (record.type === 'part') added.set(record.turn, (parts.push(record), parts));
    if (record.type !== 'request') continue;
    requests.set(record.id, { ...record, earlier: requests.get(record.base), added: parts });
    added.delete(record.turn);
  }
  const first = requests.get(records.find((record) => record.type === 'request')?.id);
  const parts = [...partsSent(first), ...records.filter((record) => record.type === 'part')];
  return new Map(parts.flatMap((part) => (part?.kind === 'tool' ? [[part.name, part] as const] : [])));
}
