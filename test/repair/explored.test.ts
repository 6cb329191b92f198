import { tool } from 'turnwright';
import { createStepper, explore, invariants } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { picture, showing } from './world.ts';

const look = tool({ description: 'Look.', input: z.object({}), run: () => 'A wall.' });
const agent = { tools: { look } };
const LOOK = { blocks: [{ thinking: 'Hm.' }, 'Looking.', { call: 'look', input: {} }] };
const IMAGE = picture('map');

/** Two turns. The provider begins to object before the second. */
const twoTurns = (objection?) => async (stepper) => {
  await stepper.send(showing('Here is a map.'.padEnd(2500, '.'), IMAGE));
  await stepper.respond({ blocks: ['Thanks.'] });
  if (objection) await stepper.reject(objection);
  await stepper.send('Look around.');
  if (!stepper.possible().includes('respond()')) return;
  await stepper.respond(LOOK);
  await stepper.settle('look');
  await stepper.respond({ blocks: ['I see.'] });
};

test('the explorer has each thing of each request rejected, and every request, alone and together', async () => {
  const { injected } = await explore({
    agent,
    scenario: twoTurns(),
    faults: ['rejection', 'outage'],
    combinations: 40,
  });
  // Each request holds two tools and too many bytes, and then 2, 4 and 6 other things.
  expect(injected).toEqual({ rejection: 3 * 3 + 12, outage: 3 });
});

test('it finds an agent that never recovers', async () => {
  const exploring = explore({ agent: { ...agent, context: false }, scenario: twoTurns(), faults: ['rejection'] });
  await expect(exploring).rejects.toThrow(/still rejects the conversation[^]*stepper\.reject\(/);
});

/** A turn never answers as if it had read a message that was withheld. */
function answersOnlyWhatItRead({ trace }) {
  const sent = trace.find(({ type, input }) => type === 'send' && input === 'Look around.');
  const answers = trace.filter(({ type, turn }) => type === 'delivery' && turn === sent?.turn);
  for (const { request } of answers) expect(JSON.stringify(request.body)).toContain('Look around.');
}

test.each([
  ['an image', { holding: IMAGE.data }],
  ['a result', { holding: 'A wall.' }],
  ['a message', { holding: 'Look around.' }],
  ['a response', { holding: 'Looking.' }],
  ['a tool', { holding: 'read_result' }],
  ['too many bytes', { over: 2500 }],
  ['everything', {}],
])('a stop, a crash or a failed write at any point of a repair for %s breaks no invariant', async (_, objection) => {
  const { runs } = await explore({
    agent,
    scenario: twoTurns(objection),
    faults: ['stop', 'crash', 'failedWrite'],
    invariants: { ...invariants, answersOnlyWhatItRead },
    combinations: 20,
  });
  expect(runs).toBeGreaterThan(100);
});

test('a misspelt objection is refused, since it would reject everything', async () => {
  await expect(createStepper().reject({ holds: 'x' } as any)).rejects.toThrow('holds');
});
