import fc from 'fast-check';
import { createAgent, memoryStore, skipReply, think } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';
import { describe, expect, test } from 'vitest';
import { logging } from '../durability/setup.ts';
import { next, watch } from '../harness.ts';
import { eventsOf, instances, ofType, PAY, SLOW, STORES, wordsIn } from '../sharing/world.ts';

/** Each block's words are made unique, so any of them can be traced. */
const BLOCKS = {
  words: (word) => word,
  addressed: (word) => `>>#general ${word}`,
  aside: (word) => `>>skip_reply ${word}`,
  misaddressed: (word) => `>>nowhere ${word}`,
  thinking: (word) => ({ thinking: word }),
  think: (word) => ({ call: 'think', input: { thought: word } }),
  skip: (word) => ({ call: 'skip_reply', input: { reason: word } }),
  misspelt: (word) => ({ call: 'Think', input: { thought: word } }),
  act: () => ({ call: 'act' }),
  post: () => ({ call: 'post' }),
};

const round = fc.record({
  kinds: fc.array(fc.constantFrom('words', 'words', ...Object.keys(BLOCKS)), { minLength: 1, maxLength: 3 }),
  more: fc.constantFrom({}, {}, {}, {}, { stop: 'max_tokens' }, { stop: 'refusal' }, { end: 'destroy' }),
});

const conversation = fc.record({
  rounds: fc.array(round, { minLength: 1, maxLength: 5 }),
  routing: fc.constantFrom('locus', 'locus', 'hybrid', 'explicit', 'disabled'),
  thinkText: fc.constantFrom('public', 'private'),
  hasRoles: fc.boolean(),
  stopAt: fc.option(fc.nat(25), { freq: 2 }),
});

const wordsOf = (value) => JSON.stringify(value).match(/word\d+z/g) ?? [];

async function play({ rounds, routing, thinkText, hasRoles, stopAt }) {
  let count = 0;
  const usable = (kind) => hasRoles || !['think', 'skip', 'misspelt', 'post'].includes(kind);
  const scripts = rounds.map(({ kinds, more }) => ({
    blocks: kinds.filter(usable).map((kind) => BLOCKS[kind](`word${count++}z`)),
    ...more,
  }));
  const roles = { think: think(), skip_reply: skipReply(), post: logging([], undefined, { role: 'send' }) };
  const store = memoryStore();
  const options = {
    model: scriptedModel(scripts),
    tools: { act: logging([]), ...(hasRoles && roles) },
    speech: { routing, thinkText },
    retry: { baseMs: 0 },
    logger: { warn() {}, error() {} },
  };
  const agent = createAgent({ ...options, store });
  const events = [];
  const glimpses: Promise<unknown>[] = [];
  agent.on('turn', (turn) =>
    turn.on('*', (event) => {
      if (events.push(event) === stopAt) turn.stop();
      glimpses.push(agent.transcript());
    }),
  );
  for (const text of ['One.', 'Two.']) await agent.send(text, { channel: '#general' }).result;
  await agent.close();

  // The first release stored neither what was published nor which calls were private.
  const asReleased = ({ published: _published, privateCalls: _privateCalls, shown: _shown, ...message }) => message;
  const history = async (...args) => (await store.history(...args)).map(asReleased);
  const old = await createAgent({ ...options, store: { ...store, history } }).transcript();
  return { events, glimpses: await Promise.all(glimpses), transcript: await agent.transcript(), old, scripts };
}

test('at no moment does a transcript or a delta hold a private word, and a transcript holds all that was published', async () => {
  const seen = { published: 0, hidden: 0, old: 0 };
  const property = fc.asyncProperty(conversation, async (given) => {
    const { events, glimpses, transcript, old, scripts } = await play(given);
    const published = wordsOf(ofType(events, 'speech'));
    const shown = wordsOf(wordsIn(events));
    const thoughts = ofType(events, 'thought').filter(({ disposition }) => disposition !== 'suppressed');
    const secrets = wordsOf([
      thoughts,
      scripts.map(({ blocks }) => blocks.filter((block) => typeof block !== 'string')),
    ]);
    expect(shown.filter((word) => secrets.includes(word))).toEqual([]);
    expect(shown).toEqual(expect.arrayContaining(published));
    expect(shown).toEqual(expect.arrayContaining(wordsOf([glimpses, transcript])));
    expect(wordsOf(transcript)).toEqual(expect.arrayContaining(published));
    expect(wordsOf(old).filter((word) => !shown.includes(word))).toEqual([]);
    expect(JSON.stringify([glimpses, transcript, old])).not.toMatch(/"(think|Think|skip_reply|notice|thinking)"/);
    seen.published += published.length;
    seen.hidden += secrets.length;
    seen.old += wordsOf(old).length;
  });
  await fc.assert(property, { seed: 16, numRuns: Number(process.env.RUNS ?? 200) });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(20);
}, 120_000);

describe.each(Object.entries(STORES))('on the %s store, a transcript', (_name, newStore) => {
  test('has each entry with its position and time, and the open round with its approvals', async () => {
    const { instance, parked, finish } = instances(newStore, [SLOW, PAY]);
    finish();
    await parked();
    const time = expect.any(Number);
    expect(await instance().transcript()).toMatchObject([
      { kind: 'input', state: 'stored', position: 0, time, content: [{ text: 'First.' }] },
      { state: 'stored', position: 1, time, text: 'Working.', calls: [{ status: 'finished', content: 'finished' }] },
      { state: 'open', position: 3, time, text: 'Paying.', calls: [{ callId: 'pay_1', status: 'awaiting_approval' }] },
    ]);
  });

  test('keeps what a stopped round had shown', async () => {
    const { busy, instance } = instances(newStore, [SLOW]);
    const { turn } = await busy();
    turn.stop();
    await turn.result;
    const [, dropped] = await instance().transcript();
    expect(dropped).toMatchObject({ state: 'dropped', text: 'Working.', calls: [{ name: 'slow', status: 'unknown' }] });
  });
});

describe('speech:delta', () => {
  const HALF = { blocks: ['Half of it'], end: 'hang' };

  test.each([
    ['is live for an agent with no way to keep words private', {}, 'Half of it'],
    ['waits for the round when it has one', { skip_reply: skipReply() }, ''],
  ])('%s', async (_what, tools, shown) => {
    const turn = watch(instances(STORES.memory, [HALF], { tools }).instance().send('Go.'));
    await next(turn, 'text');
    expect(wordsIn(turn.events)).toBe(shown);
  });

  test.each([
    ['plain words', ['Hello there.']],
    ['padded words', ['\n  Hello there. \n']],
    ['words on both sides of a call', ['Before. ', { call: 'act' }, ' After.']],
    ['words on both sides of thinking', ['Before.', { thinking: 'Hm.' }, 'After.']],
    ['two blocks of words', ['One. ', 'Two.']],
    ['markup', ['Use <b>this</b>, or [That].']],
    ['JSON', ['{"a": 1}']],
  ])('adds up to what was published, for %s', async (_what, blocks) => {
    const agent = instances(STORES.memory, [{ blocks }, { blocks: [] }], { tools: { act: logging([]) } }).instance();
    const events = await eventsOf(agent.send('Go.'));
    const published = ofType(events, 'speech')
      .map(({ text }) => text)
      .join('\n\n');
    expect([wordsIn(events), (await agent.transcript())[1].text]).toEqual([published, published]);
  });

  test('is taken back by `retry`', async () => {
    const { instance } = instances(STORES.memory, [{ blocks: ['Half'], end: 'destroy' }], { retry: { baseMs: 0 } });
    const events = await eventsOf(instance().send('Go.'));
    expect(wordsIn(events.slice(events.findLastIndex(({ type }) => type === 'retry')))).toBe('Done.');
  });
});

test("a call's input, progress and output are heard under one id, and `waiting` only once no tool runs", async () => {
  const work = logging([], (_input, { progress }) => (progress({ percent: 50 }), { rows: 3 }));
  const blocks = [{ call: 'work', input: { table: 'users' } }, { call: 'pay' }];
  const turn = watch(instances(STORES.memory, [{ blocks }], { tools: { work } }).instance().send('Go.'));
  const { approvals } = await next(turn, 'waiting');
  const own = turn.events.filter(({ name }) => name === 'work');
  expect(new Set(own.map(({ callId }) => callId)).size).toBe(1);
  expect(
    JSON.parse(
      ofType(own, 'tool:input')
        .map(({ delta }) => delta)
        .join(''),
    ),
  ).toEqual({ table: 'users' });
  expect(own.slice(-2)).toMatchObject([
    { type: 'tool:progress', value: { percent: 50 } },
    { type: 'tool:completed', output: { rows: 3 } },
  ]);
  expect(approvals).toMatchObject([{ name: 'pay' }]);
});
