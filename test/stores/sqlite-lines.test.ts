import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { filesBeside, newPath, open, outsider } from './fixtures.ts';
import { holder, testHolders } from './holders.ts';

function newStore() {
  const path = newPath();
  return { kind: 'sqlite', args: [path, { lockTimeoutMs: 50_000 }], path, open: () => open(path) };
}

testHolders(newStore);

test("a place lasts when its process reads the store's files, and a read-only store sees it", async () => {
  const { path } = newStore();
  await open(path).line.join('main', 'mine');
  for (const end of ['', '-wal', '-shm']) readFileSync(path + end);
  await holder({ kind: 'sqlite', args: [path] });
  expect(await open(path, { readOnly: true }).line.places('main')).toEqual(['mine', 'held']);
});

test('a dead holder is dead though its pid is in use, and the next process clears its rows away', async () => {
  const where = newStore();
  await (await holder(where)).kill();
  const database = outsider(where.path, `UPDATE places SET pid = ${process.ppid}`);
  const { line } = where.open();
  expect(await line.places('main')).toEqual([]);
  await line.join('other', 'mine');
  expect(database.prepare('SELECT place FROM places').raw().all()).toEqual([['"mine"']]);
  expect(filesBeside(where.path)).toEqual(['agent.db', 'agent.db-shm', 'agent.db-wal']);
});
