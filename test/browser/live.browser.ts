import { createAgent, tool } from 'turnwright';
import { startViewer } from 'turnwright/inspect';
import { scriptedModel } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { latch, move, next } from '../harness.ts';
import { closing } from '../inspect/fixtures.ts';
import { open, watched } from './page.ts';

const call = (name, input = {}) => ({ call: name, input });
const pay = tool({ description: 'Pay.', needsApproval: true, run: () => 'paid' });
const LINES = Array.from({ length: 30 }, (_, line) => `line ${line}`).join('\n');
const read = tool({ description: 'Read.', run: () => LINES });

test('text appears as it streams, while the clock runs', async () => {
  const [asked, end] = [latch(), latch()];
  const session = { respond: (sink) => (asked.open(sink), end.opened), extend: () => true, close() {} };
  const agent = createAgent({ model: { ...scriptedModel(), open: () => session } });
  const { text } = await open((await closing(startViewer(agent))).url);
  agent.send('Go.');
  const sink = await asked.opened;
  sink.thinking('Hm.');
  sink.text('<b>One');
  await expect.poll(() => text('.arriving')).toBe('Hm. | <b>One');
  sink.text(' two');
  await expect.poll(() => text('.arriving')).toBe('Hm. | <b>One two');
  expect(await text('#now .wait')).toBe('Waiting for the model');
  const clock = await text('.clock');
  await expect.poll(() => text('.clock')).not.toBe(clock);
  end.open({ stop: 'clean', providerStop: 'end_turn' });
  await expect
    .poll(() => text('#now, .arriving, .segment'))
    .toBe('Ended as completed (end_turn) | <b>One two published');
});

test('a wait for approval is the first thing seen, and the filter finds it', async () => {
  const world = await watched([{}, { blocks: [call('pay'), call('read'), call('read'), call('read')] }], {
    tools: { pay, read },
  });
  await world.turn('Other');
  const { page, text, press } = await world.open();
  await next(world.send('Pay Bob.'), 'waiting');
  const seen = async () => {
    await expect.poll(() => text('.sentence')).toContain('leaving 1 call open');
    expect(await text('#now .wait')).toBe('Waiting for approval of pay');
    const first = page.locator('#round .card').first();
    expect(await first.innerText()).toMatch(/^pay\s+approval asked/);
    expect((await first.boundingBox()).y).toBeGreaterThan((await page.locator('#round').boundingBox()).y);
  };
  await seen();
  await page.reload();
  await seen();
  await page.fill('#filter', 'approval');
  await press();
  expect(await text('.turn .title')).toBe('Pay Bob.');
});

test('a turn says which tool or answer it waits for', async () => {
  const tools = {
    slow: tool({ description: 'Wait.', run: () => done.opened }),
    ask: tool({ description: 'Ask.', external: true }),
  };
  const done = latch();
  const world = await watched([{ blocks: [call('slow')] }, { blocks: [call('ask')] }], { tools });
  const { text } = await world.open();
  world.send();
  await expect.poll(() => text('.wait')).toBe('Waiting for slow');
  done.open('done');
  await expect.poll(() => text('.turn .pill, .wait')).toBe('needs an answer | Waiting for an answer to ask');
});

test('Follow goes to the agent that blocks while the other ends', async () => {
  const [first, second] = [latch(), latch()];
  const world = await watched([() => first.opened], { tools: { pay } });
  const other = createAgent({ model: scriptedModel([() => second.opened]) });
  world.viewer.watch(other);
  const { text } = await world.open();
  const [blocking, ending] = [world.send('Blocks'), other.send('Ends')];
  await expect.poll(() => text('.turn .pill')).toBe('in streaming | in streaming');
  first.open({ blocks: [call('pay')] });
  await next(blocking, 'approval');
  second.open({ blocks: ['Done.'] });
  await ending.result;
  await expect.poll(() => text('.turn .pill')).toBe('needs approval | completed');
  expect(await text('#turn h2')).toBe('Blocks');
});

test('the queue shows its state, messages and steers, and a turn that is stopped in it keeps its input', async () => {
  const world = await watched([{ blocks: [call('pay')] }], { tools: { pay } });
  const { text, texts, click } = await world.open();
  const turn = world.send('First');
  const { callId } = await next(turn, 'approval');
  await expect.poll(() => text('.queue')).toBe('resident’s queue running');
  const queued = world.send('Never mind');
  turn.steer('Hurry');
  await expect.poll(() => texts('.waiting')).toEqual(['queued Never mind', 'steer Hurry']);
  queued.stop();
  await expect.poll(() => text('.turn .title')).toBe('First | Never mind');
  await click('.turn:has-text("Never mind")');
  expect(await text('#round .card')).toBe('Never mind');
  turn.approve(callId);
  await expect.poll(() => texts('.queue')).toEqual([]);
});

test.for([false, true])('a sub-agent nests under its call, once (watched itself: %s)', async (alsoWatched) => {
  const child = createAgent({ name: 'scout', model: scriptedModel([{ blocks: [call('pay')] }]), tools: { pay } });
  const world = await watched([{ blocks: [call('scout', { task: 'Find it.' })] }], {
    tools: { scout: child.asTool({ description: 'Scout.' }) },
  });
  if (alsoWatched) world.viewer.watch(child);
  const { text, texts, click } = await world.open();
  const turn = world.send('Parent');
  const { callId } = await next(turn, 'approval');
  await expect.poll(() => text('.wait')).toBe('Waiting for approval of pay');
  expect([await text('#turn h2'), await texts('.turn.nested .title')]).toEqual(['Parent', ['Find it.']]);
  expect(await text('.call .child')).toBe('Open scout’s turn needs approval Find it.');
  await click('.child button');
  expect(await text('#turn h2')).toBe('Find it.');
  turn.approve(callId);
  await click('button:text("The turn that called it")');
  await expect.poll(() => text('#turn h2, .turn .pill')).toBe('completed | completed | Parent');
});

test('selected text and its scroll stay while the turn goes on', async () => {
  const done = latch();
  const tools = { read, slow: tool({ description: 'Wait.', run: () => done.opened }) };
  const world = await watched([{ blocks: [call('read'), call('slow')] }, { blocks: [move()] }], { tools });
  const { page, text, press } = await world.open();
  world.send();
  const result = page.locator('.text', { hasText: 'line 29' });
  await result.evaluate((element) => {
    element.scrollTop = 100;
    getSelection().setBaseAndExtent(element.firstChild, 70, element.firstChild, 77);
  });
  await press();
  done.open('done');
  await expect.poll(() => text('.turn .pill')).toBe('completed');
  expect(await text('.call:has-text("slow")')).toContain('finished');
  expect(await result.evaluate((element) => [element.scrollTop, String(getSelection())])).toEqual([100, 'line 10']);
});
