import { skipReply, tool } from 'turnwright';
import { expect, test } from 'vitest';
import { next, resultsOf } from '../harness.ts';
import { held, script, withCode } from './scripts.ts';

test("a script's calls are the turn's own events, and only its output reaches the model", async () => {
  const code = `
    const moves = await Promise.all([1, 2].map((steps) => tools.move({ steps })));
    console.log('made', moves.length, { last: new Set([moves[1]]) });
    return 'naïve \\0 😀';`;
  const host = await withCode([{ blocks: [script(code, { id: 'outer' })] }]);
  const turn = await host.turn();
  expect(host.ran).toEqual([{ steps: 1 }, { steps: 2 }]);
  expect(turn.of('tool:completed').map(({ name, parent }) => [name, parent])).toEqual([
    ['move', 'outer'],
    ['move', 'outer'],
    ['code_execution', undefined],
  ]);
  const results = resultsOf(await host.agent.history());
  expect(results.map(({ content }) => content)).toEqual(['made 2 {"last":["moved 2"]}\nnaïve \0 😀']);
  expect(JSON.stringify(await host.followUp())).not.toContain('moved 1');
});

test('a script has no way out but the tools, and keeps nothing for the next', async () => {
  const { run } = await withCode([]);
  const names = ['process', 'require', 'fetch', 'setTimeout', 'std', 'os', 'WebAssembly', 'kept'];
  await run('globalThis.kept = 1');
  const { content } = await run(`
    const world = tools.move.constructor('return this')();
    return ${JSON.stringify(names)}.filter((name) => name in world);`);
  expect(content).toBe('[]');
  expect((await run('await import("node:fs")')).content).toContain('could not load module');
});

test.each([
  ['tools.secret()', "isn't permitted"],
  ['tools.move({ steps: "three" })', 'its schema rejects'],
  ['tools.move({ pth: "/" })', 'did you mean path?'],
  ['tools.move([3])', 'gave an array'],
  ['tools.move({ steps: 2 ** 60 })', 'too large to hold exactly'],
  ['tools.move({ steps: 0 / 0 })', "steps can't be sent as JSON: NaN"],
  ['tools.move({ path: new Date("soon") })', "path can't be sent as JSON: Invalid Date"],
  ['tools.move(Promise.resolve({ steps: 1 }))', "the input can't be sent as JSON: Promise"],
  ['tools.move(new Map([["steps", 1]]))', "the input can't be sent as JSON: Map"],
  ['tools.move({}, { steps: 1 })', 'one object of arguments'],
])('%s runs nothing, and throws in the script', async (call, reason) => {
  const secret = tool({ description: 'Secret.', run: () => host.ran.push('secret') });
  const host = await withCode([], { tools: { secret }, allowedTools: ['code_execution', 'move'] });
  const { content, isError } = await host.run(`try { await ${call} } catch (error) { return error.message }`);
  expect(content).toContain(reason);
  expect([isError, host.ran]).toEqual([false, []]);
});

test('a script that fails reports its error, its line, its output and each call that it made', async () => {
  const { run } = await withCode([]);
  const code = `for (const steps of [1, 2]) await tools.move({ steps });
    await tools.mov().catch((error) => console.log(error.refused));
    null.west;`;
  expect(await run(code)).toMatchObject({
    isError: true,
    content: `[The script threw "TypeError: cannot read property 'west' of null (line 3)". Its calls, in order: move ×2 finished; mov refused.]\ntrue`,
  });
  expect((await run('await tools.move();\nlet =;')).content).toMatch(/^\[The script threw "SyntaxError.*line 2\)"\.]$/);
  expect((await run('await new Promise(() => {})')).content).toContain('nothing could settle');
});

test('a call that was not awaited still finishes, and its failure is not hidden', async () => {
  const host = await withCode([]);
  const { content } = await host.run('tools.move({ steps: 1 }).then(() => tools.mov()); return "done"');
  expect(content).toMatch(/Its calls, in order: move finished; mov refused\.\]\ndone$/);
});

test.each([
  ['marked', { blocks: ['Here goes.', { call: 'code_execution', arguments: '{"code":"await tools.move()"' }] }],
  ['cut off', { blocks: ['Here goes.', script('await tools.move()')], stop: 'max_tokens' }],
])('a call that is %s starts no script, and the words beside it go out', async (_, response) => {
  const host = await withCode([response]);
  const turn = await host.turn();
  expect([host.ran, turn.of('tool:started')]).toEqual([[], []]);
  expect(turn.of('speech')[0].text).toBe('Here goes.');
});

test('the words beside a script wait for it, and stay private if it skips the reply', async () => {
  const blocks = ['Not for them.', script('await tools.skip_reply()')];
  const turn = await (await withCode([{ blocks }], { tools: { skip_reply: skipReply() } })).turn();
  expect(turn.stopReason).toBe('tool_ended');
  expect(turn.of('speech')).toEqual([]);
  expect(turn.of('thought')).toMatchObject([{ text: 'Not for them.', disposition: 'private' }]);
});

test("a script's call waits for approval, and a denial is thrown to it", async () => {
  const { wait } = held();
  const blocks = [script('await tools.wait().catch((error) => console.log(error.message))')];
  const host = await withCode([{ blocks }], { tools: { wait: { ...wait, needsApproval: true } } });
  const turn = host.send();
  turn.deny((await next(turn, 'approval')).callId, 'Not today.');
  await turn.result;
  expect(resultsOf(await host.agent.history())[0].content).toContain('was denied approval: "Not today."');
});

test('what a script shows is never an empty object in place of its content', async () => {
  const { run } = await withCode([]);
  expect((await run('return { keys: new Map([[1, 2]]).keys() }')).content).toBe('{"keys":"[object Map Iterator]"}');
});

test("the model is told when code that wasn't awaited may have failed unseen", async () => {
  const { run } = await withCode([]);
  const main = 'async function main() { await tools.move(); null.west }';
  expect((await run(`${main}; main()`)).content).toContain('returned before its calls ended');
  expect((await run(`${main}; await main()`)).content).toContain('threw');
});
