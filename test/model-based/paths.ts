import { createAgent } from 'turnwright';
import { stateName, turnMachine } from 'turnwright/machines';
import { scriptedModel } from 'turnwright/testing';
import { createTestModel } from 'xstate/graph';
import { movesFrom } from './moves.ts';

/** The machine's input for a world, with the policy that a real agent makes from its options. */
function inputFor({ agent: { fallbacks = [], ...options }, recovery }) {
  const model = scriptedModel();
  const turn = createAgent({ ...options, model, fallbacks: fallbacks.map(() => model) }).send('Never sent.');
  turn.stop();
  return { policy: turn.getSnapshot().context.policy, recovery };
}

/**
 * The count of attempts would make the graph endless, and only the first is special. Once a turn's ending is known,
 * how it got there no longer changes where it goes.
 */
function nodeOf({ value, context }) {
  return JSON.stringify([value, context.ending ?? { ...context, commands: [], attempt: Math.min(context.attempt, 2) }]);
}

/** Shortest paths that between them take every move from every node of a world's graph. */
export function pathsThrough(world) {
  const reachedBy = new WeakMap();
  const model = createTestModel(turnMachine, {
    input: inputFor(world),
    limit: 50_000,
    serializeEvent: ({ name }) => name,
    // A snapshot is keyed by the edge that led to it, so that each edge gets a path and not just each node.
    serializeState(snapshot, move, before) {
      if (move) reachedBy.set(snapshot, move);
      return before ? `${move.name} from ${nodeOf(before)}` : 'start';
    },
  });
  // Given here, since `createTestModel` would add a bare event for each type that the moves leave out.
  const events = (snapshot) => movesFrom(snapshot, world, reachedBy.get(snapshot));
  return model.getShortestPaths({ events }).map(({ steps }) => toPath(world, steps));
}

/** Groups a path's steps so that the turn is at rest after each group. */
function toPath(world, [first, ...rest]) {
  const groups = [[world.start]];
  const states = [stateName(first.state.value)];
  let groupBegan = 0;
  for (const { event: move, state } of rest) {
    const group = groups.at(-1);
    if (move.steps) {
      groups.push([...move.steps]);
      groupBegan = states.length;
    } else if (move.arranged) {
      const at = states.at(-1);
      const nth = states.slice(groupBegan).filter((other) => other === at).length;
      group.splice(
        group.findIndex(([, when]) => !when?.nth),
        0,
        [move.arranged, { at, nth }],
      );
      if (move.arranged === 'failWrite') group.push(['advance', 1000]);
    }
    if (stateName(state.value) !== states.at(-1)) states.push(stateName(state.value));
  }
  const name = `${world.name}: ${rest.map(({ event }) => event.name).join(' → ')}`;
  return { name, world, states, groups: [...world.before.map((step) => [step]), ...groups] };
}
