import { memoryStore, tool } from 'turnwright';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { move, next, noticesOf, setUp } from '../harness.ts';

const output = z.object({ steps: z.number(), unit: z.string().default('m') });

test.each(['{"steps":3}', '```json\n{"steps":3}\n```'])(
  'the answer %j is validated into the result',
  async (answer) => {
    const host = await setUp([{ blocks: ['Off I go.', move()] }, { blocks: [answer] }]);
    expect(await host.turn('Go.', { output })).toMatchObject({
      stopReason: 'end_turn',
      output: { steps: 3, unit: 'm' },
    });
    expect(JSON.stringify(host.api.requests[0].body)).toContain('must match this JSON Schema');
  },
);

test.each([
  ['Three steps.', 'it is not one JSON value with nothing around it'],
  ['{"steps":3,"unti":"km"}', 'unti: the schema has no such key'],
  ['{"steps":"3"}', 'steps: Invalid input: expected number, received string'],
  ['{"steps":12345678901234567891}', 'steps: too large to hold exactly'],
])('after the answer %j the model is told what was wrong, and asked again', async (answer, problem) => {
  const host = await setUp([{ blocks: [answer] }, { blocks: ['{"steps":3}'] }]);
  expect(await host.turn('Go.', { output })).toMatchObject({ rounds: 2, output: { steps: 3 } });
  expect(noticesOf(await host.agent.history())[1]).toBe(
    `[output] Your answer was not accepted: ${problem}. Answer again with the JSON alone.`,
  );
  await host.followUp();
});

test('asking again is bounded', async () => {
  const host = await setUp([]);
  const turn = await host.turn('Go.', { output });
  expect(turn).toMatchObject({ status: 'completed', stopReason: 'limit', limit: 'answers', rounds: 3 });
  expect(turn).not.toHaveProperty('output');
  await host.followUp();
});

test.each(['max_tokens', 'model_context_window_exceeded', 'refusal'])(
  'an answer that ends with %s is never valid, though it parses',
  async (stop) => {
    const host = await setUp([{ blocks: ['12'], stop }]);
    expect(await host.turn('Go.', { output: z.number() })).not.toHaveProperty('output');
    expect(host.api.requests).toHaveLength(1);
  },
);

test('a resumed turn still owes its answer', async () => {
  const pay = tool({ description: 'Pay.', needsApproval: true, run() {} });
  const scripts = [{ blocks: [{ call: 'pay', id: 'a' }] }, { blocks: ['Paid.'] }, { blocks: ['{"steps":0}'] }];
  const host = await setUp(scripts, { tools: { pay }, store: memoryStore() });
  await next(host.send('Go.', { output }), 'approval');
  await host.agent.close();
  const turn = await host.another().resume();
  turn.approve('a');
  expect(await turn.result).toMatchObject({ rounds: 3, output: { steps: 0 } });
});

test('an answer is data, so it is neither published nor held', async () => {
  const host = await setUp([{ blocks: ['{}'] }, { blocks: ['{"steps":3}'] }], { speech: { routing: 'explicit' } });
  expect(await host.turn('Go.', { output })).toMatchObject({
    output: { steps: 3 },
    delivery: { published: 0, held: 0, suppressed: 2 },
  });
});
