import { setImmediate } from 'node:timers/promises';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { append, filesBeside, newPath, newStoreFile, open, outsider, said, start, textsIn } from './fixtures.ts';

const countTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

/** What `peek` gives once the job `write` has made `count` writes. */
const standingAt = (count) => ({ length: count, state: { count }, journal: [{ scope: 'round', fact: { count } }] });

describe('a locked file', () => {
  test('is waited for while the event loop runs, and calls keep their order', async () => {
    const path = newPath();
    const store = open(path);
    const { owner } = await store.claim('main');
    const holder = outsider(path, 'BEGIN IMMEDIATE');
    const first = store.write('main', { owner, serial: 1, messages: [said('first')] });
    await setImmediate();
    holder.exec('COMMIT');
    const second = store.write('main', { owner, serial: 2, messages: [said('second')] });
    const [texts] = await Promise.all([textsIn(store), first, second, store.close()]);
    expect(texts).toEqual(['first', 'second']);
  });

  test('can be read, fails a write by name in the end, and takes the same write later', async () => {
    const path = await newStoreFile();
    const store = open(path, { lockTimeoutMs: 20 });
    const write = { owner: (await store.claim('main')).owner, serial: 1, messages: [said('second')] };
    const holder = outsider(path, 'BEGIN IMMEDIATE');
    await expect(store.write('main', write)).rejects.toThrow(`"${path}": another connection has kept the file locked`);
    expect(await textsIn(store)).toEqual(['first']);
    expect(await textsIn(open(path))).toEqual(['first']);
    holder.exec('COMMIT');
    await store.write('main', write);
    expect(await textsIn(store)).toEqual(['first', 'second']);
  });

  test.each([{ readOnly: false }, { readOnly: true }])('opens when it is let go, with %o', async (options) => {
    const path = await newStoreFile();
    const holder = outsider(path, 'PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE');
    const store = open(path, { ...options, lockTimeoutMs: 0 });
    await expect(store.peek('main')).rejects.toMatchObject({ code: 'locked', path });
    holder.close();
    expect(await textsIn(store)).toEqual(['first']);
  });
});

describe('processes that share a file', () => {
  test('may create it and claim one conversation at the same moment', async () => {
    const racers = countTo(3).map(() => start('race', []));
    await Promise.all(racers.map((racer) => racer.next()));
    for (const path of countTo(25).map(() => newPath())) {
      for (const racer of racers) racer.tell(path);
      const reports = await Promise.all(racers.map((racer) => racer.next()));
      const outcome = expect.stringMatching(/^(written|SupersededError)$/);
      expect(reports.sort((a, b) => a.owner - b.owner)).toEqual([
        { owner: 1, outcome },
        { owner: 2, outcome },
        { owner: 3, outcome: 'written' },
      ]);
      const writers = reports.filter((report) => report.outcome === 'written').map(({ owner }) => `${owner}`);
      expect(await textsIn(open(path))).toEqual(writers);
    }
  });

  test('write side by side, through checkpoints, and a reader sees only whole writes', async () => {
    const path = await newStoreFile();
    const reader = open(path, { readOnly: true });
    const names = ['a', 'b', 'c'];
    const progress = { done: false };
    const writers = Promise.all(names.map((name) => start('write', [path, name, '200', '20000']).rest()));
    void writers.finally(() => (progress.done = true));
    while (!progress.done) {
      const standing = await reader.peek('a');
      if (standing.length > 0) expect(standing).toEqual(standingAt(standing.length));
      await setImmediate();
    }
    expect(await writers).toEqual(names.map(() => countTo(200)));
    for (const name of names) expect((await textsIn(reader, name)).map(Number)).toEqual(countTo(200));
    expect(new Database(path).prepare('PRAGMA integrity_check').raw().all()).toEqual([['ok']]);
  });

  test('fence a writer out in mid-flow', async () => {
    const path = newPath();
    const writer = start('write', [path, 'main', 'Infinity', '0']);
    await writer.next();
    const store = open(path, { lockTimeoutMs: 50_000 });
    const { length } = await store.claim('main');
    const reports = await writer.rest();
    expect(reports.pop().message).toContain('was taken over');
    expect([1, ...reports]).toEqual(countTo(length));
    expect(await store.peek('main')).toEqual(standingAt(length));
  });

  test('keep every acknowledged write of one that is killed, and no part of any other', async () => {
    const path = newPath();
    for (const writes of [1, 3, 10, 40, 150]) {
      const writer = start('write', [path, 'main', 'Infinity', '30000']);
      const reports = [];
      while (reports.length < writes) reports.push(await writer.next());
      writer.kill();
      const acknowledged = [...reports, ...(await writer.rest())].at(-1);
      const reader = open(path, { readOnly: true });
      const standing = await reader.peek('main');
      expect([acknowledged, acknowledged + 1]).toContain(standing.length);
      expect(standing).toEqual(standingAt(standing.length));
      expect((await textsIn(reader)).map(Number)).toEqual(countTo(standing.length));
    }
  });

  test('keep their locks when the same process opens and closes the file again', async () => {
    const path = newPath();
    const store = open(path);
    await open(path).close();
    await open(path, { readOnly: true }).close();
    // A process that found no lock would take itself for the last one, and delete the log.
    await start('write', [path, 'other', '1', '0']).rest();
    expect(filesBeside(path)).toContain('agent.db-wal');
    await append(store, 'first');
    expect(await start('write', [path, 'main', '1', '0']).rest()).toEqual([2]);
  });
});
