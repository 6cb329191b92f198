import { tool } from 'turnwright';
import { UI_MESSAGE_STREAM_HEADERS } from 'ai';
import { expect, onTestFinished, test, vi } from 'vitest';
import { latch } from '../harness.ts';
import { site, user } from './site.ts';

test("a stream has the AI SDK's headers and its last event", async () => {
  const response = await site([{ blocks: ['Hello.'] }]).post({ messages: [user('Hi.')] });
  expect(Object.fromEntries(response.headers)).toEqual(UI_MESSAGE_STREAM_HEADERS);
  expect(await response.text()).toMatch(/"type":"finish".*\n\ndata: \[DONE]\n\n$/);
});

test('a stream with nothing to say sends a comment, so that no proxy cuts it', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const [running, finished] = [latch(), latch()];
  const wait = tool({ description: 'Wait.', run: () => (running.open(), finished.opened) });
  const { post, heard } = site([{ blocks: [{ call: 'wait' }] }, { blocks: ['Done.'] }], { tools: { wait } });
  const text = (await post({ messages: [user('Wait.')] })).text();
  await running.opened;
  expect(heard()).not.toContain(': keep-alive');
  await vi.waitFor(async () => {
    await vi.advanceTimersByTimeAsync(15_000);
    expect(heard()).toContain('\n\n: keep-alive\n\n');
  });
  finished.open();
  expect(await text).toContain('"stopReason":"end_turn"');
});
