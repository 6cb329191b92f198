/** Lays a machine out with ELK. Only the build runs this: the package holds the result, and neither it nor ELK. */
import elkjs from 'elkjs';
import type { ElkNode } from 'elkjs';
import type { AnyStateMachine } from 'xstate';
import { chartOf } from '../../chart.ts';
import type { Chart } from '../../chart.ts';
import type { Arrow, Box, Diagram } from '../diagram.ts';
import { clutterOf } from './clutter.ts';
import { graphOf } from './graph.ts';
import type { Edge, Graph } from './graph.ts';
import { outlineOf } from './outline.ts';

/** ELK's result varies a good deal with its seed, so several are tried. */
const SEEDS = 24;

export async function layOut(machine: AnyStateMachine): Promise<Diagram> {
  const chart = chartOf(machine);
  const outline = outlineOf(chart);
  const elk = new elkjs.default();
  const diagrams: Diagram[] = [];
  for (let seed = 1; seed <= SEEDS; seed++) diagrams.push(diagramOf(chart, await elk.layout(graphOf(outline, seed))));
  return diagrams.reduce((best, each) => (clutterOf(each) < clutterOf(best) ? each : best));
}

function diagramOf({ states, transitions }: Chart, graph: Graph): Diagram {
  const { width, height } = boxOf(graph);
  const nodes = descendants(graph);
  return {
    width,
    height,
    groups: nodes.filter(({ children }) => children).map(boxOf),
    states: nodes
      .filter(({ children }) => !children)
      .map((node) => ({
        ...boxOf(node),
        final: states.some(({ name, final }) => final && name === node.id),
        transitions: transitions.filter(({ from }) => from === node.id),
      })),
    arrows: graph.edges.map(arrowOf),
  };
}

function descendants({ children = [] }: ElkNode): ElkNode[] {
  return children.flatMap((child) => [child, ...descendants(child)]);
}

function boxOf({ id, x = 0, y = 0, width = 0, height = 0 }: ElkNode): Box {
  return { name: id, x, y, width, height };
}

function arrowOf({ link, reversed, sections = [] }: Edge): Arrow {
  const points = sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [startPoint, ...bendPoints, endPoint]);
  return { ...link, points: reversed ? points.reverse() : points };
}
