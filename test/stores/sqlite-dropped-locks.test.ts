// Closing a descriptor drops its process's POSIX locks on that file, and those are the only locks that SQLite has.
import { readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { append, filesBeside, meanwhile, newPath, open, outsider, said, start, textsIn } from './fixtures.ts';

/** What a tool that searches the store's folder does. */
const grep = (path) => filesBeside(path).forEach((name) => readFileSync(join(dirname(path), name)));

/** Stands for `value`, and runs `act` when the store serialises it, which is inside a transaction. */
const during = (act, value): any => ({ toJSON: () => (act(), value) });

describe("a process that has read its store's files", () => {
  test.each([
    ['another store', (path) => meanwhile('write', path, 'other', '1', '0')],
    ['another program', (path) => meanwhile('look', path)],
  ])('loses no write after %s has come and gone', async (_, visit) => {
    const path = newPath();
    const store = open(path);
    await append(store, 'first');
    grep(path);
    visit(path);
    await append(store, 'second');
    expect(meanwhile('write', path, 'main', '1', '0')).toBe(3);
    expect(await textsIn(store)).toEqual(['first', 'second', '3']);
  });

  test('keeps the index that it has mapped, which a first visitor would cut short and rebuild', async () => {
    const path = newPath();
    const store = open(path, { synchronous: 'normal' });
    await append(store, 'x'.repeat(20_000_000));
    for (let count = 0; count < 20; count++) await append(store, 'enough to fold the log and begin it again');
    const { size } = statSync(`${path}-shm`);
    grep(path);
    meanwhile('look', path);
    expect([size, statSync(`${path}-shm`).size]).toEqual([65_536, 65_536]);
  });

  test.each([
    ['a write', (store, act) => store.write('main', { owner: 1, serial: 2, messages: [during(act, said('second'))] })],
    ['a read', (store, act) => store.history(during(act, 'main'))],
  ])('in the middle of %s still keeps writers out', async (_, operate) => {
    const path = newPath();
    const store = open(path);
    await append(store, 'first');
    const reports = [];
    await operate(store, () => {
      grep(path);
      reports.push(meanwhile('claimAtOnce', path));
    });
    expect(reports).toMatchObject([{ code: 'locked' }]);
    expect(meanwhile('claimAtOnce', path)).toBe(1);
  });

  test('leaves the file alone once it is closed', async () => {
    const path = newPath();
    const store = open(path);
    await append(store, 'first');
    grep(path);
    await store.close();
    expect(filesBeside(path)).toEqual(['agent.db']);
  });
});

test('processes that never stop reading the files create, write, fold and close one store, and lose nothing', async () => {
  const path = newPath();
  const names = ['a', 'b', 'c'];
  const all = Array.from({ length: 150 }, (_, index) => index + 1);
  const reports = await Promise.all(names.map((name) => start('writeWhileReading', [path, name, '15']).rest()));
  expect(reports).toEqual([all, all, all]);
  for (const name of names) expect((await textsIn(open(path), name)).map(Number)).toEqual(all);
  expect(outsider(path, '').prepare('PRAGMA integrity_check').raw().all()).toEqual([['ok']]);
});

test('a process that ends without closing its store folds the log into the file', () => {
  const path = newPath();
  expect(meanwhile('claimAtOnce', path)).toBe(1);
  expect(filesBeside(path)).toEqual(['agent.db']);
});

test('a store that is dropped without being closed lets go of the file', () => {
  expect(meanwhile('abandon', newPath())).toBe('closed');
});
