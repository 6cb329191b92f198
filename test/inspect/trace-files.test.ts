import { appendFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { viewTrace } from 'turnwright/inspect';
import { describe, expect, test } from 'vitest';
import { move } from '../harness.ts';
import { batchOf, closing, recorded, tracePath } from './fixtures.ts';

const sample = () => recorded([{ blocks: ['Héading 東 🧭', move()] }]);

function saved(content) {
  const path = tracePath();
  writeFileSync(path, content);
  return path;
}

/** Waits, as a page does, for a batch that passes a test. */
async function batchWhen(viewer, wanted) {
  let batch = await batchOf(viewer);
  while (!wanted(batch)) batch = await batchOf(viewer, `seen=${batch.revision}`);
  return batch;
}

describe('a trace reads the same with', () => {
  test.for([
    ['nothing changed', (text) => text],
    ['a BOM', (text) => `\ufeff${text}`],
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['blank lines', (text) => `\n${text.replaceAll('\n', '\n  \n\n')}`],
    ['no last newline', (text) => text.trimEnd()],
    ['a torn last line', (text) => `${text}{"turn":"a","at":17`],
    ['a torn last line that an editor ended', (text) => `${text}{"turn":"a","at":17\n`],
  ])('%s', async ([, change]) => {
    const { text, records } = await sample();
    const viewer = await closing(viewTrace(saved(change(text))));
    expect((await batchOf(viewer)).records).toEqual(records.slice(1));
  });
});

describe('the error names the file and the cause for', () => {
  const withLine = (line) => (text) => text.replace('\n', `\n${line}\n`);
  test.for([
    ['an empty file', () => '', 'it is empty'],
    ['prose', () => 'Dear diary', 'it is not a trace'],
    ['other JSON', () => '{"name":"turnwright"}\n', 'it is not a trace'],
    ['UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le'), 'it is not a trace, which is UTF-8'],
    ['a large binary file', () => Buffer.alloc(3e6), 'it is not a trace'],
    [
      'another version',
      (text) => text.replace('"version":2', '"version":3'),
      'line 1 opens a trace of another version',
    ],
    ['a broken line in the middle', withLine('{"turn":'), 'line 2 is not JSON'],
    [
      'a record with a wrong field',
      (text) => text.replace('"agent":"resident"', '"agent":7'),
      'line 2 is not a record of a trace (agent:',
    ],
    [
      'a request of more parts than any has',
      (text) => text.replace(/"rest":\[\d+]/, '"rest":[[0,9999999999]]'),
      'line 9 is not a record of a trace (rest: too many parts)',
    ],
    ['a line that is no object', withLine('null'), 'line 2 is not a record of a trace'],
    ['an endless line', withLine('x'.repeat(2e6)), 'line 2 is longer than'],
  ])('%s', async ([, change, cause]) => {
    const path = saved(change((await sample()).text));
    await expect(viewTrace(path)).rejects.toThrow(`can't read the trace ${path}: ${String(cause)}`);
  });

  test('a missing file, and a folder', async () => {
    await expect(viewTrace(tracePath())).rejects.toThrow('there is no such file');
    await expect(viewTrace(dirname(tracePath()))).rejects.toThrow('it is not a file');
  });
});

test('a file is followed as it grows, even when a write ends inside a character', async () => {
  const { text, records } = await sample();
  const bytes = Buffer.from(text);
  const middle = bytes.indexOf('🧭') + 2;
  const path = saved(bytes.subarray(0, middle));
  const viewer = await closing(viewTrace(path));
  expect((await batchOf(viewer)).records.at(-1).type).toBe('response');
  appendFileSync(path, bytes.subarray(middle));
  const batch = await batchWhen(viewer, (batch) => batch.records.at(-1).type === 'end');
  expect(batch.records).toEqual(records.slice(1));
});

test('a file that is overwritten by a longer recording is read afresh', async () => {
  const [{ path }, longer] = [await recorded([]), await sample()];
  const viewer = await closing(viewTrace(path));
  writeFileSync(path, longer.text);
  const batch = await batchWhen(viewer, ({ records }) => records.at(-1)?.turn === longer.records[1].turn);
  expect(batch.records).toEqual(longer.records.slice(1));
});

test('a file that goes bad or missing is reported, keeps what was read, and is followed again once it is mended', async () => {
  const { path, text, records } = await sample();
  const logged = [];
  const viewer = await closing(viewTrace(path, { logger: { warn: (line) => logged.push(line), error() {} } }));
  appendFileSync(path, '[]\n');
  expect(await batchWhen(viewer, ({ problem }) => problem)).toMatchObject({
    problem: expect.stringContaining(`line ${records.length + 1} is not a record`),
    records: records.slice(1),
  });
  rmSync(path);
  await batchWhen(viewer, ({ problem }) => problem.includes('no such file'));
  expect(logged).toHaveLength(2);
  writeFileSync(path, text);
  const mended = await batchWhen(viewer, (batch) => !batch.problem && batch.records.length > 0);
  expect(mended.records).toEqual(records.slice(1));
});

test('a file that is moved away and back is followed on from where it was', async () => {
  const { path, records } = await sample();
  const viewer = await closing(viewTrace(path, { logger: { warn() {}, error() {} } }));
  renameSync(path, `${path}.away`);
  await batchWhen(viewer, ({ problem }) => problem);
  renameSync(`${path}.away`, path);
  expect(await batchWhen(viewer, ({ problem }) => !problem)).toMatchObject({ sweeps: 1, records: records.slice(1) });
});
