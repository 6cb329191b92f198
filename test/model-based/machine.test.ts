import { readFileSync } from 'node:fs';
import { stateName, turnMachine } from 'turnwright/machines';
import { beforeAll, describe, expect, it } from 'vitest';
import { initialTransition, transition as pureTransition } from 'xstate';
import { createTestModel, getStateNodes } from 'xstate/graph';
import { CONTENT } from './moves.ts';
import { pathsThrough } from './paths.ts';
import { play } from './play.ts';
import { worlds } from './worlds.ts';

const nodes = [turnMachine.root, ...getStateNodes(turnMachine.root)];
const transitions = nodes.flatMap((node) => [...node.transitions.values()].flat());
const guards = turnMachine.implementations.guards;

function nameOf(transition) {
  const { source, eventType, guard, target } = transition;
  const place = source.transitions.get(eventType).indexOf(transition) + 1;
  return `${source.id} on ${eventType}, choice ${place}${guard ? ` [${guard}]` : ''} → ${target?.[0].id ?? 'itself'}`;
}

/** Every event and context that a live actor had, as JSON. */
const data = new Set();
let answers;
const spies = Object.entries(guards).map(([name, guard]) => [
  name,
  (...args) => {
    const answer = guard(...args);
    answers.add(`${name} ${answer}`);
    return answer;
  },
]);
const spiedOn = turnMachine.provide({ guards: Object.fromEntries(spies) });

/** Plays a path, and records what each live actor did and what each guard answered. */
async function record(path) {
  answers = new Set();
  const run = { path, taken: [], statesByActor: new Map(), answers, steps: new Map(), error: undefined };
  const inspect = ({ type, actorRef, event, snapshot, _transitions: taken }) => {
    if (type === '@xstate.microstep') run.taken.push(...taken.map(nameOf));
    if (type !== '@xstate.snapshot') return;
    const states = run.statesByActor.get(actorRef) ?? [];
    if (states.at(-1) !== stateName(snapshot.value)) states.push(stateName(snapshot.value));
    run.statesByActor.set(actorRef, states);
    run.steps.set(actorRef, [...(run.steps.get(actorRef) ?? []), { event, commands: snapshot.context.commands }]);
    data.add(JSON.stringify(event)).add(JSON.stringify(snapshot.context));
  };
  try {
    const { trace } = await play(path, spiedOn, inspect);
    const roundWrites = trace.filter(
      ({ type, write, child }) => type === 'write' && !child && write.messages?.[0]?.kind === 'response',
    );
    return { ...run, roundWrites: roundWrites.length };
  } catch (error) {
    return { ...run, error };
  }
}

const runs = [];

beforeAll(async () => {
  // The worlds take turns, so that a mutant that only one of them exposes is soon caught.
  const paths = worlds.flatMap((world) => pathsThrough(world).map((path, place) => ({ path, place })));
  for (const { path } of paths.sort((a, b) => a.place - b.place)) runs.push(await record(path));
}, 120_000);

describe('the chart', () => {
  it('has no invoke, after or always, so createTestModel accepts it', () => {
    const offending = nodes.filter(({ invoke, after, always = [] }) => [...invoke, ...after, ...always].length > 0);
    expect(offending.map(({ id }) => id)).toEqual([]);
    expect(() => createTestModel(turnMachine)).not.toThrow();
  });

  it('has an action on every transition, so that no command is issued twice', () => {
    expect(transitions.filter(({ actions }) => actions.length === 0).map(nameOf)).toEqual([]);
  });

  it("gives the same commands through xstate's pure functions as in a live actor", () => {
    const lives = runs.flatMap(({ steps }) => [...steps.values()]);
    expect(lives.length).toBeGreaterThan(runs.length);
    for (const live of lives) {
      let snapshot;
      const pure = live.map(({ event }) => {
        [snapshot] = snapshot
          ? pureTransition(turnMachine, snapshot, event)
          : initialTransition(turnMachine, event.input);
        return snapshot.context.commands;
      });
      expect(pure).toEqual(live.map(({ commands }) => commands));
    }
  });

  it('has exactly one transition that commits, and each round written is one taking of it', () => {
    const commits = transitions.filter(({ target }) => target?.[0].key === 'committing').map(nameOf);
    expect(commits).toEqual(['turn.boundary.ready on round.built, choice 1 → turn.boundary.committing']);
    const unequal = runs.filter((run) => run.roundWrites !== run.taken.filter((name) => name === commits[0]).length);
    expect(unequal.filter(({ error }) => !error).map(({ path }) => path.name)).toEqual([]);
  });

  it('holds no text, arguments or results in its contexts and events', () => {
    const texts = [...data];
    const strings = new Set(texts.flatMap((text) => text.split('"').filter((_part, at) => at % 2 === 1)));
    expect([...strings]).toEqual(expect.arrayContaining(['move', 'not_json', 'response.ended']));
    expect([...strings].filter((text) => !/^[\w.]+$/.test(text))).toEqual([]);
    expect(texts.filter((text) => text.includes(CONTENT) || text.length > 1500)).toEqual([]);
  });
});

describe("the paths of the machine's graph, played through a real agent", () => {
  it.each(worlds.map(({ name }) => name))('agree with the oracle and keep every promise: %s', (name) => {
    const own = runs.filter(({ path }) => path.world.name === name);
    const [shortest] = own.filter(({ error }) => error).sort((a, b) => a.path.name.length - b.path.name.length);
    if (shortest) throw new Error(shortest.path.name, { cause: shortest.error });
    const follows = ({ path, statesByActor }) =>
      [...statesByActor.values()].some((states) => path.states.every((state, at) => states[at] === state));
    expect(own.length).toBeGreaterThan(0);
    expect(own.filter((run) => !follows(run)).map(({ path }) => path.name)).toEqual([]);
  });

  it('enter every state and take every transition', () => {
    const entered = new Set(runs.flatMap(({ statesByActor }) => [...statesByActor.values()].flat()));
    const taken = new Set(runs.flatMap((run) => run.taken));
    const leaves = nodes.filter(({ type }) => type !== 'compound').map(({ path }) => path.join('.'));
    const advice = 'Add a move or a world that reaches each of these';
    expect(
      leaves.filter((state) => !entered.has(state)),
      advice,
    ).toEqual([]);
    expect(
      transitions.map(nameOf).filter((name) => !taken.has(name)),
      advice,
    ).toEqual([]);
  });

  it('are judged by an oracle that imports nothing', () => {
    expect(readFileSync(new URL('oracle.ts', import.meta.url), 'utf8')).not.toMatch(/\bimport\b/);
  });
});

describe.each(Object.entries(guards))('some path fails when %s', (name, guard) => {
  it.each([
    ['is inverted', (...args) => !guard(...args), [true, false]],
    ['is removed, and so always holds', () => true, [false]],
    ['never holds', () => false, [true]],
  ])('%s', async (_how, mutant, changedAnswers) => {
    // Left to itself, a mutant can send a state back into itself for ever.
    let lies;
    const machine = turnMachine.provide({ guards: { [name]: (...args) => (lies-- > 0 ? mutant : guard)(...args) } });
    // Only a path that passes unmutated proves anything, and only one on which an answer changes can fail.
    const affected = runs.filter(
      ({ error, answers }) => !error && changedAnswers.some((each) => answers.has(`${name} ${each}`)),
    );
    let caught;
    for (const { path } of affected) {
      lies = 50;
      caught = await play(path, machine).then(
        () => undefined,
        (error) => error,
      );
      if (caught) break;
    }
    expect(caught?.name).toMatch(/^(Assertion|Invariant)Error$/);
  });
});
