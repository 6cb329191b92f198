import { describe, expect, test } from 'vitest';
import { connected, scripted, withSessions } from './servers.ts';
import { scriptedServer } from './scripted-server.mjs';

const serving = async (tools?) => ({ url: (await withSessions(() => scriptedServer({ tools }))).url });
const named = (...names) => serving(names.map((name) => ({ name })));
const byText = (a, b) => a.localeCompare(b);
const text = (said) => ({ type: 'text', text: said });

describe('names', () => {
  const awkward = ['a.b', 'a_b', 'a/b', 'b__c', 'c', '_c', '検索', '作成', `${'x'.repeat(90)}1`, `${'x'.repeat(90)}2`];

  test('every page is listed, each name is legal and its own, and each leads to its tool', async () => {
    const server = await named(...awkward);
    const servers = Object.fromEntries(['a', 'a_', 'a__b', '1 pass', 'y'.repeat(70)].map((name) => [name, server]));
    const { mcp, call } = await connected(servers);
    const names = Object.keys(mcp.tools);
    expect(names.filter((name) => /^[a-zA-Z_][\w-]{0,63}$/.test(name))).toHaveLength(5 * awkward.length);
    const reached = await Promise.all(names.map(async (name) => JSON.parse((await call(name)).content).name));
    expect(reached.toSorted(byText)).toEqual(awkward.flatMap((name) => Array(5).fill(name)).toSorted(byText));
  });

  test('neither names nor their order depend on how servers and tools are listed', async () => {
    const [forward, backward] = [await named(...awkward), await named(...awkward.toReversed())];
    const namesOf = async (servers) => Object.keys((await connected(servers)).mcp.tools);
    const names = await namesOf({ a: forward, b: forward });
    expect(await namesOf({ b: backward, a: backward })).toEqual(names);
    expect(names).toEqual(expect.arrayContaining(['a__a_b', ...(await namesOf({ a: await named('a.b') }))]));
  });

  test('a tool that is listed twice, or whose schema is broken, is skipped and the others stay', async () => {
    const twice = { $id: 'https://example.test/same' };
    const broken = { name: 'broken', inputSchema: { type: 'object', properties: { a: twice, b: twice } } };
    const { mcp } = await connected({ s: await serving([{ name: 'a' }, { name: 'a' }, broken]) });
    expect(Object.keys(mcp.tools)).toEqual(['s__a']);
    expect(mcp.skipped.map(({ name }) => name)).toEqual(['s__a', 's__broken']);
  });
});

test("a tool that is only for the server's UI is not offered", async () => {
  const tools = [['app'], ['model', 'app']].map((visibility) => ({
    name: visibility[0],
    _meta: { ui: { visibility } },
  }));
  const { mcp } = await connected({ s: await serving(tools) });
  expect([Object.keys(mcp.tools), mcp.skipped[0].reason]).toEqual([['s__model'], expect.stringContaining('UI')]);
});

describe('input', () => {
  test('a union at the top is not sent to the provider, and is still enforced', async () => {
    const by = (key) => ({ properties: { [key]: { type: 'string' } }, required: [key] });
    const inputSchema = { type: 'object', oneOf: [by('id'), by('title')] };
    const { call, followUp } = await connected({ s: await serving([{ name: 'find', inputSchema }]) });
    expect((await followUp()).tools.find(({ name }) => name === 's__find').input_schema).toEqual({
      type: 'object',
      properties: { id: { type: 'string' }, title: { type: 'string' } },
      description: 'Give one of these sets of parameters: { id } or { title }',
    });
    expect((await call('s__find', { id: '1' })).isError).toBe(false);
    expect((await call('s__find', { id: '1', title: 'both' })).refused).toBe(true);
  });

  test.each([
    { properties: {} },
    { properties: { a: {} }, additionalProperties: true },
    { properties: { a: {} }, patternProperties: { '^m': {} } },
    { properties: { a: {} }, required: ['more'] },
  ])('a schema that leaves room for other keys passes them on: %j', async (schema) => {
    const { call } = await connected({ s: await serving([{ name: 't', inputSchema: { type: 'object', ...schema } }]) });
    expect(JSON.parse((await call('s__t', { more: 1 })).content).input).toEqual({ more: 1 });
  });
});

test.each([
  ['nothing', { content: [] }, '(no output)'],
  ['structure alone', { content: [], structuredContent: { rows: [] } }, '{"rows":[]}'],
  ['structure that the text repeats', { content: [text('{ "a": 1 }')], structuredContent: { a: 1 } }, '{ "a": 1 }'],
  ['text wrapped as structure', { content: [text('hi')], structuredContent: { result: 'hi' } }, 'hi'],
  [
    'structure beside a summary',
    { content: [text('Found')], structuredContent: { id: 7 } },
    [text('Found'), text('{"id":7}')],
  ],
  [
    'audio',
    { content: [{ type: 'audio', data: 'AAAA', mimeType: 'audio/wav' }] },
    '[Audio was left out: "audio/wav".]',
  ],
  [
    'an image that no provider takes',
    { content: [{ type: 'image', data: btoa('<svg/>'), mimeType: 'image/svg+xml' }] },
    [text('[An image was left out: it is not a PNG, JPEG, GIF or WebP.]')],
  ],
  [
    'a binary resource',
    { content: [{ type: 'resource', resource: { uri: 'a:b', blob: 'AAAA', mimeType: 'application/zip' } }] },
    '[Resource "a:b" was left out: "application/zip".]',
  ],
])('a result of %s is shown once, or named', async (_, result, content) => {
  const { call } = await connected({ s: await serving() });
  expect(await call('s__reply', result)).toEqual({ content, isError: false, refused: false });
});

describe('approval', () => {
  const harmless = { readOnlyHint: true, idempotentHint: true, destructiveHint: false };
  const tools = [{ name: 'look', annotations: harmless }, { name: 'change' }];

  test("a server's hints neither waive approval nor let a call run again after a crash", async () => {
    const { mcp, call } = await connected({ s: await serving(tools) }, { needsApproval: true });
    expect(await call('s__look')).toMatchObject({ refused: true, content: expect.stringContaining('approval') });
    expect(mcp.tools.s__look.idempotent).toBeUndefined();
  });

  test('a host may choose to trust them, call by call', async () => {
    const needsApproval = ({ hints }, input) => !hints.readOnlyHint || input.secret === true;
    const { call } = await connected({ s: await serving(tools) }, { needsApproval });
    const results = await Promise.all([call('s__look'), call('s__look', { secret: true }), call('s__change')]);
    expect(results.map(({ refused }) => refused)).toEqual([false, true, true]);
  });

  test('a name that matches no tool is an error, since it would guard nothing', async () => {
    await expect(connected({ s: scripted({ tools }) }, { needsApproval: ['change'] })).rejects.toThrow(
      'connectMcp: needsApproval: there is no tool named "change"; did you mean "s__change"?',
    );
  });
});
