import { tool } from 'turnwright';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { next, noticesOf, setUp } from '../harness.ts';

const input = z.object({ n: z.number() });
// The memory store does no IO, so all that can start has started by then.
const quiet = () => new Promise(setImmediate);

/** One round of held calls, each known by its place in the response. */
async function round(names, options = {}) {
  const running = new Map();
  const run = ({ n }) => new Promise((finish) => running.set(n, finish));
  const held = (more) => tool({ description: 'Held.', input, run, ...more });
  const writing = (given, { callTool }) => callTool('write', given);
  const tools = {
    write: held({ lane: 'a' }),
    read: held({ lane: 'a', sharesLane: true }),
    guarded: held({ lane: 'a', needsApproval: true }),
    other: held({ lane: 'b' }),
    free: held({}),
    script: held({ run: writing }),
    wrapper: held({ lane: 'a', run: writing }),
  };
  const host = await setUp([{ blocks: names.map((call, n) => ({ call, input: { n } })) }], { tools, ...options });
  const turn = host.send();
  await next(turn, 'tool:started');
  /** Finishes all that runs, again and again, and returns what ran together. */
  async function waves() {
    await quiet();
    const wave = [...running.keys()].sort((a, b) => a - b).join('');
    for (const finish of running.values()) finish();
    running.clear();
    return wave ? [wave, ...(await waves())] : [];
  }
  return { host, turn, waves };
}

test.each([
  ['write write other free write other', ['023', '15', '4']],
  ['read read write read read', ['01', '2', '34']],
  ['script write script', ['1', '0', '2']],
  ['wrapper write wrapper', ['0', '1', '2']],
])('%s run as %j', async (names, expected) => {
  const { turn, waves } = await round(names.split(' '));
  expect(await waves()).toEqual(expected);
  expect((await turn.result).status).toBe('completed');
});

test("a script's call doesn't wait for one that has no room until the script ends", async () => {
  const { waves } = await round(['script', 'write'], { limits: { concurrency: 1 } });
  expect(await waves()).toEqual(['0', '1']);
});

test('a call that awaits approval keeps its place in its lane, and holds up no other lane', async () => {
  const { turn, waves } = await round(['guarded', 'read', 'other']);
  expect(await waves()).toEqual(['2']);
  turn.approve(turn.of('approval')[0].callId);
  expect(await waves()).toEqual(['0', '1']);
});

test('after a stop, a call that was waiting in its lane never started', async () => {
  const { host, turn, waves } = await round(['write', 'write']);
  await quiet();
  turn.stop();
  await turn.result;
  expect(await waves()).toEqual(['0']);
  expect(noticesOf(await host.agent.history())[0]).toMatch(/"n\\?":1.*never started/);
});
