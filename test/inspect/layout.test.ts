import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startViewer } from 'turnwright/inspect';
import { turnMachine } from 'turnwright/machines';
import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { chartOf } from '../../src/inspect/chart.ts';
import { layOut } from '../../src/inspect/page/layout/index.ts';
import { closing, ROOT } from './fixtures.ts';

const MAIN = ['preparing', 'streaming', 'waiting_for_tools', 'boundary.ready', 'boundary.committing'];

const to = (...targets) => ({ on: Object.fromEntries(targets.map((target) => [`to ${target}`, `#turn.${target}`])) });
/** Detours and endings are written in among the main path, one detour leads only to another, and endings have a group. */
const another = createMachine({
  id: 'turn',
  initial: 'preparing',
  ...to('ending.finalizing'),
  states: {
    preparing: to('streaming', 'restarting', 'ending'),
    failed: { type: 'final' },
    streaming: to('waiting_for_tools', 'boundary', 'repairing', 'backoff', 'restarting', 'ending'),
    repairing: to('streaming', 'ending', 'ending.finalizing'),
    backoff: to('restarting', 'ending.finalizing'),
    waiting_for_tools: to('boundary', 'ending'),
    boundary: {
      initial: 'ready',
      ...to('ending'),
      states: { ready: to('boundary.committing'), committing: to('resuming', 'restarting', 'ending.finalizing') },
    },
    resuming: to('streaming', 'ending.finalizing'),
    restarting: to('streaming', 'backoff', 'ending.finalizing'),
    ending: { initial: 'dropped', states: { dropped: to('ending.finalizing'), finalizing: to('completed', 'failed') } },
    completed: { type: 'final' },
  },
});

const diagrams = new Map([
  [turnMachine, await layOut(turnMachine)],
  [another, await layOut(another)],
]);

const around = (a, b) => ({
  x: Math.min(a.x, b.x),
  y: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x),
  height: Math.abs(a.y - b.y),
});
/** How far one box reaches into another: 0 if they touch. */
const depth = (a, b) =>
  Math.round(Math.min(a.x + a.width - b.x, b.x + b.width - a.x, a.y + a.height - b.y, b.y + b.height - a.y)) + 0;

describe.each([
  ['the turn machine', turnMachine],
  ['a machine of another shape', another],
])('the layout of %s', (_, machine) => {
  const { states, groups, arrows, width, height } = diagrams.get(machine);
  const box = (name) => [...states, ...groups].find((each) => each.name === name);

  test('has every move, on an arrow that runs from its state to its target', () => {
    const moves = chartOf(machine).transitions.filter(({ from, to }) => to && to !== from);
    expect(new Set(arrows.flatMap(({ transitions }) => transitions))).toEqual(new Set(moves));
    for (const { from, to, points } of arrows) {
      const touches = (name, point) => depth(box(name), around(point, point));
      expect([touches(from, points[0]), touches(to, points.at(-1))], `${from} → ${to}`).toEqual([0, 0]);
    }
  });

  test('has the main path in one column, joined by straight arrows', () => {
    const joins = MAIN.slice(1).map((to, index) =>
      arrows.find((arrow) => arrow.from === MAIN[index] && arrow.to === to),
    );
    const points = joins.flatMap((arrow) => arrow.points);
    const centres = MAIN.map((name) => box(name).x + box(name).width / 2);
    expect(new Set([...centres, ...points.map(({ x }) => x)].map(Math.round)).size).toBe(1);
    expect(points).toEqual(points.toSorted((a, b) => a.y - b.y));
  });

  test('has nothing run through a state', () => {
    const lines = arrows.flatMap(({ points }) => points.slice(1).map((point, index) => around(points[index], point)));
    const hit = states.filter((state) =>
      [...states, ...lines].some((each) => each !== state && depth(state, each) > 0),
    );
    expect(hit).toEqual([]);
  });

  test('fits a small laptop’s pane with its names at 10 px or more', () => {
    expect(14 * Math.min(470 / width, 480 / height)).toBeGreaterThanOrEqual(10);
  });
});

test('the viewer serves the layout that the build made, and the package holds no ELK', async () => {
  const { url } = await closing(startViewer([]));
  expect(await (await fetch(`${url}diagram.json`)).json()).toEqual(
    JSON.parse(JSON.stringify(diagrams.get(turnMachine))),
  );
  const built = readdirSync(join(ROOT, 'dist'), { recursive: true }).filter((name) => /\.[jt]s$/.test(name));
  expect(built.filter((name) => /elkjs|elk\.layered/.test(readFileSync(join(ROOT, 'dist', name), 'utf8')))).toEqual([]);
});
