import type { ElkExtendedEdge, ElkNode } from 'elkjs';
import { ANY_STATE, isWithin, labelOf, parentOf } from '../diagram.ts';
import type { Link } from '../diagram.ts';
import type { Outline } from './outline.ts';

export interface Edge extends ElkExtendedEdge {
  link: Link;
  /** ELK is given every edge pointing down, so that it has no cycle to break in a way of its own. */
  reversed: boolean;
}

export interface Graph extends ElkNode {
  edges: Edge[];
}

/** No font can be measured at build time. This is enough for a wide one at the size that stage.css sets. */
const LETTER_WIDTH = 8;

const OPTIONS = {
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
  'elk.layered.spacing.nodeNodeBetweenLayers': '24',
  'elk.layered.spacing.edgeNodeBetweenLayers': '14',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '8',
  'elk.spacing.nodeNode': '20',
  'elk.spacing.edgeNode': '14',
  'elk.spacing.edgeEdge': '9',
};

const widthOf = (state: string): number => labelOf(state).length * LETTER_WIDTH + (state === ANY_STATE ? 0 : 24);

/** Asks ELK for the main path as one straight column, with detours to its left and endings to its right and below. */
export function graphOf({ links, main, detours, endings }: Outline, seed: number): Graph {
  const order = [...main, ...detours, ANY_STATE, ...endings];
  const rank = (state: string): number =>
    state === ANY_STATE ? order.indexOf(state) : order.findLastIndex((each) => isWithin(each, state));
  const root: ElkNode = {
    id: 'root',
    layoutOptions: {
      ...OPTIONS,
      'elk.algorithm': 'layered',
      'elk.direction': 'DOWN',
      'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
      'elk.json.shapeCoords': 'ROOT',
      'elk.json.edgeCoords': 'ROOT',
      'elk.padding': '[top=6,left=6,bottom=6,right=6]',
      'elk.randomSeed': String(seed),
    },
  };

  const nodes = new Map<string, ElkNode>();
  function nodeOf(state: string): ElkNode {
    const known = nodes.get(state);
    if (known) return known;
    const node: ElkNode = order.includes(state)
      ? {
          id: state,
          width: main.includes(state) ? Math.max(...main.map(widthOf)) : widthOf(state),
          height: state === ANY_STATE ? 20 : main.includes(state) ? 40 : 34,
          layoutOptions: { 'elk.portConstraints': 'FIXED_SIDE' },
        }
      : { id: state, layoutOptions: { ...OPTIONS, 'elk.padding': '[top=22,left=10,bottom=10,right=10]' } };
    nodes.set(state, node);
    ((parentOf(state) ? nodeOf(parentOf(state)) : root).children ??= []).push(node);
    return node;
  }
  for (const state of order) if (state !== ANY_STATE) nodeOf(state);

  const onMain = (a: string, b: string): boolean => main.includes(a) && main[main.indexOf(a) + 1] === b;
  function sideOf(state: string, other: string): string {
    const down = rank(state) < rank(other);
    // The top and bottom of a state on the main path are kept for that path.
    const free =
      !main.includes(state) || onMain(state, other) || onMain(other, state) || (down && state === main.at(-1));
    if (free) return down ? 'SOUTH' : 'NORTH';
    return detours.includes(other) ? 'WEST' : 'EAST';
  }
  function portOf(state: string, other: string, name: string): string {
    const node = nodeOf(state);
    if (!order.includes(state)) return node.id;
    const side = sideOf(state, other);
    const id = `${state} ${side} ${name}`;
    node.ports ??= [];
    if (!node.ports.some((port) => port.id === id)) node.ports.push({ id, layoutOptions: { 'elk.port.side': side } });
    return id;
  }

  const edges = links.map((link, index): Edge => {
    const { from, to } = link;
    const reversed = rank(from) > rank(to);
    // Arrows to one state share a port, and so may join. Those from one state don't, or a line could be misread.
    const [tail, head] = [portOf(from, to, `to ${to}`), portOf(to, from, reversed ? 'from below' : 'from above')];
    const priority = onMain(from, to) ? '100' : '1';
    return {
      id: String(index),
      link,
      reversed,
      sources: [reversed ? head : tail],
      targets: [reversed ? tail : head],
      layoutOptions: { 'elk.layered.priority.straightness': priority, 'elk.layered.priority.shortness': priority },
    };
  });
  return { ...root, edges };
}
