// format-1.sqlite was written by the first version. Never regenerate it: later versions must go on opening it as it is.
import { copyFileSync } from 'node:fs';
import { dropOldest } from 'turnwright';
import { expect, test } from 'vitest';
import { callsOf, inputsOf, kindsOf, move, resultsOf, sent, setUp } from '../harness.ts';
import { newPath, open } from '../stores/fixtures.ts';
import { logging, recordingChannels, turnsOf } from './setup.ts';

async function opened(scripts): Promise<any> {
  const path = newPath();
  copyFileSync(new URL('format-1.sqlite', import.meta.url), path);
  const store = open(path);
  const runs = [];
  const { posts, channels } = recordingChannels();
  const world = await setUp(scripts, {
    store,
    tools: { fetch: logging(runs), pay: logging(runs, () => 'paid', { needsApproval: true }) },
    context: { strategy: dropOldest() },
    resultGuard: true,
    speech: { channels },
  });
  return { ...world, store, runs, posts };
}

test('its history and audit can be read', async () => {
  const { store, agent } = await opened([]);
  const history = await agent.history();
  expect(await store.conversations()).toMatchObject([
    { conversation: 'main', length: history.length, unfinished: true },
  ]);
  expect(inputsOf(history)).toEqual(['Fetch the long page.', 'Fetch the bad page.', 'Pay the bill.']);
  expect(resultsOf(history).at(-1)).toMatchObject({ toolUseId: 'bad_1', content: 'POISON' });
  expect((await store.audit('main')).map(({ verdict }) => verdict)).toEqual([
    'staged',
    'admitted',
    'staged',
    'withheld',
  ]);
});

test('its parked turn goes on, with its compaction, verdicts, spill, ids, posts and waiting messages', async () => {
  const readOn = { call: 'read_result', input: { id: 'long_1', offset: 24_000 } };
  const { agent, api, store, runs, ran, posts, followUp } = await opened([
    { blocks: [readOn, move(1, { id: 'long_1' })] },
  ]);
  const { length } = await store.peek('main');
  const both = turnsOf(agent, 2);
  const turn = await agent.resume();
  expect(turn.approvals()).toEqual([{ callId: 'pay_1', name: 'pay', input: { cents: 500 } }]);
  turn.approve('pay_1');
  expect(await both).toMatchObject([{ stopReason: 'end_turn', rounds: 3 }, { stopReason: 'end_turn' }]);

  const added = await agent.history({ from: length });
  expect(resultsOf(added).map(({ content }) => content)).toEqual(['moved 3', 'paid', 'the end', 'moved 1']);
  expect(inputsOf(added)).toEqual(['Keep the receipt.', 'Then rest.']);
  expect(callsOf(added).map(({ id }) => id)).not.toContain('long_1');
  expect([runs.length, ran, posts]).toEqual([1, [{ steps: 1 }], ['Done.', 'Done.']]);

  const { body } = api.requests[0];
  expect(sent(body, 'text')[0].text).toMatch(/^\[context-compacted].*"A long page was fetched\."$/s);
  expect(sent(body, 'tool_result')[0].content).toMatch(/^Tool result withheld/);
  await followUp();
});

test('its parked turn can be settled instead', async () => {
  const { agent, store, runs, followUp } = await opened([]);
  const { length } = await store.peek('main');
  await followUp();
  const added = await agent.history({ from: length });
  expect(kindsOf(added).slice(0, 6)).toEqual(['response', 'results', 'input', 'input', 'input', 'response']);
  expect([resultsOf(added), runs]).toMatchObject([[{ content: 'moved 3' }, { refused: true }], []]);
});
