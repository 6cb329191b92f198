import { memoryStore, think } from 'turnwright';
import { expect, test } from 'vitest';
import { move, sent, setUp } from '../harness.ts';

const withoutMarkers = (body) =>
  JSON.stringify(body.messages, (key, value) => (key === 'cache_control' ? undefined : value));

test('each request begins with the whole of the one before it', async () => {
  const host = await setUp([{ blocks: [{ thinking: 'Hm.' }, move()] }, { status: 529 }, { blocks: [move(2)] }]);
  await host.turn();
  await host.followUp();
  const bodies = host.api.requests.map(({ body }) => withoutMarkers(body).slice(0, -1));
  expect(bodies.slice(1).map((body, n) => body.startsWith(bodies[n]))).toEqual([true, true, true, true]);
});

test('unsigned thinking is stored, and never sent in any form', async () => {
  const host = await setUp([{ blocks: [{ thinking: 'Unsigned plan.', signed: false }, move()] }]);
  await host.turn();
  expect(JSON.stringify(await host.agent.history())).toContain('Unsigned plan.');
  await host.followUp();
  expect(JSON.stringify(host.api.requests)).not.toContain('Unsigned plan.');
});

test.each([
  ['system prompt', { system: 'A new prompt.' }],
  ['tool list', { tools: { think: think() } }],
])('signed thinking is left out under a new %s, and comes back with the old one', async (_, change) => {
  const thought = (thinking) => ({ blocks: [{ thinking }, { redacted: true }, 'Yes.'] });
  const host = await setUp([thought('Old.'), thought('New.')], { store: memoryStore() });
  const thinkingIn = (body) => sent(body, 'thinking').map(({ thinking }) => thinking);
  await host.turn();
  const changed = host.another(change);
  expect(thinkingIn(await host.followUp(changed))).toEqual([]);
  expect(thinkingIn(await host.followUp(changed))).toEqual(['New.']);
  expect(thinkingIn(await host.followUp())).toEqual(['Old.']);
});

test('lone surrogates from the host or the model never reach the provider, though a tool gets what was written', async () => {
  const host = await setUp(
    [{ blocks: [{ thinking: 'half \ud83d' }, 'half \ud83d', { call: 'move', arguments: '{"path":"\\ud83d"}' }] }],
    {
      system: '\udc00',
    },
  );
  await host.turn('\ud83d!');
  expect(host.ran).toEqual([{ path: '\ud83d' }]);
  await host.followUp();
});
