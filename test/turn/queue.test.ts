import { expect, test } from 'vitest';
import { inputsOf, inState, kindsOf, move, next, sent, setUp, watch } from '../harness.ts';

const SEARCH = { native: { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'east' } } };
const FOUND = { native: { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] } };

test("steers are stored after the round's results, in order, and seen in the next request", async () => {
  const host = await setUp([{ blocks: [move()] }]);
  const turn = host.send('One.');
  inState(turn, 'streaming', () => turn.steer('Two.'));
  inState(turn, 'boundary.ready', () => turn.steer('Three.'));
  await turn.result;
  expect(kindsOf(await host.agent.history())).toEqual(['input', 'response', 'results', 'input', 'input', 'response']);
  expect(sent(host.api.requests[1].body, 'text').map(({ text }) => text)).toEqual(['One.', 'Two.', 'Three.']);
});

test.each(['streaming', 'boundary.committing', 'completed'])(
  'steers that come too late, in %s, start one next turn',
  async (state) => {
    const host = await setUp([]);
    const turn = host.send('One.');
    inState(turn, state, () => ['Two.', 'Three.'].forEach((text) => turn.steer(text)));
    await turn.result;
    await host.turn('Four.');
    const history = await host.agent.history();
    expect(kindsOf(history)).toEqual(['input', 'response', 'input', 'input', 'response', 'input', 'response']);
    expect(inputsOf(history)).toEqual(['One.', 'Two.', 'Three.', 'Four.']);
  },
);

test('a steer on a turn that has ended starts a turn, which the host hears of before it starts', async () => {
  const host = await setUp([]);
  const first = await host.turn();
  const heard = new Promise((resolve) => host.agent.on('turn', (turn) => resolve(watch(turn))));
  first.steer('Again.');
  const second = await heard;
  expect(await second.result).toMatchObject({ status: 'completed' });
  expect(second.states[0]).toBe('preparing');
});

test('sends during a turn queue, and run one at a time in order', async () => {
  const host = await setUp([{ blocks: [move()] }]);
  await Promise.all(['One.', 'Two.', 'Three.'].map((text) => host.turn(text)));
  const history = await host.agent.history();
  expect(kindsOf(history)).toEqual([
    'input',
    'response',
    'results',
    'response',
    'input',
    'response',
    'input',
    'response',
  ]);
  expect(inputsOf(history)).toEqual(['One.', 'Two.', 'Three.']);
});

test("a steer waits until the provider's own pending call resolves", async () => {
  const host = await setUp([{ blocks: [SEARCH, move(1)] }, { blocks: [FOUND, move(2)] }]);
  const turn = host.send();
  inState(turn, 'waiting_for_tools', () => turn.steer('Wait.'));
  await turn.result;
  expect(kindsOf(await host.agent.history())).toEqual([
    'input',
    'response',
    'results',
    'response',
    'results',
    'input',
    'response',
  ]);
  expect(sent(await host.followUp(), 'server_tool_use')).toHaveLength(1);
});

test("a provider's call that a stop abandoned stays in history and is left out of requests", async () => {
  const host = await setUp([
    { blocks: [SEARCH, move()] },
    { blocks: [{ thinking: 'Hm.' }, 'Still.'], stop: 'pause_turn' },
    { blocks: ['And'], end: 'hang' },
  ]);
  const turn = host.send();
  while ((await next(turn, 'text')).text !== 'And');
  turn.stop();
  await turn.result;
  expect(JSON.stringify(await host.agent.history())).toContain('srvtoolu_1');
  expect(JSON.stringify(await host.followUp())).not.toContain('srvtoolu_1');
});

test.each([
  ['rounds', { rounds: 2 }, 2],
  ['tokens', { tokens: 61 }, 3],
  ['repeats', { repeats: 3 }, 4],
  ['timeMs', { timeMs: 2500 }, 3],
])('the %s limit ends the turn after a commit, and is named', async (limit, limits, rounds) => {
  let now = 0;
  const clock = { now: () => now, after: () => () => {} };
  const scripts = [1, 2, 2, 2].slice(0, rounds).map((steps) => () => ((now += 1000), { blocks: [move(steps)] }));
  const host = await setUp(scripts, { limits, clock });
  expect(await host.turn()).toMatchObject({ status: 'completed', stopReason: 'limit', limit, rounds });
  await host.followUp();
});

test('by default a turn may repeat one call, up to 100 rounds', async () => {
  const host = await setUp(Array(101).fill({ blocks: [move()] }));
  expect(await host.turn()).toMatchObject({ stopReason: 'limit', limit: 'rounds', rounds: 100 });
});

test('an answer in the last allowed round is an answer, not a limit', async () => {
  const host = await setUp([{ blocks: [move()] }], { limits: { rounds: 2 } });
  expect(await host.turn()).toMatchObject({ stopReason: 'end_turn', rounds: 2 });
});
