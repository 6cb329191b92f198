import { execFile } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import http from 'node:http';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { change, isPooled, pooled, untilPooled } from './clients.ts';
import { agentOn, viaOpenAI, viaResponses } from './setup.ts';

it('a process begins without undici, and moves to it once it has read much', async () => {
  expect([await isPooled(), await isPooled()]).toEqual([false, false]);
  await untilPooled();
  expect(await isPooled()).toBe(true);
});

it('so does its https, where a server without TLS is still a fatal failure', async () => {
  await untilPooled();
  const url = (await standIn()).url.replace('http', 'https');
  expect((await agentOn(viaOpenAI({ url })).send()).error.failure).toBe('fatal');
  expect(pooled.at(-1)).toBe(url);
});

it('a process that cannot run WebAssembly, which undici needs, stays on node:http', async () => {
  const api = await standIn({ blocks: ['word '.repeat(60_000)], deltaSize: 100_000 });
  const program = `
    import { createAgent } from 'turnwright';
    import { openai } from 'turnwright/openai';
    const model = openai({ model: 'm', baseURL: '${api.url}/v1' });
    for (let turn = 0; turn < 3; turn++) {
      console.log((await createAgent({ model }).send('Go.').result).status);
      await import('#pool');
    }`;
  const args = ['--jitless', '--input-type=module', '-e', program];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  expect(stdout).toBe('completed\n'.repeat(3));
});

it("after a stop, the request for llama.cpp's window is not sent once its connection is made", async () => {
  await untilPooled();
  const api = await standIn({ blocks: ['Off.'], headers: { server: 'llama.cpp' } });
  const turn = agentOn(viaResponses(api)).agent.send('Go.');
  const ofLookup = (channel, act) => {
    const hear = ({ request }) => request.method === 'GET' && act();
    subscribe(`undici:${channel}`, hear);
    onTestFinished(() => void unsubscribe(`undici:${channel}`, hear));
  };
  const fate = await new Promise((resolve) => {
    ofLookup('request:create', turn.stop);
    ofLookup('request:error', () => resolve('given up'));
    ofLookup('client:sendHeaders', () => resolve('sent'));
  });
  expect(fate).toBe('given up');
});

const { request, globalAgent: agent } = http;

it.for([
  ['another kind of agent', http, 'globalAgent', new (class extends http.Agent {})({ keepAlive: true })],
  ['an agent that keeps no connection', http, 'globalAgent', new http.Agent()],
  ['a proxy from the environment', agent.options, 'proxyEnv', {}],
  ['a local address', agent.options, 'localAddress', '127.0.0.1'],
  ['a limit on sockets', agent, 'maxSockets', 4],
  ['its own way to connect', agent, 'createConnection', agent.createConnection.bind(agent)],
  ['a wrapper round request', http, 'request', (...given) => request(...given)],
  ['a Proxy round request', http, 'request', new Proxy(request, {})],
])('a busy process goes back to node:http when the host sets %s', async ([, owner, name, value]) => {
  await untilPooled();
  change(owner, name, value);
  expect(await isPooled()).toBe(false);
});
