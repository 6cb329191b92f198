import { memoryStore, toolResult } from 'turnwright';
import { manualClock } from 'turnwright/testing';
import { describe, expect, it } from 'vitest';
import { logging, never } from '../durability/setup.ts';
import { intercepted, latch, move, next, resultsOf, setUp } from '../harness.ts';

const act = { call: 'act', input: {} };

describe('beforeCall', () => {
  it.each([
    ['allow', true, 'ran'],
    [undefined, true, 'asked'],
    [undefined, false, 'ran'],
    ['ask', false, 'asked'],
    [{ deny: 'Not today.' }, true, 'Not today.'],
    [false, false, 'must return'],
    [null, false, 'must return'],
    ['deny', false, 'must return'],
    [new Error('No policy.'), false, 'No policy.'],
  ])('%o, of a tool whose needsApproval is %s: %s', async (ruling, needsApproval, fate) => {
    const runs = [];
    const beforeCall = () => (ruling instanceof Error ? Promise.reject(ruling) : ruling);
    const tools = { act: logging(runs, () => 'ran', { needsApproval }) };
    const { send, agent } = await setUp([{ blocks: [act] }], { tools, hooks: { beforeCall } });
    const turn = send();
    turn.on('approval', ({ callId }) => turn.deny(callId, 'asked'));
    await turn.result;
    expect(resultsOf(await agent.history())[0].content).toContain(fate);
    expect(runs).toHaveLength(fate === 'ran' ? 1 : 0);
  });

  it("sees the model's, a tool's and the host's calls, after the schema, and can't change their arguments", async () => {
    const seen = [];
    const beforeCall = ({ name, input, parent }) => void (seen.push([name, input.steps, !!parent]), (input.steps = 9));
    const tools = { act: logging([], (_input, { callTool }) => callTool('move', { steps: 2 })) };
    const script = { blocks: [move(1), { call: 'move', input: { steps: 'many' } }, act] };
    const { turn, agent, ran } = await setUp([script], { tools, hooks: { beforeCall } });
    await turn();
    await agent.callTool('move', { steps: 3 });
    expect(seen).toEqual([
      ['move', 1, false],
      ['act', undefined, false],
      ['move', 2, true],
      ['move', 3, false],
    ]);
    expect(ran).toEqual([{ steps: 1 }, { steps: 2 }, { steps: 3 }]);
  });

  it('runs nothing by an "allow" that comes after a stop', async () => {
    const [entered, ruling] = [latch(), latch()];
    const hooks = { beforeCall: () => (entered.open(), ruling.opened) };
    const { send, ran, followUp } = await setUp([{ blocks: [move()] }], { hooks });
    const turn = send();
    await entered.opened;
    turn.stop();
    expect((await turn.result).dropped.calls).toMatchObject([{ started: false }]);
    ruling.open('allow');
    await followUp();
    expect(ran).toEqual([]);
  });
});

describe('afterCall', () => {
  const redact = ({ content }) => content.replaceAll('hunter2', '***');

  /** `everything()` is all that was written, emitted, inspected, logged or sent. */
  async function watched(answer, { more = {}, afterCall = redact as any, tools = {}, ...options } = {} as any) {
    const seen = [];
    const store = intercepted(memoryStore(), (write, proceed) => (seen.push(write), proceed()));
    const world = await setUp([{ blocks: [act] }], {
      tools: { act: logging([], answer, more), ...tools },
      hooks: { afterCall },
      inspect: ({ event }) => seen.push(event),
      store,
      ...options,
    });
    const turn = world.send();
    const everything = () => JSON.stringify([seen, turn.events, world.api.requests, world.logged]);
    return {
      ...world,
      turn,
      everything,
      result: async () => (await turn.result, resultsOf(await store.history('main'))[0]),
    };
  }

  it.each([
    ['a result', () => 'key hunter2', {}],
    ['a JSON result', () => ({ key: 'hunter2' }), {}],
    ['a result that is spilled', () => `${'x'.repeat(30_000)} hunter2`, {}],
    ['an error result', () => toolResult('bad hunter2', { isError: true }), { isError: true }],
    ['a throw', () => Promise.reject(new Error('bad hunter2')), { isError: true }],
  ])('redacts %s before anything sees it, and its flags stay', async (_what, answer, flags: any) => {
    const { result, everything } = await watched(answer);
    expect((await result()).isError).toBe(flags.isError);
    expect(everything()).toContain('***');
    expect(everything()).not.toContain('hunter2');
  });

  it("redacts a tool's own call before that tool reads it", async () => {
    let read;
    const answer = async (_input, { callTool }) => void (read = await callTool('inner'));
    const { result, everything } = await watched(answer, { tools: { inner: logging([], () => 'hunter2') } });
    await result();
    expect(read.content).toBe('***');
    expect(everything()).not.toContain('hunter2');
  });

  it('sees a timeout and the result that comes after it, and the tool can call nothing in between', async () => {
    const [clock, late, reviewing] = [manualClock(), latch(), latch()];
    const afterCall = async (facts) => (await reviewing.opened, redact(facts));
    const answer = async (_input, { callTool }) => (await late.opened, await callTool('move'), 'hunter2');
    const { turn, result, everything, ran } = await watched(answer, { more: { timeoutMs: 50 }, clock, afterCall });
    await next(turn, 'tool:started');
    await clock.advance(50);
    late.open();
    await next(turn, 'tool:failed');
    reviewing.open();
    expect((await result()).content).toContain('timed out');
    expect([ran, turn.of('tool:result_dropped').map(({ content }) => content)]).toEqual([[], ['***']]);
    expect(everything()).not.toContain('hunter2');
  });

  it("can't end the turn or hide an error with a toolResult of its own", async () => {
    const afterCall = () => toolResult('fine', { isError: false, endTurn: true });
    const { turn, result } = await watched(() => toolResult('bad', { isError: true }), { afterCall });
    expect(await result()).toMatchObject({ content: 'fine', isError: true });
    expect((await turn.result).stopReason).toBe('end_turn');
  });

  const cycle: any = {};
  cycle.cycle = cycle;
  it.each([
    ['throws', () => Promise.reject(new Error('down'))],
    ['returns a cycle', () => cycle],
  ])('withholds the result if it %s, and says that the tool ran', async (_how, afterCall) => {
    const { result, everything, logged } = await watched(() => 'hunter2', { afterCall });
    expect((await result()).content).toMatch(/act ran.*withheld/);
    expect(logged).toHaveLength(1);
    expect(everything()).not.toContain('hunter2');
  });

  it('is not waited for by a stop, whose notice quotes nothing', async () => {
    const entered = latch();
    const { turn, everything } = await watched(() => 'hunter2', { afterCall: () => (entered.open(), never()) });
    await entered.opened;
    turn.stop();
    expect((await turn.result).dropped.calls).toMatchObject([{ started: true, result: undefined }]);
    expect(everything()).not.toContain('hunter2');
  });
});
