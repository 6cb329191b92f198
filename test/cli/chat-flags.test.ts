import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { resultsOf } from '../harness.ts';
import { newPath } from '../stores/fixtures.ts';
import { chatting, KEY, turnwright } from './chat-process.ts';

describe.each([
  ['openai', '/v1', 'authorization'],
  ['anthropic', '', 'x-api-key'],
])('another server that is spoken to as %s', (provider, suffix, header) => {
  test.each([
    ['is sent no key that was not named for it', [], false],
    ['is sent the key that --key-env names', ['--key-env', 'LOCAL_KEY'], true],
  ])('%s', async (_title, args, named) => {
    const { api, cwd } = await chatting();
    const env = { OPENAI_API_KEY: KEY, ANTHROPIC_API_KEY: KEY, LOCAL_KEY: 'local-key' };
    const flags = ['--provider', provider, '--model', 'qwen3', '--base-url', `${api.url}${suffix}`, ...args];
    expect(await turnwright(['chat', ...flags], { cwd, env }).end('Hi.\n')).toMatchObject({
      code: 0,
      stdout: 'Done.\n',
    });
    expect(String(api.requests[0].headers[header]).endsWith('local-key')).toBe(named);
    expect(JSON.stringify(api.requests)).not.toContain(KEY);
  });
});

test('--base-url is not used until the provider is named', async () => {
  const { api, cwd } = await chatting();
  const { code, stderr } = await turnwright(['chat', '--base-url', api.url], {
    cwd,
    env: { ANTHROPIC_API_KEY: KEY },
  }).end('Hi.\n');
  expect([code, stderr, api.requests]).toEqual([1, expect.stringContaining('--base-url needs --provider'), []]);
});

describe('a --base-url that ends in /v1', () => {
  /** A server that lists these models, and refuses every chat. */
  async function chatWithServer(names, ...flags) {
    const asked = [];
    const server = createServer((request, response) => {
      if (request.url === '/v1/models') return response.end(JSON.stringify({ data: names?.map((id) => ({ id })) }));
      return void json(request).then(({ model }: any) => {
        asked.push([request.url, model]);
        response.writeHead(403).end();
      });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${(server.address() as any).port}/v1`;
    const { stderr } = await turnwright(['chat', '--base-url', url, ...flags], { cwd: dirname(newPath()) }).end(
      'Hi.\n',
    );
    return { asked, stderr };
  }

  test("is all that it takes to reach a server's only model", async () => {
    expect((await chatWithServer(['smol'])).asked).toEqual([['/v1/chat/completions', 'smol']]);
  });

  test('is spoken to in the API that --api names', async () => {
    expect((await chatWithServer(['smol'], '--api', 'responses')).asked).toEqual([['/v1/responses', 'smol']]);
  });

  test.each([
    [['smol', 'qwen3'], 'choose a --model: the server has 2\n  smol\n  qwen3'],
    [[], 'choose a --model: the server has 0'],
    [undefined, "didn't list its own: it answered HTTP 200, with no list"],
  ])('needs --model when the server lists %j', async (names, message) => {
    expect(await chatWithServer(names)).toEqual({ asked: [], stderr: expect.stringContaining(message) });
  });
});

const FILES = {
  'named.mjs': 'export const tools = {}; setInterval(() => {}, 1000);',
  'comma.json': `{ "mcpServers": { "a": { "env": { "TOKEN": "${KEY}" } }, } }`,
  'bare.json': `{ "mcpServers": { "a": { "env": { "TOKEN": ${KEY} } } } }`,
  'other.json': '{ "theme": {} }',
  'notes.txt': 'Not a store, but long enough to be looked at as one.',
};

test.each([
  [['--api-key', KEY], "Unknown option '--api-key'"],
  [['--key-env', KEY], 'there is no key: set the variable that --key-env names'],
  [['--provider', 'gemini'], '--provider: expected anthropic or openai'],
  [['--provider', 'openai'], '--provider openai needs --model'],
  [['--api', 'chat'], '--api needs --provider openai'],
  [['--provider', 'openai', '--api', 'messages'], '--api: expected responses or chat'],
  [['--max-tokens', '1k'], '--max-tokens: expected a positive whole number'],
  [['--tools', 'absent.mjs'], '--tools absent.mjs: ENOENT'],
  [['--tools', 'named.mjs'], '--tools named.mjs: expected its default export to be an object of tools'],
  [['--allow', 'pya'], '--allow: there is no tool named pya'],
  [['--mcp', 'comma.json'], '--mcp comma.json: a: command: expected a command'],
  [['--mcp', 'bare.json'], '--mcp bare.json: it is not JSON'],
  [['--mcp', 'other.json'], '--mcp other.json: it has no "mcpServers" or "servers" object'],
  [['--store', 'notes.txt'], 'the file is not a turnwright store'],
])('%j is refused by name, and nothing is sent, made or shown', async (args, message) => {
  const { chat, api, cwd } = await chatting();
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(cwd, name), text);
  const { code, stderr } = await chat(args).end('Hi.\n');
  expect([code, stderr, api.requests]).toEqual([1, expect.stringContaining(message), []]);
  expect(stderr).not.toMatch(/test-key|\n {4}at /);
  expect(readdirSync(cwd).sort()).toEqual(Object.keys(FILES).sort());
});

test('without a key it names the variable', async () => {
  const { cwd } = await chatting();
  expect((await turnwright(['chat'], { cwd }).end()).stderr).toContain('set ANTHROPIC_API_KEY');
});

function fileServer(cwd) {
  const server = '../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js';
  return { command: process.execPath, args: [fileURLToPath(new URL(server, import.meta.url)), cwd] };
}

test("--mcp reads a file with a BOM and CRLF, and asks before each of its servers' calls", async () => {
  const { chat, api, cwd, history } = await chatting();
  const write = (name) => ({ call: 'files__write_file', input: { path: join(cwd, name), content: 'Hello.' } });
  api.play({ blocks: [write('approved.txt'), write('denied.txt')] });
  const json = JSON.stringify({ mcpServers: { files: fileServer(cwd) }, theme: 'dark' }, null, 2);
  writeFileSync(join(cwd, 'mcp.json'), `\uFEFF${json.replaceAll('\n', '\r\n')}\r\n\r\n`);
  expect(await chat(['--mcp', 'mcp.json']).end('Write.\ny\nn\n')).toMatchObject({ code: 0 });
  expect(readdirSync(cwd).sort()).toEqual(['approved.txt', 'mcp.json', 'turnwright.db']);
  expect(resultsOf(await history()).map(({ refused }) => refused)).toEqual([undefined, true]);
});

test('each --mcp file adds its servers', async () => {
  const { chat, api, cwd } = await chatting();
  for (const name of ['home', 'work'])
    writeFileSync(join(cwd, `${name}.json`), JSON.stringify({ mcpServers: { [name]: fileServer(cwd) } }));
  expect(await chat(['--mcp', 'home.json', '--mcp', 'work.json']).end('Hi.\n')).toMatchObject({ code: 0 });
  expect(api.requests[0].body.tools.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['home__write_file', 'work__write_file']),
  );
});

test("servers' instructions follow --system", async () => {
  const { chat, api, cwd } = await chatting();
  const script = fileURLToPath(new URL('../mcp/scripted-server.mjs', import.meta.url));
  const desk = { command: process.execPath, args: [script, JSON.stringify({ instructions: 'Ask.\nThen act.' })] };
  writeFileSync(join(cwd, 'mcp.json'), JSON.stringify({ servers: { desk, files: fileServer(cwd) } }));
  expect(await chat(['--mcp', 'mcp.json', '--system', 'Be brief.']).end('Hi.\n')).toMatchObject({ code: 0 });
  expect(api.requests[0].body.system).toMatchObject([
    { text: 'Be brief.\n\nThe MCP server desk says this about using its tools: "Ask.\\nThen act."' },
  ]);
});

test('the MCP client is needed only with --mcp, which says how to install it', async () => {
  const { chat, cwd } = await chatting();
  const hide = `export const resolve = (name, context, next) => next(name, name.startsWith('@modelcontextprotocol/') ? { ...context, parentURL: import.meta.url } : context);`;
  writeFileSync(join(cwd, 'hide.mjs'), hide);
  writeFileSync(join(cwd, 'register.mjs'), `(await import('node:module')).register('./hide.mjs', import.meta.url);`);
  writeFileSync(join(cwd, 'mcp.json'), '{ "mcpServers": {} }');
  const env = { NODE_OPTIONS: '--import ./register.mjs' };
  expect(await chat([], { env }).end('Hi.\n')).toMatchObject({ code: 0 });
  expect((await chat(['--mcp', 'mcp.json'], { env }).end()).stderr).toContain(
    'npm install @modelcontextprotocol/client',
  );
});
