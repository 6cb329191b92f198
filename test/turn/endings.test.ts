import { setImmediate as nextTask } from 'node:timers/promises';
import { createAgent, memoryStore, skipReply, tool } from 'turnwright';
import { stateName } from 'turnwright/machines';
import { manualClock, scriptedModel } from 'turnwright/testing';
import { describe, expect, test } from 'vitest';
import { inputsOf, intercepted, latch, move, next, resultsOf, setUp } from '../harness.ts';
import { withOutages } from '../queue/outages.ts';
import { call } from '../testing/agents.ts';

const run = (body, more = {}) => tool({ description: 'A tool.', run: body, ...more });
const never = () => new Promise(() => {});

function scripted(scripts, options = {}) {
  const [model, clock, logged] = [scriptedModel(scripts), manualClock(), []];
  const log = (line) => logged.push(line);
  const store = withOutages(memoryStore());
  const agent = createAgent({ model, clock, store, logger: { warn: log, error: log }, ...options });
  return { agent, model, clock, store, logged };
}

describe('a subscriber', () => {
  test.for(['stop', 'close'])('that calls %s on every snapshot is called only a few times', async (method) => {
    const { agent } = scripted([{ blocks: [call('wait')] }], { tools: { wait: run(never) } });
    const turn = agent.send('Go.');
    let calls = 0;
    turn.subscribe(({ context }) => {
      if (context.spent.tokens > 0 && ++calls < 100) void (method === 'stop' ? turn.stop() : agent.close());
    });
    expect(await turn.result).toMatchObject({ stopReason: 'stopped' });
    expect(calls).toBeLessThan(10);
  });

  test("that sorts a snapshot's calls doesn't change the order in which they run", async () => {
    const world = await setUp([{ blocks: [move(1), move(2), move(3)] }], { limits: { concurrency: 1 } });
    const turn = world.send();
    turn.subscribe(({ context }) => context.round.calls.sort(() => -1));
    await turn.result;
    expect(world.ran.map(({ steps }) => steps)).toEqual([1, 2, 3]);
  });
});

describe.for(['stop()', 'its signal'])('a stop after the result, by %s,', (how) => {
  const wake = { blocks: [call('skip_reply', { wake_in_seconds: 5 })] };

  test.for([
    ['a wake-up', [wake], {}, 1],
    ['autoContinue', [], { autoContinue: 3 }, 1],
    ['a turn to address held words', [], { routing: 'explicit' }, 1],
    ['a follow-up that has begun', [{ blocks: ['One.'] }, never], { autoContinue: 3 }, 2],
    ['the wake-up of a follow-up', [{ blocks: ['One.'] }, wake], { autoContinue: 3 }, 2],
  ])('cancels %s', async ([, scripts, speech, requests]) => {
    const { agent, model, clock } = scripted(scripts, { speech, tools: { skip_reply: skipReply() } });
    const controller = new AbortController();
    const turn = agent.send('Go.', { signal: controller.signal });
    await turn.result;
    while (model.requests.length < requests) await clock.advance(1);
    if (how === 'stop()') turn.stop();
    else controller.abort();
    await clock.advance(3_600_000);
    expect(model.requests).toHaveLength(requests);
  });
});

test('a stop after the result keeps a steer that is still waiting from starting a turn', async () => {
  const { opened, open } = latch();
  const { agent, model, clock } = scripted([{ blocks: ['One.'] }, () => opened.then(() => ({ blocks: ['Two.'] }))]);
  const [first, second] = [agent.send('First.'), agent.send('Second.')];
  first.steer('Too late for the first.');
  await first.result;
  first.stop();
  open();
  await second.result;
  await clock.advance(1);
  expect(model.requests).toHaveLength(2);
  expect(inputsOf(await agent.history())).toContain('Too late for the first.');
});

describe('in an outage of the store', () => {
  async function midCall() {
    const paid = [];
    const tools = { slow: run(never, { alone: true }), pay: run(() => paid.push('paid')) };
    const world = scripted([{ blocks: [call('slow'), call('pay')] }], { tools });
    const turn = world.agent.send('Go.');
    await next(turn, 'tool:started');
    world.store.down = true;
    const successor = () => createAgent({ model: scriptedModel(), tools, store: world.store });
    return { ...world, turn, paid, successor };
  }

  test('a stop carries the error, and is written once the store is back', async () => {
    const { turn, clock, store, successor, paid } = await midCall();
    turn.stop();
    await clock.advance(10_000);
    expect(await turn.result).toMatchObject({ status: 'stopped', error: { message: 'disk full' } });
    store.down = false;
    await clock.advance(60_000);
    expect(clock.timers()).toEqual([]);
    expect(await (await successor().resume()).result).toMatchObject({ status: 'stopped' });
    expect(paid).toEqual([]);
  });

  test.for(['resume', 'send'])("a stop holds for the same agent's next %s()", async (method) => {
    const { agent, turn, clock, store, paid } = await midCall();
    turn.stop();
    await clock.advance(300);
    store.down = false;
    await (
      await agent[method]('Next.')
    ).result;
    expect(paid).toEqual([]);
    expect(JSON.stringify(await agent.history())).toContain('[turn-interrupted]');
  });

  test.for([
    ['the same agent', 0, ({ agent }) => agent],
    ['another agent', 60_000, ({ successor }) => successor()],
  ])('a steer is logged, and %s stores it once', async ([, waitMs, pick]) => {
    const world = await midCall();
    world.turn.steer('Steer.');
    await world.clock.advance(5000);
    expect(await world.turn.result).toMatchObject({ status: 'failed' });
    expect(world.logged).toContainEqual(expect.stringContaining('held in memory'));
    world.store.down = false;
    await world.clock.advance(waitMs);
    await pick(world).send('Next.').result;
    expect(inputsOf(await world.agent.history())).toEqual(['Go.', 'Steer.', 'Next.']);
  });
});

describe('a tool that waits for a turn of its own agent', () => {
  const asking = (ask, more = {}) => scripted([{ blocks: [call('ask')] }], { tools: { ask: run(ask, more) } }).agent;
  const told = async (agent) => {
    await agent.send('Go.').result;
    return resultsOf(await agent.history())[0].content;
  };

  test.for([
    ['at once', (agent) => agent.send('Inner.').result],
    ['after an await', (agent) => nextTask().then(() => agent.send('Inner.').result)],
    [
      'by iterating it',
      async (agent) => {
        for await (const _ of agent.send('Inner.'));
      },
    ],
  ])('gets a clear error: %s', async ([, wait]) => {
    const agent = asking(() => wait(agent));
    expect(await told(agent)).toContain("can't wait for a turn of its own agent");
  });

  test('gets it through another agent too', async () => {
    const outer = asking(() => inner.send('Middle.').result);
    const inner = asking(() => outer.send('Inner.').result);
    await told(outer);
    expect(resultsOf(await inner.history())[0].content).toContain("can't wait for a turn of its own agent");
  });

  test('gets it when two agents each wait for the other', async () => {
    const { opened, open } = latch();
    const agents = [1, 0].map((other) => asking(() => opened.then(() => agents[other].send('Inner.').result)));
    const results = agents.map(told);
    await nextTask();
    open();
    expect((await Promise.all(results)).join()).toContain("can't wait for a turn of its own agent");
  });

  test.for([
    ['sends and forgets', (agent) => agent.send('Inner.')],
    ['listens for its end', (agent) => void agent.send('Inner.').on('end', () => {})],
    ['uses run()', (agent) => agent.run('Inner.')],
  ])('gets none if it only %s', async ([, act]) => {
    const agent = asking(async () => (await act(agent), 'fine'));
    expect(await told(agent)).toBe('fine');
  });

  test("gets none for a 'turn' listener that reads the result of a turn that the tool sent and forgot", async () => {
    const ends = [];
    const world = scripted([{ blocks: [call('ask')] }], {
      tools: { ask: run(() => world.agent.send('Inner.').stop()) },
    });
    world.agent.on('turn', (turn) => turn.result.then(({ stopReason }) => ends.push(stopReason)));
    await told(world.agent);
    expect({ ends, logged: world.logged }).toEqual({ ends: ['stopped', 'end_turn'], logged: [] });
  });

  test('gets none once it has returned', async () => {
    const { opened, open } = latch();
    const later = [];
    const agent = asking(() => void later.push(opened.then(() => agent.send('Inner.').result)));
    await told(agent);
    open();
    expect(await later[0]).toMatchObject({ stopReason: 'end_turn' });
  });
});

test.for([
  ['an answer', [{ blocks: ['Words.'] }]],
  ['a limit', [{ blocks: ['Words.', call('fly')] }, { blocks: ['More.', call('fly')] }]],
  ['a failure', [{ blocks: ['Words.', call('fly')] }, { status: 400 }]],
  ['a stop', [{ blocks: ['Words.', call('fly')] }], 'resuming'],
  ['a stop at the last moment', [{ blocks: ['Words.'] }], 'finalizing'],
])('nothing is posted or written in the final state after %s', async ([, scripts, stopIn]) => {
  const done = [];
  const slowly = (what) => nextTask().then(() => done.push(what));
  const store = intercepted(memoryStore(), (_write, proceed) => slowly('write').then(proceed));
  const speech = { channels: { publish: () => slowly('post') } };
  const { agent } = scripted(scripts, { store, speech, limits: { rounds: 2 } });
  const turn = agent.send('Go.', { channel: 'general' });
  turn.subscribe(({ value, status }) => {
    if (stateName(value) === stopIn) turn.stop();
    if (status === 'done') done.push('final');
  });
  await turn.result;
  turn.stop();
  await agent.close();
  for (let tasks = 0; tasks < 5; tasks++) await nextTask();
  expect(done).toContain('post');
  expect(done.at(-1)).toBe('final');
});

describe('a response that adds nothing', () => {
  /** It hears from its provider every second if `pings`, and otherwise only at first. */
  async function failureAfter(ms, pings) {
    const clock = manualClock();
    const respond = (sink) => {
      const ping = () => (sink.alive(), pings && clock.after(1000, ping));
      ping();
      return never();
    };
    const model = { provider: 'test', id: 'quiet', open: () => ({ respond, extend: () => false, close() {} }) };
    const turn = createAgent({ model, clock, retry: { retries: 0, silenceMs: 10_000, stallMs: 60_000 } }).send('Go.');
    await clock.advance(ms);
    turn.stop();
    return (await turn.result).error?.message;
  }

  test('fails after silenceMs if no byte comes', async () => {
    expect(await failureAfter(9000, false)).toBeUndefined();
    expect(await failureAfter(15_000, false)).toContain('sent nothing for 10000 ms');
  });

  test('lasts until stallMs if pings come', async () => {
    expect(await failureAfter(59_000, true)).toBeUndefined();
    expect(await failureAfter(65_000, true)).toContain('stalled for 60000 ms');
  });
});

test.for([
  { status: 400, body: 'Your credit balance is too low to access the Anthropic API.' },
  { status: 402, body: 'Insufficient Balance' },
  { status: 429, body: { error: { message: 'You exceeded your current quota.', code: 'insufficient_quota' } } },
])('spent credit ($status) is never retried, and goes to a fallback', async (failure) => {
  const world = await setUp([failure], { fallbacks: [scriptedModel([{ blocks: ['Spare.'] }])] });
  expect(await world.turn()).toMatchObject({ speech: 'Spare.' });
  expect(world.api.requests).toHaveLength(1);
});

test("a refusal's category is in that turn's result, and no other's", async () => {
  const delta = { stop_reason: 'refusal', stop_details: { type: 'refusal', category: 'cyber' } };
  const chunks = [
    { type: 'message_start', message: { usage: { input_tokens: 1 } } },
    { type: 'message_delta', delta, usage: { output_tokens: 0 } },
    { type: 'message_stop' },
  ];
  const world = await setUp([{ chunks }]);
  expect(await world.turn()).toMatchObject({ stopReason: 'refusal', refusalCategory: 'cyber' });
  expect(await world.turn()).not.toHaveProperty('refusalCategory');
});

describe("a skip that is made through an ordinary tool's callTool", () => {
  async function skipping(blocks, more = {}) {
    const relay = run(async (_input, { callTool }) => (await callTool('skip_reply', {})).content, more);
    const world = await setUp([{ blocks }, { blocks: ['Next.'] }], { tools: { relay, skip_reply: skipReply() } });
    const turn = await world.turn();
    const [{ content }] = resultsOf(await world.agent.history());
    return { spoken: turn.of('speech').map(({ text }) => text), stopReason: turn.stopReason, content };
  }

  test('is refused once the words beside it are out, so that no false promise is made', async () => {
    const content = expect.stringContaining('too late');
    expect(await skipping(['Words.', call('relay')])).toEqual({
      spoken: ['Words.', 'Next.'],
      stopReason: 'end_turn',
      content,
    });
  });

  test.for([
    ['there are no words', [call('relay')], {}],
    ['the model skipped too', ['Words.', call('relay'), call('skip_reply')], {}],
    ['the tool is a script', ['Words.', call('relay')], { role: 'script' }],
  ])('ends the turn in silence if %s', async ([, blocks, more]) => {
    expect(await skipping(blocks, more)).toEqual({ spoken: [], stopReason: 'tool_ended', content: 'Reply skipped.' });
  });
});
