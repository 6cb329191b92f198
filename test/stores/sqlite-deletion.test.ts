import { randomUUID } from 'node:crypto';
import { copyFileSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { append, newPath, open, outsider, said, textsIn } from './fixtures.ts';
import { holder } from './holders.ts';

const filesHold = (path, text) => ['', '-wal', '-shm'].some((end) => readFileSync(path + end).includes(text));

test('no byte of a deleted conversation is left, however its rows were moved among those of others', async () => {
  const path = newPath();
  const stores = [0, 1].map(() => open(path, { synchronous: 'normal' }));
  await holder({ kind: 'sqlite', args: [path] });
  const names = Array.from({ length: 12 }, (_, index) => `<private ${index}>`);
  const step = fc.record({ name: fc.constantFrom(...names), size: fc.constantFrom(1, 3, 10, 30, 70, 500) });
  for (const name of names) await stores[0].claim(name);
  for (const [index, { name, size }] of fc.sample(step, { seed: 1, numRuns: 1500 }).entries()) {
    const [store, text] = [stores[index % 2], name.repeat(size)];
    await store.write(name, {
      owner: 1,
      serial: index + 1,
      messages: [said(text)],
      clear: [`${index % 7}`],
      journal: [{ scope: `${index % 5}`, fact: { text } }],
      state: { text },
      attachments: [{ key: `${name}${index % 20}`, text }],
      audit: [{ verdict: 'rewound', position: 0, messages: [said(text)] }],
    });
    await store.line.join(name, 'mine');
    await store.mailbox.post([{ id: randomUUID(), box: name, conversation: name, body: text, keepMs: 3_600_000 }]);
  }
  const last = names.pop();
  const kept = await stores[0].history(last);
  for (const [index, name] of names.entries()) {
    expect(filesHold(path, name)).toBe(true);
    await stores[index % 2].delete(name);
    // Neither connection may write a page back as it had cached it.
    for (const store of stores) for (const other of [...names.slice(index + 1), 'new']) await append(store, '', other);
    expect([name, filesHold(path, name)]).toEqual([name, false]);
  }
  expect(await stores[1].history(last)).toEqual(kept);
  expect(outsider(path, '').prepare('PRAGMA integrity_check').raw().all()).toEqual([['ok']]);
});

test('text that format 1 left in free pages goes too', async () => {
  const path = newPath();
  copyFileSync(new URL('released.sqlite', import.meta.url), path);
  const store = open(path);
  expect(filesHold(path, 'PRIVATE')).toBe(true);
  await store.delete('done');
  expect(filesHold(path, 'PRIVATE')).toBe(false);
  expect(await textsIn(store, 'parked')).toEqual(['Pay the bill.']);
});

test("it fails while another program's read keeps the text, and can be repeated", async () => {
  const path = newPath();
  const store = open(path, { lockTimeoutMs: 0 });
  await append(store, 'PRIVATE');
  const reader = outsider(path, 'BEGIN; SELECT * FROM messages');
  await expect(store.delete('main')).rejects.toMatchObject({ code: 'locked' });
  reader.exec('COMMIT');
  await store.delete('main');
  expect(filesHold(path, 'PRIVATE')).toBe(false);
});
