import { writeFileSync } from 'node:fs';
import { startViewer, viewTrace } from 'turnwright/inspect';
import { expect, test } from 'vitest';
import { move } from '../harness.ts';
import { batchOf, closing, command, parseLines, tracePath } from '../inspect/fixtures.ts';
import { downloaded, open, watched } from './page.ts';

test('Save trace gives what is on screen after the host has gone, with the system prompt only when asked', async () => {
  const world = await watched([{ blocks: [move()] }], { system: 'The secret plan.' });
  await world.turn();
  const { records } = await batchOf(world.viewer);
  const { page, text, click } = await world.open();
  await world.viewer.close();
  await expect.poll(() => text('#problem')).toContain('can’t be reached');
  const saved = await downloaded(page, '#save');
  expect(saved).not.toContain('The secret plan.');
  await page.check('#with-system input');
  expect(parseLines(await downloaded(page, '#save')).slice(1)).toEqual(records);

  const path = tracePath();
  writeFileSync(path, saved);
  expect(await (await open((await closing(viewTrace(path))).url)).text('#steps')).toBe(await text('#steps'));
  await click('.copy');
  await expect.poll(() => text('#message')).toContain('--test');
  const name = (await text('#message')).split(' ').at(-1);
  expect((await command('inspect', path, '--test', name).ended).stdout).toContain("stepper.send('Go.')");
});

test('a page whose viewer was started again says so, and asks no more', async () => {
  const world = await watched([]);
  const { page, text } = await open(world.viewer.url, () => {
    const { setTimeout: later } = globalThis;
    globalThis.setTimeout = (act, ms) => later(act, Math.min(ms, 1));
  });
  await world.viewer.close();
  await closing(startViewer([], { port: Number(new URL(world.viewer.url).port) }));
  await expect.poll(() => text('#problem')).toContain('started again');
  let asked = 0;
  page.on('request', () => asked++);
  // Every wait of the page's is now one tick, so it would have asked many times in these.
  await page.evaluate(async () => {
    for (let tick = 0; tick < 50; tick++) await new Promise((resolve) => setTimeout(resolve, 1));
  });
  expect(asked).toBe(0);
});

test('Copy as test puts the current turn’s test on the clipboard, or saves it where that is refused', async () => {
  const world = await watched([{ blocks: [move()] }]);
  for (const input of ['First', 'Second']) await world.turn(input);
  const { page, text, click } = await world.open({ permissions: ['clipboard-read', 'clipboard-write'] });
  await click('.turn:has-text("First")');
  await click('.copy');
  await expect.poll(() => text('#message')).toContain('Copied');
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  expect(copied).toMatch(/stepper\.send\('First'\)[^]*result: 'moved 3'/);
  await page.evaluate(() => void (navigator.clipboard.writeText = () => Promise.reject(new Error('Not allowed'))));
  expect(await downloaded(page, '.copy')).toBe(copied);
});
