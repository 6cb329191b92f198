import { expect, test } from 'vitest';
import { tool } from 'turnwright';
import { move } from '../harness.ts';
import { open, watched } from './page.ts';

/** A turn that was retried, one that failed, and an ordinary one. */
async function threeTurns() {
  const failure = { status: 401, body: { error: { type: 'authentication_error', message: 'The key has expired' } } };
  const world = await watched([{ status: 529 }, {}, failure, { blocks: [move()] }]);
  for (const input of ['Go once', 'Go twice', 'Go thrice']) await world.turn(input);
  return world.open();
}

const where = async ({ text, page }) => [
  await text('#turn h2'),
  await text('#position'),
  await page.inputValue('#filter'),
];

test('a reload, or the address in another window, gives the same turn, step, filter and view', async () => {
  const view = await threeTurns();
  await view.page.fill('#filter', 'go ce');
  await view.click('.turn:has-text("Go once")');
  await view.press('Escape', 'Home', 'ArrowRight', 'r');
  await expect.poll(() => view.page.url()).toContain('view=request');
  const before = await where(view);
  expect(before).toEqual(['Go once', expect.stringMatching(/^Step 2 /), 'go ce']);
  const other = await open(view.page.url());
  expect([await where(other), await other.text('#views [aria-pressed="true"]')]).toEqual([
    before,
    'What the model saw',
  ]);
  await view.page.reload();
  await expect.poll(() => where(view)).toEqual(before);
  expect(await (await open(view.page.url().replace('turn=', 'turn=gone'))).text('#message')).toContain(
    'no longer held',
  );
});

test('the filter finds what the list shows, and Escape clears it and keeps the place', async () => {
  const view = await threeTurns();
  await view.click('.turn:has-text("Go thrice")');
  await view.press('Home', 'ArrowRight');
  const before = await where(view);
  for (const [query, found] of [
    ['zzz', []],
    ['key has expired', ['Go twice']],
    ['request.failed', ['Go once', 'Go twice']],
    ['completed', ['Go once', 'Go thrice']],
  ]) {
    await view.press('/');
    await view.page.keyboard.type(query);
    await view.press();
    expect(await view.texts('.turn .title'), query).toEqual(found);
    await view.press('Escape');
    expect([await where(view), await view.text('#turn-count')]).toEqual([before, '3']);
  }
});

test('rows have a date, and Next incident says when there is none', async () => {
  const { text, click, press } = await threeTurns();
  expect(await text('.turn .facts')).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d · resident/);
  await click('button:text("Next incident")');
  expect(await text('#message')).toBe('There is no later incident.');
  await press('p', 'p');
  expect(await text('#message')).toBe('There is no earlier incident.');
});

test('the arrow keys scroll a focused result, and the pager keeps the focus', async () => {
  const read = tool({ description: 'Read.', run: () => 'line\n'.repeat(60) });
  const world = await watched([{}, { blocks: Array(45).fill({ call: 'read', input: {} }) }], { tools: { read } });
  for (const input of ['First', 'Second']) await world.turn(input);
  const view = await world.open();
  await view.press('Home', 'Shift+ArrowRight');
  const before = await where(view);
  const result = view.page.locator('.call .text[tabindex]').first();
  await result.focus();
  await view.press('ArrowUp', 'ArrowLeft', 'ArrowDown', 'ArrowDown');
  await expect.poll(() => result.evaluate((element) => element.scrollTop)).toBeGreaterThan(0);
  expect(await where(view)).toEqual(before);

  await view.page.focus('button:text("Later")');
  for (const range of ['21–40', '41–45', '41–45']) {
    await view.press('Enter');
    expect([await view.text('.pager'), await view.text(':focus')]).toEqual([expect.stringContaining(range), 'Later']);
  }
});
