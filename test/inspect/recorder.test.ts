import { spawnSync } from 'node:child_process';
import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { createAgent, tool } from 'turnwright';
import { recordTrace, viewTrace } from 'turnwright/inspect';
import { scriptedModel } from 'turnwright/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { latch, move, next } from '../harness.ts';
import { batchOf, closing, parseLines, recorded, ROOT, tracePath } from './fixtures.ts';

const newAgent = (name = 'agent') => createAgent({ name, model: scriptedModel() });
const modeOf = (path) => statSync(path).mode & 0o777;
const agentsIn = (records) => records.flatMap(({ type, agent }) => (type === 'turn' ? [agent] : []));

/** Runs a host in a process of its own. */
function host(body, shellFirst = ':') {
  const script = `
    import { createAgent } from 'turnwright';
    import { recordTrace } from 'turnwright/inspect';
    import { scriptedModel } from 'turnwright/testing';
    const agent = createAgent({ model: scriptedModel() });
    ${body}`;
  const args = ['-c', `${shellFirst}; exec "$0" --input-type=module`, process.execPath];
  return spawnSync('sh', args, { input: script, cwd: ROOT, encoding: 'utf8' });
}

test('a trace holds the input, each call with its arguments and verdicts, the words and the end', async () => {
  const { of } = await recorded([{ blocks: ['Going.', move(3), { call: 'move', arguments: '{"st' }] }]);
  expect(of('message')).toMatchObject([{ kind: 'input', text: 'Go.' }]);
  const [whole, marked] = of('call');
  expect(of('call').filter(({ id }) => id === whole.id)).toMatchObject([
    { name: 'move', input: '{"steps":3}' },
    { verdict: 'started' },
    { verdict: 'finished', result: 'moved 3' },
  ]);
  expect(of('call').filter(({ id }) => id === marked.id)).toMatchObject([
    { input: '{"st', marked: true },
    { verdict: 'refused', result: expect.stringContaining('Nothing was done') },
  ]);
  expect(of('words')[0]).toMatchObject({ text: 'Going.', disposition: 'published' });
  expect(of('end')).toMatchObject([{ status: 'completed', stopReason: 'end_turn', tokens: 60 }]);
});

test('a stop tells a call that was interrupted from one that never started', async () => {
  const tools = { slow: tool({ description: 'Wait.', alone: true, run: () => latch().opened }) };
  const { of } = await recorded([{ blocks: [{ call: 'slow', input: {} }, move()] }], { tools }, async (world) => {
    const turn = world.send();
    await next(turn, 'tool:started');
    turn.stop();
    await turn.result;
  });
  expect(of('call').slice(-2)).toMatchObject([
    { name: 'slow', verdict: 'interrupted' },
    { name: 'move', verdict: 'never_started' },
  ]);
});

test('long texts are cut, and neither images nor the key are written', async () => {
  const data = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
  const tools = {
    look: tool({
      description: 'Look.',
      run: () => [
        { type: 'image', mediaType: 'image/png', data },
        { type: 'text', text: 'x'.repeat(2e6) },
      ],
    }),
  };
  const echo = { status: 401, body: { error: { type: 'authentication_error', message: 'bad test-key-0123456789' } } };
  const { text, of } = await recorded([{ blocks: [{ call: 'look', input: {} }] }, echo], { tools });
  expect(of('call').at(-1).result).toMatch(
    /^\[an image: image\/png\]\nx+… \[cut by the recorder: \d+ characters in all\]$/,
  );
  expect(of('end')[0].error).toContain('401');
  expect(text.length).toBeLessThan(80_000);
  expect(text).not.toContain(data);
  expect(text).not.toContain('test-key');
});

test('a rounded number that was never streamed as text is said to be rounded', async () => {
  const respond = async (sink) => {
    sink.open({ type: 'tool_use', id: '', name: 'move', arguments: '{"steps":1234567890123456789}', whole: true });
    return { stop: 'clean', providerStop: 'tool_use' };
  };
  const model = { ...scriptedModel(), open: () => ({ respond, extend: () => true, close() {} }) };
  const { of } = await recorded([], { model, limits: { rounds: 1 } });
  expect(of('call')[0].input).toBe('{"steps":1234567890123456800} [rounded by parsing: steps]');
});

test('only its owner can read a trace, even in a file that others could', async () => {
  const [fresh, existing] = [tracePath(), tracePath()];
  writeFileSync(existing, '', { mode: 0o644 });
  for (const path of [fresh, existing]) await recordTrace([], path).close();
  expect([modeOf(fresh), modeOf(existing)]).toEqual([0o600, 0o600]);
});

test('a second recording is appended, even after a line that a crash tore', async () => {
  const { path } = await recorded([]);
  appendFileSync(path, '{"turn":"a","at":1,"type":"st');
  const agent = newAgent('successor');
  const recorder = recordTrace(agent, path);
  await agent.send('Hello.').result;
  await recorder.close();
  expect(agentsIn((await batchOf(await closing(viewTrace(path)))).records)).toEqual(['resident', 'successor']);
});

test('a file that is not a trace is refused and left as it is', () => {
  const path = tracePath();
  writeFileSync(path, '{"type":"notes"}\n');
  const mode = modeOf(path);
  expect(() => recordTrace([], path)).toThrow(/can't record to .*holds something other than a trace/);
  expect([readFileSync(path, 'utf8'), modeOf(path)]).toEqual(['{"type":"notes"}\n', mode]);
});

test('bad arguments get an error that names them', () => {
  expect(() => recordTrace([], dirname(tracePath()))).toThrow(/can't record to .*directory/);
  expect(() => recordTrace([], `${tracePath()}/deeper`)).toThrow(/can't record to .*no such file/);
  expect(() => recordTrace(newAgent())).toThrow(/recordTrace: path:/);
  expect(() => recordTrace([newAgent(), {}], tracePath())).toThrow(/agents\.1: expected an agent/);
});

test('each agent is recorded once, from when it is watched until the recorder closes', async () => {
  const [early, late, path] = [newAgent('early'), newAgent('late'), tracePath()];
  const recorder = recordTrace([early, early], path);
  await late.send('Unseen.').result;
  recorder.watch([late, early]);
  await Promise.all([early.send('One.').result, late.send('Two.').result]);
  await Promise.all([recorder.close(), recorder.close()]);
  await early.send('Unseen.').result;
  const text = readFileSync(path, 'utf8');
  expect(agentsIn(parseLines(text))).toEqual(['early', 'late']);
  const inputs = parseLines(text).flatMap((record) => (record.type === 'message' ? record.text : []));
  expect(inputs).toEqual(['One.', 'Two.']);
});

test('no more than 64 kB waits in memory, even if no timer ever runs', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const [agent, path] = [newAgent(), tracePath()];
  const recorder = recordTrace(agent, path);
  for (let count = 0; count < 30; count++) await agent.run('x'.repeat(7000));
  const written = statSync(path).size;
  await recorder.close();
  expect(statSync(path).size).toBeGreaterThan(200_000);
  expect(statSync(path).size - written).toBeLessThan(70_000);
});

test.for(['process.exit(0)', "throw new Error('crash')", ''])('a host that ends with "%s" loses no step', (ending) => {
  const path = tracePath();
  host(`recordTrace(agent, ${JSON.stringify(path)}); await agent.send('Hello.').result; ${ending}`);
  const steps = parseLines(readFileSync(path, 'utf8')).filter(({ type }) => type === 'step');
  expect(steps.at(-1)).toMatchObject({ to: 'completed', ends: 'end_turn' });
});

test('a write that fails stops the recording, is told of once, and harms no turn', () => {
  const { stdout, stderr } = host(
    `const recorder = recordTrace(agent, ${JSON.stringify(tracePath())});
    const statuses = new Set();
    for (let count = 0; count < 30; count++) statuses.add((await agent.run('x'.repeat(7000))).status);
    console.log(...statuses, await recorder.close().catch((error) => error.message));`,
    'ulimit -f 8',
  );
  expect(stdout).toMatch(/^completed recording to .* has stopped: EFBIG/);
  expect(stderr.match(/has stopped/g)).toHaveLength(1);
});

test('closing the moment that a turn ends still records its end', async () => {
  const [agent, path] = [newAgent(), tracePath()];
  const recorder = recordTrace(agent, path);
  await agent.send('Hello.').result;
  await recorder.close();
  expect(parseLines(readFileSync(path, 'utf8')).at(-1)).toMatchObject({ type: 'end', status: 'completed' });
});
