// Streams an agent's turns to a browser. To try it with a scripted model: node docs/examples/web-server.mjs
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { startStandIn } from 'turnwright/testing';

const PAGE = readFileSync(new URL('web-page.html', import.meta.url));
const MAX_BYTES = 100_000;

/** Serves one agent to one person, on loopback. The URL holds a secret, so other sites and users can't guess it. */
export async function serve(agent, { port = 0 } = {}) {
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  const url = new URL(`http://127.0.0.1:${server.address().port}/${randomUUID()}`);

  async function answer(request, response) {
    const refuse = (status, reason) => response.writeHead(status, { 'content-type': 'text/plain' }).end(reason);
    if (request.url !== url.pathname) return refuse(404, 'Open the address that the server printed.');
    if (request.method !== 'POST') return response.writeHead(200, { 'content-type': 'text/html' }).end(PAGE);
    if (request.headers.origin !== url.origin) return refuse(403, 'Only this page may send messages.');
    if (!(request.headers['content-length'] <= MAX_BYTES)) return refuse(413, `Send at most ${MAX_BYTES} bytes.`);
    try {
      return stream(agent.send(await readText(request)), response);
    } catch (error) {
      return refuse(400, error.message); // `send` throws for an empty message
    }
  }

  server.on('request', (request, response) => void answer(request, response));
  return { url: url.href, close: () => server.close().closeAllConnections() };
}

/** Writes a line of JSON for each thing that the page may know. `text`, `thought` and a call's input can be private. */
function stream(turn, response) {
  const write = (event) => response.write(`${JSON.stringify(event)}\n`);
  response.writeHead(200, { 'content-type': 'application/x-ndjson' }).flushHeaders();
  response.on('close', () => response.writableEnded || turn.stop()); // the Stop button, or a closed tab
  turn.on('speech', ({ text }) => write({ type: 'speech', text }));
  turn.on('tool:started', ({ name }) => write({ type: 'tool', name }));
  turn.on('end', ({ result: { stopReason, error } }) => {
    if (error) console.error(error);
    write({ type: 'end', stopReason });
    response.end();
  });
}

if (process.argv[1] === import.meta.filename) {
  const script = [
    { blocks: [{ thinking: 'They will not like this.' }, 'Let me check.', { call: 'forecast' }] },
    { blocks: ['<b>Rain</b>, all week.'] },
  ];
  const api = await startStandIn({ otherwise: () => script[(api.requests.length - 1) % script.length] });
  const forecast = tool({ description: 'The forecast.', run: (_, { signal }) => sleep(3000, 'rain', { signal }) });
  const agent = createAgent({
    // For a real model, leave out apiKey and baseURL, and set ANTHROPIC_API_KEY.
    model: anthropic({ model: 'claude-sonnet-5-5', apiKey: 'none', baseURL: api.url }),
    tools: { forecast },
  });
  console.log((await serve(agent)).url);
}
