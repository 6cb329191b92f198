import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { resultsOf } from '../harness.ts';
import { open } from '../stores/fixtures.ts';
import { chatting, turnwright } from './chat-process.ts';

const TOOLS = ['--tools', fileURLToPath(new URL('chat-host-tools.mjs', import.meta.url))];
const DELEGATE = { blocks: [{ call: 'helper', input: { task: 'Keep a secret.' } }] };
const pay = (cents) => ({ call: 'pay', input: { cents } });

async function hosting(...scripts) {
  const { chat, api, path, history } = await chatting(...scripts);
  return {
    path,
    chat: (args = [], typed = false) => chat([...TOOLS, ...args], { typed, env: { STAND_IN_URL: api.url } }),
    sent: () => JSON.stringify(api.requests.map(({ body }) => body.messages)),
    contents: async () => resultsOf(await history()).map(({ content }) => content),
  };
}

describe('a sub-agent', () => {
  test('loses its conversation when history --delete removes its parent', async () => {
    const { chat, path } = await hosting(DELEGATE);
    await chat().end('Go.\n');
    expect(readFileSync(path, 'latin1')).toContain('Keep a secret.');
    expect((await turnwright(['history', path, 'main', '--delete']).end()).code).toBe(0);
    expect(readFileSync(path, 'latin1').includes('Keep a secret.')).toBe(false);
    expect(await open(path).conversations()).toEqual([]);
  });

  test('is parked with the approvals that nobody answers', async () => {
    const { chat, sent } = await hosting(DELEGATE, { blocks: [pay(1), pay(2)] });
    for (const input of ['Go.\n', '', 'y\n'])
      expect(await chat().end(input)).toMatchObject({ code: 1, stderr: expect.stringContaining('still waits') });
    expect(await chat().end('y\n')).toMatchObject({ code: 0 });
    expect(sent()).toMatch(/paid 1.*paid 2/);
  });

  test("is denied a call that one of its tools made, which can't be parked", async () => {
    const { chat, sent } = await hosting(DELEGATE, { blocks: [{ call: 'shop' }] });
    expect(await chat().end('Go.\n')).toMatchObject({ code: 0 });
    expect(sent()).toContain('Nobody was there');
  });

  test('gets the answer to an external call, and is parked with the next', async () => {
    const { chat, sent } = await hosting(DELEGATE, { blocks: [{ call: 'locate' }, { call: 'locate' }] });
    expect(await chat().end('Go.\nOslo\n')).toMatchObject({ code: 1, stderr: expect.stringContaining('still waits') });
    expect(await chat().end('y\nBergen\n')).toMatchObject({ code: 0 });
    expect(sent()).toMatch(/Oslo.*Bergen/);
  });
});

describe("an external tool's call", () => {
  test('takes a typed answer after any approval, and Enter denies it', async () => {
    const { chat, contents } = await hosting({ blocks: [{ call: 'sign' }] }, { blocks: [{ call: 'locate' }] });
    const session = chat([], true);
    for (const [prompt, line] of [
      ['> ', 'Go.'],
      ['Run sign? ', 'y'],
      ['Answer for sign ', 'Ada'],
      ['Answer for locate ', ''],
    ]) {
      await session.shows(prompt);
      session.type(line);
    }
    expect(await session.end()).toMatchObject({ code: 0 });
    expect(await contents()).toEqual(['Ada', expect.stringContaining('denied')]);
  });

  test("takes a script's next line, even with --allow", async () => {
    const { chat, contents } = await hosting({ blocks: [{ call: 'sign' }] });
    const stderr = expect.stringContaining('sign needs an answer');
    expect(await chat(['--allow', 'sign']).end('Go.\nno\n')).toMatchObject({ code: 0, stderr });
    expect(await contents()).toEqual(['no']);
  });

  test.each([
    ['y\nOslo\n', 'Oslo'],
    ['n\n', expect.stringContaining('denied')],
  ])('is parked, and the next run continues it with %j', async (input, content) => {
    const { chat, contents } = await hosting({ blocks: [{ call: 'locate' }] });
    expect(await chat().end('Go.\n')).toMatchObject({ code: 1 });
    expect(await chat().end(input)).toMatchObject({ code: 0 });
    expect(await contents()).toEqual([content]);
  });
});
