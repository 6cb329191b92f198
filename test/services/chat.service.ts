import { isToolUIPart } from 'ai';
import { expect, test } from 'vitest';
import { resultsOf } from '../harness.ts';
import { linesOf, site } from '../ui/site.ts';
import { call, cluster } from './cluster.ts';

async function chatOnWorkers(scripts, options) {
  const all = await cluster(scripts, options);
  const { tab, errors, shows } = site([], { handler: { agent: (_request, id) => all.agentFor(id) } });
  async function comesToShow(chat, lines) {
    await expect.poll(() => [linesOf(chat.messages), chat.status]).toEqual([lines, 'ready']);
    await shows(chat, lines);
  }
  return { ...all, tab, errors, shows: comesToShow };
}

test('useChat approves a call, regenerates and edits, with the turns on a worker', async () => {
  const script = [{ blocks: ['May I?', call('pay')] }, { blocks: ['Paid.'] }, { blocks: ['Again.'] }];
  const { tab, shows, errors, notes } = await chatOnWorkers(script);
  const chat = await tab();
  await chat.sendMessage({ text: 'Pay.' });
  await shows(chat, ['user: Pay.', 'assistant: May I?', 'tool-pay approval-requested']);
  const { approval } = chat.lastMessage.parts.find(isToolUIPart);
  await chat.addToolApprovalResponse({ id: approval.id, approved: true });
  await shows(chat, ['user: Pay.', 'assistant: May I?', 'tool-pay output-available "did it"', 'assistant: Paid.']);
  await chat.regenerate();
  await shows(chat, ['user: Pay.', 'assistant: Again.']);
  await chat.sendMessage({ text: 'Never mind.', messageId: chat.messages[0].id });
  await shows(chat, ['user: Never mind.', 'assistant: Done.']);
  expect([errors, notes('pay')]).toEqual([[], ['it']]);
});

test('a new message denies each approval of the parked turn before it', async () => {
  const script = [{ blocks: [call('pay')] }, { blocks: [call('pay')] }, { blocks: ['Fine.'] }];
  const { tab, errors, notes, store } = await chatOnWorkers(script);
  const chat = await tab();
  await chat.sendMessage({ text: 'Pay.' });
  await chat.sendMessage({ text: 'No.' });
  expect(linesOf(chat.messages).slice(-2)).toEqual(['user: No.', 'assistant: Done.']);
  expect(resultsOf(await store.history('c'))).toMatchObject([{ refused: true }, { refused: true }]);
  expect([errors, notes('pay')]).toEqual([[], []]);
});

test("the sender's page and a reloaded one both follow a turn from one worker to the next", async () => {
  const { tab, shows, errors, hold } = await chatOnWorkers([{ blocks: ['On it.', call('look')] }], { workers: 2 });
  const held = hold('look');
  const chat = await tab();
  void chat.sendMessage({ text: 'Go.' });
  const victim = await held;
  const reloaded = await tab();
  void reloaded.resumeStream();
  await expect.poll(() => reloaded.status).toBe('streaming');
  await victim.kill();
  const lines = ['user: Go.', 'assistant: On it.', 'tool-look output-available "did it"', 'assistant: Done.'];
  for (const each of [chat, reloaded]) await shows(each, lines);
  expect(errors).toEqual([]);
});
