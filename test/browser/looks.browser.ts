import { tool } from 'turnwright';
import { expect, test } from 'vitest';
import { inState, move, next } from '../harness.ts';
import { watched } from './page.ts';

test('at 640 px the panes stack, and nothing is off screen', async () => {
  const world = await watched([{ blocks: ['x'.repeat(300), move()] }]);
  await world.turn('y'.repeat(300));
  const { page } = await world.open({ viewport: { width: 640, height: 800 } });
  const boxes = await Promise.all(['#timeline', '#stage', '#details'].map((pane) => page.locator(pane).boundingBox()));
  expect(boxes.map(({ x, width }) => [x, width])).toEqual(Array(3).fill([0, 640]));
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(640);
});

test('Hebrew and Arabic with a Latin word run from right to left', async () => {
  const world = await watched([{ blocks: ['שלום world להתראות'] }]);
  await world.turn('مرحبا world وداعا');
  const { page } = await world.open();
  for (const selector of ['.turn .title', '#turn h2', '.segment .text']) {
    const [first, last] = await page.locator(selector).evaluate(({ firstChild: text }) =>
      [0, text.length - 1].map((at) => {
        const range = new Range();
        range.setStart(text, at);
        range.setEnd(text, at + 1);
        return range.getBoundingClientRect().x;
      }),
    );
    expect(first, selector).toBeGreaterThan(last);
  }
});

/** Every text on the page whose contrast with what is behind it is below WCAG's 4.5. */
function faintTexts() {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  const luminance = (layers) => {
    for (const [colour, alpha] of layers) {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: alpha });
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  return [...document.querySelectorAll('body *:not(title)')].filter(hasText).flatMap((element) => {
    const styles = [];
    for (let each = element; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
    const behind = styles.map(({ backgroundColor }) => [backgroundColor, 1]);
    const drawn = element instanceof SVGElement;
    const fill = drawn && getComputedStyle(element.previousElementSibling).fill;
    if (fill && fill !== 'none') behind.push([fill, 1]);
    const opacity = styles.reduce((product, style) => product * style.opacity, 1);
    const [a, b] = [luminance(behind), luminance([[styles.at(-1)[drawn ? 'fill' : 'color'], opacity]])];
    const ratio = (Math.max(a, b) + 0.05) / (Math.min(a, b) + 0.05);
    return ratio < 4.5 ? `${element.textContent}: ${ratio.toFixed(2)}` : [];
  });
}

test.for(['light', 'dark'])('all text meets WCAG AA in the %s scheme', async (colorScheme) => {
  const pay = tool({ description: 'Pay.', needsApproval: true, run: () => 'paid' });
  const blocks = [{ thinking: 'Hm.' }, 'Going.', move(), move('far')];
  const scripts = [
    { status: 529 },
    { blocks },
    { status: 401 },
    { blocks },
    { blocks: ['Hi.'] },
    { blocks: [{ call: 'pay', input: {} }] },
  ];
  const world = await watched(scripts, { tools: { pay } });
  await world.turn('Fails');
  const stopped = world.send('Stopped');
  inState(stopped, 'boundary.ready', stopped.stop);
  await world.turn('Ends');
  await next(world.send('Waits'), 'approval');
  world.send('Queued');
  const { page, press, text } = await world.open({ colorScheme });
  const faint = new Set();
  for (let step = 0, at; at !== (at = await text('#turn h2, #position')); step++) {
    for (const each of await page.evaluate(faintTexts)) faint.add(each);
    await press('ArrowLeft', ...(step % 3 === 0 ? 'r' : ''));
  }
  expect([await text('#turn h2'), [...faint]]).toEqual(['Fails', []]);
});
