import { tool, toolResult } from 'turnwright';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { latch, move, next, PNG, resultsOf, setUp } from '../harness.ts';

const simple = (run, more = {}) => tool({ description: 'A tool.', run, ...more });
const circular = {};
circular.self = circular;

test.each([
  ['text', 'plain', 'plain'],
  ['JSON', { n: 1n, list: [null] }, '{"n":"1","list":[null]}'],
  ['a map and an error', new Map([['a', new Error('no')]]), '[["a","Error: no"]]'],
  ['nothing', undefined, '(no output)'],
  ['blank text', ' \n', '(no output)'],
  ['a lone surrogate', 'a\ud83d', 'a\ufffd'],
  ['JSON that looks like a result', { refused: true, endTurn: true }, '{"refused":true,"endTurn":true}'],
  ['records that look like blocks', [{ type: 'text', text: 'a', id: 1 }], '[{"type":"text","text":"a","id":1}]'],
  [
    'blocks, with a blank one and a mislabelled image',
    [
      { type: 'text', text: '' },
      { type: 'image', mediaType: 'image/jpeg', data: PNG },
    ],
    [{ type: 'image', mediaType: 'image/png', data: PNG }],
  ],
  [
    'an image that is not one',
    [{ type: 'image', mediaType: 'image/png', data: 'aGVsbG8=' }],
    [{ type: 'text', text: '[An image was left out: it is not a PNG, JPEG, GIF or WebP.]' }],
  ],
])('a tool may return %s', async (_, returned, content) => {
  const host = await setUp([{ blocks: [{ call: 'give', id: 'a' }] }], { tools: { give: simple(() => returned) } });
  expect(await host.turn()).toMatchObject({ rounds: 2 });
  expect(resultsOf(await host.agent.history())).toEqual([
    { type: 'tool_result', toolUseId: 'a', toolName: 'give', content },
  ]);
  await host.followUp();
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects with nothing', () => Promise.reject()],
  ['rejects with what has no text', () => Promise.reject(Object.assign(Object.create(null), { circular }))],
  ['returns what JSON cannot hold', () => circular],
])('a tool that %s may have taken effect, and its sibling is unaffected', async (_, run) => {
  const host = await setUp([{ blocks: [{ call: 'bad' }, move()] }], { tools: { bad: simple(run) } });
  await host.turn();
  const [failed, moved] = resultsOf(await host.agent.history());
  expect([failed.isError, failed.refused, moved.content]).toEqual([true, undefined, 'moved 3']);
  expect(failed.content).toMatch(/^bad failed, and may have taken effect/);
  await host.followUp();
});

test('a tool that times out is aborted, and its late result stays out of history', async () => {
  const late = latch();
  let signal;
  const slow = simple((_, context) => (({ signal } = context), late.opened), { timeoutMs: 1 });
  const host = await setUp([{ blocks: [{ call: 'slow' }] }], { tools: { slow } });
  const turn = await host.turn();
  late.open('too late');
  expect(await next(turn, 'tool:result_dropped')).toMatchObject({ content: 'too late' });
  expect(signal.aborted).toBe(true);
  expect(resultsOf(await host.agent.history())).toMatchObject([
    { content: 'slow timed out after 1 ms, and may have taken effect.' },
  ]);
});

test('a result can end the turn once its round is stored', async () => {
  const done = simple(() => toolResult('Bye.', { endTurn: true }));
  const host = await setUp([{ blocks: [{ call: 'done' }, move()] }], { tools: { done } });
  expect(await host.turn()).toMatchObject({ status: 'completed', stopReason: 'tool_ended', rounds: 1 });
  expect(resultsOf(await host.agent.history()).map(({ content }) => content)).toEqual(['Bye.', 'moved 3']);
});

/** Runs one round, finishing the newest running call each time that no more can start. Returns what ran together. */
async function schedule(names, options = {}) {
  const running = [];
  const together = [];
  const run = ({ n }) => new Promise((resolve) => running.push({ n, finish: () => resolve(`result ${n}`) }));
  const input = z.object({ n: z.number() });
  const script = simple(({ n }, { callTool }) => callTool('alone', { n }).then(({ content }) => content), {
    input,
    role: 'script',
  });
  const tools = { shared: simple(run, { input }), alone: simple(run, { input, alone: true }), script };
  const host = await setUp([{ blocks: names.map((call, n) => ({ call, input: { n } })) }], { tools, ...options });
  const turn = host.send();
  await next(turn, 'tool:started');
  for (const _ of names) {
    // The memory store does no IO, so all that can start has started by then.
    await new Promise(setImmediate);
    together.push(running.map(({ n }) => n).join(''));
    running.pop().finish();
  }
  await turn.result;
  expect(resultsOf(await host.agent.history()).map(({ content }) => content)).toEqual(
    names.map((_, n) => `result ${n}`),
  );
  return together;
}

test('calls run side by side up to the limit, and results are stored in call order', async () => {
  expect(await schedule(['shared', 'shared', 'shared'], { limits: { concurrency: 2 } })).toEqual(['01', '02', '0']);
});

test('a call that asks to run alone waits for those before it, and holds up those after it', async () => {
  expect(await schedule(['shared', 'shared', 'alone', 'shared'])).toEqual(['01', '0', '2', '3']);
});

test.each([1, 8])('scripts that call a tool that runs alone do not deadlock at concurrency %i', async (concurrency) => {
  expect(await schedule(['script', 'script'], { limits: { concurrency } })).toEqual(['0', '1']);
});

test('a tool that keeps its context cannot call anything after it has finished', async () => {
  let kept;
  const host = await setUp([{ blocks: [{ call: 'keep' }] }], {
    tools: { keep: simple((_, context) => void (kept = context)) },
  });
  await host.turn();
  expect([(await kept.callTool('move', {})).refused, host.ran]).toEqual([true, []]);
});

test('a script that fails takes its open calls with it', async () => {
  const [started, fail] = [latch(), latch()];
  const deaf = simple((_, context) => (started.open(context), new Promise(() => {})));
  const pay = simple(() => {}, { needsApproval: true });
  const run = async (_, { callTool }) => {
    void Promise.all([callTool('deaf'), callTool('pay')]);
    throw await fail.opened;
  };
  const host = await setUp([{ blocks: [{ call: 'script' }] }], {
    tools: { deaf, pay, script: simple(run, { role: 'script' }) },
  });
  const turn = host.send();
  const [{ callId }, context] = await Promise.all([next(turn, 'approval'), started.opened]);
  fail.open('out of time');
  expect(await turn.result).toMatchObject({ status: 'completed' });
  expect([context.signal.aborted, context.insideScript, turn.approve(callId)]).toEqual([true, true, false]);
  expect(turn.of('tool:failed').map(({ name, refused }) => [name, refused])).toEqual([
    ['script', false],
    ['deaf', false],
    ['pay', true],
  ]);
});

test('a script may make a thousand calls at once, and the snapshot stays small', async () => {
  const run = async (_, { callTool }) =>
    (await Promise.all(Array.from({ length: 1000 }, (_, steps) => callTool('move', { steps })))).at(-1).content;
  const host = await setUp([{ blocks: [{ call: 'script' }] }], { tools: { script: simple(run, { role: 'script' }) } });
  const turn = host.send();
  let most = 0;
  turn.subscribe(({ context }) => (most = Math.max(most, context.round.calls.length)));
  await turn.result;
  expect([host.ran.map(({ steps }) => steps), most]).toEqual([[...Array(1000).keys()], 65]);
  expect(resultsOf(await host.agent.history())).toMatchObject([{ content: 'moved 999' }]);
});
