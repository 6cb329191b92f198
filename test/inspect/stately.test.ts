import { createInspector } from '@statelyai/inspect';
import { redacted } from 'turnwright/inspect';
import { stateName } from 'turnwright/machines';
import { expect, test } from 'vitest';
import { latch, setUp } from '../harness.ts';

/** Runs a turn whose every text says SECRET, and returns what the real inspector hands to its transport. */
async function sentBy(wrap) {
  const sent = [];
  const { opened, open } = latch();
  const send = (event) => {
    sent.push(JSON.parse(JSON.stringify(event)));
    if (event.type === '@xstate.snapshot' && event.snapshot.status === 'done') open();
  };
  const scripts = [
    {
      blocks: [
        'SECRET',
        { call: 'move', input: { path: 'SECRET' }, id: 'SECRET_id' },
        { call: 'SECRET_tool', input: {} },
      ],
    },
    { status: 529, body: 'SECRET' },
    { blocks: ['SECRET'] },
  ];
  const world = await setUp(scripts, {
    system: 'SECRET',
    name: 'SECRET',
    inspect: wrap(createInspector({ send }).inspect),
  });
  const turn = await world.turn('SECRET');
  await opened;
  expect(world.logged.join()).not.toContain('threw');
  return { sent, turn, of: (type) => sent.filter((event) => event.type === `@xstate.${type}`) };
}

test('the inspector gets the chart, and every state that the turn passes through', async () => {
  const { of, turn } = await sentBy(redacted);
  const [actor] = of('actor');
  expect(actor.name).toBe('turn');
  expect(JSON.parse(actor.definition).states).toHaveProperty('waiting_for_tools');
  const states = of('snapshot').map(({ snapshot }) => stateName(snapshot.value));
  expect(states.filter((state, index) => state !== states[index - 1])).toEqual(turn.states);
  expect(of('snapshot').every(({ sessionId }) => sessionId === actor.sessionId)).toBe(true);
});

test('only states, event names, ids and counts reach the transport', async () => {
  const { sent, of } = await sentBy(redacted);
  expect(JSON.stringify(sent)).not.toMatch(/SECRET|"move"/);
  const isCount = (value) => typeof value === 'number';
  for (const { event = {}, snapshot } of sent) {
    const { type: _type, ...rest } = event;
    expect(Object.values({ ...rest, ...snapshot?.context }).every(isCount)).toBe(true);
    if (snapshot) expect(Object.keys(snapshot).toSorted()).toEqual(['context', 'status', 'value']);
  }
  expect(of('event').find(({ event }) => event.type === 'response.ended').event).toEqual({
    type: 'response.ended',
    attempt: 1,
    tokens: 30,
    calls: 2,
  });
  const settled = of('event').filter(({ event }) => event.type === 'call.settled');
  expect(new Set(settled.map(({ event }) => event.call))).toEqual(new Set([1, 2]));
});

test('passed as it is, the inspector also gets the tool names and call ids that the model wrote, but still no other text', async () => {
  const all = JSON.stringify((await sentBy((inspect) => inspect)).sent);
  expect(new Set(all.match(/SECRET\w*/g))).toEqual(new Set(['SECRET_tool', 'SECRET_id']));
});

test('the inspector itself, in place of its inspect, is a clear error', () => {
  expect(() => redacted(createInspector({ send() {} }))).toThrow('expected the `inspect` of a Stately inspector');
});
