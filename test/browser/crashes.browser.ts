import { viewTrace } from 'turnwright/inspect';
import { expect, test } from 'vitest';
import { closing, killedTrace } from '../inspect/fixtures.ts';
import { open } from './page.ts';

const opened = async (path) => open((await closing(viewTrace(path))).url);

test('a turn that was killed in a tool ends by a crash, and is linked to its second half', async () => {
  const { text, texts, click } = await opened(killedTrace());
  expect(await texts('.turn :is(.title, .pill)')).toEqual(['Pay Bob.', 'crashed', 'Pay Bob.', 'completed']);
  await click('button:text("Its first half")');
  expect(await text('#now')).toBe('Ended by a crash in waiting_for_tools');
  await click('button:text("Where it was resumed")');
  expect(await text('#now')).toBe('Ended as completed (end_turn)');
});

test('so does one that the next process winds up for a new message', async () => {
  const { texts } = await opened(killedTrace("await agent.send('Hello?').result"));
  expect(await texts('.turn :is(.title, .pill)')).toEqual(['Pay Bob.', 'crashed', 'Hello?', 'completed']);
});
