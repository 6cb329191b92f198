import { once } from 'node:events';
import http from 'node:http';
import { createServer } from 'node:net';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, KEY, viaOpenAI } from './setup.ts';

const ANSWER = 'data: {"choices":[{"delta":{"content":"Off."},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n';

/** A server that always gives one answer. `sockets` lists its connections. */
async function server(headers = {}, answer = (response) => response.writeHead(200, headers).end(ANSWER)) {
  const sockets = [];
  const listener = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
    request.resume().on('end', () => answer(response));
  });
  listener.on('connection', (socket) => sockets.push(socket));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => listener.close().closeAllConnections());
  return { url: `http://127.0.0.1:${listener.address().port}`, sockets };
}

const idleSocketsTo = ({ sockets }) =>
  Object.values(http.globalAgent.freeSockets)
    .flat()
    .filter(({ localPort }) => localPort === sockets[0].remotePort);

describe('a connection', () => {
  it.for([
    ['is used again', {}, 1],
    ["is not used again if it is llama.cpp's", { server: 'llama.cpp' }, 3],
  ])('%s', async ([, headers, connections]) => {
    const api = await server(headers);
    const { send } = agentOn(viaOpenAI(api));
    for (let turn = 0; turn < 3; turn++) expect(await send()).toMatchObject({ status: 'completed' });
    expect(api.sockets).toHaveLength(connections);
  });

  it.for([
    [{}, 30_000],
    [{ 'keep-alive': 'timeout=10' }, 8000],
    [{ 'keep-alive': 'timeout=3' }, 2000],
  ])('with %j is kept for %i ms', async ([headers, ms]) => {
    const api = await server(headers);
    await agentOn(viaOpenAI(api)).send();
    expect(idleSocketsTo(api).map(({ timeout }) => timeout)).toEqual([ms]);
  });

  it('that the server has closed is not used again', async () => {
    const api = await server();
    const { send } = agentOn(viaOpenAI(api));
    await send();
    await once(api.sockets[0].end(), 'close');
    expect(await send()).toMatchObject({ status: 'completed' });
  });

  it('that the server has closed, unseen as yet, costs no attempt', async () => {
    const api = await server();
    const model = viaOpenAI(api);
    const open = (context) => (api.sockets[0]?.destroy(), model.open(context));
    const { send } = agentOn({ ...model, open });
    expect([await send(), await send()]).toMatchObject([{ status: 'completed' }, { status: 'completed' }]);
    expect(api.sockets).toHaveLength(2);
  });

  it("is used again under a host's fake timers", async () => {
    const api = await server();
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const { send } = agentOn(viaOpenAI(api));
    expect([await send(), await send()]).toMatchObject([{ status: 'completed' }, { status: 'completed' }]);
    expect(api.sockets).toHaveLength(1);
  });

  it('that is closed with no answer is a transient failure', async () => {
    const api = await server({}, (response) => response.destroy());
    expect((await agentOn(viaOpenAI(api)).send()).error).toMatchObject({ failure: 'transient' });
  });

  it('that is switched to another protocol ends the request', async () => {
    const api = await server({}, (response) => response.writeHead(101, { connection: 'upgrade', upgrade: 'x' }).end());
    expect((await agentOn(viaOpenAI(api)).send()).error.message).toContain('The connection to');
  });

  it('without the TLS that its URL names is a fatal failure', async () => {
    const { url } = await server();
    const { error } = await agentOn(viaOpenAI({ url: url.replace('http', 'https') })).send();
    expect(error).toMatchObject({ failure: 'fatal', message: expect.stringMatching(/wrong.version/i) });
  });
});

describe('a fault on this side is fatal, and is named', () => {
  async function errorWith(options) {
    const api = await standIn();
    const { error } = await agentOn(viaOpenAI(api, options)).send();
    expect(api.requests).toEqual([]);
    expect(error).toMatchObject({ failure: 'fatal', message: expect.stringContaining("couldn't be made") });
    return error.message;
  }

  it.for([
    ['returns nothing', async () => {}, 'did not return a Response'],
    ['calls what is no function', () => ({}).post(), 'is not a function'],
    ['needs a module that is missing', () => import('node:module').then(missing), 'no-such-client'],
  ])('a fetch that %s', async ([, fetch, cause]) => {
    expect(await errorWith({ fetch })).toContain(cause);
  });

  function missing({ createRequire }) {
    return createRequire(import.meta.url)('./no-such-client.js');
  }

  it('a client that throws, and quotes the key', async () => {
    const request = vi.spyOn(http, 'request').mockImplementation(() => {
      throw new Error(`No requests with ${KEY} from here`);
    });
    onTestFinished(() => request.mockRestore());
    expect(await errorWith({})).toContain('No requests with [key] from here');
  });

  it.for([
    { 'transfer-encoding': 'chunked' },
    { 'Content-Length': '1' },
    { upgrade: 'h2c' },
    { expect: '100-continue' },
  ])('the header %j, which only the client may set', async (headers) => {
    expect(await errorWith({ headers })).toContain(Object.keys(headers)[0].toLowerCase());
  });
});

it.for(['Failed to fetch', 'Load failed', 'NetworkError when attempting to fetch resource.'])(
  "a browser's TypeError, %s, is the network's",
  async (message) => {
    const model = viaOpenAI(await standIn(), { fetch: () => Promise.reject(new TypeError(message)) });
    expect((await agentOn(model).send()).error.failure).toBe('transient');
  },
);

it('a connection that is not made in ten seconds is a transient failure', async () => {
  const silent = createServer();
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => {
    vi.useRealTimers();
    silent.close();
  });
  const result = agentOn(viaOpenAI({ url: `https://127.0.0.1:${silent.address().port}` })).send();
  const [socket] = await once(silent, 'connection');
  vi.advanceTimersByTime(10_000);
  socket.destroy();
  expect((await result).error).toMatchObject({ failure: 'transient', message: expect.stringContaining('10000 ms') });
});
