import { describe, expect, test } from 'vitest';
import { inState, viaAnthropic } from '../harness.ts';
import { chat, complaint, factsIn, fetching, picture, setUpWorld, showing, TOO_LONG } from './world.ts';

const over =
  (most, error = TOO_LONG) =>
  (text) =>
    text.length > most && error;
const reading = (id, offset = 0) => ({ blocks: [{ call: 'read_result', input: { id, offset } }] });
const LARGE = `${'x'.repeat(9000)} fact-end`;

test('old large results give way first, and read_result still reaches them, in another process too', async () => {
  const world = await setUpWorld({ pages: { 0: LARGE } });
  await chat(world, 3);
  world.provider.objects = over(9000);
  const { of, last, requests } = await world.say('Go.');
  expect([of('compacted'), requests.length]).toMatchObject([[{ remedies: ['trim'], from: 0 }], 2]);
  await world.restart();
  const [, id] = /read_result with \{\\"id\\":\\"(\w+)/.exec(last);
  expect((await world.say('Read it.', reading(id, 8990))).last).toContain('xxx fact-end');
});

test("the newest round's results are paged if they alone don't fit", async () => {
  const world = await setUpWorld({ pages: { big: LARGE } });
  world.provider.objects = over(6000);
  const script = [{ blocks: [{ call: 'fetch', id: 'big_1', input: { key: 'big' } }] }, reading('big_1', 8990)];
  const { remedies, last } = await world.say('Go.', ...script);
  expect([remedies, factsIn(last)]).toEqual([['page'], ['fact-end']]);
});

test.each([
  ['fails', complaint('Bad key.', 401)],
  ['writes nothing', { blocks: [] }],
])('if the summariser %s, the older rounds are dropped with a notice', async (_, answer) => {
  const world = await setUpWorld();
  await chat(world, 6, 1000);
  world.provider.objects = (text) => (text.includes('Summary so far') ? answer : over(8000)(text));
  const { status, last, requests } = await world.say('Go.');
  expect([status, requests.length <= 7]).toEqual(['completed', true]);
  expect(last).toContain('left out to fit the context window."');
});

test('a passage that the summariser is rejected for is all that its summary lacks, and it says so', async () => {
  const world = await setUpWorld();
  await chat(world, 30, 1000);
  const before = factsIn(world.log.at(-1).text);
  world.provider.objects = (text) => text.includes('fact-message_0.') && complaint('No.');
  const { last } = await world.say('Go.');
  expect(before.filter((fact) => !factsIn(last).includes(fact))).toEqual(['fact-message_0']);
  expect(last).toContain('could not be summarised');
});

test.each([
  ['a budget', { context: { budget: 10 } }, Infinity],
  ['the provider', {}, 3500],
])('%s never has a result, a steer or a notice cut before it is read', async (_, options, most) => {
  const world = await setUpWorld(options);
  world.provider.objects = (text) => !text.includes('Summary so far') && over(most)(text);
  const keys = [...'abcdefgh'];
  const turn = world.send('Go.', ...keys.map((key) => fetching(key, '.'.repeat(900))));
  turn.on('tool:started', ({ input }) => turn.steer(`fact-steer_${input.key}`));
  await turn.result;
  const read = world.log.filter(({ accepted, isSummary }) => accepted && !isSummary).slice(1);
  const unsummarised = read.map(({ text }) => factsIn(text.replace(/Summed up[^"]*/, '')));
  expect(unsummarised).toEqual(keys.map((key) => expect.arrayContaining([`fact-page_${key}`, `fact-steer_${key}`])));
  expect(turn.of('compacted').length).toBeGreaterThan(1);

  const stopped = world.send('Again.', fetching('z', '.'.repeat(900)));
  inState(stopped, 'boundary.ready', stopped.stop);
  await stopped.result;
  expect((await world.say('.'.repeat(300))).last).toMatch(/\[turn-interrupted].*fact-page_z/);
});

test('the machine does not restart for a cut that would free nothing', async () => {
  const world = await setUpWorld({ context: { budget: 10 } });
  expect((await world.say('.'.repeat(5000), fetching('x'))).states).not.toContain('restarting');
});

test('a paste that is too long by itself fails its turn, and the earlier context stays whole', async () => {
  const world = await setUpWorld();
  await chat(world, 4);
  world.provider.objects = over(20_000);
  const { status, requests } = await world.say('.'.repeat(30_000));
  expect([status, requests.length <= 7]).toEqual(['failed', true]);
  const { last } = await world.say('Hello?');
  expect([factsIn(last).length, last.includes('context-compacted')]).toEqual([12, false]);
});

test('a 413 frees bytes: one heavy image goes, and no words', async () => {
  const world = await setUpWorld();
  await world.say(showing('Look.', picture('heavy', { bytes: 300_000 })));
  await world.say(showing('Look.', picture('light')));
  await chat(world, 4, 8000);
  world.provider.objects = over(400_000, complaint('No.', 413));
  const { remedies, last } = await world.say('Go.');
  expect([remedies, factsIn(last).length, last.includes(picture('light').data)]).toEqual([['trim'], 12, true]);
});

describe('a server that drops history by itself', () => {
  const capped = (text) => ({ inputTokens: Math.min(text.length >> 2, 3000) });

  test('is noticed, across restarts, and the context is shortened', async () => {
    const world = await setUpWorld();
    world.provider.usage = capped;
    for (let n = 0; n < 40; n++) {
      await world.say(`fact-${n}`.padEnd(1200, '.'));
      if (n % 3 === 0) await world.restart();
    }
    expect(Math.max(...world.log.map(({ text }) => text.length >> 2))).toBeLessThan(4500);
    expect(factsIn(world.log.at(-1).text)).toHaveLength(40);
  });

  test('says nothing about the next model', async () => {
    const world = await setUpWorld();
    world.provider.usage = capped;
    const isStuck = async () => (await world.store.peek('main')).state.growth.stuck;
    do await world.say('.'.repeat(1200));
    while (!(await isStuck()));
    await world.restart({ model: viaAnthropic(world.api, { model: 'claude-opus-5-5' }) });
    expect((await world.say('Go.')).states).not.toContain('restarting');
  });

  test("is not one that counts a turn's thinking only while that turn lasts", async () => {
    const world = await setUpWorld();
    let rounds = 0;
    world.provider.usage = (text) => ({ inputTokens: (text.length >> 2) + 1000 * rounds++ });
    await world.say('.'.repeat(40_000), ...[...'abcdefgh'].map((key) => fetching(key, { thinking: 'Hm.' })));
    for (let n = 0; n < 4; n++) {
      rounds = 0;
      await world.say('.'.repeat(12_000), fetching('x', { thinking: 'Hm.' }));
    }
    expect(world.log.filter(({ isSummary }) => isSummary)).toHaveLength(0);
  });

  /** Each gives the usage of a request of `all` tokens, of which `fresh` are new. */
  const ACCOUNTINGS = {
    'the truth': (all) => ({ inputTokens: all }),
    nothing: () => ({ inputTokens: 0 }),
    'a constant': () => ({ inputTokens: 1000 }),
    'cache reads apart': (all, fresh) => ({ inputTokens: fresh, cacheReadTokens: all - fresh }),
    'cache writes apart': (all, fresh) => ({ inputTokens: 3, cacheWriteTokens: fresh, cacheReadTokens: all - fresh }),
    'only what was not cached': (_all, fresh) => ({ inputTokens: fresh }),
    'only what was not cached, in small tokens': (_all, fresh) => ({ inputTokens: fresh * 4 }),
  };
  const SIZES = {
    steady: Array(12).fill(1200),
    'growing, then steady': [400, 1600, 6400, 20_000, ...Array(6).fill(20_000)],
    uneven: [50, 3000, 200, 9000, 100, 100, 14_000, 14_000, 13_000, 600, 15_000],
  };

  describe.each(Object.entries(ACCOUNTINGS))('is not one that reports %s', (_, accounting) => {
    test.each(Object.entries(SIZES))('when messages are %s', async (_shape, sizes) => {
      const world = await setUpWorld();
      let cached = 0;
      world.provider.usage = (text) => {
        const fresh = (text.length >> 2) - cached;
        return accounting((cached += fresh), fresh);
      };
      for (const size of sizes) await world.say('.'.repeat(size));
      expect(world.log).toHaveLength(sizes.length);
    });
  });
});
