import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../messages/quote.ts';
import type { Backlog } from './backlog.ts';
import { pageFiles } from './page-files.ts';
import type { Resource } from './page-files.ts';
import type { About } from './protocol.ts';
import { headerLine } from './trace.ts';

export interface Server {
  url: string;
  close(): Promise<void>;
}

const LOOPBACK = '127.0.0.1';
/** A request for records that don't exist yet is held open for this long. */
const HOLD_MS = 20_000;
/** Meanwhile the agents' activity is looked at this often, so that a delta costs a turn next to nothing. */
const LOOK_MS = 80;

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** Serves the page and a backlog on loopback. The token is the first part of every path: a cookie would reach other ports. */
export async function serve(backlog: Backlog, port: number, file?: string): Promise<Server> {
  const token = randomBytes(18).toString('base64url');
  const about: About = { file, header: headerLine() };
  const resources = (await pageFiles()).set('about', json(JSON.stringify(about)));

  const server = createServer((request, response) => {
    const [, given = '', name = '', query] = /^\/([^/?]*)\/([^?]*)(?:\?(.*))?$/.exec(request.url ?? '') ?? [];
    const refusal = refusalOf(request, given, token);
    if (refusal) return answer(response, 403, plain(refusal));
    if (request.method !== 'GET') return answer(response, 405, plain('The viewer only answers GET.'));
    if (name === 'records') return sendRecords(response, backlog, new URLSearchParams(query));
    if (name === 'test') return void sendTest(response, backlog, new URLSearchParams(query));
    const resource = resources.get(name);
    answer(response, resource ? 200 : 404, resource ?? plain('There is no such page.'));
  });
  await once(server.listen(port, LOOPBACK), 'listening').catch((error: unknown) => {
    throw new Error(`the viewer can't listen on port ${port}: ${messageOf(error)}`, { cause: error });
  });
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/${token}/`,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

function refusalOf({ headers, socket }: IncomingMessage, given: string, token: string): string | undefined {
  // Another name would be a site that has pointed its own DNS at this machine.
  const own = [LOOPBACK, 'localhost'].map((name) => new URL(`http://${name}:${socket.localPort}`).host);
  if (!own.includes(headers.host ?? '')) return `The Host header must be ${own.join(' or ')}.`;
  if (headers.origin !== undefined && headers.origin !== `http://${headers.host}`) return 'Other origins are refused.';
  const [a, b] = [Buffer.from(given), Buffer.from(token)];
  if (a.length === b.length && timingSafeEqual(a, b)) return undefined;
  return 'Open the whole address that the viewer gave, with its token and the slash after it.';
}

function sendRecords(response: ServerResponse, backlog: Backlog, query: URLSearchParams): void {
  const wanted = query.get('from') ?? '0';
  if (!/^\d{1,15}$/.test(wanted)) return answer(response, 400, plain('"from" must be a whole number.'));
  const [from, sweeps] = [Number(wanted), Number(query.get('sweeps'))];
  const send = (): void => {
    if (!response.headersSent) answer(response, 200, json(backlog.batch(from, sweeps)));
  };
  backlog.look();
  if (query.get('seen') !== String(backlog.revision)) return send();
  const timer = setTimeout(send, HOLD_MS);
  const looking = setInterval(() => backlog.look(), LOOK_MS);
  // Not at once: the change comes from the middle of a turn's step, and more will follow it.
  const cancel = backlog.onChange(() => setImmediate(send));
  response.on('close', () => {
    clearTimeout(timer);
    clearInterval(looking);
    cancel();
  });
}

async function sendTest(response: ServerResponse, backlog: Backlog, query: URLSearchParams): Promise<void> {
  try {
    const { testOf } = await import('./replay/index.ts');
    answer(response, 200, plain(await testOf(backlog.records(), query.get('turn') ?? '')));
  } catch (error) {
    answer(response, 422, plain(messageOf(error)));
  }
}

const plain = (body: string): Resource => ({ type: 'text/plain', body });
const json = (body: string): Resource => ({ type: 'application/json', body });

function answer(response: ServerResponse, status: number, { type, body }: Resource): void {
  response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
}
