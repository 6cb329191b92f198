import { tool } from 'turnwright';
import { startViewer } from 'turnwright/inspect';
import { expect, test } from 'vitest';
import { next, setUp } from '../harness.ts';
import { closing } from '../inspect/fixtures.ts';
import { launchFirefox } from './firefox.mjs';

/** As WebDriver spells them. */
const [HOME, RIGHT] = ['\ue011', '\ue014'];

test('Firefox follows a turn, steps through it and shows its request', { timeout: 180_000 }, async () => {
  const pay = tool({ description: 'Pay.', needsApproval: true, run: () => 'paid' });
  const world = await setUp([{ blocks: [{ call: 'pay', input: {} }] }], { tools: { pay }, system: 'Be brief.' });
  const tab = await launchFirefox();
  await tab.goto((await closing(startViewer(world.agent))).url);
  const text = (selector) =>
    tab.evaluate(`[...document.querySelectorAll('${selector}')].map((each) => each.textContent).join(' | ')`);

  const turn = world.send();
  const { callId } = await next(turn, 'approval');
  await expect.poll(() => text('.wait')).toBe('Waiting for approval of pay');
  turn.approve(callId);
  await expect.poll(() => text('.state[data-mark="current"] text')).toBe('completed');
  await tab.press(HOME, RIGHT, 'r');
  await expect.poll(() => text('.part .text')).toContain('Go. | Be brief.');
  expect(await tab.evaluate("document.querySelector('#details').offsetLeft")).toBeGreaterThan(800);
  expect(tab.logged).toEqual([]);
});
