// Serves an agent to a React page on useChat. To try it with a scripted model: node docs/examples/web-server.mjs
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { build } from 'rolldown';
import { createAgent } from 'turnwright';
import { sqliteStore } from 'turnwright/sqlite';
import { chatHandler } from 'turnwright/ui';
import { shop } from './web-shop.mjs';

/** Serves one person, on loopback. For more, sign them in, and begin each conversation's name with its owner's. */
export async function serve({ store, optionsFor, port = 0 }) {
  const agentFor = (chatId) => createAgent({ ...optionsFor(chatId), store, conversation: `me/${chatId}` });
  const chat = chatHandler({ agent: (_request, chatId) => agentFor(chatId) });
  const files = await page();

  async function threads() {
    const all = (await store.conversations({ prefix: 'me/' })).filter(({ length }) => length > 0);
    const latest = all.sort((a, b) => b.updatedAt - a.updatedAt).slice(0, 50);
    const titled = latest.map(async ({ conversation }) => {
      const [first] = await store.history(conversation, { limit: 1 });
      return { id: conversation.slice('me/'.length), title: first?.content[0].text?.slice(0, 80) ?? 'Untitled' };
    });
    return Promise.all(titled);
  }

  async function route(request) {
    const { origin, hostname, pathname } = new URL(request.url);
    // Any site can send requests to a loopback port, or point a name of its own at one.
    if (!['localhost', '127.0.0.1'].includes(hostname) || (request.headers.get('origin') ?? origin) !== origin)
      return new Response('Only this page may ask.', { status: 403 });
    if (files.has(pathname)) return new Response(...files.get(pathname));
    if (pathname === '/api/threads') return Response.json(await threads());
    const [, chatId] = /^\/api\/chat\/([\w-]+)$/.exec(pathname) ?? [];
    if (request.method !== 'DELETE' || !chatId) return chat(request);
    const agent = agentFor(chatId);
    await (await agent.active())?.stop();
    await agent.delete();
    return new Response(null, { status: 204 });
  }

  const server = createServer((incoming, outgoing) => void answer(incoming, outgoing, route)).listen(port, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://localhost:${server.address().port}/`,
    /** Parks the running turns, for whichever instance is asked for them next. */
    close: async (options) => {
      server.close();
      await chat.close(options);
      await store.close();
    },
  };
}

/** What Next.js, Hono and the like do for you. */
async function answer(incoming, outgoing, handle) {
  try {
    const { method, headers, url } = incoming;
    const body = method === 'POST' ? Readable.toWeb(incoming) : undefined;
    const response = await handle(
      new Request(`http://${headers.host}${url}`, { method, headers, body, duplex: 'half' }),
    );
    outgoing.writeHead(response.status, { ...Object.fromEntries(response.headers), connection: 'close' });
    await pipeline(response.body ? Readable.fromWeb(response.body) : [], outgoing);
  } catch (error) {
    if (outgoing.headersSent) return; // The browser has left.
    console.error(error);
    outgoing.writeHead(500).end('Something went wrong on the server.');
  }
}

async function page() {
  const beside = (name) => join(import.meta.dirname, name);
  const transform = { define: { 'process.env.NODE_ENV': '"production"' } };
  const { output } = await build({ input: beside('web-page.jsx'), transform, write: false, logLevel: 'silent' });
  return new Map([
    ['/', [readFileSync(beside('web-page.html')), { headers: { 'content-type': 'text/html' } }]],
    ['/page.js', [output[0].code, { headers: { 'content-type': 'text/javascript' } }]],
  ]);
}

if (process.argv[1] === import.meta.filename) {
  const { options, close: closeShop } = await shop();
  const store = sqliteStore(process.argv[2] ?? 'web-example.db');
  const { url, close } = await serve({ store, optionsFor: () => options, port: Number(process.env.PORT ?? 3000) });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void close().then(closeShop));
  console.log(url);
}
