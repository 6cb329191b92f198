import type { Chart, ChartTransition } from '../chart.ts';
import { place } from './chart-places.ts';
import type { Box, Places } from './chart-places.ts';
import { Router } from './chart-routes.ts';
import type { Point } from './chart-routes.ts';
import { fill, svg } from './dom.ts';

/** Pixels to a cell. */
const CELL = 10;
const CORNER = 8;
const HEAD = 7;

export interface Drawing {
  states: Map<string, SVGElement>;
  /** By `arrowKey`. */
  arrows: Map<string, SVGElement>;
}

interface Pair {
  source: Box;
  target: Box;
  to: string;
  members: ChartTransition[];
}

export const arrowKey = (from: string, to: string): string => `${from} → ${to}`;

/** Draws every state, and one arrow for each pair of states that a transition joins. */
export function drawChart(root: SVGElement, chart: Chart): Drawing {
  const places = place(chart);
  const arrows = drawArrows(chart, places);
  const states = new Map<string, SVGElement>();
  for (const [name, box] of places.states) {
    const final = chart.states.some((state) => state.name === name && state.final);
    const own = chart.transitions.filter(({ from }) => from === name);
    states.set(name, drawState(name, box, final, own));
  }
  const groups = Array.from(places.groups, ([name, box]) =>
    svg('g', { class: 'group' }, rectangle(box, 12), svg('text', { x: box.x * CELL + 10, y: box.y * CELL + 14 }, name)),
  );
  root.setAttribute('viewBox', `0 0 ${places.width * CELL} ${places.height * CELL}`);
  fill(root, ...groups, ...states.values(), svg('g', {}, ...arrows.values()));
  return { states, arrows };
}

function drawArrows({ states, transitions }: Chart, places: Places): Map<string, SVGElement> {
  const pairs = new Map<string, Pair>();
  for (const transition of transitions) {
    const { from, to = from } = transition;
    const [source, target] = [places.states.get(from) ?? places.groups.get(from), places.states.get(to)];
    if (!source || !target || from === to) continue;
    const key = arrowKey(from, to);
    pairs.set(key, { source, target, to, members: [...(pairs.get(key)?.members ?? []), transition] });
  }
  // Short arrows choose first, so that they are the straight ones, and arrows to an end choose last.
  const span = ({ source, target, to }: Pair): number => {
    const weight = source.x !== target.x && states.some(({ name, final }) => final && name === to) ? 10 : 1;
    return weight * Math.hypot(source.x - target.x, source.y - target.y);
  };
  const router = new Router(places);
  const arrows = new Map<string, SVGElement>();
  for (const [key, { source, target, to, members }] of [...pairs].sort(([, a], [, b]) => span(a) - span(b))) {
    const points = router.route(source, target, to).map(({ x, y }) => ({ x: x * CELL, y: y * CELL }));
    const title = svg('title', {}, [key.replace(/^ /, 'any state '), ...members.map(trigger)].join('\n'));
    arrows.set(key, svg('g', { class: 'arrow', 'data-arrow': key }, title, ...arrowShapes(points)));
  }
  return arrows;
}

function drawState(name: string, box: Box, final: boolean, own: ChartTransition[]): SVGElement {
  const centre = { x: (box.x + box.width / 2) * CELL, y: (box.y + box.height / 2) * CELL };
  const title = own.map((transition) => `${trigger(transition)} → ${transition.to ?? 'stays'}`).join('\n');
  return svg(
    'g',
    { class: name ? 'state' : 'state anywhere', 'data-state': name },
    svg('title', {}, title || name),
    rectangle(box, final ? (box.height * CELL) / 2 : 8),
    svg('text', centre, name.split('.').at(-1) || 'any state'),
  );
}

function trigger({ event, guard }: ChartTransition): string {
  return guard ? `${event} [${guard}]` : event;
}

function rectangle({ x, y, width, height }: Box, rx: number): SVGElement {
  return svg('rect', { x: x * CELL, y: y * CELL, width: width * CELL, height: height * CELL, rx });
}

/** A line with rounded corners, and a head. */
function arrowShapes(points: Point[]): SVGElement[] {
  const [last, tip] = points.slice(-2);
  if (!last || !tip) return [];
  const line = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before) return `M${point.x} ${point.y}`;
    if (!after) return `L${towards(point, before, HEAD)}`;
    return `L${towards(point, before, CORNER)}Q${point.x} ${point.y} ${towards(point, after, CORNER)}`;
  });
  const degrees = (Math.atan2(tip.y - last.y, tip.x - last.x) * 180) / Math.PI;
  const transform = `translate(${tip.x} ${tip.y}) rotate(${degrees})`;
  return [
    svg('path', { class: 'line', d: line.join('') }),
    svg('path', { class: 'head', d: `M-1 0l-${HEAD} -4v8z`, transform }),
  ];
}

function towards(from: Point, to: Point, distance: number): string {
  const share = Math.min(0.5, distance / Math.hypot(to.x - from.x, to.y - from.y));
  return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
}
