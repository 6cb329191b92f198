import { toolResult } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { inputsOf, inState, isCommit, kindsOf, latch, move, next, noticesOf, resultsOf, sent } from '../harness.ts';
import { journals, logging, never, nth, onDisk } from './setup.ts';

const BOTH = ['resume', 'send'];
const DIED = 'had started when the process died, so it may have taken effect. It was not run again.';
const ABANDONED = /^Nothing was done: \w+ never started, because its turn was left unfinished/;

describe('with nothing unfinished', () => {
  test('resume() gives undefined, for a new conversation and after a whole turn', async () => {
    const { reopen, turn, journal, api } = await onDisk([{ blocks: [move()] }]);
    expect(await reopen().resume()).toBeUndefined();
    await turn();
    expect(await journal()).toEqual([]);
    expect(await reopen().resume()).toBeUndefined();
    expect(api.requests).toHaveLength(2);
  });
});

describe('a response that was arriving', () => {
  async function crashed() {
    const world = await onDisk([{ blocks: ['Half a tho', move()], end: 'hang' }]);
    const turn = world.send();
    await next(turn, 'text');
    await world.crash();
    return { ...world, id: turn.id };
  }

  test('is asked for again by resume(), with the same request, as the same turn', async () => {
    const { recover, api, history, ran, id } = await crashed();
    expect(await recover('resume')).toMatchObject({ id, status: 'completed', speech: 'Done.' });
    expect(api.requests[1].body).toEqual(api.requests[0].body);
    expect(kindsOf(await history())).toEqual(['input', 'response']);
    expect(ran).toEqual([]);
  });

  test('is replaced by one request that holds both messages under send()', async () => {
    const { recover, api, ran } = await crashed();
    expect(await recover('send')).toMatchObject({ status: 'completed' });
    expect(api.requests).toHaveLength(2);
    expect(sent(api.requests[1].body, 'text').map(({ text }) => text)).toEqual(['Go.', 'Still there?']);
    expect(ran).toEqual([]);
  });
});

describe.each(BOTH)('under %s()', (how) => {
  test('the result of a call that finished is used', async () => {
    const { send, crashAt, recover, ran, history, followUp } = await onDisk([{ blocks: [move()] }]);
    send();
    await crashAt('before', isCommit);
    expect(kindsOf(await history())).toEqual(['input']);
    const { agent, status } = await recover(how);
    expect(status).toBe('completed');
    expect(ran).toEqual([{ steps: 3 }]);
    expect(sent(await followUp(agent), 'tool_result')).toMatchObject([{ content: 'moved 3' }]);
  });

  test('a call that started is not run again, and the agent hears that it may have taken effect', async () => {
    const { send, crashAt, recover, ran, history, followUp } = await onDisk([{ blocks: [move()] }]);
    send();
    await crashAt('before', journals('settled'));
    const { agent, of } = await recover(how);
    expect(ran).toHaveLength(1);
    expect(of('tool:started')).toEqual([]);
    const [result] = resultsOf(await history());
    expect(result).toMatchObject({ content: `move ${DIED}`, isError: true });
    expect(result.refused).toBeUndefined();
    await followUp(agent);
  });

  test('each call of one round meets its own fate, in call order', async () => {
    const runs = [];
    const { send, crashAt, recover, ran, history, followUp } = await onDisk(
      [{ blocks: [move(1), { call: 'hang' }, move(2)] }],
      { tools: { hang: logging(runs, never) }, limits: { concurrency: 1 } },
    );
    send();
    await crashAt('after', nth(2, journals('started')));
    const { agent } = await recover(how);
    expect(resultsOf(await history()).map(({ content }) => content)).toEqual([
      'moved 1',
      `hang ${DIED}`,
      how === 'resume' ? 'moved 2' : expect.stringMatching(ABANDONED),
    ]);
    expect(ran).toEqual(how === 'resume' ? [{ steps: 1 }, { steps: 2 }] : [{ steps: 1 }]);
    expect(runs).toEqual([]);
    await followUp(agent);
  });

  test('a round that was committed is neither run nor stored again', async () => {
    const { send, crashAt, recover, ran, history, followUp } = await onDisk([{ blocks: [move()] }]);
    send();
    await crashAt('after', isCommit);
    const { agent } = await recover(how);
    expect(ran).toHaveLength(1);
    expect(resultsOf(await history())).toHaveLength(1);
    await followUp(agent);
  });

  test('a cut-off round stays refused, whole calls included', async () => {
    const { send, crashAt, recover, ran, history, followUp, logged, api } = await onDisk([
      { blocks: [move(), { call: 'move', arguments: '{"steps":1' }], stop: 'max_tokens' },
    ]);
    send();
    await crashAt('after', journals('response'));
    const { agent, stopReason } = await recover(how);
    const cutOff = { refused: true, content: expect.stringContaining('was cut off at the output limit') };
    expect(resultsOf(await history())).toMatchObject([cutOff, cutOff]);
    expect([stopReason, api.requests.length]).toEqual(how === 'resume' ? ['max_tokens', 1] : ['end_turn', 2]);
    expect(logged.filter((line) => line.startsWith('[tool-boundary]'))).toHaveLength(1);
    expect(ran).toEqual([]);
    await followUp(agent);
  });

  test('a marked call stays refused for its marker', async () => {
    const { send, crashAt, recover, ran, history, followUp } = await onDisk([
      { blocks: [{ call: 'move', arguments: '[3]' }] },
    ]);
    send();
    await crashAt('after', journals('response'));
    const { agent } = await recover(how);
    expect(resultsOf(await history())).toMatchObject([
      { refused: true, content: 'Nothing was done: move its input must be an object, and this call gave an array.' },
    ]);
    expect(ran).toEqual([]);
    await followUp(agent);
  });

  test('a stopped round is dropped with one notice, and never resumed', async () => {
    const runs = [];
    const { send, crashAt, reopen, ran, history, followUp, api } = await onDisk(
      [{ blocks: [{ call: 'hang' }, move()] }],
      { tools: { hang: logging(runs, () => turn.stop(), { alone: true }) } },
    );
    const turn = send();
    await crashAt('after', ({ messages = [] }) => kindsOf(messages).includes('notice'));
    const agent = reopen();
    if (how === 'resume') expect([await agent.resume(), api.requests.length]).toEqual([undefined, 1]);
    await followUp(agent);
    expect(noticesOf(await history())).toEqual([expect.stringMatching(/^\[turn-interrupted\].*move.*never started/s)]);
    expect([runs.length, ran.length]).toEqual([1, 0]);
  });

  test('a stop that came during a commit still keeps the turn from going on', async () => {
    const { send, crashAt, recover, history, api } = await onDisk([{ blocks: [move()] }]);
    const turn = send();
    inState(turn, 'boundary.committing', turn.stop);
    await crashAt('after', journals('stop'));
    const { stopReason } = await recover(how);
    expect([stopReason, api.requests.length]).toEqual(how === 'resume' ? ['stopped', 1] : ['end_turn', 2]);
    expect(resultsOf(await history())).toMatchObject([{ content: 'moved 3' }]);
  });

  test('an answer that had arrived whole is stored, not asked for again', async () => {
    const { send, crashAt, recover, history, api } = await onDisk([{ blocks: ['Forty-two.'] }]);
    send();
    await crashAt('before', isCommit);
    await recover(how);
    expect((await history())[1].content).toEqual([{ type: 'text', text: 'Forty-two.' }]);
    expect(api.requests).toHaveLength(how === 'resume' ? 1 : 2);
  });

  test('signed thinking survives, and the model never sees the journal', async () => {
    const { send, crashAt, recover, followUp } = await onDisk([{ blocks: [{ thinking: 'East, then.' }, move()] }]);
    const { id } = send();
    await crashAt('before', isCommit);
    const body = await followUp((await recover(how)).agent);
    expect(sent(body, 'thinking')).toMatchObject([{ thinking: 'East, then.' }]);
    expect(JSON.stringify(body)).not.toContain(id);
  });

  test('a journal of a newer format is refused by name, and left as it is', async () => {
    const { store, reopen, api } = await onDisk([]);
    const journal = [{ scope: 'turn', fact: { v: 2, type: 'turn' } }];
    await store.write('main', { owner: (await store.claim('main')).owner, serial: 1, journal });
    const agent = reopen();
    const error = how === 'resume' ? await agent.resume().catch((e) => e) : (await agent.send('Go.').result).error;
    expect(error.message).toMatch(/journal has format 2/);
    expect(await store.peek('main')).toEqual({ length: 0, state: {}, journal });
    expect(api.requests).toEqual([]);
  });
});

describe('a call that never started', () => {
  async function crashed() {
    const world = await onDisk([{ blocks: [move()] }]);
    world.send();
    await world.crashAt('before', journals('started'));
    return world;
  }
  // Whether the response is journaled apart from the call's start is up to the engine, so a slow check parts them.
  const parted = () => ({ needsApproval: () => new Promise((resolve) => setImmediate(resolve, false)) });

  async function crashedBeforeStart() {
    const runs = [];
    const world = await onDisk([{ blocks: [{ call: 'act', input: { n: 1 } }] }], {
      tools: { act: logging(runs, undefined, parted()) },
    });
    world.send();
    await world.crashAt('after', journals('response'));
    return { ...world, runs };
  }

  test('is run by resume(), without asking the model again', async () => {
    const { recover, runs, api, history } = await crashedBeforeStart();
    expect(await recover('resume')).toMatchObject({ status: 'completed', rounds: 2 });
    expect(runs).toMatchObject([{ input: { n: 1 } }]);
    expect(resultsOf(await history())).toMatchObject([{ content: 'done' }]);
    expect(api.requests).toHaveLength(2);
  });

  test('is refused by send(), before the new message', async () => {
    const { recover, runs, history, followUp } = await crashedBeforeStart();
    const { agent } = await recover('send');
    expect(kindsOf(await history())).toEqual(['input', 'response', 'results', 'input', 'response']);
    expect(resultsOf(await history())).toMatchObject([{ refused: true, content: expect.stringMatching(ABANDONED) }]);
    expect(runs).toEqual([]);
    await followUp(agent);
  });

  test('meets the gate of the process that resumes it', async () => {
    const { recover, runs, history } = await crashedBeforeStart();
    await recover('resume', { allowedTools: ['move'] });
    expect(resultsOf(await history())).toMatchObject([{ content: expect.stringContaining("isn't permitted") }]);
    expect(runs).toEqual([]);
  });

  test('does not run while its start is not in the journal', async () => {
    expect((await crashed()).ran).toEqual([]);
  });

  test('stays unstarted if the resumed turn is stopped at once', async () => {
    const { reopen, runs, history, journal } = await crashedBeforeStart();
    const turn = await reopen().resume();
    turn.stop();
    expect(await turn.result).toMatchObject({ stopReason: 'stopped' });
    expect(noticesOf(await history())).toEqual([expect.stringMatching(/act with .*: never started/)]);
    expect([runs, await journal()]).toEqual([[], []]);
  });
});

describe('an idempotent call that started', () => {
  async function crashed(run?, others = {}) {
    const runs = [];
    const world = await onDisk([{ blocks: [{ call: 'put' }] }], {
      tools: { put: logging(runs, run, { idempotent: true }), ...others },
    });
    world.send();
    await world.crashAt('before', journals('settled'));
    return { ...world, runs };
  }

  test('is run again by resume(), with the same key', async () => {
    const { recover, runs, history } = await crashed();
    await recover('resume');
    expect(runs).toHaveLength(2);
    expect(runs[1]).toMatchObject({ key: runs[0].key, callId: runs[0].callId });
    expect(resultsOf(await history())).toMatchObject([{ content: 'done' }]);
  });

  test('is not run by send()', async () => {
    const { recover, runs, history } = await crashed();
    await recover('send');
    expect(runs).toHaveLength(1);
    expect(resultsOf(await history())).toMatchObject([{ content: `put ${DIED}` }]);
  });

  test('is never said to have done nothing, even if the gate now refuses it', async () => {
    const { recover, history } = await crashed();
    await recover('resume', { allowedTools: ['move'] });
    expect(resultsOf(await history())).toMatchObject([{ content: `put ${DIED}` }]);
  });

  test('gives the calls that it makes the same keys again', async () => {
    const inner = [];
    const { recover } = await crashed((_input, { callTool }) => callTool('charge', { cents: 5 }), {
      charge: logging(inner, undefined, { idempotent: true }),
    });
    await recover('resume');
    expect(inner).toHaveLength(2);
    expect(inner[1].key).toBe(inner[0].key);
  });

  test('does not repeat a call that it had made to a tool that is not idempotent', async () => {
    const inner = [];
    const { recover, history } = await crashed(
      async (_input, { callTool }) => (await callTool('charge', { cents: 5 })).content,
      { charge: logging(inner) },
    );
    await recover('resume');
    expect(inner).toHaveLength(1);
    expect(resultsOf(await history())).toMatchObject([{ content: `charge ${DIED}` }]);
  });
});

test('keys differ between calls, turns and conversations, though the provider repeats an id', async () => {
  const runs = [];
  const twice = { blocks: [1, 2].map(() => ({ call: 'act', id: 'call_0' })) };
  const { turn, reopen } = await onDisk([twice, {}, twice, {}, twice], { tools: { act: logging(runs) } });
  await turn();
  await turn();
  await reopen({ conversation: 'other' }).send('Go.').result;
  expect(new Set(runs.map(({ key }) => key)).size).toBe(6);
});

describe('a resumed turn', () => {
  test('keeps its count of rounds and tokens, so its limits hold', async () => {
    const { send, crashAt, recover, ran } = await onDisk(Array(5).fill({ blocks: [move()] }), {
      limits: { rounds: 3 },
    });
    send();
    await crashAt('before', nth(2, isCommit));
    expect(await recover('resume')).toMatchObject({ limit: 'rounds', rounds: 3, usage: { outputTokens: 60 } });
    expect(ran).toHaveLength(3);
  });

  test.each(['before', 'after'])('ends as a result asked, after a crash %s its commit', async (when) => {
    const { send, crashAt, recover, api } = await onDisk([{ blocks: [{ call: 'quit' }] }], {
      tools: { quit: logging([], () => toolResult('Bye.', { endTurn: true })) },
    });
    send();
    await crashAt(when, isCommit);
    expect(await recover('resume')).toMatchObject({ status: 'completed', stopReason: 'tool_ended', rounds: 1 });
    expect(api.requests).toHaveLength(1);
  });

  test('whose last round was stored gives its answer, and makes no request', async () => {
    const { send, crashAt, recover, api, journal } = await onDisk([{ blocks: ['Forty-two.'] }]);
    send();
    await crashAt('after', isCommit);
    expect(await recover('resume')).toMatchObject({ stopReason: 'end_turn', speech: 'Forty-two.', rounds: 1 });
    expect([api.requests.length, await journal()]).toEqual([1, []]);
  });

  test('goes before a message that is sent while resume() is still reading', async () => {
    const { send, crashAt, reopen, history, ran } = await onDisk([{ blocks: [move()] }]);
    send();
    await crashAt('before', isCommit);
    const agent = reopen();
    const [resumed, sentMeanwhile] = [agent.resume(), agent.send('And then?')];
    await Promise.all([resumed, sentMeanwhile.result]);
    expect(kindsOf(await history())).toEqual(['input', 'response', 'results', 'response', 'input', 'response']);
    expect(inputsOf(await history())).toEqual(['Go.', 'And then?']);
    expect(ran).toHaveLength(1);
  });

  test('is not started twice by an agent that is already running it', async () => {
    const held = latch();
    const { send, agent } = await onDisk([() => held.opened]);
    const turn = send();
    expect(await agent.resume()).toBeUndefined();
    held.open({ blocks: ['Here.'] });
    expect(await turn.result).toMatchObject({ status: 'completed', speech: 'Here.' });
  });
});
