import type { ChartTransition } from '../chart.ts';
import { ANY_STATE, labelOf } from './diagram.ts';
import type { Arrow, Box, Diagram, Point, State } from './diagram.ts';
import { fill, svg } from './dom.ts';

const CORNER = 8;
const HEAD = 7;

export interface Drawing {
  states: Map<string, SVGElement>;
  arrows: Map<Arrow, SVGElement>;
}

export function drawChart(root: SVGElement, diagram: Diagram): Drawing {
  const states = new Map(diagram.states.map((state) => [state.name, drawState(state)]));
  const arrows = new Map(diagram.arrows.map((arrow) => [arrow, drawArrow(arrow)]));
  root.setAttribute('viewBox', `0 0 ${diagram.width} ${diagram.height}`);
  fill(root, ...diagram.groups.map(drawGroup), ...states.values(), svg('g', {}, ...arrows.values()));
  return { states, arrows };
}

function drawGroup(group: Box): SVGElement {
  const label = svg('text', { x: group.x + 10, y: group.y + 15 }, labelOf(group.name));
  return svg('g', { class: 'group' }, rectangle(group, 12), label);
}

function drawState(state: State): SVGElement {
  const { name, x, y, width, height, final, transitions } = state;
  const title = transitions.map((transition) => `${trigger(transition)} → ${transition.to ?? 'stays'}`).join('\n');
  return svg(
    'g',
    { class: name === ANY_STATE ? 'state anywhere' : 'state', 'data-state': name },
    svg('title', {}, title || name),
    rectangle(state, final ? height / 2 : 8),
    svg('text', { x: x + width / 2, y: y + height / 2 }, labelOf(name)),
  );
}

function drawArrow({ from, to, transitions, points, implied }: Arrow): SVGElement {
  const title = svg('title', {}, [`${from || labelOf(from)} → ${to}`, ...transitions.map(trigger)].join('\n'));
  return svg(
    'g',
    { class: implied ? 'arrow implied' : 'arrow', 'data-arrow': `${from} → ${to}` },
    title,
    ...arrowShapes(points),
  );
}

function trigger({ event, guard }: ChartTransition): string {
  return guard ? `${event} [${guard}]` : event;
}

function rectangle({ x, y, width, height }: Box, rx: number): SVGElement {
  return svg('rect', { x, y, width, height, rx });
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
