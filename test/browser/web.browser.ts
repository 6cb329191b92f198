import { expect, test } from 'vitest';
import { site } from './web-site.ts';

const THINKS = { blocks: [{ thinking: 'SECRET' }, 'SECRET', { call: 'think', input: { thought: 'SECRET' } }] };
const REFUNDS = [
  THINKS,
  { blocks: [{ thinking: 'SECRET' }, 'Refunding.', { call: 'refund' }] },
  THINKS,
  { blocks: ['That is all.'] },
];
const upTo = (state) => ['Refund it.', 'Refunding.', `refund ${state}`];

async function asked() {
  const world = await site(...REFUNDS);
  const tab = await world.open();
  await tab.send('Refund it.');
  await tab.shows(upTo('Needs your approval'));
  return { ...world, tab };
}

async function inMidTool() {
  const world = await asked();
  await world.tab.click('Approve');
  await expect.poll(() => world.logged('started')).toHaveLength(1);
  await world.tab.shows(upTo('Running'));
  return world;
}

test('a reload in mid-stream shows the answer once, and the model is not asked again', async () => {
  const { open, release, api } = await site(
    { blocks: [{ thinking: 'SECRET' }, 'Hm.', { call: 'think', input: { thought: 'SECRET' } }] },
    { blocks: ['First this, and Later <b>that</b>.'] },
  );
  const tab = await open('live');
  await tab.send('Talk.');
  // The second time, the other process serves the stream.
  for (const _ of [1, 2]) {
    await tab.shows(['Talk.', 'Hm.', 'First this, and']);
    await tab.page.evaluate(() => fetch('/api/chat/live'));
    await tab.page.reload();
  }
  await tab.shows(['Talk.', 'Hm.', 'First this, and']);
  release('later');
  await tab.endsWith(['Talk.', 'Hm.', 'First this, and Later <b>that</b>.']);
  expect(api.requests).toHaveLength(2);
});

test('an approval from two tabs at once runs the call once, and both get its result', async () => {
  const { tab, open, release, logged, api } = await asked();
  const tabs = [tab, await open()];
  await tabs[1].endsWith(upTo('Needs your approval'));
  await Promise.all(tabs.map(({ click }) => click('Approve')));
  for (const { shows } of tabs) await shows(upTo('Running'));
  release('bank');
  for (const { endsWith } of tabs) await endsWith([...upTo('Done'), 'That is all.']);
  expect([logged('started').length, api.requests.length]).toEqual([1, 4]);
});

test("a stop, which the other process gets, aborts the owner's tool", async () => {
  const { tab, logged, api } = await inMidTool();
  await tab.click('Stop');
  await tab.page.getByText('Stopped.').waitFor();
  await tab.endsWith(upTo('Failed'));
  expect(logged('aborted')).toEqual(logged('started'));
  expect([logged('started').length, api.requests.length]).toEqual([1, 2]);
});

test('a deploy in mid-tool lets the tool finish, and another process goes on', async () => {
  const { tab, signalOwner, start, release, logged, api } = await inMidTool();
  await start();
  const exited = signalOwner('SIGTERM');
  await expect.poll(() => logged('closing')).toHaveLength(1);
  release('bank');
  expect(await exited).toEqual([0, null]);
  await tab.endsWith([...upTo('Done'), 'That is all.']);
  expect([logged('started').length, logged('aborted').length, api.requests.length]).toEqual([1, 0, 4]);
  expect(JSON.stringify(api.requests.at(-1).body)).not.toContain('died');
});

test('after a SIGKILL in mid-tool the other process goes on, and the call is not run again', async () => {
  const { tab, signalOwner, release, logged, api } = await inMidTool();
  await signalOwner('SIGKILL');
  release('bank');
  await tab.endsWith([...upTo('Failed'), 'That is all.']);
  expect([logged('started').length, api.requests.length]).toEqual([1, 4]);
  expect(JSON.stringify(api.requests.at(-1).body)).toContain('had started when the process died');
});

test('a failure is explained, a failed send keeps its text, and a chat can be regenerated, edited and deleted', async () => {
  const { open, pool } = await site(
    { status: 401, body: { error: { message: 'SECRET' } } },
    ...['One.', 'Two.'].map((word) => ({ blocks: [word] })),
  );
  const { page, send, click, endsWith, idle } = await open();
  const alert = () => page.getByRole('alert').allTextContents();
  await idle();
  const instances = pool.splice(0);
  await send('Hi.');
  await expect.poll(alert).toEqual(["The server can't be reached."]);
  expect(await page.getByLabel('Message').inputValue()).toBe('Hi.');
  pool.push(...instances);
  await click('Send');
  await expect.poll(alert).toEqual([expect.stringContaining('API key')]);
  await click('Regenerate');
  await endsWith(['Hi.', 'One.']);
  await click('Edit');
  await send('Hello.', 'Save');
  await endsWith(['Hello.', 'Two.']);
  page.on('dialog', (dialog) => dialog.accept());
  await click('Delete Hello.');
  await page.getByRole('button', { name: 'Delete Hello.' }).waitFor({ state: 'detached' });
  await (await open()).endsWith([]);
});
