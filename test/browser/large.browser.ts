import { readFileSync } from 'node:fs';
import { viewTrace } from 'turnwright/inspect';
import { expect, test } from 'vitest';
import { closing, parseLines, tracePath } from '../inspect/fixtures.ts';
import { SHAPES, writeTrace } from './large-traces.mjs';
import { open } from './page.ts';

/** Counts every element that the page makes, whether or not it is kept. */
function countElements() {
  globalThis.made = 0;
  for (const name of ['createElement', 'createElementNS']) {
    const create = document[name].bind(document);
    document[name] = (...args) => (globalThis.made++, create(...args));
  }
}

test.for(Object.keys(SHAPES))('10,000 events in %s cost a bounded amount of DOM work', async (shape) => {
  const path = tracePath();
  await writeTrace(path, shape, 10_000);
  const records = parseLines(readFileSync(path, 'utf8'));
  const count = (wanted) => records.filter(({ type }) => type === wanted).length;
  expect(count('step')).toBeGreaterThanOrEqual(10_000);

  const { page, press, text } = await open((await closing(viewTrace(path))).url, countElements);
  const made = () => page.evaluate(() => [globalThis.made, (globalThis.made = 0)][0]);
  expect(await made()).toBeLessThan(4000);
  expect(await text('#turn-count')).toBe(String(count('turn')));
  const steps = count('step') / count('turn');
  await press('End');
  expect(await text('#position')).toBe(`Step ${steps} of ${steps}`);

  for (const key of ['ArrowLeft', 'Home', 'ArrowRight', 'ArrowRight', 'Shift+ArrowRight', 'ArrowUp', 'End', 'r', 'r']) {
    await press(key);
    expect(await made(), key).toBeLessThan(600);
    expect(await page.locator('*').count(), key).toBeLessThan(1000);
  }

  // The middle of the trace is really there.
  const middle = Math.floor(steps / 2);
  await page.fill('#slider', String(middle));
  await page.evaluate(() => (document.querySelector('#turns').scrollTop /= 2));
  await press();
  const { why } = records.filter(({ type }) => type === 'step')[middle];
  expect(await text('.sentence')).toBe(why);
  expect(await page.locator('.step[aria-selected="true"]').isVisible()).toBe(true);
  if (count('turn') > 1) expect(await text('#turns')).toMatch(/Turn 45\d/);
  else expect(await page.locator('.call.focus').count()).toBe(1);
});
