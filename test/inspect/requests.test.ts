import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { createAgent, tool } from 'turnwright';
import { recordTrace, startViewer } from 'turnwright/inspect';
import { scriptedModel } from 'turnwright/testing';
import { expect, test } from 'vitest';
import { partsSent } from '../../src/inspect/page/sent-parts.ts';
import { partsOf } from '../../src/inspect/parts.ts';
import { changeBetween } from '../../src/inspect/request-diff.ts';
import { move, PNG } from '../harness.ts';
import { batchOf, closing, parseLines, recorded, tracePath } from './fixtures.ts';

/** The texts that each request of a trace held. */
function requestsIn(records) {
  const requests = new Map();
  let added = [];
  for (const record of records) {
    if (record.type === 'part') added.push(record);
    if (record.type !== 'request') continue;
    requests.set(record.id, { ...record, added, earlier: requests.get(record.base) });
    added = [];
  }
  return [...requests.values()].map((request) => partsSent(request).map((part) => part?.text));
}

async function traced(options, play) {
  const [path, model] = [tracePath(), options.model ?? scriptedModel()];
  const agent = createAgent({ model, logger: { warn() {}, error() {} }, ...options });
  const recorder = recordTrace(agent, path, { system: true });
  await play(agent);
  await recorder.close();
  const text = readFileSync(path, 'utf8');
  return { text, records: parseLines(text), model };
}

test('any series of requests reads back as it was sent', () => {
  const message = fc
    .array(fc.constantFrom('a', 'b', 'c', 'd'), { minLength: 1, maxLength: 3 })
    .map((texts) => ({ kind: 'input', content: texts.map((text) => ({ type: 'text', text })) }));
  const series = fc
    .array(message, { minLength: 1, maxLength: 8 })
    .chain((pool) => fc.array(fc.oneof(fc.subarray(pool), fc.shuffledSubarray(pool)), { maxLength: 6 }));
  const property = fc.property(series, (requests) => {
    let [before, earlier] = [[], undefined];
    for (const sources of requests) {
      earlier = { ...changeBetween(before, sources), earlier };
      expect(partsSent(earlier)).toEqual(sources.flatMap(partsOf));
      before = sources;
    }
  });
  fc.assert(property, { seed: 19, numRuns: 500 });
});

test('each request reads back as the model got it, through a hook, a repair and a compaction', async () => {
  const rejection = {
    status: 400,
    body: { error: { type: 'invalid_request_error', message: 'Could not process image' } },
  };
  const model = scriptedModel([{ blocks: ['One.'] }, rejection]);
  const hooks = { beforeRequest: ({ data }) => (data ? { system: 'Be loud.', notice: 'Hurry.' } : undefined) };
  const context = { budget: 4000, strategy: () => 'Earlier, little happened.' };
  const { records } = await traced({ model, system: 'Be brief.', hooks, context }, async (agent) => {
    await agent.send('First.').result;
    await agent.send([
      { type: 'image', mediaType: 'image/png', data: PNG },
      { type: 'text', text: 'Look.' },
    ]).result;
    await agent.send('Third.', { data: true }).result;
    model.play({ blocks: ['That was long.'], usage: { inputTokens: 9000 } });
    for (const input of ['word '.repeat(1500), 'Last.']) await agent.send(input).result;
  });
  const textOf = (block) => block.text ?? '[an image: image/png]';
  expect(requestsIn(records)).toEqual(
    model.requests.map(({ system, messages }) => [system, ...messages.flatMap(({ content }) => content.map(textOf))]),
  );
  const decisions = records.filter(({ type }) => type === 'decision').map(({ kind, guard }) => `${kind} ${guard}`);
  expect(decisions).toEqual(expect.arrayContaining(['repair canDropMedia', 'hook undefined', 'compaction overBudget']));
});

const work = tool({ description: 'Work.', run: () => 'Worked.' });
const CALL = { blocks: [{ call: 'work', input: {} }] };
let changes = 0;

test.for([
  ['turns', {}, (agent) => agent.send('Hello.').result],
  ['turns with runs between them', {}, async (agent) => (await agent.run('Aside.'), agent.send('Hello.').result)],
  [
    'turns whose system prompt changes',
    { hooks: { beforeRequest: () => ({ system: `At ${changes++}.`, notice: 'Hi.' }) } },
    (agent) => agent.send('Hello.').result,
  ],
  ['tool rounds', { tools: { work } }, (agent, model) => (model.play(CALL, CALL), agent.send('Hello.').result)],
])('four times as many %s make a trace four times as long', async ([, options, once]) => {
  const sizeOf = async (count) => {
    const model = scriptedModel();
    const { text } = await traced({ ...options, model }, async (agent) => {
      for (let turn = 0; turn < count; turn++) await once(agent, model);
    });
    return text.length;
  };
  expect((await sizeOf(80)) / (await sizeOf(20))).toBeCloseTo(4, 0.7);
});

test('a file holds the system prompt only when asked', async () => {
  const options = {
    system: 'The secret plan.',
    hooks: { beforeRequest: ({ round }) => (round ? { system: 'The secret change.' } : undefined) },
  };
  const [plain, asked] = [
    await recorded([{ blocks: [move()] }], options),
    await recorded([{ blocks: [move()] }], options, undefined, { system: true }),
  ];
  expect(plain.text).not.toContain('The secret');
  expect(plain.of('part').filter(({ kind }) => kind === 'system')).toHaveLength(2);
  expect(asked.text).toMatch(/The secret plan[^]*The secret change/);
});

test('a live viewer records a request whole again once it has let the first one go', async () => {
  const agent = createAgent({ model: scriptedModel(), system: 'Be brief.' });
  const viewer = await closing(startViewer(agent, { keepMb: 0.05 }));
  for (let count = 0; count < 40; count++) await agent.send(`Turn ${count}.`).result;
  const { records, trimmed } = await batchOf(viewer);
  expect([trimmed, requestsIn(records).at(-1).slice(0, 2)]).toEqual([true, ['Be brief.', 'Turn 0.']]);
});
