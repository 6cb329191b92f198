import { connectMcp } from 'turnwright/mcp';
import { expect, onTestFinished, test, vi } from 'vitest';
import { setUp } from '../harness.ts';
import { scriptedServer } from './scripted-server.mjs';
import { connected, reference, scripted, withSessions, withSse } from './servers.ts';

const tools = [{ name: 'become' }, { name: 'exit' }];
const listing = (...names) => ({ tools: names.map((name) => ({ name, inputSchema: { type: 'object' } })) });
const offered = ({ body }) => body.tools.map(({ name }) => name).filter((name) => name.startsWith('s__'));

test.each([
  ['stdio', () => scripted({ tools })],
  ['stdio, 2026 revision only', () => scripted({ tools, legacy: 'reject' })],
  ['SSE', async () => ({ type: 'sse', url: (await withSse(() => scriptedServer({ tools }))).url })],
])("over %s, a call's change to the tools reaches the very next request", async (_, address) => {
  const mcp = await connectMcp({ s: { ...(await address()), excludeTools: ['hidden'] } });
  onTestFinished(mcp.close);
  const scripts = [
    { blocks: [{ call: 's__become', input: listing('new', 'hidden') }] },
    {
      blocks: [
        { call: 's__new', input: {} },
        { call: 's__exit', input: {} },
      ],
    },
  ];
  const host = await setUp(scripts, { hooks: { beforeRequest: () => ({ tools: mcp.tools }) } });
  const turn = await host.turn();
  expect(host.api.requests.map(offered)).toEqual([['s__become', 's__exit'], ['s__new'], ['s__new']]);
  expect(turn.of('tool:completed').map(({ name }) => name)).toEqual(['s__become', 's__new']);
  expect(turn.of('tool:progress')).toMatchObject([{ value: { progress: 1, total: 2, message: 'Half.' } }]);
});

test('over streamable HTTP a change arrives on its own stream', async () => {
  const { url } = await withSessions(() => scriptedServer({ tools }));
  const { mcp, call } = await connected({ s: { url } });
  await call('s__become', listing('new'));
  await vi.waitFor(() => expect(Object.keys(mcp.tools)).toEqual(['s__new']), 30_000);
});

test('a server that starts again is listed again', async () => {
  const { mcp, call } = await connected({ s: scripted({ tools: [...tools, { name: 'pid' }] }) });
  await call('s__become', listing('exit'));
  expect(Object.keys(mcp.tools)).toEqual(['s__exit']);
  await call('s__exit');
  await call('s__pid');
  expect(Object.keys(mcp.tools)).toEqual(['s__become', 's__exit', 's__pid']);
});

test('a list that breaks the protocol changes nothing, and is logged', async () => {
  const logger = { warn: vi.fn() };
  const { mcp, call } = await connected({ s: scripted({ tools }) }, { logger });
  const before = mcp.tools;
  expect(await call('s__become', { tools: [{ name: 'schemaless' }] })).toMatchObject({ isError: false });
  expect(mcp.tools).toBe(before);
  expect(logger.warn).toHaveBeenCalledWith(expect.stringContaining('tools stay as they were'));
});

test("the reference server's progress is heard", async () => {
  const call = { call: 's__trigger-long-running-operation', input: { duration: 0.2, steps: 4 } };
  const turn = (await connected({ s: reference('everything') }, { scripts: [{ blocks: [call] }] })).send();
  await turn.result;
  expect(turn.of('tool:progress')[0].value).toMatchObject({ progress: 1, total: 4 });
});

test('a PDF resource is a file', async () => {
  const blob = btoa('%PDF-1.4\n%%EOF');
  const content = [{ type: 'resource', resource: { uri: 'file:///a.pdf', mimeType: 'application/pdf', blob } }];
  const { call } = await connected({ s: scripted() });
  expect((await call('s__reply', { content })).content[1]).toEqual({
    type: 'file',
    mediaType: 'application/pdf',
    data: blob,
  });
});
