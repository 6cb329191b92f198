import { tool } from 'turnwright';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { setUp } from '../harness.ts';

const WORDS = '^([a-zA-Z0-9]+\\s?)*$';
const SENTENCE = 'Please summarise the quarterly planning document for the whole team today';

async function checking(input) {
  const { agent } = await setUp([], { tools: { t: tool({ description: 'A tool.', input, run: () => 'ran' }) } });
  return async (given) => (await agent.callTool('t', given)).content;
}
const taking = (value, more = {}) => checking({ type: 'object', properties: { value }, ...more });

test('a pattern that would backtrack for ever gets its answer', async () => {
  const call = await taking({ pattern: WORDS });
  expect(await call({ value: SENTENCE })).toBe('ran');
  expect(await call({ value: `${SENTENCE}!` })).toContain('value: String does not match');
});

test('so does one for keys, beside the properties that are listed', async () => {
  const patternProperties = { [WORDS]: { type: 'number' }, '^[\\w-.]+$': { minimum: 1 } };
  const call = await taking({ maximum: 5 }, { patternProperties, additionalProperties: { type: 'string' } });
  expect(await call({ [SENTENCE]: 0, [`${SENTENCE}!`]: 'a', value: 3 })).toBe('ran');
  for (const wrong of [{ [SENTENCE]: 'a' }, { [`${SENTENCE}!`]: 0 }, { value: 0 }, { value: 6 }])
    expect(await call(wrong)).toContain('its schema rejects');
});

test.each([
  ['^(?!\\.)\\S+$', 'a.', '.a'],
  ['^(a|b)\\1$', 'aa', 'ab'],
  ['^a{2,2000}$', 'aa', 'a'],
  ['^\\p{L}\\s.$', 'é\u00a0😀', 'é \r'],
])('%s means what it does in JavaScript', async (pattern, good, bad) => {
  const call = await taking({ pattern });
  expect([await call({ value: good }), await call({ value: bad })]).toEqual(['ran', expect.stringContaining('match')]);
});

const branch = (op) => ({ properties: { op: { const: op }, of: { $ref: '#/properties/value' } } });
const nested = (depth) => (depth === 0 ? { op: 'or' } : { op: 'or', of: nested(depth - 1) });

test.each([
  ['a lookahead', { pattern: `(?=.)${WORDS}` }, `${SENTENCE}!`, 'a'],
  ['a recursive union', { anyOf: [branch('and'), branch('or')] }, nested(60), nested(2)],
])('a check that would never end, through %s, is given up, and the next one works', async (_, schema, slow, quick) => {
  const call = await taking(schema);
  expect(await call({ value: slow })).toMatch(/^Nothing was done: .*took too long/);
  expect(await call({ value: quick })).toBe('ran');
});

test('a large input that is wrong throughout is refused at its first problem, and a right one runs', async () => {
  let checked = 0;
  const rows = z.array(z.object({ id: z.string().regex(/^a$/i) })).refine(() => ++checked);
  const call = await checking(z.object({ rows }));
  expect(await call({ rows: Array(20_000).fill({}) })).toMatch(/rejects\. rows\.0: [^;]*"id"[^;]*$/);
  expect(await call({ rows: Array(20_000).fill({ id: 'A' }) })).toBe('ran');
  expect(checked).toBe(1);
});

test('an input of too many values is refused unchecked', async () => {
  const call = await checking(z.object({ ids: z.array(z.number()) }));
  expect(await call({ ids: Array(250_000).fill(1) })).toMatch(/^Nothing was done: .*more than 250000 values/);
});
