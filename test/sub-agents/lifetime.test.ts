import { createAgent, tool } from 'turnwright';
import { manualClock, scriptedModel } from 'turnwright/testing';
import { describe, expect, it } from 'vitest';
import { journals, logging, never } from '../durability/setup.ts';
import { latch, next } from '../harness.ts';
import { call, delegate, family, says } from './family.ts';

const deployThenPay = [says(call('deploy')), says(call('pay')), says('Paid.')];
const namesIn = async (store) => (await store.conversations()).map(({ name }) => name);

/** A child's tool that runs until it is let go. */
function slowTool() {
  const [entered, released] = [latch(), latch()];
  const slow = logging([], (_input, { signal }) => (entered.open(signal), released.opened));
  return { child: { tools: { slow } }, entered: entered.opened as Promise<any>, release: released.open };
}

async function parked(scripts = deployThenPay, options = {}) {
  const world = await family(scripts, options);
  const turn = world.send();
  const { approvals }: any = await next(turn, 'waiting');
  await world.agent.close();
  expect((await turn.result).stopReason).toBe('parked');
  return { ...world, approval: approvals[0] };
}

describe("a sub-agent's approval", () => {
  it("parks its parent's turn, and is decided elsewhere with no call or token repeated", async () => {
    const { approval, reopen, runs, results, childApi } = await parked();
    const active = await reopen().active();
    expect(await active.approvals()).toEqual([approval]);
    expect(await active.approve(approval.callId)).toBe(true);
    const { usage } = await active.result;
    const [{ toolUseId, content }] = await results();
    expect([approval.name, approval.parent, content]).toEqual(['pay', toolUseId, 'Paid.']);
    expect([runs.length, childApi.requests.length, usage.inputTokens]).toEqual([2, 3, 50]);
  });

  it.each(['preparing', 'tool:started', 'child', 'approval'])('outlives a resume that is closed at %s', async (at) => {
    const { approval, reopen } = await parked();
    const agent = reopen();
    const turn = await agent.resume();
    if (at !== 'preparing') await next(turn, at);
    await agent.close();
    expect(await (await reopen().active()).approvals()).toEqual([approval]);
  });

  it("uses up neither the call's time nor the turn's", async () => {
    const clock = manualClock();
    const options = { parent: { clock, limits: { timeMs: 1000 } }, asTool: { timeoutMs: 3_600_000 } };
    const { send, results } = await family(deployThenPay, options);
    const turn = send();
    const { approvals }: any = await next(turn, 'waiting');
    await clock.advance(3 * 86_400_000);
    turn.approve(approvals[0].callId);
    expect([(await turn.result).stopReason, (await results())[0].content]).toEqual(['end_turn', 'Paid.']);
  });

  it("is taken off the parent's turn when the child's own listener decides it", async () => {
    const { child, entered, release } = slowTool();
    const world = await family([says(call('pay')), says(call('slow'))], { child });
    const turn = world.send();
    const { turn: childTurn }: any = await next(turn, 'child');
    await next(turn, 'waiting');
    childTurn.deny(childTurn.approvals()[0].callId);
    expect(turn.approvals()).toEqual([]);
    await entered;
    expect(await (await world.agent.active()).approvals()).toEqual([]);
    release();
    await turn.result;
  });

  it('can be decided when a tool made the call', async () => {
    const relay = logging([], (_input, { callTool }) => callTool('child', { task: 'Do it.' }));
    const { send, runs } = await family(deployThenPay, { parent: { tools: { relay } }, first: [call('relay')] });
    const turn = send();
    const { approvals, canPark }: any = await next(turn, 'waiting');
    expect([canPark, turn.approve(approvals[0].callId)]).toEqual([false, true]);
    await turn.result;
    expect(runs).toHaveLength(2);
  });

  it("goes to its own child among parallel ones, and a grandchild's answer passes its hook before any journal", async () => {
    const locate = tool({ description: 'Ask the browser.', external: true });
    const model = scriptedModel([], {
      otherwise: ({ messages }) =>
        says(messages.length > 1 ? (messages.at(-1).content[0] as any).content : call('locate')),
    });
    const hooks = { afterCall: ({ content }) => content.replace('hunter2', '***') };
    const grandchild = createAgent({ model, tools: { locate }, hooks }).asTool({ description: 'Look.' });
    const asks = says(call('grandchild', { task: 'One.' }), call('grandchild', { task: 'Two.' }));
    const { reopen, store, childApi } = await parked([asks], { child: { tools: { grandchild } } });
    const agent = reopen();
    const active = await agent.active();
    const journaled = async () =>
      JSON.stringify(await Promise.all((await namesIn(store)).map((name) => store.peek(name))));
    for (const [index, { callId }] of (await active.approvals()).entries()) {
      expect(await active.answer(callId, `${index} hunter2`)).toBe(true);
      expect(await journaled()).not.toContain('hunter2');
    }
    await active.result;
    expect(JSON.stringify(childApi.requests.at(-1).body)).toMatch(/0 \*\*\*.*1 \*\*\*|1 \*\*\*.*0 \*\*\*/);
  });

  it("is given up by a new message, and the child is nobody else's to resume", async () => {
    const { recover, results, runs, store, reopen } = await parked();
    await recover('send');
    const conversation = (await namesIn(store)).find((name) => name !== 'main');
    expect(await reopen({ conversation }).resume()).toBeUndefined();
    expect([runs.length, (await results())[0].content]).toEqual([1, expect.stringContaining('may have taken effect')]);
  });
});

describe('a running sub-agent', () => {
  it('is reached by a stop, and has stored its end by the time its parent has', async () => {
    const { child, entered } = slowTool();
    const { send, store, followUp } = await family([says(call('slow'))], { child });
    const turn = send();
    const signal = await entered;
    turn.stop();
    expect(signal.aborted).toBe(true);
    expect((await turn.result).usage.inputTokens).toBe(20);
    for (const name of await namesIn(store)) expect((await store.peek(name)).journal).toEqual([]);
    await followUp();
  });

  it('finishes its tool in a deploy, begins nothing more, and is resumed', async () => {
    const { child, entered, release } = slowTool();
    const { send, agent, recover, childApi, results } = await family([says(call('slow')), says('Over.')], { child });
    const turn = send();
    await entered;
    const closed = agent.close({ park: true });
    release('slow result');
    await closed;
    expect([(await turn.result).stopReason, childApi.requests.length]).toEqual(['parked', 1]);
    await recover('resume');
    expect(JSON.stringify(childApi.requests[1].body)).toContain('slow result');
    expect((await results())[0].content).toBe('Over.');
  });

  it('makes no request if the deploy came as its call was starting', async () => {
    const { send, agent, intercept, recover, childApi, results } = await family([says('Over.')]);
    intercept((write, proceed) => (journals('started')(write) && void agent.close({ park: true }), proceed()));
    expect([(await send().result).stopReason, childApi.requests]).toEqual(['parked', []]);
    await recover('resume');
    expect((await results())[0].content).toBe('Over.');
  });

  it('starts no call once its parent has been taken over', async () => {
    const { child, entered, release } = slowTool();
    const { send, store, runs } = await family([says(call('slow')), says(call('deploy'))], { child });
    const turn = send();
    await entered;
    await store.claim('main');
    release();
    expect([(await turn.result).stopReason, runs]).toEqual(['superseded', []]);
  });

  it("gives an error, and doesn't wait for ever, if it died between its last two writes", async () => {
    const { send, crashAt, recover, results } = await family([says(call('deploy'))], {
      child: { hooks: { beforeRequest: ({ round }) => (round > 0 ? Promise.reject(new Error('down')) : {}) } },
    });
    const crashed = crashAt('before', ({ state }) => state?.lastTurn);
    send();
    await crashed;
    await recover('resume');
    expect((await results())[0]).toMatchObject({ isError: true, content: expect.stringContaining('- deploy') });
  });
});

describe("a sub-agent's conversation", () => {
  it("is deleted with its parent's, and so is its own child's", async () => {
    const grandchild = createAgent({ model: scriptedModel() }).asTool({ description: 'Look.' });
    const scripts = [says(call('grandchild', { task: 'Look.' }))];
    const { turn, agent, store } = await family(scripts, { child: { tools: { grandchild } }, first: [delegate] });
    await turn();
    expect(await namesIn(store)).toHaveLength(3);
    await agent.delete();
    expect(await namesIn(store)).toEqual([]);
  });

  it('stays deleted if it was running', async () => {
    const child = { tools: { slow: logging([], () => (entered.open(), never())) } };
    const entered = latch();
    const { send, agent, store } = await family([says(call('slow'))], { child });
    const turn = send();
    await entered.opened;
    await agent.delete();
    await turn.result;
    expect(await namesIn(store)).toEqual([]);
  });

  it('is not kept when the host makes the call, in which approvals are denied', async () => {
    const { agent, store, runs } = await family(deployThenPay);
    expect(await agent.callTool('child', { task: 'Do it.' })).toMatchObject({ content: 'Paid.' });
    expect([await namesIn(store), runs.length]).toEqual([[], 1]);
  });
});
