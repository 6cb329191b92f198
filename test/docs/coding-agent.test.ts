import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { scriptedModel } from 'turnwright/testing';
import { expect, onTestFinished, test } from 'vitest';
import { doTask } from '../../docs/examples/coding-agent.mjs';

function newFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'turnwright-')));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Runs a task that finds the file tools, and then in one round lists the folder and writes two files. */
async function writeTwo({ answer, signal, words = 'On it.', content = 'new' }) {
  const [folder, shown] = [newFolder(), []];
  const write = (name) => ({ call: 'files__write_file', input: { path: join(folder, name), content } });
  const list = { call: 'files__list_directory', input: { path: folder } };
  const model = scriptedModel([
    { blocks: [{ call: 'find_tools', input: { word: 'files' } }] },
    { blocks: [words, list, write('a.txt'), write('b.txt')] },
  ]);
  const print = (line) => shown.push(line);
  const ask = async (question) => (print(question), answer(question));
  const result = await doTask('Go.', { model, folder, ask, print, signal });
  return { result, shown, questions: shown.filter((line) => line.startsWith('Allow')), files: readdirSync(folder) };
}

test('the coding agent example reads without asking, and writes only what was allowed', async () => {
  const { shown, questions, files } = await writeTwo({ answer: (question) => (question.includes('b.txt') ? 'y' : '') });
  expect(shown).toContain('  files__list_directory: done');
  expect(questions).toHaveLength(2);
  expect(files).toEqual(['b.txt']);
});

test('it offers a file tool only once it is found, and its sub-agent can only read', async () => {
  const [folder, calls] = [newFolder(), (call, input) => ({ blocks: [{ call, input }] })];
  const write = calls('files__write_file', { path: join(folder, 'a.txt'), content: '' });
  const explore = calls('explore', { task: 'Look.' });
  const model = scriptedModel([
    write,
    explore,
    write,
    { blocks: ['Nothing.'] },
    calls('find_tools', { word: 'write' }),
  ]);
  await doTask('Go.', { model, folder, ask: async () => 'y', print() {} });
  const offered = model.requests.map(({ tools }) => tools.map(({ name }) => name));
  expect(offered.map((names) => names.includes('files__write_file'))).toEqual([...Array(5).fill(false), true]);
  expect(offered[2]).toContain('files__read_file');
  expect(readdirSync(folder)).toEqual([]);
});

test('after a stop it asks nothing more, and a late yes writes nothing', async () => {
  const stop = new AbortController();
  const { result, questions, files } = await writeTwo({ signal: stop.signal, answer: () => (stop.abort(), 'y') });
  expect([result.status, questions.length, files]).toEqual(['stopped', 1, []]);
});

test("the model's control characters never reach the terminal", async () => {
  const { shown } = await writeTwo({ answer: () => 'n', words: 'a\u001b[2Kb', content: 'c\u202ed\u009be' });
  expect(shown).toContain('a\\u{1b}[2Kb');
  expect(shown.join('')).toContain('c\\u{202e}d\\u{9b}e');
});

test('as a program it writes the file that it was allowed to', () => {
  const temporary = newFolder();
  execFileSync(process.execPath, ['docs/examples/coding-agent.mjs'], { input: 'y\n', env: { TMPDIR: temporary } });
  expect(readFileSync(join(temporary, readdirSync(temporary)[0], 'README.md'), 'utf8')).toBe('# Hello\n');
});
