import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { batchOf, command, recorded, tracePath } from './fixtures.ts';

test('turnwright inspect prints an address that serves the trace', async () => {
  const { path, records } = await recorded([]);
  const url = await command('inspect', path).url;
  expect((await batchOf({ url })).records).toEqual(records.slice(1));
});

test.for([
  [['inspect'], 'inspect takes one trace file'],
  [['inspect', 'a', 'b'], 'inspect takes one trace file'],
  [['inspect', 'a', '--port', 'http'], '--port must be a whole number from 0 to 65535'],
  [['inspect', 'a', '--keep-mb', '0'], '--keep-mb must be a whole number from 1 to 256'],
  [['demo', '--port', '1'], '--port needs --inspect'],
])('%j exits with a message', async ([args, message]) => {
  expect(await command(...args).ended).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

test('a bad file gets one line, with no stack', async () => {
  const path = tracePath();
  writeFileSync(path, '\u001b[2J');
  const { code, stderr } = await command('inspect', path).ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/^turnwright: can't read the trace .*: it is not a trace[ -~]*\n$/);
});
