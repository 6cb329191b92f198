import { connectMcp } from 'turnwright/mcp';
import { describe, expect, test } from 'vitest';
import { scriptedServer } from './scripted-server.mjs';
import { connected, EVENTS, isRunning, withSse, listen, node, SCRIPTED, scripted, withSessions } from './servers.ts';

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

test.each([404, 400])(
  'calls that meet a forgotten session, as a %i, share a new one, and close() ends that',
  async (lost) => {
    const { url, sessions } = await withSessions(scriptedServer, lost);
    const { call, mcp } = await connected({ s: { url } }, { parallel: true });
    sessions.clear();
    const results = await Promise.all([call('s__pid'), call('s__pid'), call('s__pid')]);
    expect(results.map(({ content }) => content)).toEqual(Array(3).fill(String(process.pid)));
    expect(sessions.size).toBe(1);
    await mcp.close();
    expect(sessions.size).toBe(0);
  },
);

test("after a 500 for a forgotten session the call isn't repeated, and the next one has a new session", async () => {
  const { url, sessions } = await withSessions(scriptedServer, 500);
  const { call } = await connected({ s: { url } });
  sessions.clear();
  expect([(await call('s__pid')).isError, (await call('s__pid')).isError]).toEqual([true, false]);
});

test('the older transport is found without a type, fails a call when its stream ends, and connects again', async () => {
  const waits = { started: 0, cancelled: 0 };
  const { url, drop } = await withSse(() => scriptedServer({ waits }));
  const { call } = await connected({ s: { url } });
  const result = call('s__wait');
  await expect.poll(() => waits.started, PATIENTLY).toBe(1);
  drop();
  expect(await result).toMatchObject({ isError: true, content: expect.stringContaining('may have taken effect') });
  // Together these pass the limit on one message.
  const content = [{ type: 'text', text: 'x'.repeat(3.9e6) }];
  for (const _ of [1, 2, 3]) expect((await call('s__reply', { content })).content.slice(0, 200)).toMatch(/^x+$/);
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

  test('is left out, and the others and their guards stay', async () => {
    const { url } = await listen(() => new Response('Down', { status: 503 }));
    const warned = [];
    const { mcp, call } = await connected(
      { up: scripted(), down: { url }, 'no good': { args: [] } },
      {
        needsApproval: ['up__exit', 'down__write', 'no_good__x_0123abcd'],
        logger: { warn: (line) => warned.push(line) },
      },
    );
    expect(mcp.failed).toEqual([
      { server: 'down', reason: expect.stringContaining('503') },
      { server: 'no good', reason: expect.stringContaining('expected a command') },
    ]);
    expect(warned).toEqual(mcp.failed.map(({ reason }) => expect.stringContaining(reason)));
    expect([(await call('up__pid')).isError, (await call('up__exit')).refused]).toEqual([false, true]);
  });

  test("is given up on when it never sends the older transport's first event", async () => {
    const { url } = await listen(() => new Response(new ReadableStream(), { headers: EVENTS }));
    expect(await failureOf({ s: { type: 'sse', url } }, { connectTimeoutMs: 1 })).toContain('timed out');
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

test("an auth provider's token is sent, refreshed when it is refused, and masked", async () => {
  const { handle } = await withSessions(scriptedServer);
  const { url } = await listen((request) =>
    request.headers.get('authorization') === `Bearer ${KEY}` ? handle(request) : new Response(null, { status: 401 }),
  );
  const provider = (token = 'expired') => ({
    token: async () => token,
    onUnauthorized: async () => void (token = KEY),
  });
  const { call } = await connected(
    { a: { url, authProvider: provider() }, b: { url } },
    { authProviders: { b: provider() } },
  );
  for (const name of ['a__throw', 'b__throw'])
    expect((await call(name, { message: KEY })).content).toContain('[Authorization]');
  expect(await failureOf({ a: { url } }, { authProviders: { b: provider() } })).toContain('no server named "b"');
});

test('a successful result keeps a configured path or short password, but not a credential', async () => {
  const env = { API_KEY: KEY, KEY_PATH: '/home/ada/keys/one.pem', PASSWORD: 'postgres' };
  const { call } = await connected({ s: { ...scripted(), env } });
  const { content } = await call('s__reply', { content: [{ type: 'text', text: Object.values(env).join(' ') }] });
  expect(content).toBe('[API_KEY] /home/ada/keys/one.pem postgres');
});
