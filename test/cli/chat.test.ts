import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inputsOf, kindsOf, latch, noticesOf, resultsOf } from '../harness.ts';
import { open } from '../stores/fixtures.ts';
import { chatting, HOSTILE, KEY, TOOLS, UNPRINTABLE } from './chat-process.ts';

const pay = (cents = 5) => ({ call: 'pay', input: { cents } });
const DENIED = 'Nothing was done: pay was denied approval';
const contents = async (history) => resultsOf(await history()).map(({ content }) => content);

describe('with piped input', () => {
  test('each line is a message, only the answers are on standard output, and the next run remembers', async () => {
    const { chat, api, path } = await chatting(
      { blocks: [{ thinking: 'Hm.' }, 'Looking.', { call: 'echo', input: { text: 'pong' } }] },
      { blocks: ['Found it.'] },
    );
    const { code, stdout, stderr } = await chat([...TOOLS, '--system', 'Be brief.']).end('\uFEFFOne\r\n\r\n  Two');
    expect([code, stdout]).toEqual([0, 'Looking.\nFound it.\nDone.\n']);
    expect(stderr).toContain('→ echo {"text":"pong"}\n← echo: pong\n');
    expect(api.requests[0]).toMatchObject({ headers: { 'x-api-key': KEY }, body: { system: [{ text: 'Be brief.' }] } });

    expect(await chat(TOOLS).end('Three\n')).toMatchObject({ code: 0 });
    const texts = api.requests
      .at(-1)
      .body.messages.flatMap(({ role, content }) => (role === 'user' && content[0].text) || []);
    expect(texts).toEqual(['One', '  Two', 'Three']);
    expect(stderr + readFileSync(path, 'latin1')).not.toContain(KEY);
  });

  test('y approves, n denies, and any other line denies and is still sent', async () => {
    const { chat, history } = await chatting({ blocks: [pay(1), pay(2), pay(3)] });
    const { code, stderr } = await chat(TOOLS).end('Pay.\n\nY\nno\nThanks.\n');
    expect([code, await contents(history)]).toEqual([0, ['paid 1', `${DENIED}.`, `${DENIED}.`]]);
    expect(inputsOf(await history())).toEqual(['Pay.', 'Thanks.']);
    expect(stderr.match(/needs approval/g)).toHaveLength(3);
    expect(stderr).not.toContain('[turnwright]');
  });

  test('an approval shows the characters that a terminal would not', async () => {
    const { chat } = await chatting({ blocks: [pay('é\u200b\u200f\u2028\ufe0f\u{e0041}\u00a0 5')] });
    const { stderr } = await chat(TOOLS).end('Pay.\nn\n');
    expect(stderr).toContain(String.raw`{"cents":"é\u200b\u200f\u2028\ufe0f\udb40\udc41\u00a0 5"}`);
  });

  test('an approval that nobody answers waits for the next run, once the other calls have finished', async () => {
    const { chat, history } = await chatting({ blocks: ['Paying.', pay(), { call: 'slow' }] });
    expect(await chat(TOOLS).end('Pay.\n')).toMatchObject({ code: 1, stderr: expect.stringContaining('still waits') });
    expect(await chat(TOOLS).end()).toMatchObject({ code: 1, stderr: expect.stringContaining('still waits') });
    expect(await chat(TOOLS).end('y\n')).toMatchObject({ code: 0, stdout: 'Paying.\nDone.\n' });
    expect(await contents(history)).toEqual(['paid 5', 'at last']);
  });

  test("a tool's own call that nobody answers is denied", async () => {
    const { chat, history } = await chatting({ blocks: [{ call: 'shop' }] });
    expect(await chat(TOOLS).end('Shop.\n')).toMatchObject({ code: 0 });
    expect(await contents(history)).toEqual([`${DENIED}: "Nobody was there to approve it."`]);
  });

  test('--allow approves a tool without asking', async () => {
    const { chat, history } = await chatting({ blocks: [pay()] });
    await chat([...TOOLS, '--allow', 'pay', '--conversation', 'bills']).end('Pay.\n');
    expect(resultsOf(await history('bills'))).toMatchObject([{ content: 'paid 5' }]);
  });

  test('a failed turn ends the script, with its cause and without the key', async () => {
    const { chat, api } = await chatting({ status: 401, body: { error: { message: `bad key ${KEY}` } } });
    const { code, stderr } = await chat().end('One\nTwo\n');
    expect([code, api.requests.length]).toEqual([1, 1]);
    expect(stderr).toContain('The turn failed. The provider answered HTTP 401: bad key [key]');
  });

  test('an answer with no words is pointed out', async () => {
    const { chat } = await chatting({ blocks: [] });
    expect((await chat().end('One\nTwo\n')).stderr.match(/with no words/g)).toHaveLength(1);
  });

  test('a response that was cut off says which flag to raise', async () => {
    const { chat, api } = await chatting({ blocks: ['Once up'], stop: 'max_tokens' });
    expect((await chat(['--max-tokens', '9']).end('Tell.\n')).stderr).toContain('--max-tokens');
    expect(api.requests[0].body.max_tokens).toBe(9);
  });

  test.each([
    ['continued by one with no input', '', ['input', 'response', 'results', 'response']],
    ['closed by one with a message', 'And now?\n', ['input', 'response', 'results', 'input', 'response']],
  ])('a run that was killed is %s, which does not repeat its call', async (_, input, kinds) => {
    const { chat, history } = await chatting({ blocks: [{ call: 'hang' }] });
    const killed = chat(TOOLS);
    killed.type('Go.');
    await killed.shows('→ hang');
    killed.child.kill('SIGKILL');
    await killed.ended;
    expect(await chat(TOOLS).end(input)).toMatchObject({ code: 0, stdout: 'Done.\n' });
    expect(await contents(history)).toEqual([expect.stringContaining('may have taken effect')]);
    expect(kindsOf(await history()).filter((kind) => kind !== 'notice')).toEqual(kinds);
  });

  test("an unrelated run does not run a parked turn's call, though it allows that tool", async () => {
    const { chat, history } = await chatting({ blocks: [pay()] });
    await chat(TOOLS).end('Pay.\n');
    expect(await chat([...TOOLS, '--allow', 'pay']).end('What time is it?\n')).toMatchObject({ code: 0 });
    expect(await contents(history)).toEqual([expect.stringContaining('never started')]);
  });

  test.each([
    ['the reader leaves', 141, ({ stdout }) => stdout.destroy()],
    ['the reader of both streams leaves', 141, ({ stdout, stderr }) => (stdout.destroy(), stderr.destroy())],
    ['SIGTERM comes', 143, (child) => child.kill('SIGTERM')],
    ['SIGHUP comes', 129, (child) => child.kill('SIGHUP')],
  ])('when %s in mid-turn, the turn is stopped and the exit code is %i', async (_, code, leave) => {
    const [asked, left] = [latch(), latch()];
    const { chat, path } = await chatting(() => (asked.open(), left.opened));
    const session = chat(TOOLS);
    void session.end('One\nTwo\n');
    await asked.opened;
    leave(session.child);
    const heard = !session.child.stderr.destroyed;
    left.open({ blocks: ['Once upon'], end: 'hang' });
    const ended = await session.ended;
    expect([ended.code, ended.stderr.includes('were not sent, from "Two"')]).toEqual([code, heard]);
    expect(await open(path).conversations()).toMatchObject([{ unfinished: false }]);
  });

  test('words that a skip makes private are not on standard output', async () => {
    const { chat, cwd } = await chatting(
      { blocks: ['Not for them.', { call: 'skip' }] },
      { blocks: ['Nor this.', { call: 'skip', input: { reason: 'cut' } }], stop: 'max_tokens' },
      { blocks: ['Hello.'] },
    );
    writeFileSync(join(cwd, 'skip.mjs'), `export default { skip: { description: 'd', role: 'skip', run() {} } };`);
    const { code, stdout, stderr } = await chat(['--tools', 'skip.mjs']).end('One\nTwo\nThree\n');
    expect([code, stdout]).toEqual([0, 'Hello.\n']);
    expect(stderr).toContain('(private) Not for them.');
  });

  describe('the words of an attempt that is retried', () => {
    const attempts = [{ blocks: ['Forty.'], end: 'close' }, { blocks: ['Forty-two.'] }];

    test('never reach a file', async () => {
      const { chat, cwd } = await chatting(...attempts);
      const file = join(cwd, 'answer.txt');
      expect(await chat([], { file }).end('Ask.\n')).toMatchObject({ code: 0 });
      expect(readFileSync(file, 'utf8')).toBe('Forty-two.\n');
    });

    test('cannot be taken back from a pipe, so the run fails', async () => {
      const { chat } = await chatting(...attempts);
      const stderr = expect.stringContaining('withdrawn: "Forty."');
      expect(await chat().end('Ask.\n')).toEqual({ code: 1, stdout: 'Forty.\nForty-two.\n', stderr });
    });
  });

  test('reasoning that only its closer reveals cannot be taken back from a pipe either', async () => {
    const { chat } = await chatting({ blocks: ['Hm.\n</think>\nHello.'] });
    expect(await chat().end('Ask.\n')).toMatchObject({ code: 1, stderr: expect.stringContaining('withdrawn: "Hm."') });
  });

  test('Ctrl-C stops the turn, and the lines after it are not sent', async () => {
    const { chat, history } = await chatting({ blocks: [{ call: 'hang' }] });
    const session = chat(TOOLS);
    void session.end('One\nTwo\n');
    await session.shows('→ hang');
    session.child.kill('SIGINT');
    expect(await session.ended).toMatchObject({ code: 130 });
    expect(kindsOf(await history())).toEqual(['input', 'notice']);
  });

  test("no control character of a model's or a tool's is printed", async () => {
    const calls = [{ call: 'echo', input: { text: HOSTILE } }, pay(HOSTILE), { call: HOSTILE }];
    const { chat } = await chatting(
      { blocks: [{ thinking: HOSTILE }, HOSTILE, ...calls], deltaSize: 1 },
      { status: 400, body: HOSTILE },
    );
    const { stdout, stderr } = await chat(TOOLS).end('Go.\nn\n');
    expect(stdout).toContain('\\u001b[2J');
    expect(stderr).toMatch(/← echo: \\u001b[^]*HTTP 400/);
    expect(stdout + stderr).not.toMatch(UNPRINTABLE);
  });
});

describe('at a keyboard', () => {
  async function typing(chat, line) {
    const session = chat(TOOLS, { typed: true });
    await session.shows('> ');
    session.type(line);
    return session;
  }

  test('text streams, Ctrl-C stops the turn, the chat goes on, and two in a row exit', async () => {
    const hanging = { blocks: ['Once upon a ti'], end: 'hang' };
    const { chat, history, api } = await chatting(hanging, hanging);
    const session = await typing(chat, 'Tell.');
    for (const next of ['Again.', undefined]) {
      await session.shows('Once upon a ti');
      session.child.kill('SIGINT');
      await Promise.all([session.shows('Stopped.\n> '), api.requests.at(-1).closed]);
      if (next) session.type(next);
    }
    session.child.kill('SIGINT');
    expect(await session.ended).toMatchObject({ code: 130 });
    expect(noticesOf(await history())).toEqual(Array(2).fill(expect.stringMatching(/^\[turn-interrupted]/)));
  });

  test('an approval takes a yes, a reason or Enter, and is asked again below other output', async () => {
    const { chat, history } = await chatting({ blocks: [pay(1), pay(2), pay(3), { call: 'held' }] });
    const session = await typing(chat, 'Pay.');
    await session.shows('→ held');
    await session.shows('Run pay? ');
    session.child.kill('SIGUSR2');
    await session.shows('← held: at last\n');
    for (const answer of ['yes', 'Too dear.', '']) {
      await session.shows('Run pay? ');
      session.type(answer);
      await session.shows(answer === 'yes' ? '← pay' : '✗ pay');
    }
    expect(await session.end()).toMatchObject({ code: 0 });
    expect(await contents(history)).toEqual(['paid 1', `${DENIED}: "Too dear."`, `${DENIED}.`, 'at last']);
  });

  test('a yes that was typed before the question approves nothing', async () => {
    const [asked, held] = [latch(), latch()];
    const { chat, history } = await chatting(() => (asked.open(), held.opened));
    const session = await typing(chat, 'Pay.');
    await asked.opened;
    session.type('y');
    await session.shows('Pay.\r\ny\r\n');
    held.open({ blocks: [pay()] });
    await session.shows('Run pay? ');
    await session.end('n\n');
    expect([await contents(history), inputsOf(await history())]).toEqual([[`${DENIED}.`], ['Pay.', 'y']]);
  });

  test('half a line that was typed before the question is no part of its answer, and comes back', async () => {
    const held = latch();
    const { chat, history } = await chatting(() => held.opened);
    const session = await typing(chat, 'Pay.');
    session.child.stdin.write('y');
    await session.shows('Pay.\r\ny');
    held.open({ blocks: [pay()] });
    await session.shows('Run pay? ');
    session.type('');
    await session.shows('> y');
    await session.end('ou did not pay.\n');
    expect([await contents(history), inputsOf(await history())]).toEqual([
      [`${DENIED}.`],
      ['Pay.', 'you did not pay.'],
    ]);
  });

  test('a question whose call has ended is withdrawn, and takes no message as its answer', async () => {
    const held = latch();
    const { chat, history } = await chatting({ blocks: [{ call: 'fickle' }] }, () => held.opened);
    const session = await typing(chat, 'Shop.');
    await session.shows('Run pay? ');
    session.child.kill('SIGUSR2');
    await session.shows('✗ pay');
    session.type('Try again.');
    await session.shows('Try again.');
    held.open({ blocks: ['It failed.'] });
    await session.end();
    expect(inputsOf(await history())).toEqual(['Shop.', 'Try again.']);
  });

  test.each([
    ['Ctrl-C', [{ call: 'hang' }], '\x03\x04'],
    ['Ctrl-D at a question', [pay()], '\x04'],
  ])('a line that %s leaves unsent is shown', async (_key, blocks, keys) => {
    const [asked, held] = [latch(), latch()];
    const { chat } = await chatting(() => (asked.open(), held.opened));
    const session = await typing(chat, 'Go.');
    await asked.opened;
    session.type('And then this.');
    await session.shows('And then this.');
    held.open({ blocks });
    await session.shows(blocks[0].call);
    expect((await session.end(keys)).stderr).toContain('1 line(s) were not sent, from "And then this."');
  });

  test('a paste is one message, and a failed turn leaves the chat open', async () => {
    const { chat, history } = await chatting({ status: 403 });
    const session = await typing(chat, 'One\n\nTwo');
    await session.shows('The turn failed.');
    expect(await session.end('Three\n')).toMatchObject({ code: 0, stdout: 'Done.\n' });
    expect(inputsOf(await history())).toEqual(['One\n\nTwo', 'Three']);
  });

  test.each([
    ['', 'Run pay? ', 'y', 'paid 5'],
    ['n', '> ', 'Something else.', 'never started'],
  ])('an unfinished turn is offered, and %j answers', async (answer, then, line, result) => {
    const { chat, history } = await chatting({ blocks: [pay()] });
    await chat(TOOLS).end('Pay.\n');
    const session = chat(TOOLS, { typed: true });
    await session.shows('Continue it here? ');
    session.type(answer);
    await session.shows(then);
    expect(await session.end(`${line}\n`)).toMatchObject({ code: 0 });
    expect(await contents(history)).toEqual([expect.stringContaining(result)]);
  });

  test('what was typed while the chat was starting does not answer that offer', async () => {
    const { chat, history } = await chatting({ blocks: [pay()] });
    await chat(TOOLS).end('Pay.\n');
    const session = chat(TOOLS, { typed: true });
    session.child.stdin.write('\nHello.\ny');
    await session.shows('Continue it here? ');
    const { stderr } = await session.end('n\n');
    expect(stderr).not.toContain('Continuing');
    expect(inputsOf(await history())).toEqual(['Pay.', 'Hello.']);
  });
});
