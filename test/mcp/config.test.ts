import { mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { connectMcp } from 'turnwright/mcp';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connected, listen, node, reference, scripted } from './servers.ts';

const failureOf = (servers) => connectMcp(servers).catch(({ message }) => message);
const ABSENT = { command: 'no-such-program' };

/** Saves files as Windows does. */
async function project(files) {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'turnwright-mcp-')));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), `\uFEFF${text.replaceAll('\n', '\r\n')}`);
  }
  return folder;
}

test("an editor's file works, with its comments, variables, inputs and fields", async () => {
  vi.stubEnv('FOR_THE_SERVER', 'passed on');
  onTestFinished(() => void vi.unstubAllEnvs());
  const [all, files] = [reference('everything', 'stdio'), reference('filesystem', '.')];
  const folder = await project({
    '.env': '# Saved by hand\nSAVED="from the file"\n\nPORT=1\nOTHER_KEY=your_key_here\n',
    '.vscode/mcp.json': `{
      // Asked for once.
      "inputs": [{ "id": "the-user", "type": "promptString" }, { "id": "region", "default": "eu" }],
      "servers": {
        "all": {
          "type": "stdio", "command": ${JSON.stringify(all.command)}, "args": ${JSON.stringify(all.args)},
          "envFile": "\${workspaceFolder}/.env", "gallery": true, "dev": { "watch": "src/**" },
          "env": {
            "PORT": 8080, "DEBUG": false, "GONE": null, "SITE": "a://b/c", /* Not a comment, that. */
            "WHO": "\${input:the-user} in \${input:region}", "AT": "\${userHome}\${/}a",
            "A": "\${env:FOR_THE_SERVER}", "B": "$FOR_THE_SERVER", "C": "{env:FOR_THE_SERVER}",
          },
        },
        "files": { "type": "local", "command": ${JSON.stringify([files.command, ...files.args])}, "tools": ["*"] },
      },
    }`,
  });
  const { call } = await connected(join(folder, '.vscode/mcp.json'), { inputs: { 'the-user': 'ada' } });
  const env = JSON.parse((await call('all__get-env')).content);
  expect(env).toMatchObject({
    SAVED: 'from the file',
    PORT: '8080',
    DEBUG: 'false',
    SITE: 'a://b/c',
    WHO: 'ada in eu',
  });
  expect([env.A, env.B, env.C]).toEqual(Array(3).fill('passed on'));
  expect([env.AT, env.GONE, env.OTHER_KEY]).toEqual([join(homedir(), 'a'), undefined, undefined]);
  expect((await call('files__list_allowed_directories')).content.split('\n').at(-1)).toBe(folder);
});

test.each([
  ['{\n"servers": { "a": secret-0123456789 } }', 'connectMcp: it is not JSON in UTF-8: InvalidSymbol on line 2'],
  ['[]', 'connectMcp: it has no "mcpServers" or "servers" object'],
  ['{ "mcp": { "servers": { "a": 1 } } }', 'connectMcp: a: expected an object'],
])('the file %j is refused without being quoted', async (text, message) => {
  expect(await failureOf(join(await project({ 'mcp.json': text }), 'mcp.json'))).toBe(message);
});

test.each([
  '${input:token}',
  '${input:my token}',
  '${NEVER_SET_ANYWHERE}',
  '${NEVER_SET_ANYWHERE:-${NOR_THIS:-<token>}}',
  '${command:secrets.get}',
  '${user_config.api_key}',
  '${{ secrets.TOKEN }}',
  '{file:~/.token}',
  '<your token>',
  'YOUR_API_KEY',
  '[YOUR_TOKEN]',
  '{YOUR_TOKEN}',
  'ghp_<your.token>',
  'REPLACE_ME',
  'INSERT_API_KEY_HERE',
  '$env:TOKEN',
  'sk-...',
  'xxxx',
  'ghp_XXXXXXXXXXXX',
  'sk-ant-****',
  '${UNSET_FOR_THIS_TEST:-sk-...}',
])('the placeholder %s is never sent', async (token) => {
  let requests = 0;
  const { url } = await listen(() => (requests++, new Response(null, { status: 401 })));
  const message = await failureOf({
    a: { serverUrl: url, headers: { Authorization: `Bearer ${token}` } },
    b: { url: `${url}?key=${token}` },
    c: { ...ABSENT, env: { TOKEN: token } },
    d: { ...ABSENT, args: [`--token=${token}`] },
  });
  expect(message).toMatch(/a: headers.Authorization: .*b: url: .*c: env.TOKEN: .*d: args.0: /);
  expect(requests).toBe(0);
});

test('a credential that only looks odd is sent, as is any other setting', async () => {
  const env = { PASSWORD: 'token', API_KEY: 'xxxx9f3a...!c', FILLER: 'xxxx', BLANK: '' };
  const echo = node(
    '-e',
    `console.error(Object.entries(${JSON.stringify(env)}).every(([name, value]) => process.env[name] === value))`,
  );
  expect(await failureOf({ s: { ...echo, env } })).toContain('It wrote: "true"');
});

test('an empty credential is never sent', async () => {
  vi.stubEnv('EMPTY_FOR_THIS_TEST', '');
  const heard = [];
  const { url } = await listen(
    ({ headers }) => (heard.push(headers.get('authorization')), new Response(null, { status: 500 })),
  );
  const message = await failureOf({
    a: { url, headers: { Authorization: 'Bearer ${EMPTY_FOR_THIS_TEST}' } },
    b: { url: `${url}?api_key=` },
    c: { ...ABSENT, args: ['--api-key', ''] },
    d: { ...node('-e', 'console.error("TOKEN" in process.env)'), env: { TOKEN: '' } },
    optional: { url, headers: { Authorization: 'Bearer ${EMPTY_FOR_THIS_TEST:-}' } },
  });
  expect(message).toMatch(
    /a: headers.Authorization: the credential is empty.*b: url: the.*c: args.0: the.*It wrote: "false"/,
  );
  expect(new Set(heard)).toEqual(new Set([null]));
});

test.each([
  [{}, 's: command: expected a command, or else a url'],
  [{ ...ABSENT, args: 'y' }, 's: args: '],
  [{ ...ABSENT, disable: true }, 's: disable: did you mean disabled?'],
  [{ ...ABSENT, sandboxEnabled: true }, "s: sandboxEnabled: this restriction can't be kept"],
  [{ ...ABSENT, blockedTools: ['rm'] }, "s: blockedTools: this restriction can't be kept"],
  [{ ...ABSENT, envFile: 'absent.env' }, 's: envFile: ENOENT'],
  [{ ...ABSENT, env: { TOKEN: '%TOKEN%' } }, 's: env.TOKEN: it still holds a placeholder'],
  [{ url: 'notes' }, 's: url: expected an http or https URL'],
])('the entry %j is named before anything starts', async (s, message) => {
  expect(await failureOf({ s })).toContain(`connectMcp: ${message}`);
});

test.each([
  ['/<your-key>/mcp', {}],
  ['/YOUR_API_KEY/mcp', {}],
  ['/mcp/{apiKey}', {}],
  ['', { Authorization: 'Bearer $(cat token)' }],
])('a placeholder in the path %j or the headers %j is named too', async (path, headers) => {
  const { url } = await listen(() => new Response(null, { status: 401 }));
  expect(await failureOf({ s: { url: url + path, headers } })).toContain('it still holds a placeholder');
});

test('so is a URL with a password or an unknown transport, and what is not a set of servers', async () => {
  const { url } = await listen(() => new Response(null, { status: 500 }));
  expect(await failureOf({ s: { url: url.replace('//', '//ada:secret@') } })).toContain('put credentials in headers');
  expect(await failureOf({ s: { type: 'ws', url } })).toContain('s: type: expected http or sse');
  expect(await failureOf({ mcpServers: { s: ABSENT } })).toContain("expected the file's mcpServers field");
  expect(await failureOf(undefined)).toContain('connectMcp: mcpServers: ');
});

test("an argument that is a script's or a template's own is passed on", async () => {
  const args = ['${a + b}', '${name#x}', '{{.Name}}', '$HOME', '%PATH%', '$(date)', '{name}', 'a<b>c'];
  const echo = node('-e', 'console.error(process.argv.slice(1).join())', ...args);
  expect(await failureOf({ echo })).toContain(`It wrote: "${args.join()}"`);
});

test('what an entry turns off stays off, and what it approves is still asked about', async () => {
  const on = { ...scripted(), autoApprove: ['pid'], includeTools: ['pid', 'wait*'], disabledTools: ['waits'] };
  const servers = { off: { ...ABSENT, disabled: true }, also: { ...ABSENT, enabled: false }, on };
  const { call, mcp } = await connected(servers, { needsApproval: true });
  expect([Object.keys(mcp.tools), mcp.failed]).toEqual([['on__pid', 'on__wait'], []]);
  expect((await call('on__pid')).content).toContain('needs approval');
});
