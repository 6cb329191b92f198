import { tool } from 'turnwright';
import { startViewer } from 'turnwright/inspect';
import { expect, onTestFinished, test } from 'vitest';
import { next, setUp } from '../harness.ts';
import { closing } from '../inspect/fixtures.ts';
import { launchFirefox } from './firefox.mjs';

test('Firefox follows a turn, steps through it and shows its request', { timeout: 180_000 }, async () => {
  const browser = await launchFirefox();
  onTestFinished(() => browser.close());
  const pay = tool({ description: 'Pay.', needsApproval: true, run: () => 'paid' });
  const world = await setUp([{ blocks: [{ call: 'pay', input: {} }] }], { tools: { pay }, system: 'Be brief.' });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  await page.goto((await closing(startViewer(world.agent))).url);
  const text = async (selector) => (await page.locator(selector).allTextContents()).join(' | ');

  const turn = world.send();
  const { callId } = await next(turn, 'approval');
  await expect.poll(() => text('.wait')).toBe('Waiting for approval of pay');
  turn.approve(callId);
  await expect.poll(() => text('.state[data-mark="current"] text')).toBe('completed');
  for (const key of ['Home', 'ArrowRight', 'r']) await page.keyboard.press(key);
  await expect.poll(() => text('.part .text')).toContain('Go. | Be brief.');
  expect(await page.locator('#details').boundingBox()).toMatchObject({ y: expect.closeTo(46, -1) });
  expect(errors).toEqual([]);
});
