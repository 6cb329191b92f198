import { createHash } from 'node:crypto';
import { tool, toolResult } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { chat, complaint, dialects, factsIn, fetching, picture, setUpWorld, showing, UNHEARD_OF } from './world.ts';

const SEEDS = Number(process.env.REPAIR_SEEDS ?? 1);

function dice(seed) {
  let rolls = 0;
  return (sides) => createHash('sha256').update(`${seed}:${rolls++}`).digest().readUInt32BE() % sides;
}

const [OLD_IMAGE, SENT_IMAGE, RETURNED_IMAGE] = ['old', 'sent', 'returned'].map((mark) => picture(mark));
const odd = tool({ description: 'fact-tool', input: z.object({}), run: () => 'ok' });
const pages = { new: toolResult(showing('fact-result', RETURNED_IMAGE)) };

/** What the provider rejects, and the facts that may go with it. An old thing may take its neighbours along. */
const THINGS = {
  'a message': { text: 'fact-task', loses: /task/ },
  'a result': { text: 'fact-result', loses: /result/ },
  "a call's arguments": { text: 'fact-words', loses: /words/ },
  'the last answer': { text: 'fact-last', loses: /last/ },
  'an image in a message': { text: SENT_IMAGE.data },
  'an image in a result': { text: RETURNED_IMAGE.data },
  'an old image': { text: OLD_IMAGE.data },
  'a tool': { text: 'fact-tool', loses: /tool/ },
  'an old message': { text: 'fact-message_2.', loses: /_[123]$/, isOld: true },
  'an old result': { text: 'fact-page_4', loses: /_[345]$/, isOld: true },
  'too many bytes': { isOld: true },
};
const NAMES = Object.keys(THINGS);

async function play(dialect, names, roll) {
  const world = await setUpWorld({ dialect, tools: { odd }, pages });
  await world.say(showing('Look.', OLD_IMAGE));
  await chat(world, 6 + roll(3), 1200);
  const { last: healthy } = await world.say('Well?', { blocks: ['fact-last'] });
  const things = names.map((name) => THINGS[name]);
  const error = complaint(`Fault ${roll(1e6)}.`, [400, 422][roll(2)]);
  const most = healthy.length - 500 - roll(2000);
  world.provider.objects = (text) =>
    things.some((thing) => (thing.text ? text.includes(thing.text) : text.length > most)) && error;

  const restartAt = roll(3);
  const turns = [];
  const script = [{ blocks: [{ thinking: 'So.' }, { call: 'fetch', input: { key: 'new', why: 'fact-words' } }] }];
  for (const [index, input] of [showing('fact-task', SENT_IMAGE), 'Hello?', 'Hello again?'].entries()) {
    if (index === restartAt) await world.restart();
    turns.push(await world.say(input, ...(index === 0 ? script : [])));
  }
  await world.restart();
  const after = await world.say('And now?');

  const [first] = turns;
  expect(world.invalid()).toEqual([]);
  // Only a turn whose own message can't be sent fails.
  expect(turns.map(({ status }) => status)).toEqual([
    names.includes('a message') ? 'failed' : 'completed',
    'completed',
    'completed',
  ]);
  if (first.status === 'completed')
    expect([first.last.includes('fact-task'), world.fetched.at(-1)]).toEqual([true, 'new']);
  expect(after.status).toBe('completed');
  // The remedy is not paid for again, unless the conversation has outgrown the limit once more.
  if (things.every(({ text }) => text) || after.requests[0].text.length <= most) expect(after.requests).toHaveLength(1);

  const stored = JSON.stringify(await world.history());
  const lost = factsIn(`${stored} fact-tool`).filter((fact) => !factsIn(after.last).includes(fact));
  const images = [OLD_IMAGE, SENT_IMAGE, RETURNED_IMAGE].map(({ data }) => data);
  const lostImages = images.filter((data) => stored.includes(data) && !after.last.includes(data));
  return { things, lost, lostImages };
}

describe.each(dialects)('through $name, a server that rejects', (dialect) => {
  const cases = NAMES.flatMap((name) => Array.from({ length: SEEDS }, (_, seed) => [name, seed] as const));

  test.each(cases)('%s is answered again, and only that is lost (seed %i)', async (name, seed) => {
    const { things, lost, lostImages } = await play(dialect, [name], dice(`${dialect.name} ${name} ${seed}`));
    const [{ text, loses, isOld }] = things;
    expect(lost.filter((fact) => !loses?.test(fact))).toEqual([]);
    // An image goes with the message or result that holds it.
    const held = { 'fact-task': SENT_IMAGE.data, 'fact-result': RETURNED_IMAGE.data }[text] ?? text;
    if (!isOld) expect(lostImages.filter((data) => data !== held)).toEqual([]);
  });
});

const PAIRS = NAMES.flatMap((first, index) => NAMES.slice(index + 1).map((second) => [first, second]));

test.each(PAIRS)(
  'a server that rejects both %s and %s is answered again, and older turns are remembered',
  async (...names) => {
    for (let seed = 0; seed < SEEDS; seed++) {
      const roll = dice(`${names.join()} ${seed}`);
      const { things, lost } = await play(dialects[roll(dialects.length)], names, roll);
      const older = lost.filter((fact) => /_\d$/.test(fact));
      expect(older.filter((fact) => !things.some(({ loses }) => loses?.test(fact)))).toEqual([]);
    }
  },
);

const WORDINGS = {
  'an unheard-of 400': UNHEARD_OF,
  'a 413': complaint('No.', 413),
  'an overflow': complaint('prompt is too long'),
  'an image error': complaint('Could not process image'),
  'a thinking error': complaint('Invalid `signature` in `thinking` block'),
  'a tool error': complaint('tools.0: no good'),
};

describe.each(dialects)('through $name, a server that rejects everything', (dialect) => {
  /** The request that follows a turn which failed at `round`, and how many requests the failure took. */
  async function afterFailure(error, round, turns, budget) {
    const world = await setUpWorld({ dialect, pages: { ...pages, 0: 'x'.repeat(3000) } });
    if (turns > 0) await world.say(showing('Look.', OLD_IMAGE));
    await chat(world, turns, 1200);
    await world.restart({ context: { budget } });
    const start = world.log.length + round;
    world.provider.objects = () => world.log.length >= start && error;
    const { status, requests, of, error: told } = await world.say(showing('Go.', SENT_IMAGE), fetching('new'));
    expect([status, told.status, of('repaired'), of('compacted')]).toEqual(['failed', error.status, [], []]);
    world.provider.objects = () => false;
    await world.restart();
    // XML calls are given random ids.
    const next = (await world.say('Hello?')).last.replace(/call_[\da-f]{24}/g, 'call');
    return { next, extra: requests.slice(round + 1) };
  }

  test.each([
    [0, 0, undefined],
    [0, 4, undefined],
    [1, 4, undefined],
    [0, 4, 1000],
  ])(
    'in round %i after %i turns, with a budget of %s, changes nothing and costs six requests at most',
    async (...when) => {
      const { next: untouched } = await afterFailure(complaint('Bad key.', 401), ...when);
      for (const [wording, error] of Object.entries(WORDINGS)) {
        const { next, extra } = await afterFailure(error, ...when);
        expect(next, wording).toBe(untouched);
        expect(extra.length, wording).toBeLessThanOrEqual(6);
      }
    },
  );
});

test.each(dialects)('a healthy conversation through $name costs one request a round', async (dialect) => {
  const world = await setUpWorld({ dialect, pages });
  world.provider.usage = (text) => ({ inputTokens: text.length >> 2 });
  await world.say(showing('Look.', OLD_IMAGE), fetching('new'));
  await chat(world, 10, 1200);
  expect(world.api.requests).toHaveLength(22);
});
