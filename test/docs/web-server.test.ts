import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createAgent, think } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { serve } from '../../docs/examples/web-server.mjs';

async function start(scripts, tools = {}) {
  const model = scriptedModel(scripts);
  const agent = createAgent({ model, tools: { think: think(), ...tools }, speech: { thinkText: 'private' } });
  const { url, close } = await serve(agent);
  onTestFinished(close);
  const { origin } = new URL(url);
  const post = (body, { to = url, ...init } = {}) => fetch(to, { method: 'POST', body, headers: { origin }, ...init });
  return { agent, model, origin, post };
}

const eventsOf = async (response) =>
  (await response.text())
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test('the web server example streams a turn, with none of its private words', async () => {
  const { post } = await start([
    { blocks: [{ thinking: 'A secret.' }, 'Another.', { call: 'think', input: { thought: 'A third.' } }] },
    { blocks: ['Hello,\n<b>you</b>.'] },
  ]);
  expect(await eventsOf(await post('Hi.'))).toEqual([
    { type: 'tool', name: 'think' },
    { type: 'speech', text: 'Hello,\n<b>you</b>.' },
    { type: 'end', stopReason: 'end_turn' },
  ]);
});

test("a failure's cause goes to the log, and not to the page", async () => {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const { post } = await start([{ status: 401 }]);
  expect(await eventsOf(await post('Hi.'))).toEqual([{ type: 'end', stopReason: 'error' }]);
  expect(log).toHaveBeenCalledWith(expect.objectContaining({ status: 401 }));
});

test('a connection that closes stops its turn', async () => {
  const tab = new AbortController();
  const wait = { description: 'Wait.', run: () => new Promise(() => tab.abort()) };
  const { agent, post } = await start([{ blocks: [{ call: 'wait' }] }], { wait });
  const result = new Promise((resolve) => agent.on('turn', (turn) => resolve(turn.result)));
  await expect(post('Hi.', { signal: tab.signal }).then(eventsOf)).rejects.toThrow('aborted');
  expect((await result).status).toBe('stopped');
});

test('no turn starts without the secret, from another site, or for an empty or huge message', async () => {
  const { model, origin, post } = await start([]);
  const refused = await Promise.all([
    post('Hi.', { to: origin }),
    post('Hi.', { headers: { origin: 'https://example.com' } }),
    post(' '),
    post('a'.repeat(100_001)),
  ]);
  expect(refused.map(({ status }) => status)).toEqual([404, 403, 400, 413]);
  expect(model.requests).toEqual([]);
});

test('as a program it serves its page on loopback', async () => {
  const child = spawn(process.execPath, ['docs/examples/web-server.mjs']);
  onTestFinished(() => child.kill());
  const url = new URL(String(await once(child.stdout, 'data')));
  expect(url.hostname).toBe('127.0.0.1');
  expect(await (await fetch(url)).text()).toContain('<title>Chat</title>');
});
