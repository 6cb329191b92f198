import { manualClock } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { kindsOf, move, next, noticesOf, setUp, viaAnthropic } from '../harness.ts';
import { standIn } from '../stand-in/start.ts';

/** A clock that records each wait but the stall timer's, and ends it at once. */
function hastyClock() {
  const waits = [];
  const after = (ms, callback) => {
    if (ms < 60_000) {
      waits.push(ms);
      queueMicrotask(callback);
    }
    return () => {};
  };
  return { waits, now: () => 0, after };
}

test('an overload after text is retried with fresh buffers, and usage counts both attempts', async () => {
  const host = await setUp([{ blocks: ['First try.'], error: 'overloaded_error' }, { blocks: ['Second try.'] }]);
  const turn = await host.turn();
  expect(turn.states.slice(1, 5)).toEqual(['streaming', 'backoff', 'restarting', 'streaming']);
  const heard = turn.events.filter(({ type }) => type === 'text' || type === 'retry');
  expect(heard.map((event) => event.text ?? event.error.failure)).toEqual(['First try.', 'transient', 'Second try.']);
  expect(turn).toMatchObject({ speech: 'Second try.', usage: { inputTokens: 20 } });
  expect(JSON.stringify(await host.followUp())).not.toContain('First try');
});

test('waits double with jitter, and retry-after is honoured', async () => {
  const clock = hastyClock();
  const host = await setUp([{ status: 500 }, { status: 503 }, { status: 429, headers: { 'retry-after': '30' } }], {
    clock,
    retry: {},
  });
  expect(await host.turn()).toMatchObject({ status: 'completed' });
  const ranges = [
    [250, 500],
    [500, 1000],
    [30_000, 31_000],
  ];
  expect(clock.waits.map((wait, n) => wait > ranges[n][0] && wait < ranges[n][1])).toEqual([true, true, true]);
});

test('a response resets the count of retries', async () => {
  const host = await setUp([{ status: 500 }, { blocks: [move()] }, { status: 500 }], {
    retry: { retries: 1, baseMs: 0 },
  });
  expect(await host.turn()).toMatchObject({ status: 'completed' });
});

test('when retries run out the turn fails, and the agent is told what it had written', async () => {
  const broken = { blocks: ['Off I go.', { call: 'move', arguments: '{"st', open: true }], end: 'destroy' };
  const host = await setUp(Array(4).fill(broken));
  const turn = await host.turn();
  expect(turn).toMatchObject({ status: 'failed', stopReason: 'error', usage: { inputTokens: 40 } });
  expect(turn.states.slice(-3)).toEqual(['dropped', 'finalizing', 'failed']);
  expect(noticesOf(await host.agent.history())).toEqual([
    expect.stringMatching(/^\[turn-failed][^]*"Off I go\."\n- move .*never started\.$/),
  ]);
  await host.followUp();
});

test.each([
  ['its retries are used up', [{ status: 529 }, { status: 529 }]],
  ['it asks for too long a wait', [{ status: 429, headers: { 'retry-after': '3600' } }]],
])('a fallback takes over when %s, for that turn only', async (_, failures) => {
  const spare = await standIn({ blocks: [move()] });
  const fallbacks = [viaAnthropic(spare, { model: 'claude-haiku-5-5' })];
  const host = await setUp(failures, { fallbacks, retry: { retries: 1, baseMs: 0 } });
  expect(await host.turn()).toMatchObject({ status: 'completed', rounds: 2 });
  expect((await host.agent.history())[1].model).toBe('claude-haiku-5-5');
  await host.followUp();
  expect([host.api.requests.length, spare.requests.length]).toEqual([failures.length + 1, 2]);
});

test.each([
  ['a 400 that nothing cures', { status: 400 }, 4],
  ['a 401', { status: 401 }, 1],
])('%s goes to no fallback, and names its cause', async (_, failure, requests) => {
  const spare = await standIn();
  const host = await setUp(Array(requests).fill(failure), { fallbacks: [viaAnthropic(spare)] });
  const { error } = await host.turn();
  expect(error).toMatchObject({ ...failure, message: expect.stringContaining('A scripted error.') });
  expect([host.api.requests.length, spare.requests.length]).toEqual([requests, 0]);
  expect(kindsOf(await host.agent.history())).toEqual(['input']);
  await host.followUp();
});

test('a response that only pings has stalled, and is retried', async () => {
  const clock = manualClock();
  const host = await setUp([{ blocks: [{ text: 'Hel', open: true }], end: 'ping' }], {
    clock,
    retry: { stallMs: 1000, baseMs: 0 },
  });
  const turn = host.send();
  await next(turn, 'text');
  await clock.advance(999);
  expect(turn.getSnapshot().value).toBe('streaming');
  await clock.advance(251);
  await host.api.requests[0].closed;
  await clock.advance(1);
  expect(await turn.result).toMatchObject({ status: 'completed', speech: 'Done.' });
  expect(turn.of('retry')[0].error.message).toBe('The response stalled for 1000 ms');
});

test.each([
  ['open', { open: () => JSON.parse('{') }],
  ['respond', { open: () => ({ respond: () => JSON.parse('{'), close: () => JSON.parse('{') }) }],
])("a host's model that throws in %s fails the turn, and nothing else", async (_, model) => {
  const host = await setUp([], { model: { provider: 'custom', id: 'broken', ...model } });
  expect(await host.turn()).toMatchObject({
    status: 'failed',
    error: { message: expect.stringMatching(/^The model failed: .*JSON/) },
  });
});
