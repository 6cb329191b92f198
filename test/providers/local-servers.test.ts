import { once } from 'node:events';
import { createServer } from 'node:http';
import { skipReply } from 'turnwright';
import { expect, onTestFinished, test } from 'vitest';
import { agentOn, viaOpenAI } from './setup.ts';

/** A server whose answer is cut with 8 of its 9 tokens unseen. `sockets` holds the connection of each request. */
async function cutting(headers, fields = {}) {
  const sockets = new Set();
  const chunk = { choices: [{ delta: { content: 'Hm.' }, finish_reason: 'length' }], usage: { completion_tokens: 9 } };
  const server = createServer((request, response) => {
    sockets.add(request.socket);
    request.resume();
    response.writeHead(200, headers).end(`data: ${JSON.stringify({ ...chunk, ...fields })}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, sockets };
}

test.each([
  ['llama.cpp', { server: 'llama.cpp' }, {}, ''],
  ['Ollama', {}, { system_fingerprint: 'fp_ollama' }, ''],
  ['any other server', { server: 'nginx' }, { system_fingerprint: 'fp_44709d6fcb' }, 'Hm.'],
])('words that %s cuts are private only if it may have hidden a skip', async (_, headers, fields, speech) => {
  const { send } = agentOn(viaOpenAI(await cutting(headers, fields)), { tools: { skip_reply: skipReply() } });
  expect(await send()).toMatchObject({ stopReason: 'max_tokens', speech });
});

test.each([
  ['the pool', {}],
  ['fetch', { fetch }],
])('%s never uses a connection to llama.cpp twice', async (_, options) => {
  const server = await cutting({ server: 'llama.cpp' });
  const { send } = agentOn(viaOpenAI(server, options));
  for (let count = 0; count < 5; count++) await send();
  expect(server.sockets.size).toBe(5);
});
