import { once } from 'node:events';
import { createServer } from 'node:net';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { stayOnNode, untilPooled } from './clients.ts';
import { agentOn, viaOpenAI } from './setup.ts';

/** A server that hands over each connection once its first bytes have come. */
async function rawServer(answer, protocol = 'http') {
  const server = createServer((socket) => {
    onTestFinished(() => void socket.destroy());
    socket.on('error', () => {}).once('data', () => answer(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { url: `${protocol}://127.0.0.1:${server.address().port}` };
}

describe.for([
  ['node:http', {}, stayOnNode],
  ['fetch', { fetch }, stayOnNode],
  ['the pool', {}, untilPooled],
])('by %s', ([, options, chooseClient]) => {
  beforeEach(chooseClient);

  it('a byte order mark does not cost the first event', async () => {
    const events = [{ delta: { content: 'Do not ' } }, { delta: { content: 'go.' }, finish_reason: 'stop' }];
    const stream = events.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join('');
    const api = await rawServer((socket) => socket.end(`HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n\uFEFF${stream}`));
    expect((await agentOn(viaOpenAI(api, options)).send()).speech).toBe('Do not go.');
  });

  it.for([
    ['version', 70],
    ['cipher', 40],
  ])('a server with no TLS %s in common is a fatal failure', async ([, alert]) => {
    const api = await rawServer((socket) => socket.write(Uint8Array.of(21, 3, 3, 0, 2, 2, alert)), 'https');
    const { error } = await agentOn(viaOpenAI(api, options)).send();
    expect(error).toMatchObject({ failure: 'fatal', message: expect.stringContaining('alert') });
  });

  it('a request that is refused before it has been read is not left to keep the process alive', async () => {
    const size = 16_000_000;
    let connection;
    const api = await rawServer((socket) => {
      connection = socket.pause();
      socket.write('HTTP/1.1 401 No\r\ncontent-length: 2\r\n\r\n{}');
    });
    const { send } = agentOn(viaOpenAI(api, options), { context: false });
    expect((await send('word '.repeat(size / 5))).error).toMatchObject({ status: 401 });
    const fate = await new Promise((resolve) => {
      connection.on('data', () => connection.bytesRead > size && resolve('sent on'));
      connection.on('close', () => resolve('given up')).resume();
    });
    expect(fate).toBe('given up');
  });
});
