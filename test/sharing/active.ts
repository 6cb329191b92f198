import { expect, test } from 'vitest';
import { latch, next, resultsOf } from '../harness.ts';
import { eventsOf, instances, ofType, PAY, SLOW, wordsIn } from './world.ts';

const DONE = { status: 'completed', stopReason: 'end_turn', speech: 'Done.' };

/** What `agent.active()` must do on any shared store. */
export function testActive(newStore) {
  test('there is no active turn before one begins or after it ends, and there is straight after send()', async () => {
    const { instance, finish } = instances(newStore, [SLOW]);
    const agent = instance();
    expect(await agent.active()).toBeUndefined();
    const turn = agent.send('Go.');
    expect((await agent.active()).id).toBe(turn.id);
    finish();
    await turn.result;
    expect(await instance().active()).toBeUndefined();
  });

  test.each(['its owner', 'another instance'])("a stop from %s aborts the owner's tool", async (who) => {
    const { busy, instance, slow, goesOn } = instances(newStore, [SLOW]);
    const { agent, turn } = await busy();
    const active = await (who === 'its owner' ? agent : instance()).active();
    await Promise.all([active.stop(), active.stop()]);
    expect(slow[0].signal.aborted).toBe(true);
    expect([await turn.result, await active.result]).toMatchObject([
      { stopReason: 'stopped' },
      { stopReason: 'stopped' },
    ]);
    expect(await goesOn()).not.toContain('died');
  });

  test('a steer joins the running turn, once, and a late one starts a turn', async () => {
    const { busy, instance, finish, inputs, model, goesOn } = instances(newStore, [SLOW]);
    const { turn } = await busy();
    const other = instance();
    const active = await other.active();
    await active.steer('Also this.');
    finish();
    await turn.result;
    expect([await inputs(), model.requests.length]).toEqual([['First.', 'Also this.'], 2]);
    const late = new Promise((resolve) => other.on('turn', ({ result }) => resolve(result)));
    await active.steer('Too late.');
    expect(JSON.stringify(await instance().transcript())).toContain('Too late.');
    expect(await late).toMatchObject(DONE);
    await goesOn();
  });

  test.each(['running', 'parked'])('of many that decide on a %s turn at once, one does', async (state) => {
    const { instance, parked, paid, store, goesOn } = instances(newStore, [PAY]);
    await (state === 'parked' ? parked() : next(instance().send('First.'), 'waiting'));
    const actives = await Promise.all(Array.from({ length: 6 }, () => instance().active()));
    expect(await actives[0].approvals()).toMatchObject([{ callId: 'pay_1', name: 'pay', input: {} }]);
    expect(await actives[0].approve('no_such_call')).toBe(false);
    const taken = await Promise.all(actives.map((each, at) => (at < 4 ? each.approve('pay_1') : each.deny('pay_1'))));
    expect(taken.filter(Boolean)).toHaveLength(1);
    expect(await Promise.all(actives.map(({ result }) => result))).toMatchObject(actives.map(() => DONE));
    expect(paid).toHaveLength(taken.indexOf(true) < 4 ? 1 : 0);
    expect([resultsOf(await store.history('main')).length, await actives[0].approvals()]).toEqual([1, []]);
    expect(await goesOn()).not.toContain('died');
  });

  test('instances that each decide a different call of a parked turn are all heard', async () => {
    const ids = ['pay_1', 'pay_2', 'pay_3'];
    const { instance, parked, paid, goesOn } = instances(newStore, [
      { blocks: ids.map((id) => ({ call: 'pay', id })) },
    ]);
    await parked();
    const actives = await Promise.all(ids.map(() => instance().active()));
    const [one, two, three] = actives;
    const taken = await Promise.all([one.approve('pay_1'), two.deny('pay_2', 'Too dear.'), three.approve('pay_3')]);
    await one.result;
    expect([taken, paid.length]).toEqual([[true, true, true], 2]);
    expect(await goesOn()).toContain('Too dear.');
  });

  test('a parked turn can be read and steered and stays parked, and a stop ends it', async () => {
    const { instance, parked, paid, model, inputs, goesOn } = instances(newStore, [PAY]);
    await parked();
    const active = await instance().active();
    const events = await eventsOf(active);
    expect(events.slice(-3)).toMatchObject([
      { type: 'approval', callId: 'pay_1' },
      { type: 'waiting', canPark: true },
      { type: 'end', result: { stopReason: 'parked' } },
    ]);
    expect(wordsIn(events)).toBe('Paying.');
    await active.steer('By the way.');
    expect(await active.approvals()).toHaveLength(1);
    await active.stop();
    expect([await active.result, await instance().active()]).toMatchObject([{ stopReason: 'stopped' }, undefined]);
    expect([paid, model.requests.length, await inputs()]).toEqual([[], 1, ['First.', 'By the way.']]);
    await goesOn();
  });

  test.each(['its owner', 'another instance'])('iterating from %s gives the turn from its start, once', async (who) => {
    const { instance, finish } = instances(newStore, [PAY, SLOW]);
    const owner = instance();
    await owner.import([{ kind: 'input', content: [{ type: 'text', text: 'Earlier.' }] }]);
    const turn = owner.send('First.');
    turn.on('approval', ({ callId }) => turn.approve(callId));
    await new Promise((resolve) => turn.on('tool:started', ({ name }) => name === 'slow' && resolve(name)));
    const events = [];
    for await (const event of await (who === 'its owner' ? owner : instance()).active()) {
      events.push(event);
      if (event.type === 'tool:started' && event.name === 'slow') finish();
    }
    expect(wordsIn(events)).toBe('Paying.Working.Done.');
    expect(ofType(events, 'tool:completed').map(({ content }) => content)).toEqual(['receipt 7', 'finished']);
    expect(ofType(events, 'stored').flatMap(({ messages }) => messages)).toEqual(await owner.history({ from: 1 }));
    expect(events.at(-1)).toEqual({ type: 'end', result: await turn.result });
  });

  test('a follower that comes in mid-response gets the words so far, and one that leaves harms nothing', async () => {
    const { instance } = instances(newStore, [{ blocks: ['Half of it'], end: 'hang' }]);
    const turn = instance().send('Go.');
    await next(turn, 'text');
    const active = await instance().active();
    let words;
    for await (const event of active) if ((words = wordsIn([event]))) break;
    expect([words, turn.getSnapshot().value]).toEqual(['Half of it', 'streaming']);
  });

  test("a turn's result is still there for whoever asks after its end", async () => {
    const answered = latch();
    const { instance } = instances(newStore, [() => answered.opened]);
    const owner = instance();
    const turn = owner.send('Go.', { output: { type: 'object', properties: { n: { type: 'number' } } } });
    await next(turn, 'request');
    const active = await instance().active();
    answered.open({ blocks: ['{"n":4}'] });
    expect(await turn.result).toMatchObject({ output: { n: 4 } });
    expect(await active.result).toEqual(await turn.result);
  });

  test("a follower that comes after a later turn hears only its own turn's rounds", async () => {
    const { busy, instance, finish, goesOn } = instances(newStore, [SLOW, { blocks: ['Mine.'] }]);
    const { turn } = await busy();
    const active = await instance().active();
    await active.steer('Also this.');
    finish();
    await turn.result;
    await goesOn();
    expect(wordsIn(await eventsOf(active))).toBe('Working.Mine.');
  });
}
