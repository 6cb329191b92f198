import { mkdtemp, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openai } from 'turnwright/openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { next, resultsOf, sent } from '../harness.ts';
import { connected, everythingOverHttp, reference } from './servers.ts';

describe.each([
  ['stdio', () => reference('everything', 'stdio')],
  ['streamable HTTP', everythingOverHttp],
])('the everything server over %s', (_, address) => {
  test('a turn gets its text, images, structured content and resources, and the provider accepts them', async () => {
    const blocks = [
      { call: 'all__get-sum', input: { a: 2, b: 3 } },
      { call: 'all__get-tiny-image', input: {} },
      { call: 'all__get-structured-content', input: { location: 'Chicago' } },
      { call: 'all__get-resource-reference', input: { resourceType: 'Blob', resourceId: 2 } },
      { call: 'all__get-resource-links', input: { count: 1 } },
      { call: 'all__get-sum', input: { a: 'two', b: 3 } },
    ];
    const { agent, mcp, send, followUp } = await connected({ all: await address() }, { scripts: [{ blocks }] });
    await send().result;

    const [sum, image, weather, resource, links, wrong] = resultsOf(await agent.history());
    expect(sum.content).toBe('The sum of 2 and 3 is 5.');
    expect(image.content).toContainEqual({ type: 'image', mediaType: 'image/png', data: expect.any(String) });
    expect(JSON.parse(weather.content)).toMatchObject({ temperature: 36, humidity: 82 });
    expect(resource.content[1].text).toMatch(/^\[Resource "demo:.*\/2"\]\nResource 2: This is a base64 blob/);
    expect(links.content[1].text).toMatch(/^\[Link to a resource: \{"uri":"demo:/);
    expect(wrong).toMatchObject({ refused: true, content: expect.stringContaining('its schema rejects. a: ') });
    expect(sent(await followUp(), 'tool_result')[1].content[1].source.media_type).toBe('image/png');
    expect(mcp.instructions.all).toMatch(/^# Everything Server/);
    expect(mcp.skipped).toMatchObject([{ tool: 'simulate-research-query', reason: expect.stringContaining('task') }]);
  });
});

test("a stdio server gets the variables that are named for it, and none of the host's keys", async () => {
  vi.stubEnv('ANTHROPIC_API_KEY', 'not-for-servers');
  vi.stubEnv('FOR_THE_SERVER', 'passed on');
  onTestFinished(() => void vi.unstubAllEnvs());
  const env = { PLAIN: '$HOME `id`', NAMED: '${FOR_THE_SERVER}', FALLBACK: '${NEVER_SET_ANYWHERE:-none}' };
  const { call } = await connected({ all: { ...reference('everything', 'stdio'), env } });
  const { content } = await call('all__get-env');
  expect(JSON.parse(content)).toMatchObject({ PLAIN: '$HOME `id`', NAMED: 'passed on', FALLBACK: 'none' });
  expect(content).not.toMatch(/not-for-servers|FOR_THE_SERVER/);
});

describe('the filesystem server', () => {
  async function notes() {
    const folder = await realpath(await mkdtemp(join(tmpdir(), 'turnwright-mcp-')));
    onTestFinished(() => rm(folder, { recursive: true }));
    const path = join(folder, 'notes.txt');
    await writeFile(path, 'old words');
    return { path, servers: { fs: reference('filesystem', folder) }, read: () => readFile(path, 'utf8') };
  }

  test('a guarded write waits for approval while a read runs, over Chat Completions too', async () => {
    const { path, servers, read } = await notes();
    const blocks = [
      { call: 'fs__read_text_file', input: { path } },
      { call: 'fs__write_file', input: { path, content: 'new words' } },
    ];
    const { send, followUp } = await connected(servers, {
      scripts: [{ blocks }],
      needsApproval: ['fs__write_file'],
      via: (api) => openai({ model: 'qwen3', baseURL: `${api.url}/v1` }),
    });
    const turn = send();
    const [asked, done] = await Promise.all([next(turn, 'approval'), next(turn, 'tool:completed')]);
    expect(done).toMatchObject({ name: 'fs__read_text_file', content: 'old words' });
    expect(await read()).toBe('old words');
    turn.approve(asked.callId);
    await turn.result;
    expect(await read()).toBe('new words');
    await followUp();
  });

  test('two edits in one response both land, and a read after them sees both', async () => {
    const { path, servers } = await notes();
    const edit = (oldText) => ({
      call: 'fs__edit_file',
      input: { path, edits: [{ oldText, newText: oldText.toUpperCase() }] },
    });
    const blocks = [edit('old'), edit('words'), { call: 'fs__read_text_file', input: { path } }];
    const { agent, send } = await connected(servers, { scripts: [{ blocks }] });
    await send().result;
    expect(resultsOf(await agent.history()).at(-1).content).toBe('OLD WORDS');
  });

  test('so do edits by two agents that share the connection', async () => {
    const { path, servers, read } = await notes();
    const { agent, another } = await connected(servers);
    const edit = (by, oldText) =>
      by.callTool('fs__edit_file', { path, edits: [{ oldText, newText: oldText.toUpperCase() }] });
    await Promise.all([edit(agent, 'old'), edit(another(), 'words')]);
    expect(await read()).toBe('OLD WORDS');
  });

  test('a misspelt parameter, which the server would drop, is refused, and an error is an error result', async () => {
    const { path, servers, read } = await notes();
    const { call } = await connected(servers);
    const edit = { oldText: 'old', newText: 'new' };
    const refusal = (key) => ({ refused: true, content: expect.stringContaining(key) });
    expect(await call('fs__edit_file', { path, edits: [edit], dry_run: true })).toMatchObject(refusal('dry_run'));
    expect(await call('fs__edit_file', { path, edits: [{ ...edit, dryRun: true }] })).toMatchObject(refusal('dryRun'));
    expect(await read()).toBe('old words');
    expect(await call('fs__read_text_file', { path: `${path}.missing` })).toEqual({
      content: expect.stringContaining('ENOENT'),
      isError: true,
      refused: false,
    });
  });
});
