import { once } from 'node:events';
import { request, Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { createAgent, tool } from 'turnwright';
import { startViewer } from 'turnwright/inspect';
import { scriptedModel } from 'turnwright/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { next } from '../harness.ts';
import { batchOf, closing } from './fixtures.ts';

async function served(options = {}) {
  const agent = createAgent({ model: scriptedModel() });
  const viewer = await closing(startViewer(agent, options));
  await agent.send('A secret.').result;
  const { port, pathname: root } = new URL(viewer.url);
  /** Always reaches the viewer's own socket, whatever the headers say. */
  async function ask(path, more = {}) {
    const [response] = await once(request({ host: '127.0.0.1', port, path, agent: false, ...more }).end(), 'response');
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  return { agent, viewer, port, root, ask };
}

test('the viewer listens on loopback only, with a new token each time', async () => {
  const listen = vi.spyOn(Server.prototype, 'listen');
  onTestFinished(() => listen.mockRestore());
  const [first, second] = [await served(), await served()];
  expect(listen.mock.contexts.map((server) => server.address().address)).toEqual(['127.0.0.1', '127.0.0.1']);
  expect(first.root).toMatch(/^\/[\w-]{24}\/$/);
  expect(second.root).not.toBe(first.root);
});

test('nothing is served without the token', async () => {
  const { ask, root } = await served();
  expect((await ask(`${root}records`)).body).toContain('A secret.');
  const wrong = ['/', '//', `/${'a'.repeat(24)}/`, `${root.slice(0, -2)}/`, `${root.slice(0, -1)}a/`];
  for (const name of ['', 'main.js', 'diagram.json', 'about', 'records', 'test?turn=last']) {
    expect((await ask(root + name)).status).toBe(200);
    for (const start of wrong)
      expect(await ask(start + name)).toMatchObject({ status: 403, body: expect.stringContaining('token') });
  }
});

test('a Host or an Origin that is not the viewer’s own is refused, token or not', async () => {
  const { ask, root, port } = await served();
  const status = async (headers) => (await ask(`${root}records`, { headers })).status;
  for (const host of [`site.test:${port}`, `127.0.0.1.site.test:${port}`, '127.0.0.1', 'localhost:1'])
    expect(await status({ host })).toBe(403);
  for (const origin of ['http://site.test', 'null', 'http://127.0.0.1:1', `https://127.0.0.1:${port}`])
    expect(await status({ origin })).toBe(403);
  expect(await status({ origin: `http://127.0.0.1:${port}` })).toBe(200);
  expect(await status({ host: `localhost:${port}`, origin: `http://localhost:${port}` })).toBe(200);
});

test('only the page’s own files are served, and only to GET', async () => {
  const { ask, root } = await served();
  for (const name of ['../server.js', '..%2fserver.js', '../../../../package.json', 'constructor', '%'])
    expect((await ask(root + name)).status).toBe(404);
  expect((await ask(`${root}records`, { method: 'POST' })).status).toBe(405);
  expect((await ask(`${root}records?from=-1`)).status).toBe(400);
});

test('every answer forbids inline code, framing, caching and referrers', async () => {
  const { ask, root } = await served();
  for (const path of [root, `${root}records`, '/']) {
    const { headers } = await ask(path);
    expect(headers['content-security-policy']).toMatch(
      /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
    );
    expect(headers['content-security-policy']).not.toMatch(/unsafe|\*|http/);
    expect(headers).toMatchObject({
      'cache-control': 'no-store',
      'referrer-policy': 'no-referrer',
      'x-content-type-options': 'nosniff',
    });
  }
});

test('past keepMb the oldest records are let go', async () => {
  const { agent, viewer } = await served({ keepMb: 0.01 });
  for (let count = 0; count < 20; count++) await agent.send(`Turn ${count}.`).result;
  const { records, trimmed } = await batchOf(viewer);
  const held = JSON.stringify(records);
  expect(trimmed).toBe(true);
  expect(held.length).toBeLessThan(11_200);
  expect(held).toContain('Turn 19.');
  expect(held).not.toContain('"message","kind":"input","text":"A secret."');
});

test('a turn that waits is kept, however much follows it, and is let go once it has ended', async () => {
  const { agent, viewer } = await served({ keepMb: 0.02 });
  const pay = tool({ description: 'Pay.', needsApproval: true, run: () => 'paid' });
  const payer = createAgent({ model: scriptedModel([{ blocks: [{ call: 'pay', input: {} }] }]), tools: { pay } });
  viewer.watch(payer);
  const turn = payer.send('Pay up.');
  const { callId } = await next(turn, 'approval');
  const heldAfterMore = async () => {
    for (let count = 0; count < 30; count++) await agent.send(`Turn ${count}.`).result;
    return JSON.stringify((await batchOf(viewer)).records);
  };
  expect(await heldAfterMore()).toMatch(/Pay up.*"asked".*Turn 29/);
  turn.approve(callId);
  await turn.result;
  expect(await heldAfterMore()).not.toContain('Pay up.');
});

test('a parked turn outlasts ended ones, and the oldest parked go rather than outgrow keepMb', async () => {
  const { agent, viewer } = await served({ keepMb: 0.02 });
  const pay = tool({ description: 'Pay.', needsApproval: true, run: () => 'paid' });
  const park = async (input) => {
    const payer = createAgent({ model: scriptedModel([{ blocks: [{ call: 'pay', input: {} }] }]), tools: { pay } });
    viewer.watch(payer);
    const turn = payer.send(input);
    await next(turn, 'approval');
    await payer.close();
    expect((await turn.result).stopReason).toBe('parked');
  };
  const held = async () => JSON.stringify((await batchOf(viewer)).records);
  await park('Pay up.');
  for (let count = 0; count < 30; count++) await agent.send(`Turn ${count}.`).result;
  expect(await held()).toMatch(/Pay up.*"parked".*Turn 29/);
  for (let count = 0; count < 30; count++) await park(`Bill ${count}.`);
  const last = await held();
  expect(last).toContain('Bill 29.');
  expect(last).not.toContain('Pay up.');
  expect(last.length).toBeLessThan(22_500);
});

test('one endless turn is let go rather than outgrow keepMb', async () => {
  const { viewer } = await served({ keepMb: 0.02 });
  const model = scriptedModel([], { otherwise: { blocks: [{ call: 'work', input: {} }] } });
  const worker = createAgent({ model, tools: { work: tool({ description: 'Work.', run: () => 'done' }) } });
  viewer.watch(worker);
  await worker.send('Work.').result;
  expect(JSON.stringify((await batchOf(viewer)).records).length).toBeLessThan(22_500);
});

test('a port that is taken, and a bad option, get clear errors', async () => {
  const { port } = await served();
  await expect(startViewer([], { port: Number(port) })).rejects.toThrow(`can't listen on port ${port}`);
  await expect(startViewer([], { host: '0.0.0.0' })).rejects.toThrow(/startViewer: .*host/);
  await expect(startViewer({ port: 1 })).rejects.toThrow('expected an agent');
});
