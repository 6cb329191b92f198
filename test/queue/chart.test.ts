import { queueMachine, stateName } from 'turnwright/machines';
import { afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { getShortestPaths, getStateNodes } from 'xstate/graph';
import { movesFrom, worlds } from './moves.ts';
import { play } from './play.ts';
import { races } from './races.ts';

const nodes = [queueMachine.root, ...getStateNodes(queueMachine.root)];
const transitions = nodes.flatMap((node) => [...node.transitions.values()].flat());
const guards = { ...queueMachine.implementations.guards };
const nameOf = ({ source, eventType, guard }) => `${source.id} on ${eventType} [${guard ?? 'otherwise'}]`;

/** Shortest paths that between them take every move from every node of a world's graph. */
function pathsThrough(world) {
  const around = new WeakMap();
  const nowAt = (snapshot) => around.get(snapshot) ?? world.start;
  const nodeOf = (snapshot) => [snapshot.value, { ...snapshot.context, commands: [] }, nowAt(snapshot)];
  const paths = getShortestPaths(queueMachine, {
    input: { autoContinue: world.speech?.autoContinue ?? 0, routingRetries: world.speech ? 2 : 0 },
    events: (snapshot) => movesFrom(snapshot, nowAt(snapshot), world),
    serializeState(snapshot, move, before) {
      if (move) around.set(snapshot, move.now);
      return before ? JSON.stringify([nodeOf(before), move]) : 'start';
    },
  });
  const unique = new Map();
  for (const path of paths) {
    const steps = [...world.before];
    for (const { event } of path.steps) {
      if (event.step) steps.push([...event.step]);
      if (event.onResult) steps.at(-1).push(event.onResult);
    }
    const states = path.steps
      .map(({ state }) => stateName(state.value))
      .filter((each, at, all) => each !== all[at - 1]);
    const name = `${world.name}: ${steps.join(' → ')}`;
    // A path that ends with a follow-up undecided is the start of three others.
    if (states.at(-1) !== 'following_up') unique.set(name, { name, world, steps, states });
  }
  return [...unique.values()];
}

const runs = [];
const taken = new Set();

beforeAll(async () => {
  // An event that changes nothing in the chart's eyes would give the graph back the snapshot that it came from.
  const transition = queueMachine.transition.bind(queueMachine);
  const copying = vi.spyOn(queueMachine, 'transition').mockImplementation((...args) => ({ ...transition(...args) }));
  const paths = [...worlds.flatMap(pathsThrough), ...races].sort((a, b) => a.steps.length - b.steps.length);
  copying.mockRestore();
  const chosen = vi.spyOn(queueMachine, 'getTransitionData');
  for (const path of paths) {
    runs.push({
      path,
      ...(await play(path).then(
        (states) => ({ states }),
        (error) => ({ error }),
      )),
    });
    for (const { value } of chosen.mock.results) for (const each of value) taken.add(nameOf(each));
    chosen.mockClear();
  }
  chosen.mockRestore();
}, 120_000);

afterEach(() => void Object.assign(queueMachine.implementations.guards, guards));

describe("the paths of the queue's graph, played through a real agent", () => {
  it.each(worlds.map(({ name }) => name))('agree with the oracle and keep every promise: %s', (name) => {
    const own = runs.filter(({ path }) => path.world.name === name);
    const shortest = own.find(({ error }) => error);
    if (shortest) throw new Error(shortest.path.name, { cause: shortest.error });
    expect(own.length).toBeGreaterThan(0);
    for (const { path, states } of own) expect(states.slice(0, path.states.length), path.name).toEqual(path.states);
  });

  it.each(races.map(({ name }) => name))('end as written where another owner is involved: %s', (name) => {
    expect(runs.find(({ path }) => path.name === name).error).toBeUndefined();
  });

  it('enter every state and take every transition', () => {
    const entered = new Set(runs.flatMap(({ states = [] }) => states));
    const leaves = nodes.filter(({ type }) => type !== 'compound').map(({ path }) => path.join('.'));
    expect(leaves.filter((state) => !entered.has(state))).toEqual([]);
    expect(transitions.map(nameOf).filter((name) => !taken.has(name))).toEqual([]);
  });
});

it('has an action on every transition, so that no command is issued twice', () => {
  expect(transitions.filter(({ actions }) => actions.length === 0).map(nameOf)).toEqual([]);
});

describe.each(Object.keys(guards))('some path fails when %s', (name) => {
  it.each([
    ['always holds', true],
    ['never holds', false],
  ])('%s', async (_how, answer) => {
    // Left to itself, a guard that always holds can keep the queue going for ever.
    let lies;
    queueMachine.implementations.guards[name] = (args) => (lies-- > 0 ? answer : guards[name](args));
    let caught;
    for (const { path } of runs.filter(({ error }) => !error)) {
      lies = 20;
      await play(path).catch((error) => (caught = error));
      if (caught) break;
    }
    expect(caught?.name).toMatch(/^(Assertion|Invariant)Error$/);
  });
});
