import Database from 'libsql';
import { createAgent } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';
import { expect, test, vi } from 'vitest';
import { newPath, open, said, textsIn } from './fixtures.ts';

/** These settings belong to a connection, so only the store's own can show or change them. */
function openWithConnection(options?) {
  const exec = vi.spyOn(Database.prototype, 'exec');
  const store = open(newPath(), options);
  const connection = exec.mock.contexts[0] as Database.Database;
  exec.mockRestore();
  return { store, connection };
}

test.each([
  ['at every commit by default', undefined, 2],
  ["only at checkpoints with synchronous: 'normal'", { synchronous: 'normal' }, 1],
])('SQLite syncs the log %s', (_title, options, level) => {
  const { connection } = openWithConnection(options);
  expect(connection.prepare('PRAGMA store.synchronous').raw().get()).toEqual([level]);
});

test('a write that SQLite finds no room for is called full, leaves nothing, and can be repeated', async () => {
  const { store, connection } = openWithConnection();
  const { owner } = await store.claim('main');
  const write = { owner, serial: 1, state: { step: 1 }, attachments: [{ key: 'large', text: 'x'.repeat(100_000) }] };
  connection.exec('PRAGMA store.max_page_count = 1');
  await expect(store.write('main', write)).rejects.toMatchObject({
    code: 'full',
    message: expect.stringContaining('the disk is full'),
  });
  expect((await store.peek('main')).state).toEqual({});
  connection.exec('PRAGMA store.max_page_count = 1000');
  await store.write('main', write);
  expect(await store.attachment('main', 'large')).toHaveLength(100_000);
});

test('changes that are made together share a commit, and one that fails harms no other', async () => {
  const { store, connection } = openWithConnection();
  const names = ['a', 'b', 'c'];
  const exec = vi.spyOn(connection, 'exec');
  await Promise.all(names.map((name) => store.claim(name)));
  expect(exec.mock.calls.flat()).toEqual(['BEGIN IMMEDIATE', 'COMMIT']);

  const writes = names.map((name) =>
    store.write(name, { owner: name === 'b' ? 7 : 1, serial: 1, messages: [said(name)] }),
  );
  const [outcomes, ...texts] = await Promise.all([
    Promise.allSettled(writes),
    ...names.map((name) => textsIn(store, name)),
  ]);
  expect(outcomes.map((outcome) => outcome.reason?.name)).toEqual([undefined, 'SupersededError', undefined]);
  expect(texts).toEqual([['a'], [], ['c']]);
});

test("the file is erased once for all of a conversation's sub-agents", async () => {
  const { store, connection } = openWithConnection();
  const child = createAgent({ model: scriptedModel([], { otherwise: { blocks: ['Done.'] } }) });
  const calls = Array.from({ length: 5 }, () => ({ call: 'child', input: { task: 'Help.' } }));
  const model = scriptedModel([{ blocks: calls }, { blocks: ['Done.'] }]);
  const agent = createAgent({ model, store, tools: { child: child.asTool({ description: 'Helps.' }) } });
  await agent.send('Go.').result;
  expect(await store.conversations()).toHaveLength(6);
  const exec = vi.spyOn(connection, 'exec');
  await agent.delete();
  expect(await store.conversations()).toEqual([]);
  // The other is the parent's.
  expect(exec.mock.calls.filter(([sql]) => sql.includes('TRUNCATE'))).toHaveLength(2);
});
