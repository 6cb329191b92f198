import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { logging, onDisk } from '../durability/setup.ts';
import { move, next } from '../harness.ts';
import { digestsBeside, newPath, open, said } from '../stores/fixtures.ts';
import { HOSTILE, turnwright, UNPRINTABLE } from './chat-process.ts';

const history = (...args) => turnwright(['history', ...args]).end();

async function storeOf(conversations, path = newPath()) {
  const store = open(path);
  for (const [name, messages] of Object.entries(conversations)) {
    await store.write(name, { owner: (await store.claim(name)).owner, serial: 1, messages });
  }
  await store.close();
  return path;
}

test('prints each kind of message as text', async () => {
  const { turn, path } = await onDisk([
    { blocks: [{ thinking: 'East.' }, 'Going.', move(3, { id: 'a' }), { call: 'move', arguments: '[1', id: 'b' }] },
    { blocks: ['There.\n#9 input'] },
  ]);
  await turn('Go.', { participant: 'Ada', channel: 'ops' });
  expect((await history(path, 'main')).stdout).toMatchInlineSnapshot(`
    "#0 input from Ada in ops
      | Go.

    #1 response from claude-sonnet-5-5
      thinking
        | East.
      | Going.
      call move (a) {"steps":3}
      call move (b) with broken arguments "[1"

    #2 results
      result of move (a)
        | moved 3
      refusal of move (b)
        | Nothing was done: move its arguments must be one JSON object, and this call gave text that isn't JSON, which may have been cut off: "[1"; call it again with one JSON object.

    #3 response from claude-sonnet-5-5
      | There.
      | #9 input

    "
  `);
});

test('lists conversations, and marks a running turn without disturbing it', async () => {
  const { send, reopen, path } = await onDisk([{}, { blocks: [{ call: 'pay', id: 'pay_1' }] }], {
    tools: { pay: logging([], undefined, { needsApproval: true }) },
  });
  await reopen({ conversation: 'two words' }).send('Hi.').result;
  const turn = send();
  await next(turn, 'approval');
  const [text, json, one] = await Promise.all([history(path), history(path, '--json'), history(path, 'main')]);
  expect(text.stdout).toBe('MESSAGES  CONVERSATION\n       1  main  (unfinished turn)\n       1  "two words"\n');
  expect(JSON.parse(json.stdout)[0]).toEqual({
    conversation: 'main',
    length: 1,
    unfinished: true,
    updatedAt: expect.any(Number),
  });
  expect(one.stderr).toContain('unfinished');
  turn.approve('pay_1');
  expect(await turn.result).toMatchObject({ status: 'completed' });
});

describe('a conversation of several pages', () => {
  const messages = Array.from({ length: 450 }, (_, index) => said(`${index}`.padEnd(2000)));

  test('comes out whole as JSON, and the file is left as it was', async () => {
    const path = await storeOf({ main: messages, empty: [] });
    const before = digestsBeside(path);
    expect(JSON.parse((await history(path, 'main', '--json')).stdout)).toEqual(messages);
    expect(JSON.parse((await history(path, 'main', '--json', '--last', '201')).stdout)).toEqual(messages.slice(-201));
    expect(JSON.parse((await history(path, 'empty', '--json')).stdout)).toEqual([]);
    expect(digestsBeside(path)).toEqual(before);
  });

  test('ends quietly when its reader leaves', async () => {
    const session = turnwright(['history', await storeOf({ main: messages }), 'main']);
    await session.shows('#0 input');
    session.child.stdout.destroy();
    expect(await session.ended).toMatchObject({ code: 0, stderr: '' });
  });
});

test('no control character is printed in either format, and the JSON still means the same', async () => {
  const x = HOSTILE;
  const call = { type: 'tool_use', id: 'a', name: x, input: { [x]: x } };
  const content = [{ type: 'thinking', thinking: x }, call, { type: 'provider', block: { x } }];
  const messages = [
    { ...said(x), participant: x, channel: x },
    { role: 'assistant', kind: 'response', provider: x, model: x, content },
    { role: 'user', kind: 'results', content: [{ type: 'tool_result', toolUseId: 'a', toolName: x, content: x }] },
  ];
  const path = await storeOf({ [x]: messages });
  const runs = await Promise.all([[x, '--json'], [x], ['--json'], [], [`${x}?`]].map((args) => history(path, ...args)));
  for (const { stdout, stderr } of runs) {
    expect(stdout + stderr).toContain('\\u001b[2J');
    expect(stdout + stderr).not.toMatch(UNPRINTABLE);
  }
  expect(JSON.parse(runs[0].stdout)).toEqual(messages);
});

test("reads chat's store by default, and makes none where there is none", async () => {
  const path = newPath('turnwright.db');
  const here = () => turnwright(['history'], { cwd: dirname(path) }).end();
  expect(await here()).toMatchObject({ code: 1, stderr: expect.stringMatching(/turnwright\.db.*does not exist/) });
  expect(readdirSync(dirname(path))).toEqual([]);
  await storeOf({ main: [said('Hi.')] }, path);
  expect((await here()).stdout).toContain('1  main');
});

test.each([
  [['mian'], 'the store has no conversation mian'],
  [['main', '--last', '0'], '--last: expected a positive whole number'],
  [['--last', '3'], '--last needs a conversation'],
  [['--delete'], '--delete needs a conversation'],
  [['mian', '--delete'], 'the store has no conversation mian'],
  [['main', '--delete', '--last', '3'], "--last can't be used with --delete"],
  [['main', '--delete', '--export', 'x'], "can't be used with"],
  [['main', '--limit', '3'], "--limit can't be used with a conversation"],
  [['main', '--import', 'x', '--from', 'gemini'], '--from: expected anthropic, openai or ui'],
])('%j is refused by name', async (args, message) => {
  const result = await history(await storeOf({ main: [] }), ...args);
  expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
});

test('lists a page, and says how to get the next', async () => {
  const names = Array.from({ length: 205 }, (_, index) => `a/${String(index).padStart(3, '0')}`);
  const path = await storeOf(Object.fromEntries([...names, 'b'].map((name) => [name, []])));
  const page = async (...args) => {
    const { stdout, stderr } = await history(path, '--json', '--prefix', 'a/', ...args);
    return [JSON.parse(stdout).map(({ conversation }) => conversation), stderr];
  };
  expect(await page()).toEqual([names, '']);
  expect(await page('--limit', '200')).toEqual([names.slice(0, 200), expect.stringContaining('a/199')]);
  expect(await page('--limit', '5', '--after', 'a/199')).toEqual([names.slice(200), '']);
  expect(await page('--after', 'c')).toEqual([[], '']);
});

test('an export imports as it was, and neither replaces what is there', async () => {
  const { turn, path, agent } = await onDisk([{ blocks: ['Going.', move()] }]);
  await turn('Gå.');
  const [file, other] = [newPath('main.json'), newPath()];
  expect((await history(path, 'main', '--export', file)).code).toBe(0);
  expect(statSync(file).mode & 0o077).toBe(0);
  expect((await history(path, 'main', '--export', file)).stderr).toContain('already exists');
  expect((await history(other, 'copy', '--import', file)).code).toBe(0);
  expect((await history(other, 'copy', '--import', file)).stderr).toContain('exists already');
  expect(await open(other).history('copy')).toEqual(await agent.history());
});

test.each([
  ['openai', '\uFEFF[\r\n{"role":"user","content":"Hi."}\r\n]\r\n', '| Hi.'],
  ['anthropic', '[{"role":"user","content":"Hi."}]', '| Hi.'],
  ['ui', '[{"role":"user","parts":[{"type":"text","text":"Hi."}]}]', '| Hi.'],
])('imports from %s', async (format, text, shown) => {
  const [file, path] = [newPath('chat.json'), newPath()];
  writeFileSync(file, text);
  await history(path, 'main', '--import', file, '--from', format);
  expect((await history(path, 'main')).stdout).toContain(shown);
});

test.each([
  [JSON.stringify([said('Hi.'), { role: 'user', content: 'Hi.' }]), /chat\.json: messages\.1\.kind/],
  ['[{"kind":', /chat\.json: .*JSON/],
  [Buffer.from('\uFEFF[]', 'utf16le'), /chat\.json: .*utf-8/],
  ['[]', /chat\.json: it has no messages/],
])('an import of %s is refused, and makes no store', async (text, message) => {
  const [file, path] = [newPath('chat.json'), newPath()];
  writeFileSync(file, text);
  expect(await history(path, 'main', '--import', file)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(message),
  });
  expect(existsSync(path)).toBe(false);
});

test('deletes one conversation, whose text is then gone from the file', async () => {
  const path = await storeOf({ main: [said('Forget me.')], main2: [said('Keep me.')] });
  expect((await history(path, 'main', '--delete')).code).toBe(0);
  expect((await history(path)).stdout).toBe('MESSAGES  CONVERSATION\n       1  main2\n');
  expect(readFileSync(path, 'latin1').match(/\w+ me\./g)).toEqual(['Keep me.']);
});
