import { tool } from 'turnwright';
import { describe, expect, it } from 'vitest';
import { overAnthropic, robot } from './robot.ts';
import { block, head, invoke, parameter } from './script.ts';

async function call(schema, written) {
  const given = [];
  const input = { type: 'object', properties: { value: schema }, $defs: { Code: { type: 'string' } } };
  const bot = await robot(overAnthropic, {
    tools: { take: tool({ description: 'Take.', input, run: ({ value }) => void given.push(value) }) },
  });
  const { results } = await bot.turn([block(invoke('take', { value: written })), 'Done.']);
  return { given, result: results[0].content };
}

describe("a parameter's value", () => {
  it.each([
    [{ type: 'string' }, '007', '007'],
    [{ type: 'string' }, 'null', 'null'],
    [{ type: 'string' }, '"quoted"', '"quoted"'],
    [{ type: 'string' }, '\n\n  indented \n\n', '\n  indented \n'],
    [{ type: 'string' }, '\r\nline\r\n', 'line'],
    [{ type: 'string' }, '', ''],
    [{ type: 'number' }, '\n-1.5\n', -1.5],
    [{ type: 'boolean' }, 'false', false],
    [{ type: 'array' }, '[1, "a"]', [1, 'a']],
    [{ type: ['string', 'null'] }, 'null', null],
    [{ anyOf: [{ type: 'string' }, { type: 'null' }] }, '12', '12'],
    [{ type: ['string', 'integer'] }, '12', 12],
    [{ type: ['string', 'integer'] }, '1.5', '1.5'],
    [{ type: ['string', 'integer'] }, '12345678901234567890', '12345678901234567890'],
    [{ enum: ['1', '2'] }, '1', '1'],
    [{ const: 'true' }, 'true', 'true'],
    [{ $ref: '#/$defs/Code' }, '12', '12'],
    [{}, '{"a":1}', { a: 1 }],
    [{}, 'plain', 'plain'],
  ])('of schema %j, written as %j, reaches the tool as %j', async (schema, written, expected) => {
    expect((await call(schema, written)).given).toEqual([expected]);
  });

  it.each([
    [{ type: 'integer' }, '12345678901234567891', 'too large to hold exactly'],
    [{ type: 'number' }, 'three', 'its schema rejects'],
    [{ type: 'number' }, '1,"other":2', 'its schema rejects'],
  ])('of schema %j, written as %j, is refused', async (schema, written, reason) => {
    expect(await call(schema, written)).toEqual({ given: [], result: expect.stringContaining(reason) });
  });
});

it.each(['"/"', '"/tmp"'])(
  'a call that repeats a parameter, as %s, is refused, and the one beside it runs',
  async (again) => {
    const given = [];
    const input = { type: 'object', properties: { value: { type: 'string' } } };
    const bot = await robot(overAnthropic, {
      tools: { take: tool({ description: 'Take.', input, run: ({ value }) => void given.push(value) }) },
    });
    const twice = `${head('take')}${parameter('value', '"/tmp"')}${parameter('value', again)}</invoke>`;
    const { results } = await bot.turn([block([twice, invoke('take', { value: 'once' })]), 'Done.']);
    expect(given).toEqual(['once']);
    expect(results[0]).toMatchObject({ refused: true, content: expect.stringMatching(/Nothing was done: take .*key/) });
  },
);
