import { expect, it } from 'vitest';
import { move, next, setUp, viaAnthropic } from '../harness.ts';

const outputOf = (usages) => usages.reduce((sum, { outputTokens }) => sum + outputTokens, 0);

it("gives a usage event for every request, a failed one and a summariser's too, and they add up", async () => {
  const long = { blocks: ['x'.repeat(4000)] };
  const tooLong = { status: 400, body: 'prompt is too long' };
  const { api, another } = await setUp([
    long,
    { blocks: [move()] },
    tooLong,
    { blocks: ['Summary.'] },
    { status: 529 },
  ]);
  const agent = another({ retry: { retries: 0 }, fallbacks: [viaAnthropic(api, { model: 'claude-haiku-5' })] });
  await agent.send('Talk.').result;
  const [turn, events] = [agent.send('Go.'), []];
  turn.on('usage', (event) => events.push(event));
  const { usage, usageByModel, status } = await turn.result;
  expect(status).toBe('completed');
  expect(events.map(({ model }) => model)).toEqual(api.requests.slice(1).map(({ body }) => body.model));
  expect(events.map(({ purpose }) => purpose)).toEqual(['turn', 'turn', 'summary', 'turn', 'turn']);
  expect([outputOf(events.map((event) => event.usage)), outputOf(Object.values(usageByModel))]).toEqual([60, 60]);
  expect([usage.outputTokens, usageByModel['claude-haiku-5'].outputTokens]).toEqual([60, 20]);
});

it('gives one for a request that is stopped, before the end', async () => {
  const { send } = await setUp([{ blocks: ['Some words'], end: 'hang' }]);
  const turn = send();
  await next(turn, 'text');
  turn.stop();
  expect((await turn.result).usage.inputTokens).toBe(10);
  expect(turn.of('usage')).toMatchObject([{ usage: { inputTokens: 10 } }]);
});
