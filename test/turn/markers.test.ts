import { expect, test } from 'vitest';
import { callsOf, move, resultsOf, sent, setUp } from '../harness.ts';

const notJson = (shown) =>
  `its arguments must be one JSON object, and this call gave text that isn't JSON, which may have been cut off: ${shown}; call it again with one JSON object.`;
const NEVER_ARRIVED = 'its arguments never arrived; call it again with them whole.';
const NOT_WHOLE =
  "its arguments came in a response that didn't arrive whole and in order, so they can't be taken as this call's; call it again.";

test.each([
  ['empty', { arguments: '', open: true }, NEVER_ARRIVED],
  ['whitespace', { arguments: ' \n' }, NEVER_ARRIVED],
  ['not JSON', { arguments: '{"steps":1' }, notJson('"{\\"steps\\":1"')],
  ['two objects', { arguments: '{}{}' }, notJson('"{}{}"')],
  ['long', { arguments: '🙂'.repeat(200) }, notJson(`"${'🙂'.repeat(79)}…`)],
  [
    'an object with a repeated key',
    { arguments: '{"path":"a:b","pat\\u0068":"/b"}' },
    'was given the same key twice in one object, so one value would be lost; give each key once.',
  ],
  ['an array', { arguments: '[1]' }, 'its input must be an object, and this call gave an array.'],
  ['a number', { arguments: '3' }, 'its input must be an object, and this call gave a number.'],
  ['a string', { arguments: '"{}"' }, 'its input must be an object, and this call gave a string.'],
  ['a boolean', { arguments: 'false' }, 'its input must be an object, and this call gave a boolean.'],
  ['an object in a block that never closed', { arguments: '{"steps":1}', open: true }, NOT_WHOLE],
  [
    'too deep',
    { arguments: `${'{"a":'.repeat(50_000)}1${'}'.repeat(50_000)}` },
    'was given arguments nested more than 100 deep; flatten them.',
  ],
  [
    'too large',
    { arguments: `{"path":"${'x'.repeat(4e6)}"}` },
    'was given more than 4000000 characters of arguments; send less.',
  ],
])('a call whose marker is %s is refused, and the turn goes on', async (_, block, text) => {
  const host = await setUp([{ blocks: [{ call: 'move', ...block }], deltaSize: 100_000 }]);
  const turn = await host.turn();
  const content = `Nothing was done: move ${text}`;
  expect(turn).toMatchObject({ status: 'completed', speech: 'Done.' });
  expect([host.ran, turn.of('tool:started')]).toEqual([[], []]);
  expect(turn.of('tool:failed')).toMatchObject([{ error: content, refused: true }]);
  const history = await host.agent.history();
  expect(callsOf(history)).toEqual([expect.objectContaining({ input: {}, unparseableInput: block.arguments })]);
  expect(resultsOf(history)).toMatchObject([{ content, isError: true, refused: true }]);
  expect(sent(await host.followUp(), 'tool_use')[0].input).toEqual({});
});

test('null runs with no arguments, whatever input its block carried', async () => {
  const host = await setUp([{ blocks: [{ call: 'move', arguments: 'null', startInput: { steps: 9 } }] }]);
  await host.turn();
  expect(host.ran).toEqual([{}]);
  expect(callsOf(await host.agent.history())[0].input).toEqual({});
  expect(sent(await host.followUp(), 'tool_use')[0].input).toEqual({});
});

test('a closed block with no argument text is a call with no arguments', async () => {
  const host = await setUp([{ blocks: [{ call: 'move' }] }]);
  await host.turn();
  expect(host.ran).toEqual([{}]);
  expect(callsOf(await host.agent.history())[0]).not.toHaveProperty('unparseableInput');
});

test('each call of a round is judged on its own marker', async () => {
  const host = await setUp([{ blocks: [move(1), { call: 'move', arguments: '[2]' }, move(3)] }]);
  await host.turn();
  expect(host.ran).toEqual([{ steps: 1 }, { steps: 3 }]);
  expect(sent(await host.followUp(), 'tool_result').map((result) => result.is_error)).toEqual([
    undefined,
    true,
    undefined,
  ]);
});

test('every call is marked when the blocks came out of order', async () => {
  const host = await setUp([{ blocks: [move(1), move(2)], outOfOrder: true }]);
  await host.turn();
  expect(host.ran).toEqual([]);
  expect(resultsOf(await host.agent.history()).map(({ content }) => content)).toEqual(
    Array(2).fill(`Nothing was done: move ${NOT_WHOLE}`),
  );
  await host.followUp();
});
