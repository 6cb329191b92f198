/**
 * Requests go through Node's global agents, so whatever a host has set for Node's own clients holds for ours: a proxy,
 * certificates, an agent of its own. An agent unreferences its idle sockets, so they never keep the process alive.
 */
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { builtin } from '../../platform/builtin.ts';
import { inNextTask } from '../../platform/tasks.ts';
import { clientFor } from './node-settings.ts';
import { countRead } from './pool-switch.ts';
import { IDLE_MS } from './transport.ts';
import type { Endpoint, Receiver, Transport } from './transport.ts';

/** Node's agents drop an idle connection after this long, which is less than many tool calls take. */
const NODE_IDLE_MS = 5000;
const CONNECT_MS = 10_000;

/** `again` sends the request anew, if its connection turns out to be closed before any of it is written. */
export function sendByNode(
  endpoint: Endpoint,
  body: Uint8Array | undefined,
  receiver: Receiver,
  again: Transport,
): void {
  const headers = body ? { ...endpoint.headers, 'content-length': body.length } : endpoint.headers;
  const request = clientFor(endpoint.url).request(endpoint.url, { method: body ? 'POST' : 'GET', headers, timeout: 0 });
  let stage: 'unsent' | 'sent' | 'answered' | 'over' = 'unsent';
  const lost = (error: unknown): void => {
    const was = stage;
    stage = 'over';
    if (was === 'unsent') again(endpoint, body, receiver);
    else if (was !== 'over') receiver.lost(error);
  };
  const write = (): void => {
    if (stage !== 'unsent') return;
    stage = 'sent';
    request.end(body);
  };
  request.on('socket', limitConnecting);
  request.on('error', lost);
  request.on('close', () => stage === 'sent' && lost(new Error('closed without a response')));
  request.on('response', (response) => {
    stage = 'answered';
    // llama.cpp offers to keep a connection, and closes it after the stream. A request sent meanwhile would be lost.
    if (response.headers.server === 'llama.cpp') request.shouldKeepAlive = false;
    else keepLonger(response);
    // A server that answers early may never read the rest, and a socket with more to write keeps the process alive.
    response.on('end', () => request.writableFinished || request.destroy());
    receive(endpoint.url, response.on('error', lost), receiver);
  });
  receiver.connected(() => {
    stage = 'over';
    request.destroy();
  });
  // The server may have closed an idle connection while this thread was busy. Between two tasks Node finds that out.
  if (request.reusedSocket) inNextTask(() => inNextTask(write));
  else write();
}

/** The engine's timers allow for a model that is slow to begin, which is far too long for an address that is dead. */
function limitConnecting(socket: Socket): void {
  if (!socket.connecting) return;
  const timer = setTimeout(() => socket.destroy(new Error(`not made within ${CONNECT_MS} ms`)), CONNECT_MS);
  const cancel = (): void => clearTimeout(timer);
  socket.once((socket as TLSSocket).encrypted ? 'secureConnect' : 'connect', cancel).once('close', cancel);
}

function receive(url: URL, response: IncomingMessage, receiver: Receiver): void {
  const decoder = new (builtin('node:string_decoder') as typeof import('node:string_decoder')).StringDecoder();
  receiver.started(response.statusCode ?? 0, response.headers);
  // A read gives all the chunks that came together, where `data` would be emitted for each.
  response.on('readable', () => {
    for (let bytes: Buffer | null; (bytes = response.read());) {
      countRead(url, bytes.length);
      receiver.received(decoder.write(bytes));
    }
  });
  response.on('end', () => receiver.ended());
}

/** Unless the host has chosen another time, or the server says that it won't wait so long. */
function keepLonger({ socket, headers }: IncomingMessage): void {
  const seconds = /timeout=(\d+)/.exec(String(headers['keep-alive']))?.[1];
  const idleMs = Math.min(IDLE_MS, Number(seconds ?? Infinity) * 1000 - 2000);
  if (idleMs > NODE_IDLE_MS) socket.once('free', () => socket.timeout === NODE_IDLE_MS && socket.setTimeout(idleMs));
}
