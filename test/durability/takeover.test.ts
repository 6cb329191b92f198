import { describe, expect, test } from 'vitest';
import { inputsOf, inState, kindsOf, latch, move, next, noticesOf, resultsOf } from '../harness.ts';
import { logging, onDisk as onAnyDisk, recordingChannels, turnsOf } from './setup.ts';

const SUPERSEDED = { status: 'failed', stopReason: 'superseded', error: { name: 'SupersededError' } };

/** With no line, nothing tells a live owner from a dead one. That is also how a frozen owner looks with one. */
describe.each([
  ['resume() on a store with no line', 'resume', false],
  ['send() on a store with no line', 'send', false],
  ["ifBusy: 'takeOver'", 'takeOver', true],
])('a turn that %s takes over', (_name, how, line) => {
  const onDisk = (scripts, options?) => onAnyDisk(scripts, { ...options, line });

  test.each(['streaming', 'waiting_for_tools', 'boundary.ready', 'boundary.committing', 'resuming'])(
    'in %s ends as superseded, and stores and starts nothing more',
    async (state) => {
      const { send, recover, intercept, ran, history, followUp } = await onDisk([{ blocks: [move()] }]);
      const old = send();
      let taken: Promise<any> | undefined;
      const landed = [];
      inState(old, state, () => {
        intercept(async (write, proceed) => {
          await (taken ??= recover(how));
          await proceed();
          landed.push(write);
        });
      });
      expect(await old.result).toMatchObject(SUPERSEDED);
      const { agent, status } = await taken;
      expect([status, landed]).toEqual(['completed', []]);
      expect(ran).toHaveLength(['streaming', 'waiting_for_tools'].includes(state) ? 0 : 1);
      expect(resultsOf(await history())).toHaveLength(ran.length);
      expect(noticesOf(await history())).toEqual([]);
      await followUp(agent);
    },
  );

  test('between building a large result and storing it has the round stored once, whole', async () => {
    const runs = [];
    const { send, recover, intercept, history, store } = await onDisk([{ blocks: [{ call: 'dump', id: 'dump_1' }] }], {
      tools: { dump: logging(runs, () => 'x'.repeat(30_000)) },
    });
    intercept(async (write, proceed) => {
      await proceed();
      if (write.attachments) await recover(how);
    });
    expect(await send().result).toMatchObject(SUPERSEDED);
    expect(resultsOf(await history())).toMatchObject([{ content: expect.stringContaining('of 30000 are shown') }]);
    expect([runs.length, (await store.attachment('main', 'result:dump_1')).length]).toEqual([1, 30_000]);
  });

  test('while a call runs never starts the next one, and its late result stays out of history', async () => {
    const held = latch();
    const { send, recover, ran, history } = await onDisk([{ blocks: [{ call: 'slow' }, move()] }], {
      tools: { slow: logging([], () => held.opened, { alone: true }) },
    });
    const old = send();
    await next(old, 'tool:started');
    await recover(how);
    held.open('too late');
    expect(await old.result).toMatchObject(SUPERSEDED);
    expect([old.of('tool:started').length, ran.length]).toEqual([1, how === 'resume' ? 1 : 0]);
    expect(JSON.stringify(await history())).not.toContain('too late');
  });

  test('posts nothing more', async () => {
    const held = latch();
    const { posts, channels } = recordingChannels();
    const asked = latch();
    const { send, recover } = await onDisk([() => (asked.open(), held.opened)], { speech: { channels } });
    const old = send('Go.', { channel: 'general' });
    await asked.opened;
    await recover(how);
    held.open({ blocks: ['From the old turn.'] });
    expect(await old.result).toMatchObject({ ...SUPERSEDED, speech: '' });
    expect(posts).not.toContain('From the old turn.');
  });
});

describe('with a call waiting for approval, on a store with no line', () => {
  async function waiting() {
    const runs = [];
    const world = await onAnyDisk([{ blocks: [{ call: 'pay', id: 'pay_1' }] }], {
      tools: { pay: logging(runs, undefined, { needsApproval: true }) },
      line: false,
    });
    const old = world.send();
    await next(old, 'approval');
    return { ...world, old, runs };
  }

  test('approving in both owners runs it once', async () => {
    const { old, reopen, runs } = await waiting();
    const turn = await reopen().resume();
    old.approve('pay_1');
    turn.approve('pay_1');
    expect(await Promise.all([old.result, turn.result])).toMatchObject([SUPERSEDED, { status: 'completed' }]);
    expect(runs).toHaveLength(1);
  });

  test("the old owner's stop writes no notice", async () => {
    const { old, reopen, runs, history } = await waiting();
    const turn = await reopen().resume();
    old.stop();
    await old.result;
    turn.approve('pay_1');
    await turn.result;
    expect([runs.length, noticesOf(await history())]).toEqual([1, []]);
  });

  test('queued messages go with the conversation, and are stored once', async () => {
    const { old, send, reopen, history } = await waiting();
    const queued = send('Second.');
    await new Promise(setImmediate);
    const agent = reopen();
    const both = turnsOf(agent, 2);
    (await agent.resume()).approve('pay_1');
    await both;
    old.approve('pay_1');
    expect(await Promise.all([old.result, queued.result])).toMatchObject([SUPERSEDED, SUPERSEDED]);
    expect(inputsOf(await history())).toEqual(['Go.', 'Second.']);
  });

  test('reading takes nothing', async () => {
    const { old, reopen, store } = await waiting();
    const reader = reopen();
    await Promise.all([reader.history(), reader.infer('Well?'), store.peek('main'), store.conversations()]);
    await reader.close();
    old.approve('pay_1');
    expect(await old.result).toMatchObject({ status: 'completed' });
  });

  test('another conversation in the same file takes nothing', async () => {
    const { old, reopen } = await waiting();
    await reopen({ conversation: 'other' }).send('Hello.').result;
    old.approve('pay_1');
    expect(await old.result).toMatchObject({ status: 'completed' });
  });
});

test("agents that take turns each see the other's rounds", async () => {
  const { turn, recover, followUp, history } = await onAnyDisk([{}, { blocks: [move()] }]);
  await turn();
  await recover('send');
  expect(JSON.stringify(await followUp())).toContain('moved 3');
  expect(kindsOf(await history()).join(' ')).toBe('input input response results response input response');
});
