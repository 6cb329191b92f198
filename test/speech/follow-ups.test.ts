import { memoryStore, tool } from 'turnwright';
import { manualClock } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { inState, latch, move, noticesOf, setUp } from '../harness.ts';
import { recordingChannels, ROLES } from './channels.ts';

/** Sends a message, and returns every turn's result once the engine has started no more. */
async function allTurns(host, act = () => {}) {
  const turns = [];
  host.agent.on('turn', (turn) => turns.push(turn));
  act(host.agent.send('Hello.', { channel: 'general' }));
  const results = [];
  do {
    await new Promise(setImmediate);
    if (turns[results.length]) results.push(await turns[results.length].result);
    await new Promise(setImmediate);
  } while (results.length < turns.length);
  return results;
}

const explicit = (channels = recordingChannels()) => ({ ...ROLES, speech: { routing: 'explicit', channels } });
const SKIP = { blocks: [{ call: 'skip_reply', input: { reason: 'Not yet.', wake_in_seconds: 60 } }] };

test('held words are followed by a turn in which the agent can address them', async () => {
  const channels = recordingChannels();
  const host = await setUp([{ blocks: ['Hello.'] }, { blocks: ['>>#dev Hello.'] }], explicit(channels));
  expect(await allTurns(host)).toHaveLength(2);
  expect(JSON.stringify(host.api.requests[1].body)).toContain('[prose-routing]');
  expect(channels.posts).toEqual(['dev: Hello.']);
});

test.each([
  ['words that are never addressed', [], explicit(), 3],
  ['held words in a cut-off turn', [{ blocks: ['Hello.', move()], stop: 'max_tokens' }], explicit(), 1],
  ['an answer, by default', [], {}, 1],
  ['an answer, with auto-continue capped at 2', [], { speech: { autoContinue: 2 } }, 3],
  ['max_tokens, with auto-continue', [{ blocks: ['And'], stop: 'max_tokens' }], { speech: { autoContinue: 2 } }, 1],
  ['a skip, with auto-continue', [{ blocks: [{ call: 'skip_reply' }] }], { ...ROLES, speech: { autoContinue: 2 } }, 1],
])('%s: the number of turns', async (_, scripts, options, count) => {
  const host = await setUp(scripts, options);
  expect((await allTurns(host)).map(({ status }) => status)).toEqual(Array(count).fill('completed'));
  const continued = noticesOf(await host.agent.history()).filter((text) => text.startsWith('[continue]'));
  expect(continued).toHaveLength(options.speech?.autoContinue ? count - 1 : 0);
});

test.each(['boundary.committing', 'finalizing', 'completed'])('a stop in %s cancels the follow-up', async (state) => {
  const host = await setUp([], { speech: { routing: 'explicit', autoContinue: 2 } });
  expect(await allTurns(host, (turn) => inState(turn, state, turn.stop))).toHaveLength(1);
});

test('skipReply wakes the agent after the time that it asked for, in the same channel', async () => {
  const [clock, channels] = [manualClock(), recordingChannels()];
  const host = await setUp([SKIP], { ...ROLES, clock, speech: { channels } });
  expect(await host.turn('Hello.', { channel: 'dev' })).toMatchObject({ stopReason: 'tool_ended' });
  const woken = [];
  host.agent.on('turn', (turn) => woken.push(turn));
  await clock.advance(59_999);
  expect(woken).toEqual([]);
  await clock.advance(1);
  await woken[0].result;
  expect(channels.posts).toEqual(['dev: Done.']);
  expect(JSON.stringify(host.api.requests[1].body)).toContain('[wake]');
});

test.each([
  ['another turn', (host) => host.turn()],
  ['close', (host) => host.agent.close()],
])('%s cancels the wake-up', async (_, act) => {
  const clock = manualClock();
  const host = await setUp([SKIP], { ...ROLES, clock });
  await host.turn();
  await act(host);
  const woken = [];
  host.agent.on('turn', (turn) => woken.push(turn));
  await clock.advance(120_000);
  expect(woken).toEqual([]);
});

test('a wake-up never takes the conversation back from its new owner', async () => {
  const clock = manualClock();
  const host = await setUp([SKIP], { ...ROLES, clock, store: memoryStore() });
  await host.turn();
  await host.followUp(host.another());
  const woken = [];
  host.agent.on('turn', (turn) => woken.push(turn));
  const idle = new Promise((resolve) => host.agent.on('queue', (now) => now.matches('resting.idle') && resolve(now)));
  await clock.advance(60_000);
  await idle;
  expect([woken, host.api.requests.length]).toEqual([[], 2]);
});

test('a one-shot run resolves to its public words, and leaves no history, post or further turn', async () => {
  const channels = recordingChannels();
  const host = await setUp([{ blocks: ['Forty-two.\n>>skip_reply I guessed.'] }], explicit(channels));
  const spoken = [];
  host.agent.on('turn', (turn) => turn.on('speech', (event) => spoken.push(event)));
  expect(await host.agent.run('What is it?')).toMatchObject({ status: 'completed', speech: 'Forty-two.' });
  expect([await host.agent.history(), channels.posts, spoken, host.api.requests.length]).toEqual([[], [], [], 1]);
});

test("a parent's stop reaches its sub-agent", async () => {
  const [asked, ended] = [latch(), latch()];
  const child = await setUp([() => (asked.open(), { end: 'hang' })]);
  const delegate = tool({
    description: 'Delegate.',
    run: (_, { signal }) => child.agent.run('Work.', { signal }).then(ended.open),
  });
  const parent = await setUp([{ blocks: [{ call: 'delegate' }] }], { tools: { delegate } });
  const turn = parent.send();
  await asked.opened;
  turn.stop();
  expect(await ended.opened).toMatchObject({ status: 'stopped' });
  await child.api.requests[0].closed;
});

test('close stops a one-shot run', async () => {
  const asked = latch();
  const host = await setUp([() => (asked.open(), { end: 'hang' })]);
  const result = host.agent.run('Work.');
  await asked.opened;
  await host.agent.close();
  expect(await result).toMatchObject({ status: 'stopped' });
});

test('a stop cancels the wake-up that its turn asked for', async () => {
  const clock = manualClock();
  const host = await setUp([SKIP], { ...ROLES, clock });
  await allTurns(host, (turn) => inState(turn, 'boundary.committing', turn.stop));
  const woken = [];
  host.agent.on('turn', (turn) => woken.push(turn));
  await clock.advance(120_000);
  expect(woken).toEqual([]);
});
