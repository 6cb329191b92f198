import { skipReply } from 'turnwright';
import { manualClock } from 'turnwright/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { logging, turnsOf } from '../durability/setup.ts';
import { inState, latch, next, resultsOf } from '../harness.ts';
import { instances, reaches, SLOW, STORES } from './world.ts';

const ACT = { blocks: ['Acting.', { call: 'act' }] };
const sleep = (seconds) => ({ blocks: [{ call: 'skip_reply', input: { wake_in_seconds: seconds } }] });

describe.each(Object.entries(STORES))('on the %s store', (_name, newStore) => {
  test.each([
    'preparing',
    'streaming',
    'waiting_for_tools',
    'boundary.ready',
    'boundary.committing',
    'resuming',
    'backoff',
    'restarting',
  ])('a turn that parks in %s is finished by resume(), with its call run once', async (state) => {
    const acts = [];
    const failure = ['backoff', 'restarting'].includes(state) ? [{ status: 529 }] : [];
    const act = ({ messages }) => (messages.length === 1 ? ACT : { blocks: ['Done.'] });
    const { instance, inputs, store, goesOn } = instances(newStore, [...failure, act, act], {
      tools: { act: logging(acts) },
      retry: { baseMs: 0 },
    });
    const agent = instance();
    const [turn, queued] = [agent.send('First.'), agent.send('Second.')];
    const closed = latch();
    inState(turn, state, () => closed.open(agent.close({ park: true })));
    await closed.opened;
    expect([await turn.result, await queued.result]).toMatchObject([
      { stopReason: 'parked' },
      { stopReason: 'parked' },
    ]);
    const successor = instance();
    const both = turnsOf(successor, 2);
    expect((await successor.resume()).id).toBe(turn.id);
    expect(await both).toMatchObject([{ stopReason: 'end_turn', rounds: 2 }, { stopReason: 'end_turn' }]);
    expect([acts.length, await inputs()]).toEqual([1, ['First.', 'Second.']]);
    expect(resultsOf(await store.history('main'))).toMatchObject([{ content: 'done' }]);
    await goesOn();
  });

  test('a turn that ends as its agent parks is done, and a steer that came late waits for resume()', async () => {
    const { instance, model, inputs } = instances(newStore);
    const agent = instance();
    const turn = agent.send('First.');
    const closed = latch();
    inState(turn, 'finalizing', () => (turn.steer('Late.'), closed.open(agent.close({ park: true }))));
    await closed.opened;
    expect([(await turn.result).stopReason, model.requests.length]).toEqual(['end_turn', 1]);
    await (
      await instance().resume()
    ).result;
    expect(await inputs()).toEqual(['First.', 'Late.']);
  });

  test.each([
    ['finishes in its grace keeps its result', 60_000, 'finished'],
    ['outlasts its grace is aborted, and nobody is said to have died', 0, 'may have taken effect'],
  ])('a tool that %s', async (_what, graceMs, told) => {
    const { busy, instance, finish, slow, goesOn } = instances(newStore, [SLOW]);
    const { agent } = await busy();
    const closing = agent.close({ park: true, graceMs });
    if (graceMs) finish();
    await closing;
    await (
      await instance().resume()
    ).result;
    expect(slow.map(({ signal }) => signal.aborted)).toEqual([!graceMs]);
    const request = await goesOn();
    expect([request.includes(told), request.includes('died')]).toEqual([true, false]);
  });

  test('a stop that meets a turn as it parks still ends it', async () => {
    const { busy, instance, model } = instances(newStore, [SLOW]);
    const { agent } = await busy();
    const active = await instance().active();
    await Promise.all([agent.close({ park: true, graceMs: 0 }), active.stop()]);
    expect([await instance().resume(), model.requests.length]).toEqual([undefined, 1]);
  });

  test.each([
    ['rounds', 3],
    ['repeats', 2],
    ['tokens', 250],
    ['timeMs', 2500],
  ])('limits.%s ends a turn at the same round, though it parks after each', async (limit, value) => {
    async function roundsRun(parks) {
      const clock = manualClock();
      const scripts = Array.from({ length: 8 }, () => ({ ...ACT, usage: { inputTokens: 90, outputTokens: 10 } }));
      const tools = { act: logging([], () => clock.advance(1000).then(() => 'done')) };
      const { instance } = instances(newStore, scripts, { tools, clock, limits: { [limit]: value } });
      for (let first = true; ; first = false) {
        const agent = instance();
        const turn = first ? agent.send('Go.') : await agent.resume();
        if (parks) inState(turn, 'resuming', () => void agent.close({ park: true }));
        const result = await turn.result;
        if (result.stopReason !== 'parked') return [result.limit, result.rounds];
      }
    }
    const unbroken = await roundsRun(false);
    expect([unbroken[0], await roundsRun(true)]).toEqual([limit, unbroken]);
  });

  test('autoContinue counts on from where it was', async () => {
    const { instance, model } = instances(newStore, [], { speech: { autoContinue: 2 } });
    const [agent, successor] = [instance(), instance()];
    const closed = latch();
    let turns = 0;
    agent.on('turn', (turn) => ++turns === 3 && turn.on('request', () => closed.open(agent.close({ park: true }))));
    agent.send('Go.');
    await closed.opened;
    const [before, idle] = [model.requests.length, reaches(successor, 'resting.idle')];
    await successor.resume();
    await idle;
    expect(model.requests.length - before).toBe(1);
  });

  describe('a wake-up', () => {
    async function asleep(...later) {
      const clock = manualClock();
      const world = instances(newStore, [sleep(60), ...later], { clock, tools: { skip_reply: skipReply() } });
      const agent = world.instance();
      const turn = agent.send('Later.');
      await turn.result;
      return { ...world, clock, agent, turn };
    }

    test('survives a restart, and is run once however many resumed', async () => {
      const { agent, instance, clock, model } = await asleep();
      await agent.close();
      const successors = [instance(), instance()];
      for (const each of successors) expect(await each.resume()).toBeUndefined();
      await clock.advance(50_000);
      expect(model.requests).toHaveLength(1);
      const [one, other] = successors.map((each) => reaches(each, 'resting.idle'));
      await clock.advance(10_000);
      await Promise.race([one, other]);
      await vi.waitFor(() => expect(model.requests).toHaveLength(2));
      for (const each of successors) await each.close();
      expect([await instance().resume(), model.requests.length]).toEqual([undefined, 2]);
    });

    test('that came due while nobody ran is the turn that resume() gives', async () => {
      const { agent, instance, goesOn } = await asleep();
      await agent.close();
      const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 61_000);
      onTestFinished(() => later.mockRestore());
      expect(await (await instance().resume()).result).toMatchObject({ speech: 'Done.' });
      expect(await goesOn()).toContain('60');
    });

    test('is taken out of the store by a stop', async () => {
      const { agent, turn, store } = await asleep();
      expect((await store.peek('main')).journal).toHaveLength(1);
      turn.stop();
      await agent.close();
      expect((await store.peek('main')).journal).toEqual([]);
    });

    test("doesn't bring forward the one that another instance has set since", async () => {
      const { agent, instance, clock, model } = await asleep(sleep(3600));
      await instance().send('Much later.').result;
      const idle = reaches(agent, 'resting.idle');
      await clock.advance(60_000);
      await idle;
      expect(model.requests).toHaveLength(2);
    });

    test('waits for work that is no turn', async () => {
      const { agent, store, clock } = await asleep();
      await store.line.join('main', 'an import');
      const again = reaches(agent, 'resting.sleeping');
      await clock.advance(60_000);
      await again;
      await store.line.leave('main', 'an import');
      const woken = new Promise((resolve) => agent.on('turn', (turn) => resolve(next(turn, 'end'))));
      await clock.advance(1000);
      expect(await woken).toMatchObject({ result: { speech: 'Done.' } });
    });
  });
});
