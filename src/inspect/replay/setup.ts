/** As much of the agent as a turn's records show: the tools that it called, and the settings that its guards read. */
import type { AgentOptions } from '../../agent/options.ts';
import { isJsonObject, parseJson } from '../../messages/json.ts';
import type { JsonObject } from '../../messages/json.ts';
import type { Role } from '../../speech/route.ts';
import type { Part } from '../parts.ts';
import { wasCut } from '../trace.ts';
import type { RecordOf, TraceRecord } from '../trace.ts';

interface StandInTool {
  description: string;
  input: JsonObject;
  role?: Role;
  needsApproval?: true;
}

export interface Setup {
  tools: Map<string, StandInTool>;
  /** By call, what the gate made of it where its tool's definition doesn't tell. */
  verdicts: Map<string, 'ask' | { deny: string }>;
  /** The calls that the gate refused. */
  refused: string[];
  fallbacks: number;
  options: Pick<AgentOptions, 'limits' | 'retry' | 'context'>;
}

export function setupOf(opening: RecordOf<'turn'>, records: TraceRecord[], all: readonly TraceRecord[]): Setup {
  const { limits, concurrency, retries, fallbacks = 0, compacts } = opening.policy ?? {};
  const calls = records.filter((record) => record.type === 'call').filter(({ parent }) => parent === undefined);
  const offered = toolsOffered(opening.agent, all.slice(0, all.lastIndexOf(records.at(-1) ?? opening) + 1));
  const tools: Setup['tools'] = new Map();
  const verdicts: Setup['verdicts'] = new Map();
  const steps = records.filter((record) => record.type === 'step');
  const roles = new Map(steps.map(({ call, role }) => [call, role]));
  const withStep = (event: string): Set<string | undefined> =>
    new Set(steps.filter((step) => step.event === event).map(({ call }) => call));
  const [asked, passed] = [withStep('call.asked'), withStep('call.passed')];

  for (const name of new Set(calls.flatMap(({ name }) => name ?? []))) {
    const own = calls.filter((call) => call.name === name);
    const spec = offered.get(name);
    const [asks, passes] = [asked, passed].map((ids) => own.some(({ id }) => ids.has(id)));
    // It is no tool, or else the trace doesn't say and no call of it got past the gate.
    if (!spec && !asks && !passes) continue;
    const role = own.map(({ id }) => roles.get(id)).find(Boolean);
    const schema = own.some(({ input = '' }) => wasCut(input)) ? undefined : parseJson(spec?.schema ?? '');
    const { $schema: _dialect, ...input } = isJsonObject(schema) ? schema : ANY_INPUT;
    tools.set(name, { description: spec?.text ?? name, input, role, needsApproval: (asks && !passes) || undefined });
    for (const { id } of own) if (passes && asked.has(id)) verdicts.set(id, 'ask');
  }
  const bounds = Object.entries(limits ?? {}).map(([name, limit]) => [name, limit || Infinity] as const);
  return {
    tools,
    verdicts,
    refused: calls.flatMap(({ id, verdict }) => (verdict === 'refused' && !asked.has(id) ? id : [])),
    fallbacks: Math.min(fallbacks, MOST_FALLBACKS),
    options: {
      limits: limits || concurrency ? { ...Object.fromEntries(bounds), concurrency } : undefined,
      retry: retries === undefined ? undefined : { retries },
      context: compacts === false ? false : undefined,
    },
  };
}

/** For refusals that a recorded schema doesn't repeat, since a hook or a check in code made them. */
export function withDenials(setup: Setup): Setup {
  const denials = setup.refused.map((id) => [id, { deny: 'The gate refused this call.' }] as const);
  return { ...setup, verdicts: new Map([...setup.verdicts, ...denials]) };
}

const ANY_INPUT: JsonObject = { type: 'object', additionalProperties: true };
const MOST_FALLBACKS = 100;

/** A tool is recorded when it is first offered and when it changes, which may be many turns before it is called. */
function toolsOffered(agent: string, records: TraceRecord[]): Map<string | undefined, Part> {
  const turns = new Set(
    records.flatMap((record) => (record.type === 'turn' && record.agent === agent ? record.turn : [])),
  );
  const parts = records.filter((record) => record.type === 'part');
  return new Map(parts.filter(({ kind, turn }) => kind === 'tool' && turns.has(turn)).map((part) => [part.name, part]));
}
