import { tool } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { inputsOf, inState, kindsOf, latch, move, next, noticesOf, resultsOf, watch } from '../harness.ts';
import { journals, logging, never, onDisk, turnsOf } from './setup.ts';

const pay = (cents = 500, id = 'pay_1') => ({ call: 'pay', input: { cents }, id });

async function withPayments(scripts, { pay: more = {}, tools = {}, ...options } = {}) {
  const paid = [];
  const payTool = (overrides) =>
    tool({
      description: 'Pay.',
      input: z.object({ cents: z.number(), currency: z.string().default('EUR') }),
      needsApproval: true,
      run: (input) => (paid.push(input), 'paid'),
      ...overrides,
    });
  const world = await onDisk(scripts, { tools: { pay: payTool(more), ...tools }, ...options });
  return {
    ...world,
    paid,
    payTool,
    /** Sends a message, and resolves once a call waits. */
    ask: async () => {
      const turn = world.send();
      return { turn, approval: await next(turn, 'approval') };
    },
  };
}

const statuses = (turn) => turn.getSnapshot().context.round.calls.map(({ name, status }) => `${name} ${status}`);

describe('a call that needs approval', () => {
  test('waits, in the snapshot too, while the other calls of its round go on', async () => {
    const { send, paid, history } = await withPayments([{ blocks: [pay(), move()] }]);
    const turn = send();
    await Promise.all([next(turn, 'approval'), next(turn, 'tool:completed')]);
    expect(statuses(turn)).toEqual(['pay awaiting_approval', 'move finished']);
    expect(turn.approvals()).toEqual([{ callId: 'pay_1', name: 'pay', input: { cents: 500, currency: 'EUR' } }]);
    expect(paid).toEqual([]);
    expect(turn.approve('pay_1')).toBe(true);
    await turn.result;
    expect(resultsOf(await history()).map(({ content }) => content)).toEqual(['paid', 'moved 3']);
  });

  test('runs exactly the input that was shown, whatever is done to the copy', async () => {
    let serial = 0;
    const input = z.object({ cents: z.number(), reference: z.number().default(() => ++serial) });
    const { ask, paid } = await withPayments([{ blocks: [pay()] }], { pay: { input } });
    const { turn, approval } = await ask();
    const shown = { ...approval.input };
    approval.input.cents = turn.approvals()[0].input.cents = 1;
    turn.approve(approval.callId);
    await turn.result;
    expect(paid).toEqual([shown]);
  });

  test('is refused with the reason when denied', async () => {
    const { ask, paid, history, followUp } = await withPayments([{ blocks: [pay()] }]);
    const { turn } = await ask();
    expect(turn.deny('pay_1', 'Too dear.')).toBe(true);
    expect(await turn.result).toMatchObject({ status: 'completed', rounds: 2 });
    expect(resultsOf(await history())).toMatchObject([
      { refused: true, content: 'Nothing was done: pay was denied approval: "Too dear."' },
    ]);
    expect([paid, turn.of('tool:started'), turn.of('tool:failed').length]).toEqual([[], [], 1]);
    await followUp();
  });

  test('is not put up for approval if the gate refuses it anyway', async () => {
    const { turn } = await withPayments([{ blocks: [pay('many')] }]);
    expect((await turn()).of('approval')).toEqual([]);
  });

  test('is dropped by a stop, and can no longer be approved', async () => {
    const { ask, paid, history, reopen } = await withPayments([{ blocks: [pay()] }]);
    const { turn } = await ask();
    turn.stop();
    expect([turn.approve('pay_1'), turn.approvals()]).toEqual([false, []]);
    await turn.result;
    expect(noticesOf(await history())).toEqual([expect.stringMatching(/pay with .*: never started/)]);
    expect([paid, await reopen().resume()]).toEqual([[], undefined]);
  });
});

describe('needsApproval as a function', () => {
  test('is asked about each validated input', async () => {
    const seen = [];
    const needsApproval = async (input) => (seen.push({ ...input }), input.cents > 100);
    const { send, paid } = await withPayments([{ blocks: [pay(5, 'small'), pay(500, 'large')] }], {
      pay: { needsApproval },
    });
    const turn = send();
    turn.on('approval', ({ callId }) => turn.deny(callId));
    await turn.result;
    expect(seen).toEqual([5, 500].map((cents) => ({ cents, currency: 'EUR' })));
    expect(turn.of('approval')).toMatchObject([{ callId: 'large' }]);
    expect(paid).toMatchObject([{ cents: 5 }]);
  });

  test('refuses the call if it throws', async () => {
    const needsApproval = () => Promise.reject(new Error('no policy server'));
    const { turn, paid, history } = await withPayments([{ blocks: [pay()] }], { pay: { needsApproval } });
    await turn();
    expect(resultsOf(await history())).toMatchObject([{ refused: true, content: expect.stringContaining('policy') }]);
    expect(paid).toEqual([]);
  });
});

test.each(['approve', 'deny'])('%s() returns false and does nothing unless the call is waiting', async (first) => {
  const { send, paid } = await withPayments([{ blocks: [pay(), move(3, { id: 'move_1' })] }]);
  const turn = send();
  const answers = (id) => [turn.approve(id), turn.deny(id)];
  expect(answers('pay_1')).toEqual([false, false]);
  await next(turn, 'approval');
  expect(['unknown', 'move_1', '__proto__', undefined].flatMap(answers)).not.toContain(true);
  expect(turn[first]('pay_1')).toBe(true);
  expect(answers('pay_1')).toEqual([false, false]);
  await turn.result;
  expect(answers('pay_1')).toEqual([false, false]);
  expect(paid).toHaveLength(first === 'approve' ? 1 : 0);
});

describe('a call that a tool makes', () => {
  const shop = (more = {}) =>
    logging([], async (_input, { callTool }) => (await callTool('pay', { cents: 7 })).content, more);
  const script = [{ blocks: [{ call: 'shop', id: 'shop_1' }] }];

  test.each([
    ['approve', 'paid'],
    ['deny', 'Nothing was done: pay was denied approval.'],
  ])('waits too, and its caller gets the outcome of %s()', async (answer, content) => {
    const { ask, history } = await withPayments(script, { tools: { shop: shop() } });
    const { turn, approval } = await ask();
    expect(approval).toMatchObject({ name: 'pay', parent: 'shop_1', input: { cents: 7 } });
    turn[answer](approval.callId);
    await turn.result;
    expect(resultsOf(await history())).toMatchObject([{ content }]);
  });

  test('cannot be approved after a crash, since its caller is gone', async () => {
    const { ask, crash, reopen, paid, history } = await withPayments(script, { tools: { shop: shop() } });
    const { approval } = await ask();
    await crash();
    const turn = await reopen().resume();
    expect([turn.approvals(), turn.approve(approval.callId)]).toEqual([[], false]);
    await turn.result;
    expect(resultsOf(await history())).toMatchObject([{ content: expect.stringContaining('the process died') }]);
    expect(paid).toEqual([]);
  });

  test("waits outside the turn's time limit, its own and its caller's", async () => {
    let now = 0;
    const timers = new Set();
    const clock = {
      now: () => now,
      after(ms, callback) {
        const timer = { at: now + ms, callback };
        timers.add(timer);
        return () => timers.delete(timer);
      },
    };
    const { ask, history } = await withPayments(script, {
      pay: { timeoutMs: 1000 },
      tools: { shop: shop({ timeoutMs: 1000 }) },
      limits: { timeMs: 1000 },
      clock,
    });
    const { turn, approval } = await ask();
    now += 3 * 86_400_000;
    for (const timer of Array.from(timers)) if (timer.at <= now && timers.delete(timer)) timer.callback();
    turn.approve(approval.callId);
    expect(await turn.result).toMatchObject({ stopReason: 'end_turn' });
    expect(resultsOf(await history())).toMatchObject([{ content: 'paid' }]);
  });
});

describe.each(['close', 'crash'])('a call that was waiting at a %s', (end) => {
  async function left(meanwhile = (_turn, _agent) => {}) {
    const world = await withPayments([{ blocks: [move(), pay()] }]);
    const turn = world.send();
    const settled = latch();
    world.intercept(async (write, proceed) => (await proceed(), journals('settled')(write) && settled.open()));
    turn.on('tool:started', () => meanwhile(turn, world.agent));
    await Promise.all([next(turn, 'approval'), settled.opened]);
    await new Promise(setImmediate);
    await (end === 'close' ? world.agent.close() : world.crash());
    return world;
  }

  test('is put up again by resume(), and runs once approved', async () => {
    const { reopen, paid, ran, history, followUp } = await left();
    const agent = reopen();
    const turn = await agent.resume();
    expect(await next(turn, 'approval')).toMatchObject({ callId: 'pay_1', input: { cents: 500 } });
    expect([statuses(turn), paid]).toEqual([['move finished', 'pay awaiting_approval'], []]);
    turn.approve('pay_1');
    await turn.result;
    expect(resultsOf(await history()).map(({ content }) => content)).toEqual(['moved 3', 'paid']);
    expect([ran.length, paid.length]).toEqual([1, 1]);
    await followUp(agent);
  });

  test.each([
    ['approve', 'paid'],
    ['deny', 'Nothing was done: pay was denied approval.'],
  ])('takes %s() straight after resume()', async (answer, content) => {
    const { reopen, history } = await left();
    const turn = watch(await reopen().resume());
    expect(turn.approvals()).toMatchObject([{ callId: 'pay_1' }]);
    expect([turn[answer]('pay_1'), turn[answer]('pay_1')]).toEqual([true, false]);
    await turn.result;
    expect(resultsOf(await history())[1]).toMatchObject({ content });
    expect(turn.of('approval')).toEqual([]);
  });

  test('is refused by send()', async () => {
    const { recover, paid, history, followUp } = await left();
    const { agent, of } = await recover('send');
    expect(resultsOf(await history())).toMatchObject([{ content: 'moved 3' }, { refused: true }]);
    expect([paid, of('approval')]).toEqual([[], []]);
    await followUp(agent);
  });

  test('keeps the messages that waited behind it', async () => {
    const { reopen, history } = await left((turn, agent) => (turn.steer('West!'), agent.send('Second.')));
    expect(kindsOf(await history())).toEqual(['input']);
    const agent = reopen();
    const both = turnsOf(agent, 2);
    (await agent.resume()).approve('pay_1');
    await both;
    expect(inputsOf(await history())).toEqual(['Go.', 'West!', 'Second.']);
  });
});

describe('a parked turn', () => {
  async function parked() {
    const world = await withPayments([{ blocks: [pay()] }]);
    const { turn } = await world.ask();
    const queued = world.send('Second.');
    await world.agent.close();
    return { ...world, results: await Promise.all([turn.result, queued.result]) };
  }

  test('ends as parked, with the turns behind it, and writes no notice', async () => {
    const { results, history } = await parked();
    expect(results).toMatchObject(Array(2).fill({ status: 'stopped', stopReason: 'parked' }));
    expect(kindsOf(await history())).toEqual(['input']);
  });

  test.each(['at once', 'preparing', 'streaming', 'waiting_for_tools'])(
    'is parked again by a close() that follows resume(): %s',
    async (when) => {
      const { reopen, history } = await parked();
      const agent = reopen();
      const turn = await agent.resume();
      if (when === 'at once') void agent.close();
      else inState(turn, when, () => agent.close());
      expect(await turn.result).toMatchObject({ stopReason: 'parked' });
      expect(kindsOf(await history())).toEqual(['input']);
      const last = reopen();
      expect((await last.resume()).approvals()).toHaveLength(1);
      await last.close();
    },
  );

  test('still waits if the tool no longer asks for approval', async () => {
    const { reopen, payTool, paid } = await parked();
    const agent = reopen({ tools: { pay: payTool({ needsApproval: false }) } });
    await next(await agent.resume(), 'approval');
    expect(paid).toEqual([]);
    await agent.close();
  });

  test('does not run an input that a new schema has changed since it was shown', async () => {
    const { reopen, payTool, paid, history } = await parked();
    const input = z.object({ cents: z.number(), currency: z.string().default('BTC') });
    const agent = reopen({ tools: { pay: payTool({ input }) } });
    const both = turnsOf(agent, 2);
    (await agent.resume()).approve('pay_1');
    await both;
    expect(resultsOf(await history())).toMatchObject([
      { content: expect.stringContaining('no longer what was shown') },
    ]);
    expect(paid).toEqual([]);
  });

  test.each(['resume', 'send'])('remembers a denial that was all that a process did, under %s()', async (how) => {
    const { reopen, recover, history } = await parked();
    const agent = reopen();
    (await agent.resume()).deny('pay_1', 'Too dear.');
    await agent.close();
    await (await recover(how)).agent.close();
    expect(resultsOf(await history())).toMatchObject([{ content: expect.stringContaining('Too dear.') }]);
  });
});

test('close() stops a turn in which another call is still running', async () => {
  const { send, agent, history } = await withPayments([{ blocks: [pay(), { call: 'hang' }] }], {
    tools: { hang: logging([], never) },
  });
  const turn = send();
  await Promise.all([next(turn, 'approval'), next(turn, 'tool:started')]);
  await agent.close();
  expect(await turn.result).toMatchObject({ stopReason: 'stopped' });
  expect(noticesOf(await history())).toEqual([expect.stringMatching(/never started.*may have taken effect/s)]);
});
