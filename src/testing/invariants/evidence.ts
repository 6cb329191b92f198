import type { Message } from '../../messages/messages.ts';
import type { Tool } from '../../tools/tool.ts';
import type { SteppedAgent } from '../stepper/process.ts';
import type { Observation } from '../stepper/trace.ts';

/** A finished run: every turn has been given the chance to end, and one more message has been answered. */
export interface Evidence {
  agent: SteppedAgent;
  /** A layer of the host's stood between the scripted model and the engine. */
  wrapped: boolean;
  trace: readonly Observation[];
  history: readonly Message[];
  /** The same for each sub-agent's call, at any depth. */
  children: readonly Evidence[];
}

/** Throws, saying what went wrong, unless it held. An `expect` will do. */
export type Invariant = (evidence: Evidence) => void | Promise<void>;

/** Invariants by name. */
export type Invariants = Record<string, Invariant>;

export type Seen<Type extends Observation['type']> = Observation & { type: Type };

export function seen<Type extends Observation['type']>({ trace }: Evidence, ...types: Type[]): Seen<Type>[] {
  return trace.filter((each): each is Seen<Type> => types.includes(each.type as Type));
}

/** Undefined for a name that is unknown or built in. The stepper sees only the host's own tools run. */
export function toolNamed({ agent }: Pick<Evidence, 'agent'>, name: string): Tool | undefined {
  return [agent.tools ?? {}].flat().find((tools) => Object.hasOwn(tools, name))?.[name];
}

/**
 * Whether something that the engine learned at this place in the trace may fairly be gone: the process or its store
 * failed afterwards, and no write that named it had landed.
 */
export function mayBeLost(evidence: Evidence, index: number, text: string): boolean {
  const quoted = JSON.stringify(text);
  const failed = seen(evidence, 'crash', 'writeFailed').some((failure) => failure.index > index);
  const landed = seen(evidence, 'written').filter((written) => written.index > index);
  return failed && !landed.some(({ write }) => JSON.stringify(write).includes(quoted));
}

/** The host knows a sub-agent's call by an id that has those of its callers before it. */
export function isSameCall(shownToHost: string, id: string): boolean {
  return shownToHost === id || shownToHost.endsWith(`.${id}`);
}

export function ensure(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}
