import { AsyncLocalStorage } from 'node:async_hooks';
import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { kindsOf, latch, move, resultsOf, setUp } from '../harness.ts';

const model = anthropic({ model: 'unused', apiKey: 'none', baseURL: 'http://127.0.0.1:9' });
const fine = tool({ description: 'Fine.', run() {} });

test.each([
  [{ model: undefined }, 'model: expected a model'],
  [{ sytem: 'x' }, 'Unrecognized key: "sytem"'],
  [{ limits: { rounds: 0 } }, 'limits.rounds'],
  [{ speech: { routing: 'loud' } }, 'speech.routing'],
  [{ speech: { channels: { post() {} } } }, 'speech.channels: expected an object with publish()'],
  [{ store: 'agent.db' }, 'store: expected a store'],
  [{ tools: [fine] }, 'tools: expected an object of tools by name'],
  [{ tools: { 'no spaces': fine } }, 'the name "no spaces" must be'],
  [{ tools: [{ twice: fine }, { twice: fine }] }, 'tools.twice: another tool has this name'],
  [{ tools: { read_result: fine } }, 'tools.read_result: another tool has this name'],
  [{ tools: { bad: { ...fine, input: z.string() } } }, 'tools.bad: input: the schema must describe an object'],
  [{ tools: { bad: { ...fine, input: z.object({ at: z.date() }) } } }, 'tools.bad: input: Date cannot be represented'],
  [{ tools: { bad: { ...fine, needsAproval: true } } }, 'tools.bad: options: Unrecognized key: "needsAproval"'],
  [
    { tools: { bad: { ...fine, input: { type: 'object', properties: { a: { $ref: '#/$defs/gone' } } } } } },
    'tools.bad: input: the reference "#/$defs/gone" leads nowhere',
  ],
  [{ tools: { bad: { description: 'x' } } }, 'tools.bad: run: expected a function'],
  [{ tools: { fine }, allowedTools: ['fien'] }, 'allowedTools: there is no tool named "fien"'],
])('a wrong option fails at creation, naming the field (%#)', (options, message) => {
  expect(() => createAgent({ model, ...options })).toThrow(message);
});

test.each([
  [' ', {}, 'input: the message is empty'],
  [undefined, {}, 'input: expected text'],
  [[{ type: 'image', data: 'https://example.com/a.png' }], {}, "input.0: the image can't be sent"],
  ['Go.', { signal: true }, 'signal'],
])('a message that could not be sent is refused before it is stored (%#)', async (input, options, message) => {
  const agent = createAgent({ model });
  expect(() => agent.send(input, options)).toThrow(`agent.send: ${message}`);
  expect(await agent.history()).toEqual([]);
});

test.each([
  ['throw', () => JSON.parse('{')],
  ['reject', () => Promise.reject(new Error('no'))],
])('callbacks that %s are logged, and harm nothing', async (_, bad) => {
  const logged = new Set();
  const log = (line) => (logged.add(line.split(' threw')[0]), bad());
  const host = await setUp([{ blocks: ['Off I go.', move()] }], { inspect: bad, logger: { warn: log, error: log } });
  host.agent.on('turn', bad);
  const turn = host.send();
  turn.subscribe(bad);
  turn.inspect(bad);
  turn.on('*', bad);
  expect(await turn.result).toMatchObject({ status: 'completed', rounds: 2 });
  expect(kindsOf(await host.agent.history())).toEqual(['input', 'response', 'results', 'response']);
  const culprits = ['the inspector', 'a "turn" listener', 'a subscriber', 'an inspector', 'a "*" listener'];
  expect(logged).toEqual(new Set(culprits.map((culprit) => `[turnwright] ${culprit}`)));
});

test('iterating gives the same events as listening, however slow the reader', async () => {
  const host = await setUp([{ blocks: ['Off I go.', move()] }]);
  const turn = host.send();
  const iterated = [];
  for await (const event of turn) {
    iterated.push(event);
    await turn.result;
  }
  expect(iterated).toEqual(turn.events);
  expect(iterated.map(({ type }) => type).join(' ')).toBe(
    'stored request text speech:delta tool:input usage response speech tool:started tool:completed stored ' +
      'request text speech:delta usage response speech stored end',
  );
});

test('speech deltas that turn out to be reasoning are taken back', async () => {
  const host = await setUp([{ blocks: ['Hm.\n</think>\nHello.'] }]);
  const turn = host.send();
  let shown = '';
  turn.on('speech:delta', ({ text }) => (shown += text));
  turn.on('retry', () => (shown = ''));
  await turn.result;
  expect(shown).toBe('Hello.');
});

test('a reader who joins in the middle of a response is given its earlier words too', async () => {
  const host = await setUp([{ blocks: ['First words.', { thinking: 'Hm.' }, 'Next words.', ' Last words.'] }]);
  const turn = host.agent.send('Go.');
  const shown = [];
  const stopWaiting = turn.on('text', ({ text }) => {
    if (!text.startsWith('Next')) return;
    stopWaiting();
    turn.on('speech:delta', (delta) => shown.push(delta.text));
  });
  await turn.result;
  expect(shown[0]).toMatch(/^First words.\n\nNext/);
  expect(shown.join('')).toBe('First words.\n\nNext words. Last words.');
});

test('a turn still works behind a proxy, as in reactive state, and when it is spread', async () => {
  const host = await setUp([{ blocks: ['One.'] }, { blocks: ['Two.'] }]);
  expect(await new Proxy(host.agent.send('Go.'), {}).result).toMatchObject({ speech: 'One.' });
  const { on, result } = { ...host.agent.send('Again.') };
  const heard = [];
  on('speech', ({ text }) => heard.push(text));
  await result;
  expect(heard).toEqual(['Two.']);
});

test('leaving the loop early does not stop the turn', async () => {
  const host = await setUp([{ blocks: [move()] }]);
  const turn = host.send();
  for await (const _ of turn) break;
  expect(await turn.result).toMatchObject({ status: 'completed', rounds: 2 });
});

test("a queued turn's tools run in its sender's async context, whoever approves them", async () => {
  const user = new AsyncLocalStorage();
  const whoami = tool({ description: 'Who.', needsApproval: true, run: () => user.getStore() });
  const ask = { blocks: [{ call: 'whoami' }] };
  const host = await setUp([ask, { blocks: ['Done.'] }, ask], { tools: { whoami } });
  const turns = ['first', 'second'].map((name) => user.run(name, host.send));
  for (const turn of turns) turn.on('approval', ({ callId }) => user.run('approver', turn.approve, callId));
  await turns[1].result;
  expect(resultsOf(await host.agent.history()).map(({ content }) => content)).toEqual(['first', 'second']);
});

test('wrappers surround each request and call, and one that throws or forgets to begin harms nothing', async () => {
  const inside = new AsyncLocalStorage();
  const where = tool({ description: 'Where.', run: () => inside.getStore() });
  const host = await setUp([{ blocks: [{ call: 'where', id: 'a' }] }], { tools: { where } });
  const turn = host.send();
  turn.wrap((work, begin) => inside.run(work, begin));
  turn.wrap(() => JSON.parse('{'));
  expect(await turn.result).toMatchObject({ status: 'completed' });
  expect(resultsOf(await host.agent.history())).toMatchObject([{ content: '{"type":"call","callId":"a"}' }]);
  expect(host.logged).toHaveLength(3);
});

test('a misspelt event or option is an error, where it would have done nothing', async () => {
  const { agent } = await setUp([]);
  const turn = agent.send('Go.');
  expect(() => turn.on('aproval', () => {})).toThrow(/turn.on: there is no event "aproval", only .*approval/);
  expect(() => agent.on('speech', () => {})).toThrow("agent.on('turn', (turn) => turn.on(...))");
  expect(() => agent.callTool('move', {}, { aproved: true })).toThrow('aproved');
  await expect(agent.history({ from: -1 })).rejects.toThrow('agent.history: from');
  await turn.result;
});

test('an approval that nobody listens for is logged', async () => {
  const pay = tool({ description: 'Pay.', needsApproval: true, run() {} });
  const warned = latch();
  const host = await setUp([{ blocks: [{ call: 'pay' }] }], {
    tools: { pay },
    logger: { warn: warned.open, error() {} },
  });
  host.agent.send('Go.');
  expect(await warned.opened).toBe('[turnwright] pay awaits approval, and the turn has no "approval" listener');
});

test("the calls that a host's call makes run one at a time, and end when it fails", async () => {
  const started = latch();
  const slow = tool({ description: 'Slow.', run: (_, { signal }) => (started.open(signal), new Promise(() => {})) });
  const run = async (_, { callTool }) => (
    void Promise.all([callTool('slow'), callTool('move')]),
    await started.opened,
    JSON.parse('{')
  );
  const host = await setUp([], { tools: { slow, script: tool({ description: 'Script.', run }) } });
  await host.agent.callTool('script');
  expect([(await started.opened).aborted, host.ran]).toEqual([true, []]);
});
