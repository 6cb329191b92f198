import type { AnyStateNode, AnyTransitionDefinition } from 'xstate';

interface ChartState {
  /** As `stateName` gives it, such as `boundary.ready`. */
  name: string;
  final: boolean;
}

export interface ChartTransition {
  /** Empty for a transition that any state may take. */
  from: string;
  event: string;
  guard?: string;
  /** Absent when the machine stays where it is. */
  to?: string;
}

/** A machine's leaf states and transitions as plain data, in the order that they are written. */
export interface Chart {
  initial: string;
  states: ChartState[];
  transitions: ChartTransition[];
}

export function chartOf({ root }: { root: AnyStateNode }): Chart {
  const nodes = descendants(root);
  return {
    initial: entered(root),
    states: nodes
      .filter(({ type }) => type !== 'compound')
      .map(({ path, type }) => ({ name: path.join('.'), final: type === 'final' })),
    transitions: [...nodes, root].flatMap((node) => [...node.transitions.values()].flat().map(describe)),
  };
}

export function guardOf({ guard }: AnyTransitionDefinition): string | undefined {
  return typeof guard === 'string' ? guard : undefined;
}

function describe(transition: AnyTransitionDefinition): ChartTransition {
  const { source, eventType, target } = transition;
  return {
    from: source.path.join('.'),
    event: eventType,
    guard: guardOf(transition),
    to: target?.[0] && entered(target[0]),
  };
}

function descendants(node: AnyStateNode): AnyStateNode[] {
  return Object.values(node.states).flatMap((child) => [child, ...descendants(child)]);
}

/** The leaf in which a transition to this state ends up. */
function entered(node: AnyStateNode): string {
  const [first] = node.type === 'compound' ? node.initial.target : [];
  return first ? entered(first) : node.path.join('.');
}
