import http from 'node:http';
import { expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { change, isPooled, pooled, untilPooled } from './clients.ts';
import { agentOn, viaOpenAI } from './setup.ts';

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
