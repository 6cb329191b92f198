import { summarize } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { inState, isCommit, move, resultsOf, sent } from '../harness.ts';
import { logging, onDisk } from './setup.ts';

const WITHHELD = 'Tool result withheld by the guard. The tool has already executed.';
const FETCH = { blocks: [{ call: 'fetch', id: 'fetch_1' }] };
/** A provider that refuses any request that holds the poison. */
const squeamish = ({ body }) => (JSON.stringify(body).includes('POISON') ? { stop: 'refusal' } : { blocks: ['Fine.'] });

async function guarded(scripts, options = {}) {
  const runs = [];
  const world = await onDisk([...scripts, ...Array(6).fill(squeamish)], {
    tools: { fetch: logging(runs, () => 'POISON') },
    ...options,
  });
  const audit = () => world.store.audit('main');
  const verdicts = async () => (await audit()).map(({ verdict, position }) => `${verdict} ${position}`);
  return { ...world, runs, audit, verdicts };
}

const shown = (body) => sent(body, 'tool_result').map(({ content }) => content);

test('can be turned off: the refusal ends the turn, and nothing is audited', async () => {
  const { turn, audit, api } = await guarded([FETCH], { resultGuard: false });
  expect(await turn()).toMatchObject({ status: 'completed', stopReason: 'refusal' });
  expect([api.requests.length, await audit()]).toEqual([2, []]);
});

test('stages a batch when it is stored, and admits it at the next clean response', async () => {
  const seen = [];
  const { turn, verdicts } = await guarded([{ blocks: [move()] }, async () => (seen.push(...(await verdicts())), {})]);
  await turn();
  expect(seen).toEqual(['staged 2']);
  expect(await verdicts()).toEqual(['staged 2', 'admitted 2']);
});

test('withholds the batch that was refused, restarts once, and keeps the originals', async () => {
  const { turn, api, audit, runs, history } = await guarded([{ blocks: [move()] }, FETCH]);
  const { states, stopReason, speech } = await turn();
  expect([stopReason, speech, runs.length]).toEqual(['end_turn', 'Fine.', 1]);
  expect(states.filter((state) => state === 'restarting')).toHaveLength(1);
  expect(shown(api.requests.at(-1).body)).toEqual(['moved 3', WITHHELD]);
  expect((await audit()).slice(2)).toMatchObject([
    { verdict: 'staged', position: 4, results: [{ toolUseId: 'fetch_1', content: 'POISON' }] },
    { verdict: 'withheld', position: 4 },
  ]);
  expect(resultsOf(await history())[1].content).toBe('POISON');
});

test('keeps it withheld in later turns and processes, even with the guard off', async () => {
  const { turn, followUp, reopen } = await guarded([FETCH]);
  await turn();
  expect(shown(await followUp())).toEqual([WITHHELD]);
  expect(shown(await followUp(reopen({ resultGuard: false })))).toEqual([WITHHELD]);
});

test('gives up after one restart', async () => {
  const { turn, api } = await guarded([FETCH, { stop: 'refusal' }, { stop: 'refusal' }]);
  expect(await turn()).toMatchObject({ status: 'completed', stopReason: 'refusal' });
  expect(api.requests).toHaveLength(3);
});

test('does not blame a batch that was admitted', async () => {
  const { turn, verdicts, api } = await guarded([{ blocks: [move()] }, { blocks: ['There.'] }]);
  await turn();
  expect(await turn('POISON')).toMatchObject({ stopReason: 'refusal' });
  expect([api.requests.length, await verdicts()]).toEqual([3, ['staged 2', 'admitted 2']]);
});

test('is not misled by a failed attempt between the batch and the refusal', async () => {
  const { turn, verdicts } = await guarded([FETCH, { blocks: ['Well'], error: 'overloaded_error' }]);
  expect(await turn()).toMatchObject({ speech: 'Fine.' });
  expect(await verdicts()).toEqual(['staged 2', 'withheld 2']);
});

test('runs and publishes nothing of the refused response', async () => {
  const { turn, ran, followUp } = await guarded([FETCH, { blocks: ['Oops.', move()], stop: 'refusal' }]);
  const { of } = await turn();
  expect([ran, of('speech').map(({ text }) => text), of('retry').length]).toEqual([[], ['Fine.'], 1]);
  expect(JSON.stringify(await followUp())).not.toContain('Oops.');
});

test('keeps the signed thinking that came before the batch valid', async () => {
  const { turn, followUp } = await guarded([{ blocks: [{ thinking: 'Fetch it.' }, ...FETCH.blocks] }]);
  await turn();
  expect(sent(await followUp(), 'thinking')).toHaveLength(1);
});

describe("the engine's own refusals", () => {
  const marked = { call: 'move', arguments: '[]' };

  test('are sent as they are beside withheld results, and audited with refused set', async () => {
    const { turn, followUp, audit } = await guarded([{ blocks: [marked, ...FETCH.blocks] }]);
    await turn();
    expect(shown(await followUp())).toEqual([expect.stringMatching(/^Nothing was done: move/), WITHHELD]);
    expect((await audit())[0].results.map(({ refused }) => refused)).toEqual([true, undefined]);
  });

  test.each(['tool_use', 'max_tokens'])('admit a batch that holds nothing else (%s)', async (stop) => {
    const { turn, verdicts, followUp } = await guarded([{ blocks: [marked], stop }, { stop: 'refusal' }]);
    if (stop === 'max_tokens') await turn();
    expect(await turn()).toMatchObject({ stopReason: 'refusal' });
    expect(await verdicts()).toEqual(['staged 2', 'admitted 2']);
    expect(shown(await followUp())).toEqual([expect.stringMatching(/^Nothing was done/)]);
  });
});

describe.each(['resume', 'send'])('after a crash, %s()', (how) => {
  test.each([
    ['before the commit', 'before', isCommit],
    ['after the commit', 'after', isCommit],
    ['before the verdict', 'before', ({ audit }) => audit?.[0].verdict === 'withheld'],
    ['after the verdict', 'after', ({ audit }) => audit?.[0].verdict === 'withheld'],
  ])('rescues a turn that died %s', async (_point, when, matches) => {
    const { send, crashAt, recover, verdicts, runs } = await guarded([FETCH]);
    send();
    await crashAt(when, matches);
    expect(await recover(how)).toMatchObject({ speech: 'Fine.' });
    expect([runs.length, await verdicts()]).toEqual([1, ['staged 2', 'withheld 2']]);
  });
});

test('rescues the next turn when the batch ended its own', async () => {
  const { turn } = await guarded([FETCH], { limits: { rounds: 1 } });
  await turn();
  expect(await turn()).toMatchObject({ speech: 'Fine.' });
});

test("rescues a conversation from a result that a stop's notice quotes", async () => {
  const { send, turn } = await guarded([FETCH]);
  const stopped = send();
  inState(stopped, 'boundary.ready', stopped.stop);
  await stopped.result;
  expect(await turn()).toMatchObject({ speech: 'Fine.' });
});

describe('with summaries', () => {
  const context = { strategy: summarize(), budget: 1000 };
  const overBudget = { usage: { inputTokens: 5000 } };

  test('a withheld result never reaches the summary', async () => {
    const { turn } = await guarded([FETCH, squeamish, { blocks: ['Fine.'], ...overBudget }], { context });
    await turn();
    const { states, speech } = await turn();
    expect([states[1], speech]).toEqual(['restarting', 'Fine.']);
  });

  test('a staged result that the summary is refused for does not wedge the conversation', async () => {
    const { turn } = await guarded([{ ...FETCH, ...overBudget }], { context, limits: { rounds: 1 } });
    await turn();
    expect(await turn()).toMatchObject({ speech: 'Fine.' });
  });
});
