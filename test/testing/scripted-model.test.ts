import { createAgent, tool } from 'turnwright';
import { manualClock, scriptedModel } from 'turnwright/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { kindsOf, move, next, setUp } from '../harness.ts';

const tools = {
  move: tool({ description: 'Move.', input: z.object({ steps: z.number() }), run: ({ steps }) => `moved ${steps}` }),
};

describe('scriptedModel', () => {
  it('plays its scripts in order, and records each request as the engine and the adapter made it', async () => {
    const model = scriptedModel([{ blocks: [move(2)] }]);
    model.play(({ messages }) => ({ blocks: [`I saw ${messages.length}.`] }));
    const agent = createAgent({ model, tools, system: 'Drive.' });

    expect(await agent.send('Go.').result).toMatchObject({ speech: 'I saw 3.', rounds: 2 });
    expect(await agent.send('Again.').result).toMatchObject({ speech: 'Done.' });
    expect(model.requests.map(({ messages }) => kindsOf(messages).join())).toEqual([
      'input',
      'input,response,results',
      'input,response,results,response,input',
    ]);
    expect(model.requests[1]).toMatchObject({ system: 'Drive.', closed: true, body: { model: 'scripted' } });
  });

  it.each([
    ['signed thinking', { blocks: [{ thinking: 'Hm.' }, 'East.', move()] }],
    ['a cut-off call', { blocks: [{ call: 'move', arguments: '{"ste', open: true }], stop: 'max_tokens' }],
    ['blocks out of order', { blocks: [move()], outOfOrder: true }],
    ['an error event', { blocks: ['Ea'], error: 'invalid_request_error' }],
    ['a destroyed socket', { blocks: ['Ea'], end: 'destroy' }],
    ['an HTTP error', { status: 401 }],
  ])('gives what the stand-in gives for %s', async (_name, script) => {
    const outcomeVia = async (options) => {
      const host = await setUp([script], options);
      const { status, stopReason, usage, of } = await host.turn();
      const history = JSON.stringify(await host.agent.history(), (key, value) => (key === 'model' ? undefined : value));
      return { status, stopReason, usage, history, text: of('text'), retries: of('retry').length };
    };
    expect(await outcomeVia({ via: () => scriptedModel([script]) })).toEqual(await outcomeVia({}));
  });

  it('refuses a request that the API would refuse, and keeps the script for the next', async () => {
    const model = scriptedModel([{ blocks: ['Kept.'] }]);
    const withoutInput = { ...model, open: (context) => model.open({ ...context, messages: [] }) };

    const { error } = await createAgent({ model: withoutInput }).send('Go.').result;
    expect(error.message).toContain('HTTP 400');
    expect(model.requests[0].rejected).toContain('messages');
    expect((await createAgent({ model }).send('Go.').result).speech).toBe('Kept.');
  });

  it('fails the turn at once when a script throws', async () => {
    const model = scriptedModel([() => Promise.reject(new Error('no fixture'))]);
    const { error } = await createAgent({ model }).send('Go.').result;
    expect(error.message).toContain('no fixture');
    expect(model.requests).toHaveLength(1);
  });

  it('holds a hanging response open until the engine hangs up', async () => {
    const model = scriptedModel([{ blocks: ['Ea'], end: 'hang' }]);
    const turn = createAgent({ model }).send('Go.');
    await next(turn, 'text');
    expect(model.requests[0].closed).toBe(false);
    turn.stop();
    expect(model.requests[0].closed).toBe(true);
  });
});

describe('manualClock', () => {
  it('fires timers in order, those that an earlier one led to included, and not cancelled ones', async () => {
    const clock = manualClock();
    const fired = [];
    const note = (name) => () => fired.push(`${name}@${clock.now()}`);
    clock.after(30, note('late'));
    clock.after(30, note('later'));
    clock.after(5, note('cancelled'))();
    clock.after(41, note('beyond'));
    void new Promise((resolve) => clock.after(10, resolve)).then(() => clock.after(10, note('chained')));

    await clock.advance(40);
    expect(fired).toEqual(['chained@20', 'late@30', 'later@30']);
    expect([clock.now(), clock.timers()]).toEqual([40, [1]]);
  });

  it('lets time pass for a timer of any length', async () => {
    const clock = manualClock();
    await clock.advance(30_000);
    clock.after(1e-13, () => {});
    expect(clock.timers()).toEqual([1]);
  });

  it('moves to the next timer when given no time, and says when there is none', async () => {
    const clock = manualClock();
    const model = scriptedModel([{ status: 529, headers: { 'retry-after': '60' } }]);
    const turn = createAgent({ model, clock }).send('Go.');

    await clock.advance();
    expect((await turn.result).speech).toBe('Done.');
    expect(clock.now()).toBeGreaterThanOrEqual(60_000);
    await expect(clock.advance()).rejects.toThrow('no timer is waiting');
    await expect(clock.advance(-1)).rejects.toThrow('0 or more');
  });
});
