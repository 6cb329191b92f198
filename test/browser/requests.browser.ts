import { viewTrace } from 'turnwright/inspect';
import { expect, test } from 'vitest';
import { move, PNG } from '../harness.ts';
import { closing, recorded } from '../inspect/fixtures.ts';
import { open, watched } from './page.ts';

const section = (title) => `section:has(> h3:text("${title}"))`;

test('a request shows what was sent, what is new, where the cached prefix ends, and its tokens', async () => {
  const usage = { inputTokens: 7, cacheReadTokens: 1200, cacheWriteTokens: 30, outputTokens: 4 };
  const world = await watched([{ blocks: ['Hello.'] }, { blocks: [move()] }, { blocks: ['There.'], usage }], {
    system: '<b>Be brief.</b>',
  });
  for (const input of ['Hi.', 'Go.']) await world.turn(input);
  const { text, texts, click } = await world.open();
  await click('button:text("What the model saw")');
  expect(await texts(`${section('Messages')} :is(.part, .prefix)`)).toEqual([
    'user Hi.',
    'assistant Hello.',
    'user Go.',
    expect.stringContaining('The cached prefix can end here'),
    'assistant · call move new {"steps":3}',
    'user · result move new moved 3',
  ]);
  expect(await text(`${section('System prompt')} .part`)).toBe('system <b>Be brief.</b>');
  expect(await text(`${section('Tools')} .part`)).toMatch(/^tool move Move\. schema .*"steps"/);
  expect(await texts(`${section('Tools')} .name`)).toEqual(world.api.requests[2].body.tools.map(({ name }) => name));
  expect(await text('.change')).toMatch(/^8 parts: 2 new, 0 no longer sent\. The first 6 are unchanged/);
  expect(await text('.tokens')).toBe('read from cache 1,200 written to cache 30 other input 7 output 4');
});

test('a repair shows with its guard and what it took out, and a hook with what it set', async () => {
  const rejection = {
    status: 400,
    body: { error: { type: 'invalid_request_error', message: 'Could not process image' } },
  };
  const { path } = await recorded(
    [rejection],
    { system: 'Be brief.', hooks: { beforeRequest: () => ({ notice: 'Hurry.' }) } },
    (world) =>
      world.turn([
        { type: 'text', text: 'Look.' },
        { type: 'image', mediaType: 'image/png', data: PNG },
      ]),
  );
  const { text, texts, press } = await open((await closing(viewTrace(path))).url);
  await press('End', 'r');
  expect(await texts('.decision')).toEqual([
    expect.stringMatching(/^retry canDropMedia fired because the provider rejected an image/),
    'hook beforeRequest set notice.',
    expect.stringMatching(/^repair canDropMedia /),
  ]);
  expect(await text(`${section('No longer sent')} .part`)).toBe('user [an image: image/png]');
  expect(await text(`${section('System prompt')} .part`)).toContain('Not in this trace');
});
