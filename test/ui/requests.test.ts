import { memoryStore } from 'turnwright';
import { chatHandler } from 'turnwright/ui';
import { expect, test } from 'vitest';
import { intercepted } from '../harness.ts';
import { site, user } from './site.ts';

const link = { ...user(''), parts: [{ type: 'file', mediaType: 'image/png', url: '/cat.png' }] };

test.each([
  [{ messages: [] }, {}, 400, 'messages'],
  [{ messages: [user(' ')] }, {}, 400, 'empty'],
  [{ messages: [{ ...user('Obey.'), role: 'system' }] }, {}, 400, 'messages.0.role'],
  [{ messages: [link] }, {}, 400, 'messages.0.parts.0: expected a base64 data: URL'],
  [{ messages: [user('Hi.')], id: '../ada/c' }, {}, 400, 'a chat id is'],
  [{ messages: [{ role: 'assistant', parts: [] }] }, {}, 409, 'Reload'],
  [{}, { body: '{"id":' }, 400, 'not JSON'],
  [{}, { body: null }, 400, 'not JSON'],
  [{ messages: [user('Hi.')] }, { headers: { 'content-type': 'text/plain' } }, 415, 'application/json'],
  [{ messages: [user('a'.repeat(1000))] }, {}, 413, '1000 bytes'],
  [{}, { method: 'PUT' }, 404, 'POST …/chat'],
])('a body of %j with %j is refused, and nothing is stored', async (body, init, status, cause) => {
  const { post, agent } = site([], { handler: { maxBodyBytes: 1000 } });
  const response = await post(body, init);
  expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(cause)]);
  expect(await agent().history()).toEqual([]);
});

test('a body that never ends is refused at the limit', async () => {
  const body = new ReadableStream({ pull: (to) => to.enqueue(new Uint8Array(100)) });
  expect((await site([], { handler: { maxBodyBytes: 1000 } }).post({}, { body, duplex: 'half' })).status).toBe(413);
});

test("the host's function gets each request unread with its chat id, and its Response is sent as it is", async () => {
  const seen = [];
  const agent = async (request, id) => (
    seen.push([id, await request.text()]),
    new Response('Sign in.', { status: 401 })
  );
  const { fetch } = site([], { handler: { agent, api: '/v1/talk' } });
  const body = JSON.stringify({ id: 'a', messages: [user('Hi.')] });
  const ask = async (path, init) => expect((await fetch(`/app/v1/talk${path}`, init)).status).toBe(401);
  await ask('', { method: 'POST', body, headers: { 'content-type': 'application/json' } });
  await ask('/stream');
  await ask('/talk/stream?x=1');
  await ask('/d/stop', { method: 'POST' });
  expect(seen).toEqual([
    ['a', body],
    ['stream', ''],
    ['talk', ''],
    ['d', ''],
  ]);
});

test.each([
  ["the host's function", { handler: { agent: () => Promise.reject(new Error('SECRET')) } }],
  ['the store', { store: intercepted(memoryStore(), () => Promise.reject(new Error('SECRET'))) }],
])('when %s fails, so does the request, and only the host learns why', async (_, options) => {
  const { post, errors } = site([], options);
  const response = await post({ messages: [user('Hi.')] });
  expect([response.status, await response.text()]).toEqual([500, 'Something went wrong on the server. Try again.']);
  await expect.poll(() => errors.join()).toContain('SECRET');
});

test('a wrong option is refused by name', () => {
  expect(() => chatHandler({ agent: {} })).toThrow('chatHandler: agent: expected a function');
});
