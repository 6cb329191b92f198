import { memoryStore } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { isCommit, latch, move, next, noticesOf } from '../harness.ts';
import { logging, never, nth, onDisk, recordingChannels } from './setup.ts';

const SCRIPT = [{ blocks: ['Heading east.', move()] }, { blocks: ['Arrived.'] }];

/** A turn that dies while the host is making its first post. */
async function crashedWhilePosting(scripts, options = {}) {
  const posting = latch();
  const { posts, channels } = recordingChannels(() => posts.length === 1 && (posting.open(), never()));
  const world = await onDisk(scripts, { speech: { channels }, ...options });
  world.send('Go.', { channel: 'general' });
  await posting.opened;
  await world.crash();
  return { ...world, posts };
}

describe.each(['resume', 'send'])('under %s()', (how) => {
  test('a post that started is not made again', async () => {
    const { recover, posts } = await crashedWhilePosting(SCRIPT);
    await recover(how);
    expect(posts.filter((text) => text === 'Heading east.')).toHaveLength(1);
  });

  test('a post that was confirmed is not made again', async () => {
    const { posts, channels } = recordingChannels();
    const { send, crashAt, recover } = await onDisk(SCRIPT, { speech: { channels } });
    send('Go.', { channel: 'general' });
    await crashAt('before', isCommit);
    expect(posts).toEqual(['Heading east.']);
    await recover(how);
    expect(posts).toEqual(how === 'resume' ? ['Heading east.', 'Arrived.'] : ['Heading east.']);
  });

  test('a host that posts on the speech event hears no words twice', async () => {
    const { send, crashAt, recover } = await onDisk(SCRIPT);
    const first = send();
    await crashAt('before', isCommit);
    const second = await recover(how);
    expect([...first.of('speech'), ...second.of('speech')].map(({ text }) => text)).toEqual([
      'Heading east.',
      'Arrived.',
    ]);
  });

  test('words that were private stay private', async () => {
    const { posts, channels } = recordingChannels();
    const { send, crashAt, recover } = await onDisk([{ blocks: ['Only for me.', { call: 'skip' }] }], {
      speech: { channels },
      tools: { skip: logging([], undefined, { role: 'skip' }) },
    });
    send('Go.', { channel: 'general' });
    await crashAt('after', nth(2));
    await recover(how);
    expect(posts).toEqual([]);
  });
});

test('words whose post had not begun are posted by resume(), and not by send()', async () => {
  const script = [{ blocks: ['One.', move(), 'Two.'] }, { blocks: ['Three.'] }];
  const resumed = await crashedWhilePosting(script);
  await resumed.recover('resume');
  expect(resumed.posts).toEqual(['One.', 'Two.', 'Three.']);

  const settled = await crashedWhilePosting(script);
  await settled.recover('send');
  expect(settled.posts).toEqual(['One.']);
});

test('an interrupted post is not counted as published', async () => {
  const { recover } = await crashedWhilePosting(SCRIPT);
  expect((await recover('resume')).delivery).toMatchObject({ published: 1, failed: 1 });
});

test('a stop after recovery does not tell the agent that an interrupted post was not made', async () => {
  const { reopen, history } = await crashedWhilePosting([{ blocks: ['Heading east.', { call: 'hang' }] }], {
    tools: { hang: logging([], never, { idempotent: true }) },
  });
  const turn = await reopen().resume();
  await next(turn, 'tool:started');
  turn.stop();
  await turn.result;
  expect(noticesOf(await history())).toEqual([expect.stringContaining('(may have been posted): "Heading east."')]);
});

describe('many posts', () => {
  const pieces = (count) => Array.from({ length: count }, (_, index) => `Piece ${index}.`);
  const envelopes = (count) => [
    {
      blocks: [
        pieces(count)
          .map((text) => `>>general ${text}`)
          .join('\n'),
      ],
    },
  ];

  test.each([1, 2, 5, 6])('go on in order from a crash during post %i of 6', async (nthPost) => {
    const posting = latch();
    const { posts, channels } = recordingChannels(() => posts.length === nthPost && (posting.open(), never()));
    const { send, crash, recover } = await onDisk(envelopes(6), { speech: { routing: 'explicit', channels } });
    send('Go.', { channel: 'general' });
    await posting.opened;
    await crash();
    const { speech, delivery } = await recover('resume');
    expect([posts, speech, delivery.published]).toEqual([pieces(6), pieces(6).join('\n\n'), 5]);
  });

  test('that waited for channels over several rounds are all made after a crash', async () => {
    const { posts, channels } = recordingChannels();
    let available;
    const scripts = pieces(4).map((text, index) => ({ blocks: [text, move(index)] }));
    const { send, crashAt, recover } = await onDisk(scripts, { speech: { channels: () => available } });
    send('Go.', { channel: 'general' });
    let commits = 0;
    await crashAt('after', (write) => isCommit(write) && ++commits === 4);
    available = channels;
    await recover('resume');
    expect(posts).toEqual([...pieces(4), 'Done.']);
  });

  test('lose none when the turn parks between journaling one and making it', async () => {
    const asked = latch();
    const { posts, channels } = recordingChannels(() => asked.opened);
    const [{ blocks }] = envelopes(3);
    const { send, agent, intercept, reopen } = await onDisk(
      [{ blocks: [...blocks, { call: 'pay', id: 'pay_1' }] }, {}],
      {
        speech: { routing: 'explicit', channels },
        tools: { pay: logging([], undefined, { needsApproval: true }) },
      },
    );
    intercept((write, proceed) => {
      if (write.journal?.some(({ fact }) => fact.ledger?.posting?.text === 'Piece 1.')) void agent.close();
      return proceed();
    });
    const turn = send('Go.', { channel: 'general' });
    turn.on('approval', () => asked.open());
    expect([(await turn.result).stopReason, posts]).toEqual(['parked', pieces(1)]);
    const resumed = await reopen().resume();
    resumed.approve('pay_1');
    await resumed.result;
    expect(posts.slice(0, 3)).toEqual(pieces(3));
  });

  test('are each journaled a fixed number of times', async () => {
    const store = memoryStore();
    let journaled = '';
    const write = (name, change) => ((journaled += JSON.stringify(change.journal)), store.write(name, change));
    const speech = { routing: 'explicit', channels: recordingChannels().channels };
    const { turn } = await onDisk(envelopes(50), { speech, store: { ...store, write } });
    expect((await turn('Go.', { channel: 'general' })).delivery.published).toBe(50);
    expect(journaled.split('Piece 49.').length).toBeLessThan(10);
  });
});
