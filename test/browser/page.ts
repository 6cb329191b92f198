import { readFileSync } from 'node:fs';
import { startViewer } from 'turnwright/inspect';
import { afterAll, expect, onTestFinished } from 'vitest';
import { setUp } from '../harness.ts';
import { closing } from '../inspect/fixtures.ts';
import { drawn, launch } from './chromium.mjs';

const browser = await launch();
afterAll(() => browser.close());

/** Opens a viewer's page. The test fails if the page throws, breaks its own policy, or asks for any other address. */
export async function open(url, prepare = () => {}, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (message) => message.text().startsWith('Failed to load resource: ') || faults.push(message.text()),
  );
  page.on('request', (request) => request.url().startsWith(url.split('#')[0]) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.addInitScript(prepare);
  await page.goto(url);
  await page.locator('#status.good', { hasNotText: 'Loading' }).waitFor();
  await drawn(page);

  const texts = async (selector) =>
    (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, ' '));
  return {
    page,
    texts,
    text: async (selector) => (await texts(selector)).join(' | '),
    /** The chart's states or arrows that bear a mark. */
    marked: (kind, mark) =>
      page
        .locator(`.${kind}[data-mark="${mark}"]`)
        .evaluateAll((all, kind) => all.map((each) => String(each.dataset[kind])).sort(), kind),
    press: async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
      await drawn(page);
    },
    click: async (selector) => {
      await page.click(selector);
      await drawn(page);
    },
  };
}

/** Resolves to the text of the file that a click downloads. */
export async function downloaded(page, selector) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.click(selector)]);
  return readFileSync(await download.path(), 'utf8');
}

/** An agent with a viewer on it. */
export async function watched(scripts, options = {}, viewerOptions = {}) {
  const world = await setUp(scripts, options);
  const viewer = await closing(startViewer(world.agent, viewerOptions));
  return { ...world, viewer, open: (options) => open(viewer.url, undefined, options) };
}
