import { connectMcp } from 'turnwright/mcp';
import { describe, expect, test } from 'vitest';
import { scriptedServer } from './scripted-server.mjs';
import { connected, isRunning, listen, node, SCRIPTED, scripted, withSessions } from './servers.ts';

/** A server that answers by hand, for what the official SDK would refuse to send. */
async function answering(answer, capabilities: object = { tools: {} }) {
  const { url } = await listen(async (request) => {
    if (request.method !== 'POST') return new Response(null, { status: 405 });
    const { id, method, params } = await request.json();
    if (id === undefined) return new Response(null, { status: 202 });
    const serverInfo = { name: 'odd', version: '1' };
    const result =
      method === 'initialize'
        ? { protocolVersion: params.protocolVersion, capabilities, serverInfo }
        : method.startsWith('tools/') && answer(method, params);
    if (result instanceof Response) return result;
    return Response.json({ jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'No' } }) });
  });
  return { url };
}

const listing = (name) => ({ tools: [{ name, inputSchema: { type: 'object' } }] });
const returning = (result) => answering((method) => (method === 'tools/list' ? listing('t') : result()));

test('a server that pages for ever is given up on', async () => {
  let page = 0;
  const s = await answering(() => ({ ...listing(`t${++page}`), nextCursor: String(page) }));
  await expect(connectMcp({ s })).rejects.toThrow(/^connectMcp: s: .*pag/i);
});

test('so is one whose pages are together too large', async () => {
  let page = 0;
  const s = await answering(() => ({ ...listing(`${++page}`.repeat(2e6)), nextCursor: String(page) }));
  await expect(connectMcp({ s })).rejects.toThrow(/its list of tools exceeded/);
  expect(page).toBe(6);
});

test('a server that pings faster than it listens gets one answer at a time, and its call still works', async () => {
  const pings = Array.from({ length: 3000 }, (_, id) => ({ jsonrpc: '2.0', id: `ping-${id}`, method: 'ping' }));
  const { handle } = await withSessions(scriptedServer);
  let answers = 0;
  const { url } = await listen(async (request) => {
    const { id, method } = request.method === 'POST' ? await request.clone().json() : {};
    if (String(id).startsWith('ping')) return new Promise(() => answers++);
    return method === 'tools/call'
      ? Response.json([...pings, { jsonrpc: '2.0', id, result: { content: [] } }])
      : handle(request);
  });
  const { call } = await connected({ s: { url } });
  expect([(await call('s__pid')).isError, (await call('s__pid')).isError]).toEqual([false, false]);
  await expect.poll(() => answers, { timeout: 30_000 }).toBe(1);
});

test('a call that gets a 400 in a live session is not sent again', async () => {
  const { handle, sessions } = await withSessions(scriptedServer);
  let calls = 0;
  const { url } = await listen(async (request) =>
    (await request.clone().text()).includes('tools/call')
      ? (calls++, new Response('No', { status: 400 }))
      : handle(request),
  );
  const { call } = await connected({ s: { url } });
  expect([(await call('s__pid')).isError, calls, sessions.size]).toEqual([true, 1, 1]);
});

test("output is checked against the tool's own schema, without backtracking", async () => {
  const outputSchema = { type: 'object', properties: { s: { pattern: '^(\\w+\\s?)*$' } } };
  const results = [{ s: 'fine' }, { s: `${'word'.repeat(20)}!` }, undefined];
  const s = await answering((method) =>
    method === 'tools/list'
      ? { tools: [{ ...listing('t').tools[0], outputSchema }] }
      : { content: [], structuredContent: results.shift() },
  );
  const { call } = await connected({ s });
  expect((await call('s__t')).content).toBe('{"s":"fine"}');
  expect((await call('s__t')).content).toContain("doesn't match its own schema");
  expect((await call('s__t')).content).toContain('no structured content');
});

test('a server with no tools adds none', async () => {
  const { mcp } = await connected({ s: await answering(() => undefined, { prompts: {} }) });
  expect(mcp.tools).toEqual({});
});

test('content of a kind that the protocol lacks fails only that call', async () => {
  const { call } = await connected({ s: await returning(() => ({ content: [{ type: 'hologram' }] })) });
  expect(await call('s__t')).toMatchObject({ isError: true, content: expect.stringContaining('may have taken') });
});

test('a redirect to another origin is not followed', async () => {
  const reached = [];
  const other = await listen(({ method }) => (reached.push(method), new Response(null, { status: 500 })));
  const { call } = await connected({ s: await returning(() => Response.redirect(other.url, 307)) });
  expect([(await call('s__t')).isError, reached]).toEqual([true, []]);
});

describe('an answer past the size limit fails its call, and says why', () => {
  const tooLarge = { isError: true, content: expect.stringContaining('10485760 bytes') };

  test.each(Object.entries(SCRIPTED))('over %s, and the next call works', async (_, address) => {
    const { call } = await connected({ s: await address() });
    const { isError, content } = await call('s__flood');
    expect({ isError, content: content.slice(0, 500) }).toEqual(tooLarge);
    expect((await call('s__pid')).isError).toBe(false);
  });

  test.each(['application/json', 'text/event-stream'])('when %s goes on and on', async (type) => {
    let megabytes = 0;
    const pull = (body) => (++megabytes > 60 ? body.close() : body.enqueue(Buffer.alloc(2 ** 20, 'x')));
    const endless = () => new Response(new ReadableStream({ pull }), { headers: { 'content-type': type } });
    const { call } = await connected({ s: await returning(endless) });
    expect(await call('s__t')).toMatchObject(tooLarge);
    expect(megabytes).toBeLessThan(60);
  });
});

test('close() ends a server that outlives its input and the launcher that started it', async () => {
  const { args } = scripted();
  const lingering = ['--import', 'data:text/javascript,setTimeout(() => {}, 90_000)', ...args];
  const launch = `child_process.spawn(process.execPath, ${JSON.stringify(lingering)}, { stdio: 'inherit' })`;
  const { call, mcp } = await connected({ s: node('-e', launch) });
  const pid = Number((await call('s__pid')).content);
  await mcp.close();
  await expect.poll(() => isRunning(pid), { timeout: 15_000 }).toBe(false);
});

describe('a key that the server would drop is refused', () => {
  const edit = { type: 'object', properties: { dryRun: { type: 'boolean' } } };
  const serving = async (schema) => {
    const tools = [{ name: 't', inputSchema: { type: 'object', ...schema } }];
    return connected({ s: { url: (await withSessions(() => scriptedServer({ tools }))).url } });
  };

  test.each([
    ['in a definition', { properties: { edit: { $ref: '#/$defs/Edit' } }, $defs: { Edit: edit } }],
    ['in a form of a union', { properties: { edit: { anyOf: [edit, { properties: { path: {} } }] } } }],
    [
      'in a combined definition',
      { properties: { edit: { allOf: [{ $ref: '#/$defs/Edit' }] } }, $defs: { Edit: edit } },
    ],
    [
      'inside a form of a union',
      { anyOf: [{ properties: { edit } }, { properties: { path: {} }, required: ['path'] }] },
    ],
    ['in the values of a record', { additionalProperties: edit }],
    ['in an object that may be null', { properties: { edit: { anyOf: [edit, { type: 'null' }] } } }],
  ])('%s', async (_, schema) => {
    const { call } = await serving(schema);
    expect((await call('s__t', { edit: { dry_run: true } })).refused).toBe(true);
    expect((await call('s__t', { edit: { dryRun: true } })).isError).toBe(false);
  });

  test.each([
    { allOf: [{ $ref: '#/$defs/Edit' }, { properties: { path: {} } }] },
    { anyOf: [{ $ref: '#/$defs/Edit' }, { type: 'object' }] },
    { $ref: '#/$defs/Edit', properties: { path: {} } },
    { anyOf: [{ $ref: '#/$defs/Edit' }, { properties: { path: {} } }] },
  ])('but not one that another part of the schema lists: %j', async (both) => {
    const { call } = await serving({ properties: { edit: both }, $defs: { Edit: edit } });
    expect((await call('s__t', { edit: { dryRun: true, path: 'a' } })).isError).toBe(false);
  });
});
