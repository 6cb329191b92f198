import { tool, toolResult } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { recordingChannels } from '../durability/setup.ts';
import { inState, latch, sent, setUp, viaAnthropic, watch } from '../harness.ts';
import {
  chat,
  complaint,
  dialects,
  factsIn,
  fetching,
  holding,
  picture,
  REFUSAL,
  setUpWorld,
  showing,
  TOO_LONG,
  UNHEARD_OF,
} from './world.ts';

const [A, B, C] = ['a', 'b', 'c'].map((mark) => picture(mark));
const imagesIn = (text) => [A, B, C].filter(({ data }) => text.includes(data));
const noop = (description, input = z.object({})) => tool({ description, input, run: () => 'ok' });

describe('a recognised error goes straight to its remedy', () => {
  test('the images that it names, one after another', async () => {
    const world = await setUpWorld();
    world.provider.objects = (_text, { messages }) => {
      const at = messages[0].content.findIndex(({ source }) => [A.data, C.data].includes(source?.data));
      return at >= 0 && complaint(`messages.0.content.${at}.image.source.base64: bad`);
    };
    const { requests, last } = await world.say(showing('Look.', A, B, C));
    expect([requests.length, imagesIn(last)]).toEqual([3, [B]]);
    expect(last).toContain('[An image was left out: the provider rejected it.]');
  });

  test.each([
    ['the newest image', [B], 'dropNewMedia', 2],
    ['all images', [A, B], 'dropAllMedia', 3],
  ])('else %s', async (_, bad, remedy, count) => {
    const world = await setUpWorld();
    await world.say(showing('One.', A));
    world.provider.objects = (text) => bad.some(({ data }) => text.includes(data)) && complaint('invalid_image');
    const { requests, remedies } = await world.say(showing('Two.', B));
    expect([remedies, requests.length]).toEqual([[remedy], count]);
  });

  test('earlier thinking, and what is signed afterwards is sent again', async () => {
    const world = await setUpWorld();
    await chat(world, 2);
    world.provider.objects = holding('Hm.', complaint('Invalid `signature` in `thinking` block'));
    const { requests } = await world.say('Go.', fetching('x', { thinking: 'Afresh.' }));
    expect(requests).toHaveLength(3);
    expect(sent(requests[2].body, 'thinking')).toMatchObject([{ thinking: 'Afresh.' }]);
  });

  test('the tool that it names, which the agent and the logger are told of', async () => {
    const world = await setUpWorld({ tools: { odd: noop('Odd.') } });
    world.provider.objects = (_text, { tools }) => {
      const at = tools.findIndex(({ name }) => name === 'odd');
      return at >= 0 && complaint(`tools.${at}.custom.input_schema: invalid`);
    };
    const { requests, last, of } = await world.say('Go.');
    expect(requests.map(({ body }) => body.tools.length)).toEqual([4, 3]);
    expect(last).toContain('[tools-withheld] 1 of your tools');
    expect(of('repaired')).toMatchObject([{ remedies: ['dropNamedTools'], error: { failure: 'tool_rejected' } }]);
    await world.say('Again.');
    expect(world.logged.at(-1)).toMatch(/odd is not offered to claude-sonnet-5-5/);
  });

  test('and a second complaint gets its own, on top of the first', async () => {
    const world = await setUpWorld();
    await chat(world, 6, 1000);
    world.provider.objects = (text) =>
      text.length > 8000 ? TOO_LONG : text.includes(A.data) && complaint('image input is not supported');
    expect((await world.say(showing('Look.', A))).remedies).toEqual(['summarize', 'dropNewMedia']);
  });

  test.each([
    complaint('Bad key.', 401),
    complaint('No such model.', 404),
    complaint('Your credit balance is too low'),
    complaint('temperature: out of range'),
  ])('but $body.error.message gets none', async (error) => {
    const world = await setUpWorld();
    await chat(world, 1);
    world.provider.objects = () => error;
    const { status, requests } = await world.say(showing('Look.', A));
    expect([status, requests.length]).toEqual(['failed', 1]);
  });
});

describe('an error that is not recognised', () => {
  test('and does not come again costs one request, and changes nothing', async () => {
    const world = await setUpWorld();
    await chat(world, 1);
    const { requests, remedies } = await world.say(showing('Look.', A), UNHEARD_OF);
    expect([requests.map(({ text }) => text), remedies]).toEqual([Array(2).fill(requests[0].text), []]);
  });

  test('never has a request repeated but for that once', async () => {
    const world = await setUpWorld();
    await world.say('POISON');
    await world.say('Fine so far.');
    world.provider.objects = holding('POISON');
    const { requests, status } = await world.say('Go.');
    const texts = requests.map(({ text }) => text);
    expect([status, texts.length - new Set(texts).size]).toEqual(['completed', 1]);
  });

  test('finds several tools among many, and a limit on their number', async () => {
    const tools = Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`t${n}`, noop(n % 9 ? 'Fine.' : 'POISON')]));
    const world = await setUpWorld({ tools });
    world.provider.objects = (text, body) => (text.includes('POISON') || body.tools?.length > 16) && UNHEARD_OF;
    expect((await world.say('Go.')).requests.at(-1).body.tools).toHaveLength(16);
  });

  test('leaves the tools alone if the model takes none at all', async () => {
    const world = await setUpWorld();
    world.provider.objects = (_text, { tools }) => tools && UNHEARD_OF;
    expect(await world.say('Go.')).toMatchObject({ status: 'failed', remedies: [] });
  });

  test('blames no tool for an outage that ends in the middle of a diagnosis', async () => {
    const world = await setUpWorld();
    world.provider.objects = () => world.log.length < 3 && UNHEARD_OF;
    const { requests, remedies } = await world.say('Go.');
    expect([remedies, requests.at(-1).accepted]).toEqual([[], true]);
  });

  test('withholds a result, which still says that its tool ran', async () => {
    const world = await setUpWorld({ pages: { bad: 'POISON' } });
    world.provider.objects = holding('POISON');
    const { last, remedies } = await world.say('Go.', fetching('bad'));
    expect([remedies, world.fetched]).toEqual([['withholdResults'], ['bad']]);
    expect(last).toContain('The tool has already executed.');
    expect(JSON.stringify(await world.history())).toContain('POISON');
  });

  test("withholds what a stop's notice quotes of the agent, and still says what ran", async () => {
    const world = await setUpWorld({ pages: { POISON: 'A page.' } });
    await chat(world, 2);
    const stopped = world.send('Go.', fetching('POISON', 'POISON, I say.'));
    inState(stopped, 'boundary.ready', stopped.stop);
    await stopped.result;
    world.provider.objects = holding('POISON');
    const { last, status } = await world.say('Well?');
    expect([status, last.includes('fetch with arguments (left out): finished')]).toEqual(['completed', true]);
  });

  test('fails the turn whose steer is the cause, and keeps its task and its round', async () => {
    const world = await setUpWorld();
    world.provider.objects = holding('POISON');
    const turn = world.send('fact-task', fetching('x'));
    inState(turn, 'waiting_for_tools', () => turn.steer('POISON'));
    expect((await turn.result).error.message).toMatch(/^The message can't be sent.*Computer says no/);
    const { last, requests } = await world.say('Well?');
    expect([factsIn(last), requests.length]).toEqual([['fact-page_x', 'fact-task'], 1]);
    expect(last).toContain('[message-withheld]');
  });

  test("drops a host's summary that repeats the cause", async () => {
    const world = await setUpWorld({ context: { strategy: async () => 'They said POISON.' } });
    await world.say('POISON');
    await chat(world, 2);
    world.provider.objects = holding('POISON');
    expect((await world.say('Go.')).remedies.at(-1)).toBe('dropSummary');
  });
});

describe('a 5xx that outlasts its retries', () => {
  const CRASH = complaint('Internal error.', 500);

  test('is cured by leaving out an image that the model has never accepted', async () => {
    const world = await setUpWorld();
    await world.say(showing('One.', A));
    world.provider.objects = holding(B.data, CRASH);
    const { last, status } = await world.say(showing('Two.', B));
    expect([status, imagesIn(last)]).toEqual(['completed', [A]]);
  });

  test.each([
    ['the image was accepted before', CRASH, 'Two.'],
    ['the server is only overloaded', complaint('Busy.', 529), showing('Two.', B)],
  ])('gets no remedy if %s', async (_, error, input) => {
    const world = await setUpWorld();
    await world.say(showing('One.', A));
    world.provider.objects = () => error;
    expect((await world.say(input)).requests).toHaveLength(4);
  });
});

describe.each(dialects.filter(({ name }) => name.includes('anthropic')))('signed thinking through $name', (dialect) => {
  const pages = { 1: toolResult(showing('x'.repeat(3000), A)), big: 'y'.repeat(20_000), bad: 'POISON' };
  const over = (most) => (text) => text.length > most && TOO_LONG;

  test.each([
    ['dropNewMedia', holding(A.data), 'x'],
    ['dropNamedTools', holding('Odd.'), 'x'],
    ['trim', holding('xxxx', TOO_LONG), 'x'],
    ['summarize', (text) => !text.includes('Summ') && TOO_LONG, 'x'],
    ['page', over(18_000), 'big'],
    ['withholdResults', holding('POISON'), 'bad'],
    ['withholdStaged', holding('POISON', REFUSAL), 'bad'],
    ['withholdResponse', holding('fact-answer_2'), 'x'],
    ['withholdMessage', holding('Go.'), 'x'],
  ])('stays valid after %s, and across a restart', async (remedy, objects, key) => {
    const world = await setUpWorld({ dialect, pages, tools: { odd: noop('Odd.') } });
    await chat(world, 3);
    world.provider.objects = objects;
    expect((await world.say('Go.', fetching(key, { thinking: 'During.' }))).remedies).toContain(remedy);
    await world.say('More.', fetching('y', { thinking: 'After.' }));
    await world.restart();
    const { last, requests } = await world.say('And?');
    expect([world.invalid(), requests.length, last.includes('After.')]).toEqual([[], 1, true]);
  });
});

describe("a remedy about a model's abilities", () => {
  test.each([
    ['an image', A.data],
    ['a tool', 'Odd.'],
  ])('lapses with that model: %s', async (_, thing) => {
    const world = await setUpWorld({ tools: { odd: noop('Odd.') } });
    world.provider.objects = (text, { model }) => model.includes('sonnet') && holding(thing)(text);
    expect((await world.say(showing('Look.', A), { blocks: [{ thinking: 'Hm.' }, 'No.'] })).last).not.toContain(thing);
    await world.restart({ model: viaAnthropic(world.api, { model: 'claude-opus-5-5' }) });
    expect((await world.say('And you?')).last).toContain(thing);
    await world.restart();
    expect([(await world.say('Back.')).requests.length, world.invalid()]).toEqual([1, []]);
  });

  test('that is still on trial is not handed to a fallback', async () => {
    const spare = scriptedModel();
    const world = await setUpWorld({ fallbacks: [spare], retry: { retries: 0 } });
    const { remedies } = await world.say(showing('Look.', A), complaint('invalid_image'), { status: 529 });
    expect([remedies, imagesIn(JSON.stringify(spare.requests[0].body))]).toEqual([[], [A]]);
  });
});

describe("a provider's published limits cost no request", () => {
  test('an image that is too wide', async () => {
    const world = await setUpWorld();
    const { requests, last } = await world.say(showing('Look.', picture('wide', { width: 9000 }), A));
    expect([requests.length, sent(requests[0].body, 'image').length]).toEqual([1, 1]);
    expect(last).toContain('it is 9000 by 1 pixels');
  });

  test('large images past twenty: the oldest make room', async () => {
    const world = await setUpWorld();
    for (let n = 0; n < 23; n++)
      await world.say(showing('Look.', picture(n, { width: 3000 })), { blocks: [{ thinking: 'Hm.' }, 'Seen.'] });
    expect([world.api.requests.length, world.invalid()]).toEqual([23, []]);
    expect(Math.max(...world.log.map(({ body }) => sent(body, 'image').length))).toBe(20);
    expect(world.log.at(-1).text).toContain(picture(22, { width: 3000 }).data);
  });

  test("a parameter's name", async () => {
    const world = await setUpWorld({ tools: { query: noop('Query.', z.object({ $top: z.number() })) } });
    const { requests, last } = await world.say('Go.');
    expect([requests.length, last.includes('$top')]).toEqual([1, false]);
    expect(world.logged).toEqual([expect.stringMatching(/query is not offered.*\$top/)]);
  });
});

describe.each([
  ['a stop reason', REFUSAL],
  ['an error', { status: 400, body: { error: { code: 'content_filter', message: 'Flagged.' } } }],
])('a refusal that comes as %s', (_, refusal) => {
  test('ends the turn, is sent nowhere else, and leaves a notice in place of the message', async () => {
    const spare = scriptedModel();
    const world = await setUpWorld({ fallbacks: [spare] });
    await chat(world, 1);
    world.provider.objects = holding('POISON', refusal);
    const refused = await world.say('POISON');
    expect([refused.stopReason, refused.requests.length, spare.requests]).toEqual(['refusal', 1, []]);
    expect(refused.refusalCategory).toBe((refusal as any).body?.error.code);
    await world.restart();
    const { last, stopReason, requests } = await world.say('Hello?');
    expect([stopReason, requests.length, factsIn(last).length]).toEqual(['end_turn', 1, 3]);
    expect(last).toContain('[message-withheld]');
  });

  test.each([
    ['the task', 'Brew POISON.', 'x'],
    ["the call's arguments", 'Go.', 'POISON'],
  ])('in the middle of a turn, over %s, leaves the next turn working', async (_what, task, key) => {
    const world = await setUpWorld({ pages: { [key]: 'fact-page' } });
    world.provider.objects = (text) => text.includes('tool_result') && holding('POISON', refusal)(text);
    expect(await world.say(task, fetching(key))).toMatchObject({ stopReason: 'refusal' });
    const { stopReason, last } = await world.say('Hello?');
    expect([stopReason, factsIn(last)]).toEqual(['end_turn', ['fact-page']]);
  });

  test('over a task that a cut has moved leaves signed thinking valid', async () => {
    const world = await setUpWorld();
    const rounds = [...'abcd'].map((key) => fetching(key, { thinking: 'Hm.' }));
    const script = [...rounds.slice(0, 2), TOO_LONG, ...rounds.slice(2), refusal, refusal];
    expect(await world.say('POISON', ...script)).toMatchObject({ stopReason: 'refusal' });
    const { last } = await world.say('Hello?');
    expect([last.includes('POISON'), world.invalid()]).toEqual([false, []]);
  });
});

test.each([
  ['rejected', UNHEARD_OF],
  ['refused', REFUSAL],
])('a turn that crashes once its %s message is withheld is not resumed without it', async (_, objection) => {
  // A post that is still on its way holds the turn's last write back.
  const post = latch();
  const world = await setUpWorld({ speech: { channels: recordingChannels(() => post.opened).channels } });
  world.provider.objects = holding('POISON', objection);
  const turn = watch(world.agent.send('Go.', { channel: 'general' }));
  world.provider.script = [fetching('x', 'On my way.')];
  inState(turn, 'waiting_for_tools', () => turn.steer('POISON'));
  world.intercept(async (write, proceed) => {
    await proceed();
    if (write.state?.withheld) post.open(void world.crash());
  });
  await turn.result;
  const requests = world.log.length;
  const resumed = await world.reopen().resume();
  expect((await resumed?.result)?.stopReason).not.toBe('end_turn');
  expect(world.log).toHaveLength(requests);
});

test("a provider's block nested thousands deep fails its turn, and is not stored", async () => {
  const deep = `{"type":"odd","x":${'['.repeat(5000)}${']'.repeat(5000)}}`;
  const chunks = [
    { type: 'message_start', message: { usage: {} } },
    `{"type":"content_block_start","index":0,"content_block":${deep}}`,
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: {} },
    { type: 'message_stop' },
  ];
  const host = await setUp([{ chunks }]);
  expect((await host.turn()).error.message).toMatch(/nested more than \d+ deep/);
  expect(JSON.stringify(await host.followUp())).not.toContain('[[[');
});

test("a released store's withheld results and cut are still applied, and can be repaired further", async () => {
  const world = await setUpWorld();
  await chat(world, 3);
  await world.restart();
  const lead = [{ role: 'user', kind: 'notice', content: [{ type: 'text', text: '[context-compacted] fact-lead' }] }];
  const { owner } = await world.store.claim('main');
  await world.store.write('main', {
    owner,
    serial: 1,
    state: { compaction: { from: 4, at: 12, lead }, withheld: [6] },
  });
  const kept = ['answer_1', 'answer_2', 'lead', 'message_1', 'message_2', 'page_2'].map((fact) => `fact-${fact}`);
  expect(factsIn((await world.say('Well?')).last)).toEqual(kept);
  world.provider.objects = holding('fact-page_x');
  expect([factsIn((await world.say('Go.', fetching('x'))).last), world.invalid()]).toEqual([kept, []]);
});

describe("a test's own mistake is not repaired away:", () => {
  const faulty = () => JSON.parse('{');

  test("a stand-in's script that throws", async () => {
    expect((await (await setUp([faulty])).turn()).error.message).toContain('the script failed');
  });

  test.each(dialects.slice(0, 3))('a request that the stand-in finds invalid, through $name', async ({ via }) => {
    const emptied = (model) => ({ ...model, open: (context) => model.open({ ...context, messages: [] }) });
    const host = await setUp([], { via: (api) => emptied(via(api)) });
    expect([(await host.turn()).error.failure, host.api.requests.length]).toEqual(['fatal', 1]);
  });

  test('a request that scriptedModel finds invalid', async () => {
    const model = scriptedModel();
    const host = await setUp([], { model: { ...model, open: (context) => model.open({ ...context, messages: [] }) } });
    const { error } = await host.turn();
    expect([error.message, model.requests.length]).toEqual([expect.stringContaining(model.requests[0].rejected), 1]);
  });
});

test('a rewind takes the withholding of a response with it', async () => {
  const world = await setUpWorld({ context: false });
  await world.say('One.', { blocks: ['POISON'] });
  world.provider.objects = holding('POISON');
  expect((await world.say('Two.')).remedies).toEqual(['withholdResponse']);
  await world.agent.rewind(0);
  await world.say('One.', { blocks: ['fact-answer'] });
  expect(factsIn((await world.say('Three.')).last)).toEqual(['fact-answer']);
});
