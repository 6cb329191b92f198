import { copyFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { digestsBeside, newPath, open, outsider, start } from './fixtures.ts';
import { expectReleasedContents, expectReleasedTurnsToGoOn, RELEASED_NAMES } from './released.ts';

function releasedFile() {
  const path = newPath();
  copyFileSync(new URL('released.sqlite', import.meta.url), path);
  return path;
}

test('a file of format 1 opens whole, and its parked and crashed turns go on', async () => {
  const store = open(releasedFile());
  await expectReleasedContents(store);
  await expectReleasedTurnsToGoOn(store);
  expect((await store.conversations()).filter(({ unfinished }) => unfinished)).toEqual([]);
});

test('a read-only store reads it as it is, and goes on once it has been migrated', async () => {
  const path = releasedFile();
  const before = digestsBeside(path);
  const reader = open(path, { readOnly: true });
  await expectReleasedContents(reader);
  expect(digestsBeside(path)).toEqual(before);
  await open(path).line.join('other', 'mine');
  await expectReleasedContents(reader);
  expect(await reader.line.places('other')).toEqual(['mine']);
});

test('two processes may migrate it at the same moment', async () => {
  const racers = [start('race', []), start('race', [])];
  await Promise.all(racers.map((racer) => racer.next()));
  for (const path of Array.from({ length: 10 }, releasedFile)) {
    for (const racer of racers) racer.tell(path);
    const reports = await Promise.all(racers.map((racer) => racer.next()));
    expect(new Set(reports.map(({ owner }) => owner))).toEqual(new Set([1, 2]));
    const names = (await open(path).conversations()).map(({ conversation }) => conversation);
    expect(names).toEqual([...RELEASED_NAMES, 'main'].sort());
  }
});

test('a migration that fails leaves format 1', async () => {
  const path = releasedFile();
  const database = outsider(path, 'CREATE TABLE deletions (obstacle)');
  expect(() => open(path)).toThrow('the file is damaged');
  database.exec('DROP TABLE deletions');
  await expectReleasedContents(open(path));
});
