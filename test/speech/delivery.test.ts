import { tool } from 'turnwright';
import { manualClock } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { inState, kindsOf, latch, move, next, noticesOf, setUp } from '../harness.ts';
import { receiptsOf, recordingChannels, ROLES } from './channels.ts';

const GENERAL = { channel: 'general' };

test('a host with no speech option gets speech events with no channel, and the agent gets no receipt', async () => {
  const host = await setUp([]);
  expect((await host.turn('Hello.', GENERAL)).of('speech')).toMatchObject([{ text: 'Done.', channel: undefined }]);
  expect(kindsOf(await host.agent.history())).toEqual(['input', 'response']);
});

test('words are posted while a slow tool runs, and a stop then says that they were', async () => {
  const channels = recordingChannels();
  const slow = tool({ description: 'Slow.', run: () => new Promise(() => {}) });
  const host = await setUp([{ blocks: ['Let me check.', { call: 'slow' }] }], {
    tools: { slow },
    speech: { channels },
  });
  const turn = host.send('Hello.', GENERAL);
  await next(turn, 'speech');
  turn.stop();
  await turn.result;
  expect(channels.posts).toEqual(['general: Let me check.']);
  expect(noticesOf(await host.agent.history())).toEqual([expect.stringContaining('Your words (posted)')]);
});

test.each(['send', 'script'])('words that wait for a %s are suppressed by a stop', async (role) => {
  const channels = recordingChannels();
  const slow = tool({ description: 'Slow.', role, run: () => new Promise(() => {}) });
  const host = await setUp([{ blocks: ['Undecided.', { call: 'slow' }, move()] }], {
    tools: { slow },
    speech: { channels },
  });
  const turn = host.send('Hello.', GENERAL);
  await next(turn, 'tool:completed');
  turn.stop();
  expect(await turn.result).toMatchObject({ delivery: { suppressed: 1, published: 0 } });
  expect(channels.posts).toEqual([]);
});

test('words go out once their send settles, though another call is still running', async () => {
  const done = latch();
  const slow = tool({ description: 'Slow.', run: () => done.opened });
  const speech = { channels: { ...recordingChannels(), publish: done.open } };
  const host = await setUp([{ blocks: ['Hello.', { call: 'post', input: { to: 'dev' } }, { call: 'slow' }] }], {
    tools: { ...ROLES.tools, slow },
    speech,
  });
  expect(await host.turn('Hello.', GENERAL)).toMatchObject({ status: 'completed' });
});

test('a steer ends the hold that a send put on its channel', async () => {
  const channels = recordingChannels();
  const host = await setUp([{ blocks: ['Twice.', { call: 'post', input: { to: 'general' } }] }], {
    ...ROLES,
    speech: { channels },
  });
  const turn = host.send('Hello.', GENERAL);
  turn.on('tool:started', () => turn.steer('And another thing.'));
  await turn.result;
  expect(channels.posts).toEqual(['general: Done.']);
});

test('the words of a retried response are suppressed, and counted in the receipt', async () => {
  const channels = recordingChannels();
  const host = await setUp([{ blocks: ['First try.'], error: 'overloaded_error' }], { speech: { channels } });
  await host.turn('Hello.', GENERAL);
  expect(await receiptsOf(host.agent)).toEqual([
    '[delivered] plain speech → general · 1 plain-speech segment(s) suppressed',
  ]);
  expect(channels.posts).toEqual(['general: Done.']);
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects', () => Promise.reject(new Error('down'))],
  ['hangs', () => new Promise(() => {})],
])('a post that %s is failed, the rounds do not wait for it, and later posts keep their order', async (_, fail) => {
  const clock = manualClock();
  const real = recordingChannels();
  const channels = { ...real, publish: (channel, text) => (text === 'One.' ? fail() : real.publish(channel, text)) };
  const host = await setUp([{ blocks: ['One.', move(), 'Two.'] }], { speech: { channels }, clock });
  const turn = host.send('Hello.', GENERAL);
  await new Promise((resolve) => inState(turn, 'finalizing', resolve));
  await clock.advance(10_000);
  expect(await turn.result).toMatchObject({ status: 'completed', delivery: { failed: 1, published: 2 } });
  expect(real.posts).toEqual(['general: Two.', 'general: Done.']);
  expect(turn.of('thought')).toMatchObject([{ text: 'One.', disposition: 'failed' }]);
  expect(await receiptsOf(host.agent)).toEqual([
    '[delivered] plain speech → general · 1 plain-speech segment(s) failed',
  ]);
});

test.each(['waiting_for_tools', 'finalizing'])(
  'a stop in %s waits for no post, and lets no other begin',
  async (state) => {
    const begun = [];
    const channels = { resolve() {}, publish: (_, text) => (begun.push(text), new Promise(() => {})) };
    const host = await setUp([{ blocks: ['One.', move(), 'Two.'] }], { speech: { channels } });
    const turn = host.send('Hello.', GENERAL);
    if (state === 'finalizing') inState(turn, state, turn.stop);
    else turn.on('tool:completed', turn.stop);
    expect((await turn.result).delivery).toMatchObject({
      published: 0,
      failed: 1,
      suppressed: state === 'finalizing' ? 2 : 1,
    });
    expect(begun).toEqual(['One.']);
    expect(noticesOf(await host.agent.history())[0]).toContain(
      state === 'finalizing' ? '[delivered] nothing' : '(may have been posted)',
    );
  },
);

test('words for channels that never come are failed, and a resolver that throws holds them', async () => {
  const absent = await setUp([], { speech: { channels: () => undefined } });
  expect((await absent.turn('Hello.', GENERAL)).delivery).toMatchObject({ failed: 1 });
  const channels = { ...recordingChannels(), resolve: () => JSON.parse('{') };
  const broken = await setUp([{ blocks: ['>>>#dev Hello.'], stop: 'max_tokens' }], {
    speech: { routing: 'hybrid', channels },
  });
  expect((await broken.turn('Hello.', GENERAL)).delivery).toMatchObject({ held: 1 });
});

test('channels that hang hold up the result for two timeouts, however many posts wait', async () => {
  const clock = manualClock();
  const channels = { ...recordingChannels(), publish: () => new Promise(() => {}) };
  const host = await setUp([{ blocks: ['>>#dev Hello.\n'.repeat(10)] }], {
    speech: { routing: 'explicit', channels },
    clock,
  });
  const turn = host.send();
  await new Promise((resolve) => inState(turn, 'finalizing', resolve));
  await clock.advance(20_000);
  expect((await turn.result).delivery).toMatchObject({ failed: 10 });
});

test('a resolver that is async resolves nothing, and the log says why', async () => {
  const channels = { ...recordingChannels(), resolve: async () => 'dev' };
  const host = await setUp([{ blocks: ['>>>#dev Hello.'], stop: 'max_tokens' }], {
    speech: { routing: 'hybrid', channels },
  });
  expect((await host.turn('Hello.', GENERAL)).delivery).toMatchObject({ held: 1 });
  expect(host.logged).toEqual([expect.stringContaining('cannot be async')]);
});

test('posts keep their order when channels come in the middle of a turn', async () => {
  const channels = recordingChannels();
  const host = await setUp([{ blocks: ['One.', move()] }], {
    speech: { channels: () => (host.ran.length > 0 ? channels : undefined) },
  });
  await host.turn('Hello.', GENERAL);
  expect(channels.posts).toEqual(['general: One.', 'general: Done.']);
});

test('words wait for a call that a script left running', async () => {
  const channels = recordingChannels();
  const helper = tool({
    description: 'Help.',
    run: (_, { callTool }) => new Promise(setImmediate).then(() => callTool('skip_reply')),
  });
  const script = tool({ description: 'Script.', role: 'script', run: (_, { callTool }) => void callTool('helper') });
  const host = await setUp([{ blocks: ['Mine.', { call: 'script' }] }], {
    tools: { ...ROLES.tools, helper, script },
    speech: { channels },
  });
  expect(await host.turn('Hello.', GENERAL)).toMatchObject({
    stopReason: 'tool_ended',
    delivery: { private: 1, published: 0 },
  });
});
