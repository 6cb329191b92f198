import { describe, expect, test } from 'vitest';
import { latch, next } from '../harness.ts';
import { instances, PAY, reaches, SLOW, STORES } from './world.ts';

const reasonsOf = async (...turns) => (await Promise.all(turns.map(({ result }) => result))).map((r) => r.stopReason);

/** The store of an agent that is slow to hear that the line has moved. */
const deaf = (store) => ({ ...store, line: { ...store.line, watch: () => () => {} } });

describe.each(Object.entries(STORES))('on the %s store', (_name, newStore) => {
  test('two messages sent in one tick are both answered', async () => {
    const { instance, inputs, goesOn } = instances(newStore);
    expect(await reasonsOf(instance().send('One.'), instance().send('Two.'))).toEqual(['end_turn', 'end_turn']);
    expect((await inputs()).toSorted()).toEqual(['One.', 'Two.']);
    await goesOn();
  });

  test('waiters are journaled, and served in order with a result each', async () => {
    const answers = ['0', '1', '2', '3'].map((text) => ({ blocks: [text] }));
    const { busy, waiter, finish, inputs, instance, text, goesOn } = instances(newStore, [SLOW, ...answers]);
    const all = [await busy(), await waiter('A.'), await waiter('B.'), await waiter('C.')];
    const waiting = (await instance().transcript()).filter(({ state }) => state === 'waiting');
    expect(waiting.map(({ content }) => content[0].text)).toEqual(['A.', 'B.', 'C.']);
    finish();
    expect(await Promise.all(all.map(async ({ turn }) => (await turn.result).speech))).toEqual(['0', '1', '2', '3']);
    expect(await inputs()).toEqual(['First.', 'A.', 'B.', 'C.']);
    expect(await text()).toContain('finished');
    await goesOn();
  });

  test("'reject' fails as busy and stores nothing, even if its agent closes at once", async () => {
    const { busy, instance, finish, goesOn } = instances(newStore, [SLOW]);
    const { agent, turn } = await busy();
    for (const each of [agent, instance()]) {
      const result = await each.send('Never.', { ifBusy: 'reject' }).result;
      expect(result).toMatchObject({ status: 'failed', stopReason: 'busy', error: { name: 'BusyError' } });
    }
    const closing = instance();
    closing.send('Never.', { ifBusy: 'reject' });
    await closing.close();
    finish();
    await turn.result;
    expect(await reasonsOf(instance().send('Free.', { ifBusy: 'reject' }))).toEqual(['end_turn']);
    expect(await goesOn()).not.toContain('Never.');
  });

  test("'takeOver' ends the owner's turn and aborts its tool, and nobody is said to have died", async () => {
    const { busy, waiter, instance, slow, inputs, goesOn } = instances(newStore, [SLOW]);
    const [owner, behind] = [await busy(), await waiter('Behind.')];
    const taking = instance().send('Mine.', { ifBusy: 'takeOver' });
    expect(await reasonsOf(owner.turn, taking, behind.turn)).toEqual(['superseded', 'end_turn', 'end_turn']);
    expect([slow[0].signal.aborted, await inputs()]).toEqual([true, ['First.', 'Mine.', 'Behind.']]);
    const request = await goesOn(owner.agent);
    expect(request).toContain('may have taken effect');
    expect(request).not.toContain('died');
  });

  test.each(['in the same tick', 'in line'])("'takeOver' works behind its agent's own message, %s", async (when) => {
    const { busy, instance, inputs } = instances(newStore, [SLOW]);
    const { turn } = await busy();
    const agent = instance();
    const waiting = reaches(agent, 'waiting_in_line');
    const patient = agent.send('Patient.');
    if (when === 'in line') await waiting;
    const taking = agent.send('Mine.', { ifBusy: 'takeOver' });
    expect(await reasonsOf(turn, patient, taking)).toEqual(['superseded', 'end_turn', 'end_turn']);
    expect(await inputs()).toEqual(['First.', 'Patient.', 'Mine.']);
  });

  test.each(['stop', 'close', 'stop at once', 'close at once'])(
    'a waiter ends without waiting on %s, and its message is kept in order and starts no turn',
    async (how) => {
      const { busy, waiter, instance, finish, model, inputs, goesOn } = instances(newStore, [SLOW]);
      const [owner, ahead] = [await busy(), await waiter('Ahead.')];
      const fresh = instance();
      const { agent, turn } = how.endsWith('once')
        ? { agent: fresh, turn: fresh.send('Given up.') }
        : await waiter('Given up.');
      if (how.startsWith('stop')) turn.stop();
      else await agent.close();
      expect(await reasonsOf(turn)).toEqual(['stopped']);
      await agent.close();
      finish();
      await reasonsOf(owner.turn, ahead.turn);
      expect(await instance().resume()).toBeUndefined();
      expect([await inputs(), model.requests.length]).toEqual([['First.', 'Ahead.', 'Given up.'], 3]);
      await goesOn();
    },
  );

  test('a waiter that parks leaves its messages for resume(), even if the owner has just left', async () => {
    const { busy, instance, store, finish, inputs, goesOn } = instances(newStore, [SLOW]);
    const owner = await busy();
    const agent = instance({ store: deaf(store) });
    const waiting = reaches(agent, 'waiting_in_line');
    const one = agent.send('One.');
    await waiting;
    finish();
    await owner.turn.result;
    const two = agent.send('Two.');
    await agent.close({ park: true });
    expect(await reasonsOf(one, two)).toEqual(['parked', 'parked']);
    const successor = instance();
    const idle = reaches(successor, 'resting.idle');
    expect((await successor.resume()).id).toBe(one.id);
    await idle;
    expect(await inputs()).toEqual(['First.', 'One.', 'Two.']);
    await goesOn();
  });

  test('a message that parks before it begins leaves a parked approval as it is', async () => {
    const { parked, instance, paid, inputs } = instances(newStore, [PAY]);
    await parked();
    const agent = instance();
    const turn = agent.send('Second.');
    await agent.close({ park: true });
    expect(await reasonsOf(turn)).toEqual(['parked']);
    const successor = instance();
    const idle = reaches(successor, 'resting.idle');
    expect((await successor.resume()).approve('pay_1')).toBe(true);
    await idle;
    expect([paid.length, await inputs()]).toEqual([1, ['First.', 'Second.']]);
  });

  test('resume() leaves a live owner alone', async () => {
    const { busy, instance, finish, slow, goesOn } = instances(newStore, [SLOW]);
    const { agent, turn } = await busy();
    expect([await instance().resume(), await agent.resume()]).toEqual([undefined, undefined]);
    finish();
    expect([await reasonsOf(turn), slow.length]).toEqual([['end_turn'], 1]);
    await goesOn();
  });

  test('of many that resume at once, one gets the turn', async () => {
    const { parked, instance } = instances(newStore, [PAY]);
    await parked();
    const turns = await Promise.all(Array.from({ length: 5 }, () => instance().resume()));
    expect(turns.filter(Boolean)).toHaveLength(1);
  });

  test('a queued message whose write was never acknowledged is stored once, though another owner ran it', async () => {
    const asked = latch();
    const hang = () => (asked.open(), { end: 'hang' });
    const { instance, store, inputs } = instances(newStore, [hang]);
    let tries = 0;
    async function write(name, change) {
      await store.write(name, change);
      if (tries === 3 || !JSON.stringify(change.journal ?? '').includes('Queued.')) return;
      if (++tries === 3) await instance().send('Mine.', { ifBusy: 'takeOver' }).result;
      throw new Error('the answer was lost');
    }
    const agent = instance({ store: { ...deaf(store), write } });
    const first = agent.send('First.');
    await Promise.all([asked.opened, next(first, 'request')]);
    await reasonsOf(first, agent.send('Queued.'));
    expect(await inputs()).toEqual(['First.', 'Queued.', 'Mine.']);
  });
});
