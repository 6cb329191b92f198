import { describe, expect, test } from 'vitest';
import { move, noticesOf, setUp } from '../harness.ts';
import { recordingChannels, ROLES } from './channels.ts';

/** Runs one turn, and stops any that the engine starts after it. */
async function speak(routing, rounds, from = { channel: 'general' }) {
  const channels = recordingChannels();
  const host = await setUp(
    rounds.map((blocks) => ({ blocks: [blocks].flat() })),
    { ...ROLES, speech: { routing, channels } },
  );
  const turn = await host.turn('Hello.', from);
  await host.agent.close();
  const kept = turn.of('thought').map(({ disposition, text }) => `${disposition}: ${text}`);
  return { posts: channels.posts, kept, speech: turn.speech, notices: noticesOf(await host.agent.history()) };
}

test.each([
  ['locus', '>>#dev hi\n>>>skip_reply there', ['general: >>#dev hi\n>>>skip_reply there'], []],
  [
    'explicit',
    'Nowhere.\n>>#dev On this line.\nAnd this.\n>>@ada\nOn the next.',
    ['dev: On this line.\nAnd this.', 'dm-ada: On the next.'],
    ['held: Nowhere.'],
  ],
  ['explicit', '>>#dev\n>> a quotation\nsee >>@ada', ['dev: >> a quotation\nsee >>@ada'], []],
  ['explicit', '>>#dev\r\nOne.\r\n>>skip_reply\r\nTwo.\r\n', ['dev: One.'], ['private: Two.']],
  ['explicit', '>>#dev One.\n>>>skip_reply Two.', ['dev: One.'], ['private: Two.']],
  [
    'hybrid',
    'Here.\n>>> #dev There.\n>>>@ada You.\n>>#general stays',
    ['general: Here.', 'dev: There.', 'dm-ada: You.\n>>#general stays'],
    [],
  ],
  ['hybrid', '\n >>>skip_reply Mine.', [], ['private: Mine.']],
  [
    'hybrid',
    '````md\n```\n>>>#dev\n```\n````\n>>>#dev Out.',
    ['general: ````md\n```\n>>>#dev\n```\n````', 'dev: Out.'],
    [],
  ],
  ['hybrid', 'Hi.\n  >>>skip_reply Mine.\n  >>>#dev Still.', ['general: Hi.'], ['private: Mine.\n  >>>#dev Still.']],
  ['hybrid', '```\ncode```\n>>>skip_reply Mine.', ['general: ```\ncode```'], ['private: Mine.']],
  ['hybrid', '```\n>>>skip_reply shown\n```', ['general: ```\n>>>skip_reply shown\n```'], []],
  ['hybrid', '~~~\n>>>#dev\n~~~', ['general: ~~~\n>>>#dev\n~~~'], []],
  ['hybrid', '```inline``` code\n>>>skip_reply Mine.', ['general: ```inline``` code'], ['private: Mine.']],
  ['hybrid', '>>>#nowhere Lost.\n>>>#dev Found.', ['dev: Found.'], ['held: Lost.']],
  ['disabled', '>>#dev Hush.', [], ['suppressed: >>#dev Hush.']],
])('in %s, %j', async (routing, text, posts, kept) => {
  expect(await speak(routing, [text])).toMatchObject({ posts, kept });
});

test.each([
  ['#dev', ['dev: One.', 'dev: Two.', 'dm-ada: Three.'], []],
  ['skip_reply', ['dm-ada: Three.'], ['private: One.', 'private: Two.']],
  ['#nowhere', ['dm-ada: Three.'], ['held: One.', 'held: Two.']],
])('the target %s is sticky across rounds, until another resolves', async (target, posts, kept) => {
  expect(await speak('hybrid', [[`>>>${target} One.`, move()], 'Two.\n>>>@ada Three.'])).toMatchObject({
    posts,
    kept,
    speech: posts
      .slice(-2)
      .map((post) => post.split(': ')[1])
      .join('\n\n'),
  });
});

test('envelopes in a private round are not interpreted', async () => {
  expect(await speak('hybrid', [['>>>#dev Mine.', { call: 'banned' }], 'Hello.'])).toMatchObject({
    posts: ['general: Hello.'],
    kept: ['private: >>>#dev Mine.'],
  });
});

test('adjacent text blocks are one segment, and calls split segments', async () => {
  expect((await speak('locus', [['One ', 'piece.', move(), 'Another.'], []])).posts).toEqual([
    'general: One piece.',
    'general: Another.',
  ]);
});

test('words beside a think are public by default', async () => {
  expect((await speak('locus', [['Hm.', { call: 'think', input: { thought: 'Mine.' } }], []])).posts).toEqual([
    'general: Hm.',
  ]);
});

test("a send's result may name its channel by label", async () => {
  expect((await speak('locus', [['Twice.', { call: 'post', input: { to: '#general' } }], []])).kept).toEqual([
    'held: Twice.',
  ]);
});

test.each([
  ['explicit', 'Hello.', 'they had no destination. To post them, write them again after a line that begins >>#channel'],
  [
    'hybrid',
    '>>>#nowhere Hello.',
    '#nowhere is not a channel or person that you can reach. To post them, write them again after a line that begins >>>#channel',
  ],
  ['locus', 'Hello.', 'they had no destination. This turn began in no channel'],
])('in %s, held words get a notice that says why, and what to do', async (routing, text, why) => {
  expect((await speak(routing, [text], {})).notices).toEqual([
    '[delivered] nothing — 1 plain-speech segment(s) held',
    expect.stringContaining(`[prose-routing] Some of your words were held, not posted: ${why}`),
  ]);
});

describe.each([
  ['no channels', undefined],
  ['channels', recordingChannels()],
  ['channels that resolve any target', { ...recordingChannels(), resolve: (target) => target }],
])('with %s', (_, channels) => {
  async function spoken(routing, line) {
    const text = `${PREFIX[routing]}#general Hello.\n${line}\nMine.`;
    const host = await setUp([{ blocks: [text] }], { speech: { routing, channels } });
    const turn = await host.turn('Hi.', { channel: 'general' });
    await host.agent.close();
    return [...turn.of('speech'), ...turn.of('thought')].map(({ text, disposition }) => disposition ?? text);
  }
  const PREFIX = { hybrid: '>>>', explicit: '>>' };

  test.each([
    '>>>skip_repyl',
    '>>skip_repl',
    '>>> Skip Reply',
    '>>>skip-reply:',
    '>>>#skipreply',
    '>>>skip\\_reply',
    '  >>>skp_reply',
    '> > > skip_reply',
    '**>>>skip_reply**',
    '`>>>skip_reply`',
  ])('%j keeps what follows private', async (line) => {
    for (const routing of ['hybrid', 'explicit']) expect(await spoken(routing, line)).toEqual(['Hello.', 'private']);
  });

  test.each(['`>>>skip_reply` hides words.', '> skip_reply', '>> skip the rest'])('%j is text', async (line) => {
    expect(await spoken('hybrid', line)).toEqual([`Hello.\n${line}\nMine.`]);
  });
});

test('with no channels, a target that is not plainly an address holds its words', async () => {
  const host = await setUp([{ blocks: ['>>>silent Mine.'] }], { speech: { routing: 'hybrid' } });
  const turn = await host.turn();
  await host.agent.close();
  expect([turn.of('speech'), turn.of('thought')]).toMatchObject([[], [{ text: 'Mine.', disposition: 'held' }]]);
});
