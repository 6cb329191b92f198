import Database from 'libsql';
import { expect, test, vi } from 'vitest';
import { newPath, open } from './fixtures.ts';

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
