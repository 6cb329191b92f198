import { copyJson } from '../../messages/json.ts';
import type { Evidence } from '../invariants/evidence.ts';
import type { SteppedAgent } from './process.ts';
import type { Rig } from './rig.ts';
import type { Observation } from './trace.ts';

/** What the host does to its agent, it does to each sub-agent. */
const SHARED = new Set<Observation['type']>(['stop', 'close', 'park', 'crash', 'resume', 'takeOver', 'answer', 'deny']);

/** Sorts a run's trace by conversation, so that each can be judged as if it were the only one. */
export async function evidenceOf(rig: Rig, agent: SteppedAgent, wrapped: boolean): Promise<Evidence> {
  const of = async (options: SteppedAgent, child?: string): Promise<Evidence> => ({
    agent: { ...options, tools: [options.tools ?? {}, rig.brought.get(child) ?? {}].flat() },
    wrapped,
    trace: traceOf(rig.trace, child),
    history: copyJson(await rig.store.history(child ?? options.conversation ?? 'main')),
    children: [],
  });
  const children = await Promise.all(Array.from(rig.children, ([child, options]) => of(options, child)));
  return { ...(await of(agent)), children };
}

function traceOf(whole: readonly Observation[], child: string | undefined): readonly Observation[] {
  if (whole.every((each) => each.child === child)) return whole;
  const turn = whole.find((each) => each.child === child && each.turn)?.turn;
  const callers = child === undefined ? undefined : hostTurnOf(whole, child);
  return whole
    .flatMap((each) => {
      if (each.child === child) return each;
      if (each.type === 'writeFailed') return { ...each, turn: undefined };
      if (each.child !== undefined || !SHARED.has(each.type)) return [];
      return each.turn === callers ? { ...each, turn } : each;
    })
    .map((each, index) => ({ ...each, index }));
}

/** The turn of the host's agent that a sub-agent's conversation belongs to, however deep it is. */
function hostTurnOf(whole: readonly Observation[], child: string): string | undefined {
  const caller = whole.find((each) => each.type === 'run' && `${each.turn}:${each.callId}` === child);
  return caller?.child === undefined ? caller?.turn : hostTurnOf(whole, caller.child);
}
