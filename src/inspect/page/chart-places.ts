/** Places a chart's states on a grid by how they are connected. Nothing here knows a state by name. */
import type { Chart } from '../chart.ts';

/** In cells of the grid. */
export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Places {
  /** Leaf states by name. The empty name stands for "any state". */
  states: Map<string, Box>;
  /** The frames of compound states. */
  groups: Map<string, Box>;
  width: number;
  height: number;
}

const STATE = { width: 14, height: 4 };
const PITCH = { x: 21, y: 8 };
const MARGIN = 4;

export const parentOf = (name: string): string => name.slice(0, Math.max(0, name.lastIndexOf('.')));

/**
 * The middle column is the way forward: the states that follow one another from the first, until one leads back.
 * To its left are the states that lead back into it, to its right those that can only end, and below them the ends.
 */
export function place(chart: Chart): Places {
  const targets = (state: string): string[] =>
    chart.transitions.flatMap(({ from, to }) => (to && to !== state && from === state ? [to] : []));
  const working = chart.states.filter(({ final }) => !final).map(({ name }) => name);
  const ends = chart.states.filter(({ final }) => final).map(({ name }) => name);
  const middle = [chart.initial];
  for (const state of working) {
    if (targets(middle.at(-1) ?? '').includes(state) && !targets(state).some((to) => middle.includes(to)))
      middle.push(state);
  }
  const aside = working.filter((state) => !middle.includes(state));
  const left = aside.filter((state) => targets(state).some((to) => !ends.includes(to)));
  const right = aside.filter((state) => !left.includes(state));

  const rows = Math.max(middle.length, left.length, right.length + 1);
  const states = new Map<string, Box>();
  const put = (name: string, column: number, row: number, below = 0): unknown =>
    states.set(name, { x: MARGIN + column * PITCH.x, y: 1 + row * PITCH.y + below, ...STATE });
  middle.forEach((name, row) => put(name, 1, row));
  left.forEach((name, index) => put(name, 0, rows - 1 - index));
  right.forEach((name, index) => put(name, 2, rows - right.length + index - 1));
  ends.forEach((name, index) => put(name, (index + 1) % 3, rows + Math.floor(index / 3), 2));
  const open = states.get(chart.transitions.find(({ from, to }) => !from && to)?.to ?? '');
  if (open) states.set('', { ...open, y: open.y + PITCH.y, height: 2 });

  const groups = new Map<string, Box>();
  for (const [name, box] of states) {
    const group = parentOf(name);
    if (group) groups.set(group, around([groups.get(group) ?? grown(box), grown(box)]));
  }
  const { x, y, width, height } = around([...states.values()]);
  return { states, groups, width: x + width + MARGIN, height: y + height + 1 };
}

function grown({ x, y, width, height }: Box): Box {
  return { x: x - 1, y: y - 2, width: width + 2, height: height + 3 };
}

function around(boxes: Box[]): Box {
  const x = Math.min(...boxes.map((box) => box.x));
  const y = Math.min(...boxes.map((box) => box.y));
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  const bottom = Math.max(...boxes.map((box) => box.y + box.height));
  return { x, y, width: right - x, height: bottom - y };
}
