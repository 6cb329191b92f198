import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { createMcpHandler, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { connectMcp } from 'turnwright/mcp';
import { onTestFinished } from 'vitest';
import { setUp, viaAnthropic } from '../harness.ts';
import { scriptedServer } from './scripted-server.mjs';

const { resolve } = createRequire(import.meta.url);

export const node = (...args) => ({ command: process.execPath, args });

export const reference = (name, ...args) =>
  node(resolve(`@modelcontextprotocol/server-${name}/dist/index.js`), ...args);

export const scripted = (options = {}) =>
  node(fileURLToPath(new URL('scripted-server.mjs', import.meta.url)), JSON.stringify(options));

/** An orphan that has ended stays listed until something reaps it, which in a container may be never. */
export function isRunning(pid) {
  return /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(Number(pid))], { encoding: 'utf8' }).stdout);
}

/** Serves a fetch handler on loopback for as long as the test lasts. */
export async function listen(handle) {
  const server = createServer((incoming, outgoing) => {
    const gone = new AbortController();
    outgoing.once('close', () => gone.abort());
    const { method, headers } = incoming;
    const body = method === 'POST' ? Readable.toWeb(incoming) : undefined;
    const request = new Request(new URL(incoming.url, url), {
      method,
      headers,
      body,
      duplex: 'half',
      signal: gone.signal,
    });
    const answer = async () => {
      const response = await handle(request);
      outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
      await pipeline(response.body ?? [], outgoing);
    };
    answer().catch(() => outgoing.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { url, close };
}

/** Streamable HTTP with sessions, as revisions up to 2025 have it. */
export async function withSessions(newServer, lost = 404) {
  const sessions = new Map();
  const handle = async (request) => {
    const id = request.headers.get('mcp-session-id');
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response('No such session', { status: lost });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (opened) => void sessions.set(opened, transport),
      onsessionclosed: (closed) => void sessions.delete(closed),
    });
    await newServer().connect(transport);
    return transport.handleRequest(request);
  };
  return { ...(await listen(handle)), sessions, handle };
}

export const EVENTS = { 'content-type': 'text/event-stream' };

/** The older HTTP transport, in which one stream carries every answer. */
export async function withSse(newServer) {
  let stream, transport;
  const write = (event, data) => stream.enqueue(Buffer.from(`event: ${event}\ndata: ${data}\n\n`));
  const listener = await listen(async (request) => {
    if (request.url.endsWith('/messages'))
      return (transport.onmessage(await request.json()), new Response(null, { status: 202 }));
    if (request.method !== 'GET') return new Response(null, { status: 405 });
    const body = new ReadableStream({ start: (controller) => (stream = controller) });
    transport = {
      async start() {},
      async close() {},
      send: async (message) => write('message', JSON.stringify(message)),
    };
    await newServer().connect(transport);
    write('endpoint', '/messages');
    return new Response(body, { headers: EVENTS });
  });
  return { ...listener, drop: () => stream.close() };
}

/** The reference server's own HTTP entry listens on every interface, so its server is mounted on loopback here. */
export async function everythingOverHttp() {
  const everything = await import('@modelcontextprotocol/server-everything/dist/server/index.js');
  const { url } = await withSessions(() => everything.createServer().server);
  return { url };
}

const sharing =
  (waits = { started: 0, cancelled: 0 }) =>
  () =>
    scriptedServer({ waits });

/** The scripted server's address, over each transport and revision. */
export const SCRIPTED = {
  stdio: () => scripted(),
  'stdio, 2026 revision only': () => scripted({ legacy: 'reject' }),
  'HTTP with sessions': async () => ({ url: (await withSessions(sharing())).url }),
  'HTTP with SSE': async () => ({ type: 'sse', url: (await withSse(sharing())).url }),
  'HTTP, 2026 revision only': async () => ({
    type: 'http',
    url: (await listen(createMcpHandler(sharing(), { legacy: 'reject' }).fetch)).url,
  }),
};

/** An agent that has the servers' tools. */
export async function connected(servers, { scripts = [], via = viaAnthropic, ...options } = {}) {
  const mcp = await connectMcp(servers, options);
  onTestFinished(mcp.close);
  const host = await setUp(scripts, { tools: mcp.tools, via });
  const call = (name, input = {}) => host.agent.callTool(name, input);
  return { agent: host.agent, another: host.another, send: host.send, followUp: () => host.followUp(), mcp, call };
}
