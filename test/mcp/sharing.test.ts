import { Server } from '@modelcontextprotocol/server';
import { manualClock } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { latch, next } from '../harness.ts';
import { connected, withSessions } from './servers.ts';

const PATIENTLY = { timeout: 30_000 };

/** A server whose calls all wait until the test lets them finish. */
async function holding(options = {}) {
  const finish = latch();
  const heard = [];
  const { url } = await withSessions(() => {
    const server = new Server({ name: 'holding', version: '1' }, { capabilities: { tools: {} } });
    const tools = ['read', 'write'].map((name) => ({
      name,
      inputSchema: { type: 'object' },
      annotations: { readOnlyHint: name === 'read' },
    }));
    server.setRequestHandler('tools/list', () => ({ tools }));
    server.setRequestHandler('tools/call', async ({ params }) => {
      heard.push(params.arguments.n);
      await finish.opened;
      heard.push(-Number(params.arguments.n));
      return { content: [] };
    });
    return server;
  });
  const hears = (count) => expect.poll(() => heard.length, PATIENTLY).toBe(count);
  return { ...(await connected({ s: { url }, other: { url } }, options)), heard, hears, finish: finish.open };
}

test('reads run together, a write has the server to itself, and another server is not held up', async () => {
  const { call, heard, hears, finish } = await holding();
  const calls = [call('s__read', { n: 1 }), call('s__read', { n: 2 })];
  await hears(2);
  calls.push(call('s__write', { n: 3 }));
  await new Promise(setImmediate);
  calls.push(call('s__read', { n: 4 }), call('other__write', { n: 5 }));
  await hears(3);
  expect(heard[2]).toBe(5);
  finish();
  await Promise.all(calls);
  expect(heard.filter((n) => n !== -5).slice(-4)).toEqual([3, -3, 4, -4]);
});

test('a host may let writes run together', async () => {
  const { call, heard, hears } = await holding({ parallel: ({ server }) => server === 's' });
  void Promise.all([call('s__write', { n: 1 }), call('s__write', { n: 1 })]);
  await hears(2);
  expect(heard).toEqual([1, 1]);
});

test("a call that is stopped while it waits behind another agent's is never sent", async () => {
  const scripts = [{ blocks: [{ call: 's__write', input: { n: 2 } }] }];
  const { another, send, heard, hears, finish } = await holding({ scripts });
  const first = another().callTool('s__write', { n: 1 });
  await hears(1);
  const turn = send();
  await next(turn, 'tool:started');
  await new Promise(setImmediate);
  turn.stop();
  await turn.result;
  finish();
  await Promise.all([first, another().callTool('s__write', { n: 3 })]);
  expect(heard).toEqual([1, -1, 3, -3]);
});

test("waiting behind another agent's call uses up none of the timeout", async () => {
  const { another, call, hears, finish } = await holding();
  void call('s__write', { n: 1 });
  await hears(1);
  const clock = manualClock();
  const second = another({ clock }).callTool('s__write', { n: 2 });
  await new Promise(setImmediate);
  await clock.advance(3_600_000);
  finish();
  expect(await second).toMatchObject({ isError: false });
});
