import { stateName, turnMachine } from 'turnwright/machines';
import { sampleEvents } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { createTestModel, getShortestPaths, getStateNodes } from 'xstate/graph';

const states = getStateNodes(turnMachine.root).flatMap(({ type, path }) => (type === 'compound' ? [] : path.join('.')));

test.for([
  ['getShortestPaths', () => getShortestPaths(turnMachine, { events: sampleEvents })],
  ['createTestModel', () => createTestModel(turnMachine).getShortestPaths({ events: sampleEvents })],
])('with the sample events alone, %s comes to an end and reaches every state', ([, walk]) => {
  const reached = walk().flatMap(({ steps }) => steps.map(({ state }) => stateName(state.value)));
  expect(new Set(reached)).toEqual(new Set(states));
});
