import { connectMcp } from 'turnwright/mcp';
import { describe, expect, test } from 'vitest';
import { latch } from '../harness.ts';
import { scriptedServer } from './scripted-server.mjs';
import { connected, isRunning, listen, node, SCRIPTED, scripted, withSessions } from './servers.ts';

const KEY = 'key-0123456789abcdef';
const PATIENTLY = { timeout: 30_000 };
const failureOf = (servers, options = {}) => connectMcp(servers, options).catch(({ message }) => message);

describe.each(Object.entries(SCRIPTED))('over %s', (_, address) => {
  test('a stop cancels the call at the server, and the connection goes on working', async () => {
    const scripts = [{ blocks: [{ call: 's__wait', input: {} }] }];
    const { send, call, followUp } = await connected({ s: await address() }, { scripts });
    const waits = async () => JSON.parse((await call('s__waits')).content);
    const turn = send();
    await expect.poll(waits, PATIENTLY).toEqual({ started: 1, cancelled: 0 });
    turn.stop();
    expect((await turn.result).status).toBe('stopped');
    await expect.poll(waits, PATIENTLY).toEqual({ started: 1, cancelled: 1 });
    await followUp();
  });

  test('a protocol error, a timeout and a call after close() are error results', async () => {
    const { call, mcp } = await connected({ s: await address() });
    const error = (words) => ({ isError: true, content: expect.stringContaining(words) });
    expect(await call('s__throw', { message: 'Out of ink' })).toMatchObject(error('Out of ink'));
    await mcp.close();
    expect(await call('s__pid')).toMatchObject(error('has been closed'));
    const hasty = await connected({ s: await address() }, { timeoutMs: 1 });
    expect(await hasty.call('s__wait')).toMatchObject(error('timed out after 1 ms'));
  });
});

test('a server that exits fails that call and is started again for the next, and close() ends it', async () => {
  const { call, mcp } = await connected({ s: scripted() });
  const first = (await call('s__pid')).content;
  expect(await call('s__exit')).toMatchObject({ isError: true, content: expect.stringContaining('may have taken') });
  const second = (await call('s__pid')).content;
  expect([isRunning(first), isRunning(second)]).toEqual([false, true]);
  await mcp.close();
  expect(isRunning(second)).toBe(false);
});

test('calls that meet a forgotten session share a new one, and close() ends that', async () => {
  const { url, sessions } = await withSessions(scriptedServer);
  const { call, mcp } = await connected({ s: { url } });
  sessions.clear();
  const results = await Promise.all([call('s__pid'), call('s__pid'), call('s__pid')]);
  expect(results.map(({ content }) => content)).toEqual(Array(3).fill(String(process.pid)));
  expect(sessions.size).toBe(1);
  await mcp.close();
  expect(sessions.size).toBe(0);
});

test('an HTTP server that goes away during a call fails it', async () => {
  const waits = { started: 0, cancelled: 0 };
  const { url, close } = await withSessions(() => scriptedServer({ waits }));
  const { call } = await connected({ s: { url } });
  const result = call('s__wait');
  await expect.poll(() => waits.started, PATIENTLY).toBe(1);
  close();
  expect(await result).toMatchObject({ isError: true, content: expect.stringContaining('may have taken effect') });
});

describe('a server that does not start', () => {
  test('is named, with what it wrote, less its keys', async () => {
    const dying = { ...node('-e', 'console.error("Bad token", process.env.TOKEN)'), env: { TOKEN: KEY } };
    expect(await failureOf({ notes: dying })).toMatch(/^connectMcp: notes: could not .* "Bad token \[TOKEN\]"$/);
    expect(await failureOf({ notes: { command: 'no-such-program' } })).toContain('no-such-program ENOENT');
  });

  test('takes the others with it, even one that is still starting', async () => {
    const started = latch();
    const silent = node('-e', 'console.error(process.pid); process.stdin.resume()');
    const { url } = await listen(() => started.opened.then(() => new Response('Down', { status: 503 })));
    const message = await failureOf({ silent, down: { url } }, { stderr: { write: started.open } });
    expect(message).toMatch(/^connectMcp: down: .*503/);
    expect(isRunning(await started.opened)).toBe(false);
  });

  test('is given up on when it stays silent', async () => {
    const silent = node('-e', 'process.stdin.resume()');
    expect(await failureOf({ silent }, { connectTimeoutMs: 1 })).toMatch(/^connectMcp: silent: .*timed out/);
  });
});

test('headers are sent, and a key that a server quotes is masked', async () => {
  const { url } = await withSessions(scriptedServer);
  const seen = new Set();
  const guard = await listen(async (request) => {
    const { method, headers } = request;
    seen.add(headers.get('authorization'));
    return fetch(url, { method, headers, body: method === 'POST' ? await request.text() : undefined });
  });
  const { call } = await connected({ s: { url: guard.url, headers: { Authorization: `Bearer ${KEY}` } } });
  const thrown = await call('s__throw', { message: `${KEY} has expired` });
  const returned = await call('s__reply', { isError: true, content: [{ type: 'text', text: `${KEY} has expired` }] });
  for (const { content } of [thrown, returned]) expect(content).toContain('[Authorization] has expired');
  expect([...seen]).toEqual([`Bearer ${KEY}`]);
});

test.each([
  [{ s: {} }, 'connectMcp: s: command: expected a command, or else a url'],
  [{ s: { command: 'x', args: 'y' } }, 'connectMcp: s: args: '],
  [{ s: { command: 'x', disabledTools: ['rm'] } }, 'disabledTools'],
  [
    { s: { command: 'x', env: { A: '${NEVER_SET_ANYWHERE}' } } },
    'env.A: the environment variable NEVER_SET_ANYWHERE is not',
  ],
  [{ s: { type: 'sse', url: 'http://127.0.0.1/' } }, 'connectMcp: s: type: only streamable HTTP'],
  [{ s: { url: 'notes' } }, 'connectMcp: s: url: expected an http or https URL'],
  [{ s: { url: 'http://ada:secret@127.0.0.1/' } }, 'connectMcp: s: url: put credentials in headers'],
  [{ mcpServers: { s: { command: 'x' } } }, "expected the file's mcpServers field"],
  [undefined, 'connectMcp: mcpServers: '],
])('wrong settings are refused before anything starts: %j', async (servers, message) => {
  expect(await failureOf(servers)).toContain(message);
});

test("a disabled server is left alone, and other programs' harmless fields are ignored", async () => {
  const servers = { off: { command: 'no-such-program', disabled: true }, on: { ...scripted(), autoApprove: ['pid'] } };
  const { call } = await connected(servers, { needsApproval: true });
  expect((await call('on__pid')).content).toContain('needs approval');
});
