import { once } from 'node:events';
import { tool } from 'turnwright';
import { codeExecution } from 'turnwright/code';
import { manualClock } from 'turnwright/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { next, resultsOf } from '../harness.ts';
import { FOREVER, held, script, withCode } from './scripts.ts';

const guarded = tool({ description: 'Guarded.', needsApproval: true, run: () => 'allowed' });

test.each([
  ['for (;;) {}', { timeMs: 50 }, '50 ms of running time'],
  ['for (;;) await 0', { timeMs: 50 }, '50 ms of running time'],
  ['/(a+)+$/.test("a".repeat(60) + "b")', { timeMs: 50 }, '50 ms of running time'],
  ['const all = []; for (;;) try { all.push(new ArrayBuffer(1e6)) } catch {}', { memoryMb: 16 }, '16 MB of memory'],
  ['for (;;) tools.move()', { calls: 0 }, '0 tool calls'],
  ['tools.move({ path: "x".repeat(17e6) })', { memoryMb: 256 }, '16000000 characters of tool arguments'],
  ['tools.move({ path: Array(250_000).fill(1) })', {}, "250000 values in one call's arguments"],
])('%s is ended at its limit', async (code, limits, limit) => {
  const { run } = await withCode([], { limits });
  expect(await run(code)).toMatchObject({ isError: true, content: `[The script was ended at its limit of ${limit}.]` });
});

test('what is inside a string counts as one value', async () => {
  const { run } = await withCode([]);
  expect((await run(`return tools.move({ steps: 1, path: '",'.repeat(600_000) })`)).content).toBe('moved 1');
});

test('memory that a script has let go of can be used again', async () => {
  const { run } = await withCode([], { limits: { memoryMb: 32 } });
  expect((await run('for (let i = 0; i < 20; i++) new ArrayBuffer(1e7); return "fine"')).content).toBe('fine');
});

test('exactly as many calls run as are allowed', async () => {
  const host = await withCode([], { limits: { calls: 3 } });
  expect((await host.run('for (;;) await tools.move()')).content).toContain('in order: move ×3 finished.');
  expect(host.ran).toHaveLength(3);
});

test.each(['(function dive() { dive() })()', 'JSON.parse("[".repeat(1e6))'])(
  '%s overflows only its own stack',
  async (code) => {
    const { run } = await withCode([]);
    expect((await run(code)).content).toMatch(/^\[The script threw "\w+: stack overflow/);
  },
);

test('output past the limit is dropped, and the script goes on', async () => {
  const host = await withCode([], { limits: { outputCharacters: 8 } });
  const { content, isError } = await host.run('for (let i = 0; i < 99; i++) console.log("line"); await tools.move()');
  expect([content, isError]).toEqual(['[Its output was cut at 8 characters.]\nline\nlin', false]);
  expect(host.ran).toHaveLength(1);
});

test('a busy script holds up no other agent, and a stop ends its thread and its calls', async () => {
  const { wait, started } = held();
  const host = await withCode([{ blocks: [script('tools.wait(); for (;;) {}')] }], {
    tools: { wait },
  });
  const born = once(process, 'worker');
  const turn = host.send();
  const [[thread], signal] = await Promise.all([born, started]);
  await host.followUp(host.another());
  turn.stop();
  await once(thread, 'exit');
  expect([(await turn.result).status, signal.aborted]).toEqual(['stopped', true]);
  await host.followUp();
});

describe('while a call awaits approval', () => {
  /** The script's timer fires only when the test says, so it can't run out before the call is made. */
  async function awaiting(code, timeMs) {
    const options = { limits: { timeMs }, tools: { guarded }, clock: manualClock() };
    const host = await withCode([{ blocks: [script(code)] }], options);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const turn = host.send();
    const { callId } = await next(turn, 'approval');
    const output = async () => (await turn.result, resultsOf(await host.agent.history())[0].content);
    return { turn, callId, output };
  }

  test("waiting doesn't use up a script's time", async () => {
    const { turn, callId, output } = await awaiting('return tools.guarded()', 60_000);
    vi.advanceTimersByTime(600_000);
    turn.approve(callId);
    expect(await output()).toBe('allowed');
  });

  test('a loop does, and that call then never runs', async () => {
    const { turn, output } = await awaiting('console.log("asking"); tools.guarded(); for (;;) {}', 50);
    const ticking = setInterval(() => vi.advanceTimersByTime(50), 10);
    const started = [];
    turn.on('tool:started', ({ name }) => started.push(name));
    await next(turn, 'tool:failed').finally(() => clearInterval(ticking));
    expect(await output()).toMatch(/running time\. .*guarded cut short.*\nasking$/);
    expect(started).toEqual([]);
  });
});

test('results are let go of, but together may be no larger than its memory', async () => {
  const big = tool({ description: 'Big.', run: () => 'x'.repeat(1e6) });
  const { run } = await withCode([], { limits: { memoryMb: 16, calls: 30 }, tools: { big } });
  expect((await run('for (;;) await tools.big()')).content).toBe(
    '[The script was ended at its limit of 16000000 characters of tool results. Its calls, in order: big ×17 finished.]',
  );
});

test('only so many scripts run at once, whichever agents they belong to', async () => {
  const { wait, started, finish } = held();
  const [first, second] = [
    await withCode([], { tools: { wait } }),
    await withCode([], { limits: { scriptsAtOnce: 1 } }),
  ];
  const waiting = first.run('await tools.wait()');
  await started;
  expect(await second.run('await tools.move()')).toMatchObject({
    isError: true,
    content: expect.stringMatching(/^Nothing was done: .*limit of 1\b/),
  });
  finish();
  await waiting;
  await second.run('await tools.move()');
  expect(second.ran).toHaveLength(1);
});

test.each(['code_execution', 'roomy', 'relay'])('a script cannot start another through %s', async (name) => {
  const relay = tool({
    description: 'Relay.',
    input: { type: 'object' },
    run: async (input, { callTool }) => (await callTool('code_execution', input)).content,
  });
  const code = `return tools.${name}({ code: 'await tools.move()' })`;
  const host = await withCode([{ blocks: [script(code)] }], { tools: { relay, roomy: codeExecution(FOREVER) } });
  await host.turn();
  const results = [...resultsOf(await host.agent.history()), await host.run(code)];
  for (const { content } of results) expect(content).toContain("a script can't start another script");
  expect([results.length, host.ran]).toEqual([2, []]);
});

test('a wrong limit is refused by name', () => {
  expect(() => codeExecution({ memoryMb: 1 })).toThrow('codeExecution: memoryMb: ');
  expect(() => codeExecution({ timeout: 1 })).toThrow('timeout');
});
