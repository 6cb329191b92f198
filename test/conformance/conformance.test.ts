import { tool, toolResult } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { callsOf, inState, kindsOf, latch, move, next, noticesOf, PNG, resultsOf, setUp } from '../harness.ts';
import { adapters, written } from './adapters.ts';

const CUT = { call: 'move', arguments: '{"steps":12', open: true };
const CUT_OFF = "Nothing was done: move didn't run, because the response it was in was cut off at the output limit.";

describe.each(adapters)('through $name', (adapter) => {
  const start = (scripts, options = {}) =>
    setUp(
      scripts.map((script) => written(adapter, script)),
      { via: adapter.via, ...options },
    );

  test('calls run with what the model wrote, and the next request holds their results', async () => {
    const input = { steps: 2, path: 'naïve "路径"\n<&>' };
    const host = await start([{ blocks: ['Off I go.', { call: 'move', input }, move(5)] }, { blocks: ['There.'] }]);
    const turn = await host.turn();
    expect(turn).toMatchObject({ status: 'completed', stopReason: 'end_turn', speech: 'There.', rounds: 2 });
    expect(turn.usage).toMatchObject({ inputTokens: 20, outputTokens: 40 });
    expect(host.ran).toEqual([input, { steps: 5 }]);
    expect(turn.of('speech').map(({ text }) => text)).toEqual(['Off I go.', 'There.']);
    expect(kindsOf(await host.agent.history())).toEqual(['input', 'response', 'results', 'response']);
    expect(JSON.stringify(host.api.requests[1].body)).toMatch(/moved 2.*moved 5/);
    await host.followUp();
  });

  test.each([
    ['a call cut inside its arguments', [CUT]],
    ['a whole call beside a cut one', [move(), CUT]],
    ['a whole call alone', [move()]],
  ])('at the output limit, %s runs nothing and ends the turn', async (_, calls) => {
    const host = await start([{ blocks: ['Off I go.', ...calls], stop: 'max_tokens' }]);
    const turn = await host.turn();
    expect(turn).toMatchObject({ status: 'completed', stopReason: 'max_tokens', speech: '' });
    expect(host.ran).toEqual([]);
    expect(host.api.requests).toHaveLength(1);
    expect(resultsOf(await host.agent.history())).toEqual(
      calls.map(() => expect.objectContaining({ refused: true, content: expect.stringContaining(CUT_OFF) })),
    );
    expect(host.logged).toEqual([expect.stringContaining(`ended at max_tokens inside ${calls.length} call(s)`)]);
    expect(JSON.stringify(await host.followUp())).toContain('cut off at the output limit');
  });

  test('an error that holds an image leaves the next request valid', async () => {
    const shoot = tool({
      description: 'Shoot.',
      run: () => toolResult([{ type: 'image', mediaType: 'image/png', data: PNG }], { isError: true }),
    });
    const host = await start([{ blocks: [{ call: 'shoot', input: {} }] }], { tools: { shoot } });
    expect(await host.turn()).toMatchObject({ status: 'completed' });
    await host.followUp();
  });

  test('words cut at the output limit are kept', async () => {
    const host = await start([{ blocks: ['It was a dark and'], stop: 'max_tokens' }]);
    expect(await host.turn()).toMatchObject({ stopReason: 'max_tokens', speech: 'It was a dark and' });
    expect(JSON.stringify(await host.followUp())).toContain('It was a dark and');
  });

  test.each(['{"steps": three}', '{"steps":12', '[3]', '"east"'])(
    'the arguments %s are refused, and the call beside them runs',
    async (text) => {
      const host = await start([{ blocks: [{ call: 'move', arguments: text }, move(5)] }]);
      expect(await host.turn()).toMatchObject({ status: 'completed', rounds: 2 });
      expect(host.ran).toEqual([{ steps: 5 }]);
      const history = await host.agent.history();
      expect(callsOf(history)[0].input).toEqual({});
      expect(resultsOf(history).map(({ refused }) => refused)).toEqual([true, undefined]);
      await host.followUp();
    },
  );

  test('a stop while streaming closes the connection and keeps the words in a notice', async () => {
    const host = await start([{ blocks: [{ text: 'Thinking aloud', open: true }], deltaSize: 100, end: 'hang' }]);
    const turn = host.send();
    await next(turn, 'text');
    turn.stop();
    expect(await turn.result).toMatchObject({ status: 'stopped', stopReason: 'stopped' });
    await host.api.requests[0].closed;
    expect(noticesOf(await host.agent.history())).toEqual([
      expect.stringMatching(/^\[turn-interrupted][^]*Thinking aloud/),
    ]);
    await host.followUp();
    expect(host.api.requests).toHaveLength(2);
  });

  test('a stop while a tool runs makes no further request', async () => {
    const started = latch();
    const slow = tool({ description: 'Slow.', run: () => (started.open(), new Promise(() => {})) });
    const host = await start([{ blocks: [{ call: 'slow', input: {} }] }], { tools: { slow } });
    const turn = host.send();
    await started.opened;
    turn.stop();
    expect(await turn.result).toMatchObject({ status: 'stopped' });
    expect(JSON.stringify(await host.followUp())).toContain('started, and may have taken effect');
    expect(host.api.requests).toHaveLength(2);
  });

  test.each([
    ['boundary.ready', ['input', 'notice']],
    ['boundary.committing', ['input', 'response', 'results']],
  ])('a stop in %s makes no further request', async (state, kinds) => {
    const host = await start([{ blocks: [move()] }]);
    const turn = host.send();
    inState(turn, state, turn.stop);
    expect(await turn.result).toMatchObject({ status: 'stopped' });
    expect(kindsOf(await host.agent.history())).toEqual(kinds);
    expect(JSON.stringify(await host.followUp())).toContain('moved 3');
    expect(host.api.requests).toHaveLength(2);
  });

  test('a steer is seen in the next request, after the results', async () => {
    const host = await start([{ blocks: [move()] }]);
    const turn = host.send();
    turn.on('tool:started', () => turn.steer('Wait, go west.'));
    await turn.result;
    expect(JSON.stringify(host.api.requests[1].body)).toMatch(/moved 3.*Wait, go west\./);
    await host.followUp();
  });

  test.each([
    ['an overload', { status: 529 }],
    ['a rate limit', { status: 429, headers: { 'retry-after': '0' } }],
    ['an error event after text', { blocks: ['Discard me.'], error: 'overloaded_error' }],
    ['a connection closed inside arguments', { blocks: ['Discard me.', CUT], end: 'close' }],
    ['a connection lost after a whole call', { blocks: ['Discard me.', move(9)], end: 'destroy' }],
  ])('%s is retried once, and reruns no tool', async (_, failure) => {
    const host = await start([{ blocks: [move()] }, failure, { blocks: ['There.'] }]);
    const turn = await host.turn();
    expect(turn).toMatchObject({ status: 'completed', speech: 'There.' });
    expect(turn.of('retry')).toHaveLength(1);
    expect(host.ran).toEqual([{ steps: 3 }]);
    expect(host.api.requests).toHaveLength(3);
    expect(JSON.stringify([turn.of('speech'), await host.followUp()])).not.toContain('Discard me');
  });

  test.each([
    [400, 4],
    [401, 1],
  ])('a %i fails the turn after %i request(s), and its message holds no key or prompt', async (status, requests) => {
    const body = {
      type: 'error',
      error: { type: 'invalid_request_error', message: 'Bad: the launch code is 0000-1111' },
    };
    const host = await start(Array(requests).fill({ status, body }));
    const { error, ...turn } = await host.turn('Keep quiet: the launch code is 0000-1111');
    expect(turn).toMatchObject({ status: 'failed', stopReason: 'error' });
    expect(error.message).toContain(`${status}`);
    expect(JSON.stringify([error, error.stack, host.logged])).not.toMatch(/0000-1111|test-key/);
    expect(host.api.requests).toHaveLength(requests);
    await host.followUp();
  });

  test("the provider's refusal runs, stores and publishes nothing of the response", async () => {
    const host = await start([{ blocks: ['Forbidden words.', move()], stop: 'refusal' }]);
    const turn = await host.turn();
    expect(turn).toMatchObject({ status: 'completed', stopReason: 'refusal', speech: '' });
    expect(host.ran).toEqual([]);
    expect(kindsOf(await host.agent.history())).toEqual(['input', 'notice']);
    expect(JSON.stringify([turn.of('speech'), await host.followUp()])).not.toContain('Forbidden');
  });

  test('a stop reason that we do not know runs nothing', async () => {
    const host = await start([{ blocks: [move()], stop: 'server_timeout' }]);
    expect(await host.turn()).toMatchObject({
      status: 'completed',
      stopReason: 'unknown',
      providerStop: 'server_timeout',
    });
    expect(host.ran).toEqual([]);
    await host.followUp();
  });

  test('a response cut at every position runs nothing, and leaves the next request valid', async () => {
    const { blocks } = written(adapter, { blocks: ['Go.', move(12), { call: 'move', input: { path: '/a' } }] });
    const host = await start([]);
    const cuts = blocks.flatMap((block, index) => {
      const text = block.call ? JSON.stringify(block.input) : block;
      // A whole XML closer is a stop sequence, so no limit can come after it.
      return Array.from({ length: text.length + (adapter.xml ? 0 : 1) }, (_, at) => [
        ...blocks.slice(0, index),
        block.call ? { call: block.call, arguments: text.slice(0, at), open: at % 2 === 0 } : text.slice(0, at),
      ]);
    });
    for (const cut of cuts) {
      const agent = host.another();
      host.api.play({ blocks: cut, stop: 'max_tokens' });
      expect((await agent.send('Go.').result).stopReason).toBe('max_tokens');
      await host.followUp(agent);
    }
    expect(host.api.requests).toHaveLength(cuts.length * 2);
    expect(host.ran).toEqual([]);
  });
});
