import { describe, expect, test } from 'vitest';
import { callsOf, kindsOf, move, noticesOf, resultsOf, sent, setUp } from '../harness.ts';

const CUT_OFF =
  "Nothing was done: move didn't run, because the response it was in was cut off at the output limit. To make the call, send less in one response: shorter text before it, shorter arguments, or fewer calls at once.";

test('an ordinary turn goes through every state of a round, in order', async () => {
  const host = await setUp([{ blocks: [move()] }]);
  expect((await host.turn()).states).toEqual([
    'preparing',
    'streaming',
    'waiting_for_tools',
    'boundary.ready',
    'boundary.committing',
    'resuming',
    'streaming',
    'boundary.ready',
    'boundary.committing',
    'finalizing',
    'completed',
  ]);
});

test.each(['end_turn', 'stop_sequence'])('whole calls run when the response ends with %s', async (stop) => {
  const host = await setUp([{ blocks: [move()], stop }]);
  await host.turn();
  expect(host.ran).toEqual([{ steps: 3 }]);
});

test.each([[[]], [[' \n']]])(
  'a response of %j completes the turn and leaves the next request valid',
  async (blocks) => {
    const host = await setUp([{ blocks, stop: 'tool_use' }]);
    expect(await host.turn()).toMatchObject({ status: 'completed', stopReason: 'end_turn', speech: '' });
    await host.followUp();
  },
);

describe.each([false, true])('cut off at the output limit, with the block left open: %s', (open) => {
  const cut = (text) => ({ call: 'move', arguments: text, open });

  test.each([
    ['inside arguments', [cut('{"steps":12')], ['{"steps":12']],
    ['before any arguments', [cut('')], ['']],
    ['a whole call beside a cut one', [move(), cut('{"ste')], [undefined, '{"ste']],
    ['a whole call alone', [cut('{"steps":3}')], [open ? '{"steps":3}' : undefined]],
  ])('%s', async (_, calls, markers) => {
    const host = await setUp([{ blocks: ['Off I go.', ...calls], stop: 'max_tokens' }]);
    const turn = await host.turn();
    expect(turn).toMatchObject({
      status: 'completed',
      stopReason: 'max_tokens',
      providerStop: 'max_tokens',
      speech: '',
    });
    expect(turn.states).toEqual([
      'preparing',
      'streaming',
      'boundary.ready',
      'boundary.committing',
      'finalizing',
      'completed',
    ]);
    expect([host.ran, turn.of('tool:started')]).toEqual([[], []]);
    expect(turn.of('tool:failed').map(({ error }) => error)).toEqual(calls.map(() => CUT_OFF));
    expect(host.api.requests).toHaveLength(1);
    expect(callsOf(await host.agent.history()).map((call) => call.unparseableInput)).toEqual(markers);
    const names = calls.map(() => 'move').join(', ');
    expect(host.logged).toEqual([
      `[tool-boundary] agent=resident: response ended at max_tokens inside ${calls.length} call(s) (${names}); stored with refused results, not run`,
    ]);
    const body = await host.followUp();
    expect(sent(body, 'tool_result').map(({ content, is_error }) => [content, is_error])).toEqual(
      calls.map(() => [CUT_OFF, true]),
    );
  });

  test('after signed thinking, which is stored and replayed in order', async () => {
    const blocks = [{ thinking: 'East it is.' }, { redacted: true }, 'Off I go.', cut('{"ste')];
    const host = await setUp([{ blocks, stop: 'max_tokens' }]);
    await host.turn();
    const [, stored] = await host.agent.history();
    const { messages } = await host.followUp();
    expect(messages[1].content.map(({ type }) => type)).toEqual(['thinking', 'redacted_thinking', 'text', 'tool_use']);
    expect(messages[1].content[0]).toEqual(stored.content[0]);
  });

  test('after a round that ran, which stays', async () => {
    const host = await setUp([{ blocks: [move()] }, { blocks: [cut('{"ste')], stop: 'max_tokens' }], {
      limits: { inlineCap: 20 },
    });
    expect(await host.turn()).toMatchObject({ stopReason: 'max_tokens', rounds: 2 });
    expect(host.ran).toEqual([{ steps: 3 }]);
    expect(sent(await host.followUp(), 'tool_result').map(({ content }) => content)).toEqual(['moved 3', CUT_OFF]);
  });
});

test.each([
  ['model_context_window_exceeded', 'context_window', 'the context window filled up'],
  ['server_timeout', 'unknown', 'an unknown reason (server_timeout)'],
])('after %s no call runs, and the refusal names the cause', async (stop, stopReason, cause) => {
  const host = await setUp([{ blocks: [move()], stop }]);
  expect(await host.turn()).toMatchObject({ status: 'completed', stopReason, providerStop: stop });
  expect(host.ran).toEqual([]);
  expect(resultsOf(await host.agent.history())).toMatchObject([
    { refused: true, content: expect.stringContaining(cause) },
  ]);
  await host.followUp();
});

test("a provider's refusal is dropped, with a notice only if it held calls", async () => {
  const host = await setUp([
    { blocks: ['No.'], stop: 'refusal' },
    { blocks: [move(666)], stop: 'refusal' },
  ]);
  expect((await host.turn()).states.slice(-3)).toEqual(['dropped', 'finalizing', 'completed']);
  expect(kindsOf(await host.agent.history())).toEqual(['input']);
  await host.turn();
  expect(noticesOf(await host.agent.history())).toEqual([
    '[turn-refused] The provider refused your last response, so none of it was kept. Its calls never started: move.',
  ]);
});

test('a pause resumes with nothing added, a bounded number of times', async () => {
  const host = await setUp(Array.from({ length: 12 }, (_, n) => ({ blocks: [`Part ${n}.`], stop: 'pause_turn' })));
  expect(await host.turn()).toMatchObject({ status: 'completed', stopReason: 'limit', limit: 'pauses', rounds: 10 });
  expect(host.api.requests[1].body.messages.map(({ role }) => role)).toEqual(['user', 'assistant']);
  expect(host.api.requests.filter(({ rejected }) => rejected)).toEqual([]);
});

test('two calls with one id both run, and no id is ever used twice', async () => {
  const same = (steps) => move(steps, { id: 'toolu_same' });
  const host = await setUp([{ blocks: [same(1), same(2)] }, { blocks: [same(3), move(4, { id: 'not legal!' })] }]);
  const turn = await host.turn();
  const ids = turn.of('tool:started').map(({ callId }) => callId);
  expect(host.ran.map(({ steps }) => steps)).toEqual([1, 2, 3, 4]);
  expect([ids[0], new Set(ids).size]).toEqual(['toolu_same', 4]);
  expect(sent(await host.followUp(), 'tool_result').map((result) => result.tool_use_id)).toEqual(ids);
});

test("a dropped round's ids are not used again", async () => {
  const host = await setUp([{ blocks: [move(1, { id: 'a' })] }, { blocks: [move(2, { id: 'a' })] }]);
  const first = host.send();
  first.on('tool:completed', first.stop);
  await first.result;
  expect((await host.turn()).of('tool:started')).toMatchObject([{ callId: expect.stringMatching(/^call_/) }]);
});

test.each([
  ['512 calls', { blocks: Array.from({ length: 513 }, () => move()) }],
  ['16000000 characters', { blocks: Array.from({ length: 17 }, () => 'x'.repeat(1e6)), deltaSize: 1e6 }],
])('a response past the limit of %s fails at once', async (limit, script) => {
  const host = await setUp([script]);
  const turn = await host.turn();
  expect(turn).toMatchObject({ status: 'failed', error: { message: `The response passed the limit of ${limit}` } });
  expect([host.ran.length, host.api.requests.length]).toEqual([0, 1]);
  await host.followUp();
});
