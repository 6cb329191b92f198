import { fork } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { instances, ofType, SLOW, wordsIn } from './world.ts';

/** What must follow a SIGKILL. `newStore` gives the `kind` and `args` of a new store, and a function that opens it. */
export function testDeaths(newStore) {
  function setUp(scripts?) {
    const { kind, args, open } = newStore();
    async function victim(text) {
      const settings = JSON.stringify({ kind, args, text });
      const child = fork(new URL('victim.mjs', import.meta.url), [settings], { execArgv: [] });
      const ended = once(child, 'exit');
      onTestFinished(() => void child.kill('SIGKILL'));
      await once(child, 'message');
      return () => (child.kill('SIGKILL'), ended);
    }
    return { ...instances(() => open, scripts), victim };
  }

  test('resume() leaves another process alone until it dies, and then says that it did', async () => {
    const { victim, instance, slow, goesOn } = setUp();
    const kill = await victim('First.');
    const agent = instance();
    expect(await agent.resume()).toBeUndefined();
    await kill();
    expect(await (await agent.resume()).result).toMatchObject({ stopReason: 'end_turn' });
    expect([slow, await goesOn()]).toEqual([[], expect.stringContaining('the process died')]);
  });

  test("a waiter goes on when the owner dies, and a dead waiter's message keeps its place", async () => {
    const { victim, waiter, inputs, goesOn } = setUp();
    const killOwner = await victim('First.');
    const { turn } = await waiter('Second.');
    await (
      await victim('Third.')
    )();
    await killOwner();
    expect(await turn.result).toMatchObject({ stopReason: 'end_turn' });
    expect(await inputs()).toEqual(['First.', 'Second.', 'Third.']);
    await goesOn();
  });

  test("resume() answers a dead waiter's message", async () => {
    const { victim, busy, finish, instance, inputs } = setUp([SLOW]);
    const { turn } = await busy();
    await (
      await victim('Second.')
    )();
    finish();
    await turn.result;
    expect(await (await instance().resume()).result).toMatchObject({ speech: 'Done.' });
    expect(await inputs()).toEqual(['First.', 'Second.']);
  });

  test('a follower outlives the owner, and can then stop the crashed turn', async () => {
    const { victim, instance, model, slow, goesOn } = setUp();
    const kill = await victim('First.');
    const active = await instance().active();
    const events = [];
    let killed;
    for await (const event of active) {
      events.push(event);
      if (event.type === 'tool:started') await (killed ??= kill());
    }
    const retries = ofType(events, 'retry');
    expect([retries.length, wordsIn(events.slice(events.indexOf(retries[0])))]).toEqual([1, 'Working.']);
    expect(events.at(-1).result.stopReason).toBe('parked');
    await active.stop();
    expect([await instance().active(), model.requests, slow]).toEqual([undefined, [], []]);
    await goesOn();
  });
}
