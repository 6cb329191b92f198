import { createInspector } from '@statelyai/inspect';
import { redacted } from 'turnwright/inspect';
import { stateName } from 'turnwright/machines';
import { expect, test } from 'vitest';
import { latch, setUp } from '../harness.ts';

/** Runs a turn whose every text says SECRET, and returns what the real inspector hands to its transport. */
async function sentBy(wrap, last = {}) {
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
    { blocks: ['SECRET'], ...last },
  ];
  const world = await setUp(scripts, {
    system: 'SECRET',
    name: 'SECRET',
    resultGuard: false,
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

test('only states, ids, counts and the engine’s own names reach the transport', async () => {
  const { sent, of } = await sentBy(redacted);
  expect(JSON.stringify(sent)).not.toMatch(/SECRET|"move"/);
  const words = new Set();
  for (const { event = {}, snapshot } of sent) {
    const { type: _type, ...rest } = event;
    const { status: _status, value: _value, ...data } = snapshot ?? {};
    JSON.stringify([rest, data], (_key, value) => (typeof value === 'string' && words.add(value), value));
  }
  expect(words).toEqual(new Set(['clean', 'refused', 'finished', 'transient', 'end_turn', 'completed']));
  expect(of('event').find(({ event }) => event.type === 'response.ended').event).toEqual({
    type: 'response.ended',
    attempt: 1,
    tokens: 30,
    stop: 'clean',
    calls: 2,
  });
  const settled = of('event').filter(({ event }) => event.type === 'call.settled');
  expect(new Set(settled.map(({ event }) => event.call))).toEqual(new Set([1, 2]));
});

test.for([
  ['end_turn', 'clean', 'end_turn'],
  ['max_tokens', 'max_tokens', 'max_tokens'],
  ['refusal', 'refusal', 'refusal'],
  ['SECRET', 'unknown', 'unknown'],
])('a response that ends in %s can be told from the others', async ([given, stop, stopReason]) => {
  const { sent, of } = await sentBy(redacted, { stop: given });
  expect(of('event').findLast(({ event }) => event.type === 'response.ended').event.stop).toBe(stop);
  expect(of('snapshot').at(-1).snapshot.output.stopReason).toBe(stopReason);
  expect(JSON.stringify(sent)).not.toContain('SECRET');
});

test('passed as it is, the inspector also gets the tool names and call ids that the model wrote, but still no other text', async () => {
  const all = JSON.stringify((await sentBy((inspect) => inspect)).sent);
  expect(new Set(all.match(/SECRET\w*/g))).toEqual(new Set(['SECRET_tool', 'SECRET_id']));
});

test('the inspector itself, in place of its inspect, is a clear error', () => {
  expect(() => redacted(createInspector({ send() {} }))).toThrow('expected the `inspect` of a Stately inspector');
});
