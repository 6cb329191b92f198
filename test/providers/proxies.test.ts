import { execFile } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { proxyTo } from './proxy.ts';

/** How a turn ends in a process of its own, which has only these variables, and first runs `prelude`. */
async function turnIn(baseURL, { env = {}, flags = [], prelude = '' }) {
  const program = `
    import http from 'node:http';
    import { createAgent } from 'turnwright';
    import { openai } from 'turnwright/openai';
    const model = openai({ model: 'm', baseURL: '${baseURL}/v1' });
    ${prelude};
    const { status, error } = await createAgent({ model, retry: { retries: 0 } }).send('Go.').result;
    console.log(error ? error.failure + ': ' + error.message : status);`;
  const args = [...flags, '--input-type=module', '-e', program];
  return (await promisify(execFile)(process.execPath, args, { env })).stdout.trim();
}

/** How many connections the proxy was asked for, in a turn that completes. */
async function proxied(settingsFor) {
  const api = await standIn();
  const proxy = await proxyTo(api);
  expect(await turnIn(api.url, settingsFor(proxy.url))).toBe('completed');
  return proxy.asked.length;
}

it("HTTP_PROXY alone is ignored, as it is by Node's clients", async () => {
  expect(await proxied((url) => ({ env: { HTTP_PROXY: url } }))).toBe(0);
});

it('a global agent that the host has replaced is used', async () => {
  const prelude = (url) => `
    const { connect } = await import('node:net');
    http.globalAgent = new http.Agent();
    http.globalAgent.createConnection = () => connect(${new URL(url).port}, '127.0.0.1')`;
  expect(await proxied((url) => ({ prelude: prelude(url) }))).toBe(1);
});

it("a proxy that is undici's global dispatcher is used", async () => {
  const prelude = (url) => `
    const { ProxyAgent, setGlobalDispatcher } = await import('undici');
    setGlobalDispatcher(new ProxyAgent('${url}'))`;
  expect(await proxied((url) => ({ prelude: prelude(url) }))).toBe(1);
});

it.for([
  [403, 'fatal'],
  [407, 'fatal'],
  [502, 'transient'],
])('its answer of %i to a tunnel is named, and is %s', async ([status, failure]) => {
  const api = await standIn();
  const { url, server } = await proxyTo(api);
  server.removeAllListeners('connect').on('connect', (_, socket) => socket.end(`HTTP/1.1 ${status} No\r\n\r\n`));
  const prelude = `
    const { ProxyAgent, setGlobalDispatcher } = await import('undici');
    setGlobalDispatcher(new ProxyAgent('${url}'))`;
  const ending = await turnIn(api.url.replace('http', 'https'), { prelude });
  expect(ending).toMatch(new RegExp(`^${failure}: .* failed: .*${status}`));
});

it('a host that only loads undici and uses fetch is still served by the global agent', async () => {
  const prelude = `await import('undici'); await fetch('data:,'); globalThis.fetch = undefined`;
  expect(await proxied(() => ({ prelude }))).toBe(0);
});

it.for([
  ['is ignored', 'Agent', 'completed'],
  ['is used if it is of a subclass', 'class extends Agent {}', expect.stringContaining('has no fetch')],
])('an Agent of undici whose name a minifier has changed %s', async ([, kind, ending]) => {
  const prelude = `
    const { Agent, setGlobalDispatcher } = await import('undici');
    Object.defineProperty(Agent, 'name', { value: 'e' });
    setGlobalDispatcher(new (${kind})());
    globalThis.fetch = undefined`;
  expect(await turnIn((await standIn()).url, { prelude })).toEqual(ending);
});

describe.runIf('setGlobalProxyFromEnv' in http)('where Node can take a proxy from the environment', () => {
  it.for([
    ['NODE_USE_ENV_PROXY', 1, (url) => ({ env: { NODE_USE_ENV_PROXY: '1', HTTP_PROXY: url } })],
    ['--use-env-proxy', 1, (url) => ({ flags: ['--use-env-proxy'], env: { HTTP_PROXY: url } })],
    ['setGlobalProxyFromEnv', 1, (url) => ({ prelude: `http.setGlobalProxyFromEnv({ HTTP_PROXY: '${url}' })` })],
    ['NO_PROXY', 0, (url) => ({ env: { NODE_USE_ENV_PROXY: '1', HTTP_PROXY: url, NO_PROXY: '127.0.0.1' } })],
  ])('%s is honoured', async ([, connections, settingsFor]) => {
    expect(await proxied(settingsFor)).toBe(connections);
  });

  it('HTTPS_PROXY is asked for a tunnel, and its refusal is fatal and shows no password', async () => {
    const api = await standIn();
    const proxy = await proxyTo(api);
    proxy.server.removeAllListeners('connect').on('connect', (_, socket) => socket.end('HTTP/1.1 407 No\r\n\r\n'));
    const asked = once(proxy.server, 'connect');
    const env = { NODE_USE_ENV_PROXY: '1', HTTPS_PROXY: proxy.url.replace('//', '//ada:hunter2@') };
    const ending = await turnIn(api.url.replace('http', 'https'), { env });
    expect(ending).toMatch(/^fatal: .*407/);
    expect(ending).not.toContain('hunter2');
    expect((await asked)[0].url).toBe(new URL(api.url).host);
  });
});
