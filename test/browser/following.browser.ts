import { appendFileSync, writeFileSync } from 'node:fs';
import { tool } from 'turnwright';
import { expect, test } from 'vitest';
import { latch, next } from '../harness.ts';
import { command, recorded } from '../inspect/fixtures.ts';
import { open, watched } from './page.ts';

const ask = tool({ description: 'Ask first.', needsApproval: true, run: () => 'done' });
const ASKS = { blocks: [{ call: 'ask', input: {} }] };

test('the lit state follows a running turn', async () => {
  const response = latch();
  const world = await watched([() => response.opened], { tools: { ask } });
  const { marked, text } = await world.open();
  const turn = world.send();
  await expect.poll(() => marked('state', 'current')).toEqual(['streaming']);
  response.open(ASKS);
  await expect.poll(() => text('.call')).toBe('ask approval asked input {}');
  expect(await marked('state', 'current')).toEqual(['waiting_for_tools']);
  expect(await text('.turn .pill')).toBe('needs approval');
  turn.approve(turn.approvals()[0].callId);
  await expect.poll(() => marked('state', 'current')).toEqual(['completed']);
});

test('a reader who steps back is left there, until Follow is pressed', async () => {
  const world = await watched([]);
  await world.turn('First');
  const { press, click, text, texts } = await world.open();
  await press('ArrowLeft');
  await world.turn('Second');
  await expect.poll(() => texts('.turn .pill')).toEqual(['completed', 'completed']);
  expect([await text('#turn h2'), await text('#position')]).toEqual(['First', 'Step 5 of 6']);
  await click('#follow');
  expect([await text('#turn h2'), await text('#position')]).toEqual(['Second', 'Step 6 of 6']);
});

test('the turns of several agents are kept apart while they overlap', async () => {
  const world = await watched([ASKS], { tools: { ask } });
  const other = world.another({ name: 'visitor' });
  world.viewer.watch(other);
  const { text, texts } = await world.open();
  const turn = world.send('Slow');
  await next(turn, 'approval');
  await other.send('Quick').result;
  await expect.poll(() => text('.turn .pill')).toBe('needs approval | completed');
  turn.stop();
  await expect
    .poll(() => texts('.turn'))
    .toEqual([
      expect.stringMatching(/^Slow stopped .* resident stop$/),
      expect.stringMatching(/^Quick completed .* visitor$/),
    ]);
  expect(await text('#turn h2')).toBe('Slow');
});

test('the page forgets the turns that the viewer has let go, and keeps the rest once it closes', async () => {
  const world = await watched([], {}, { keepMb: 0.012 });
  await world.turn('Oldest');
  const { text, press } = await world.open();
  for (let count = 0; count < 6; count++) await world.turn(`Turn ${count}`);
  await expect.poll(() => text('#turns')).toMatch(/^(?!.*Oldest).*Turn 5 completed/);
  expect(await text('#status')).toBe('Live (older turns left out)');
  await world.viewer.close();
  await expect.poll(() => text('#status')).toBe('Disconnected');
  await press('ArrowUp');
  expect(await text('#turn h2')).toBe('Turn 4');
});

test('turnwright inspect follows a file that grows, goes bad and is replaced', async () => {
  const [first, second] = [
    await recorded([], {}, (world) => world.turn('First')),
    await recorded([], {}, (world) => world.turn('Second')),
  ];
  const { text } = await open(await command('inspect', first.path).url);
  expect(await text('#status')).toBe('trace.jsonl');
  appendFileSync(first.path, second.text);
  await expect.poll(() => text('.turn .title')).toBe('First | Second');
  appendFileSync(first.path, '{}\n');
  await expect.poll(() => text('#problem')).toContain('is not a record of a trace');
  writeFileSync(first.path, second.text);
  await expect.poll(() => text('.turn .title, #problem:not(:empty)')).toBe('Second');
});
