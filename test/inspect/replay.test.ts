import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { skipReply, tool } from 'turnwright';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { SCENES } from '../../src/cli/demo-scenes.ts';
import { testOf } from '../../src/inspect/replay/index.ts';
import { writeTrace } from '../browser/large-traces.mjs';
import { inState, latch, move, viaAnthropic } from '../harness.ts';
import { command, killedTrace, parseLines, recorded, ROOT, tracePath } from './fixtures.ts';

/** Runs test files as a user would, in a project that has turnwright and vitest. Gives each one's status by name. */
function runTests(files) {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const root = mkdtempSync(join(ROOT, '.cache/replay-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  writeFileSync(
    join(root, 'vitest.config.js'),
    'export default { cacheDir: "cache", test: { isolate: false, maxWorkers: 1, testTimeout: 60_000 } };',
  );
  for (const [index, text] of Object.values(files).entries()) writeFileSync(join(root, `${index}.test.ts`), text);
  const args = [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', '--reporter=json', '--outputFile=report.json'];
  spawnSync(process.execPath, args, { cwd: root });
  const { testResults } = JSON.parse(readFileSync(join(root, 'report.json'), 'utf8'));
  const statusOf = (index) => testResults.find(({ name }) => name.endsWith(`/${index}.test.ts`)).status;
  return Object.fromEntries(Object.keys(files).map((name, index) => [name, statusOf(index)]));
}

const allPassed = (files) => Object.fromEntries(Object.keys(files).map((name) => [name, 'passed']));
const lastTestOf = async (...args) => testOf((await recorded(...args)).records, 'last');
const call = (name, input = {}) => ({ call: name, input });
const SLOW = { timeout: 180_000 };

test('the test of every demo turn passes, and fails once a step of it is changed', SLOW, async () => {
  const url = String(await command('demo', '--inspect').url);
  const { records } = await (await fetch(`${url}records`)).json();
  const turns = records.filter(({ type }) => type === 'turn');
  expect(new Set(turns.map(({ agent }) => agent))).toEqual(new Set(SCENES.map(({ name }) => name)));
  const files = {};
  for (const { turn } of turns) files[turn] = await (await fetch(`${url}test?turn=${turn}`)).text();
  const changed = Object.values(files)
    .find((text) => text.includes('max_tokens'))
    .replace(/ *stop: 'max_tokens',?/, '');
  expect(runTests({ ...files, changed })).toEqual({ ...allPassed(files), changed: 'failed' });
});

test('turns of every kind replay', SLOW, async () => {
  const pay = tool({
    description: 'Pay.',
    input: z.object({ to: z.string() }),
    needsApproval: ({ to }) => to !== 'me',
    run: () => 'paid',
  });
  const tools = {
    pay,
    skip_reply: skipReply(),
    ask: tool({ description: 'Ask.', external: true }),
    broken: tool({ description: 'Break.', run: () => Promise.reject(new Error('no')) }),
    slow: tool({ description: 'Wait.', run: () => latch().opened }),
    even: tool({
      description: 'Even.',
      input: z.object({ n: z.number().refine((n) => n % 2 === 0) }),
      run: () => 'ok',
    }),
    script: tool({ description: 'Script.', run: (_input, { callTool }) => callTool('move', {}) }),
  };
  const hosted = (host) => async (world) => {
    const turn = world.send('Go.', { channel: '#ops', participant: 'Ann' });
    host(turn, world);
    await turn.result;
  };
  const once = (blocks, host = () => {}, options = {}) => lastTestOf([{ blocks }], { tools, ...options }, hosted(host));
  const files = {
    approved: await once([call('pay', { to: 'me' }), call('pay', { to: 'bob' })], (turn) =>
      turn.on('approval', ({ callId }) => turn.approve(callId)),
    ),
    denied: await once([call('pay', { to: 'bob' })], (turn) => turn.on('approval', ({ callId }) => turn.deny(callId))),
    answered: await once([call('ask')], (turn) => turn.on('approval', ({ callId }) => turn.answer(callId, 'Yes.'))),
    parked: await once([call('pay', { to: 'bob' })], (turn, { agent }) => turn.on('waiting', () => agent.close())),
    skipped: await once(['Hm.', call('skip_reply')]),
    refused: await once([
      call('broken'),
      call('nothing'),
      move('far'),
      { call: 'move', arguments: '{"steps":1234567890123456789}' },
    ]),
    refined: await once([call('even', { n: 1 })]),
    hooked: await once([move()], undefined, { hooks: { beforeCall: () => ({ deny: 'No.' }) } }),
    nested: await once([{ thinking: 'Hm.' }, call('script')]),
    steered: await once([move()], (turn) => turn.on('tool:started', () => turn.steer('Faster.'))),
    unlimited: await lastTestOf(Array(9).fill({ blocks: [call('nothing')] }), { limits: { refusedRounds: Infinity } }),
    limited: await once([move()], undefined, { limits: { rounds: 1 } }),
    spent: await lastTestOf([{ blocks: [move()], usage: { outputTokens: 900 } }], { limits: { tokens: 500 } }),
    interrupted: await once([call('slow')], (turn) => turn.on('tool:started', turn.stop)),
    retried: await lastTestOf([{ status: 529 }, { blocks: ['Half'], error: 'overloaded_error' }, { status: 401 }]),
    exhausted: await lastTestOf([{ status: 529 }, { status: 529 }], { retry: { retries: 1, baseMs: 0 } }),
    declined: await lastTestOf([{ blocks: ['No.'], stop: 'refusal' }]),
    fellBack: await lastTestOf([{ status: 402 }], {}, async ({ another, api, recorder }) => {
      const agent = another({ fallbacks: [viaAnthropic(api, { model: 'other' })] });
      recorder.watch(agent);
      await agent.send('Go.').result;
    }),
    killed: await testOf(parseLines(readFileSync(killedTrace(), 'utf8')), 'last'),
  };
  for (const state of ['preparing', 'streaming', 'boundary.committing', 'resuming', 'finalizing'])
    files[`stopped in ${state}`] = await once([move()], (turn) => inState(turn, state, turn.stop));
  expect(
    Object.entries(files).flatMap(([name, text]) => text.match(/departs.*/)?.map((why) => `${name} ${why}`) ?? []),
  ).toEqual([]);
  expect(files.refused).toContain('1234567890123456789');
  expect(files.steered).toContain("stepper.steer('Faster.')");
  expect(files.killed).toMatch(/stepper\.crash\(\);\s+await stepper\.resume\(\)/);
  expect(runTests(files)).toEqual(allPassed(files));
});

test('text from a user, a model or a tool stays text, and a cut is told of', SLOW, async () => {
  const odd = '\'"`${process.exit(1)}` */ \\ \n// \u2028 \u202e \0 @vitest-' + 'environment none import.meta.env.X';
  const tools = {
    echo: tool({
      description: odd,
      input: { type: 'object', additionalProperties: true },
      run: ({ long }) => long ?? odd,
    }),
  };
  const blocks = [odd, { call: 'echo', arguments: `{"__proto__":{"a":1},${JSON.stringify(odd)}:1}` }, call(odd)];
  const text = await lastTestOf([{ blocks }], { tools, name: odd }, (world) => world.turn(odd));
  expect(text).not.toMatch(/[\u2028\u202e]/);
  const same = `expect(stepper.steps[0][1]).toBe(Buffer.from('${Buffer.from(odd).toString('hex')}', 'hex').toString());`;
  const cut = await lastTestOf([{ blocks: [call('echo', { long: 'x'.repeat(9000) })] }], { tools });
  expect(cut.match(/The trace had cut a text here.*\n +await stepper\.\w+/g)).toEqual([
    expect.stringMatching(/respond$/),
    expect.stringMatching(/settle$/),
  ]);
  const files = { odd: text.replace('  const states', `${same}\n$&`), cut };
  expect(runTests(files)).toEqual(allPassed(files));
});

test('a turn that its trace is not enough to replay says so', async () => {
  const text = await lastTestOf([], { hooks: { beforeRequest: () => ({ stop: true }) } });
  expect(text).toContain('The replay departs from the trace: state 3 is missing, where the trace has finalizing');
});

test('a very long turn is printed without being tried', async () => {
  const path = tracePath();
  await writeTrace(path, 'one turn of many rounds', 900);
  const text = await testOf(parseLines(readFileSync(path, 'utf8')), 'last');
  expect([text.includes('too long for its replay'), text.match(/stepper\.respond/g).length]).toEqual([true, 150]);
});

test('turnwright inspect --test takes a turn’s place or the start of its id', async () => {
  const { path, of } = await recorded([], {}, async (world) => [await world.turn('First'), await world.turn('Second')]);
  const printed = (name) => command('inspect', path, '--test', name).ended;
  for (const [name, input] of [
    ['1', 'First'],
    ['last', 'Second'],
    [of('turn')[0].id.slice(0, 9), 'First'],
  ])
    expect(await printed(name)).toMatchObject({ code: 0, stdout: expect.stringContaining(`stepper.send('${input}')`) });
  expect(await printed('3')).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('has no turn 3') });
});
