import { tool } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { claudes } from '../ai-sdk/models.ts';
import { adapters, written } from '../conformance/adapters.ts';
import { setUp, viaAnthropic } from '../harness.ts';
import { viaOpenAI, viaResponses } from '../providers/setup.ts';

const echo = (input, more = {}) => ({ edit: tool({ description: 'Edit.', input, run: (given) => given, ...more }) });
const view = z.object({ command: z.literal('view'), path: z.string() });
const insert = z.object({
  command: z.literal('insert'),
  path: z.string(),
  line: z.number(),
  text: z.string().optional(),
});
const union = z.discriminatedUnion('command', [view, insert]);

describe('a union of objects', () => {
  test.each(adapters)('is offered and called through $name', async (adapter) => {
    const input = { command: 'insert', path: '7', line: 3 };
    const host = await setUp([written(adapter, { blocks: [{ call: 'edit', input }] })], {
      via: adapter.via,
      tools: echo(union),
    });
    expect((await host.turn()).of('tool:completed')).toMatchObject([{ output: input }]);
    await host.followUp();
  });

  test('is shown as one list that says what goes together', async () => {
    const host = await setUp([], { tools: echo(union) });
    expect((await host.followUp()).tools[1].input_schema).toMatchObject({
      type: 'object',
      properties: { path: { type: 'string' }, command: { anyOf: [{ const: 'view' }, { const: 'insert' }] } },
      required: ['command', 'path'],
      description:
        'Give one of these sets of parameters: { command: "view", path } or { command: "insert", path, line, text? }',
    });
  });

  test.each([
    ['discriminated', union],
    ['plain', z.union([view, insert])],
    ['referenced', z.union([view.meta({ id: 'View' }), z.union([insert])])],
    ['JSON Schema', JSON.parse(JSON.stringify(z.toJSONSchema(union)))],
  ])('refuses a mixture of two forms (%s)', async (_, input) => {
    const { agent } = await setUp([], { tools: echo(input) });
    const refused = async (given) => (await agent.callTool('edit', given)).refused;
    expect(await refused({ command: 'view', path: 'a' })).toBe(false);
    expect(await refused({ command: 'view', path: 'a', line: 1 })).toBe(true);
    expect(await refused({ command: 'insert', path: 'a' })).toBe(true);
  });

  test('may hold nothing else', async () => {
    await expect(setUp([], { tools: echo(z.union([view, z.string()])) })).rejects.toThrow('or a union of objects');
  });
});

test('coercion gives the tool dates, bigints and numbers', async () => {
  const input = z.object({ at: z.coerce.date(), id: z.coerce.bigint(), count: z.coerce.number() });
  const call = { call: 'edit', input: { at: '2027-01-04T00:00:00Z', id: '9007199254740993', count: '3' } };
  const got = [];
  const host = await setUp([{ blocks: [call] }], { tools: echo(input, { run: (given) => got.push(given) }) });
  await host.turn();
  expect(got).toEqual([{ at: new Date('2027-01-04'), id: 9007199254740993n, count: 3 }]);
  expect((await host.followUp()).tools[1].input_schema.properties.at).toEqual({ type: 'string', format: 'date-time' });
  await expect(setUp([], { tools: echo(z.object({ at: z.date() })) })).rejects.toThrow('Date cannot be represented');
});

describe("a provider's fields", () => {
  const providerFields = {
    anthropic: { strict: true, defer_loading: true },
    openai: { strict: true },
    aiSdk: { strict: true },
  };
  const shut = expect.objectContaining({ additionalProperties: false });

  test.each([
    ['anthropic', viaAnthropic, { strict: true, defer_loading: true, input_schema: shut }],
    ['Chat Completions', viaOpenAI, { function: { strict: true, parameters: shut } }],
    ['Responses', viaResponses, { strict: true, parameters: shut }],
    ['the AI SDK', claudes[1].via, { strict: true, input_schema: shut }],
  ])('reach %s, and no other', async (name, via, shown) => {
    const body = await (await setUp([], { via, tools: echo(view, { providerFields }) })).followUp();
    expect(body.tools[1]).toMatchObject(shown);
    expect(JSON.stringify(body).includes('defer_loading')).toBe(name === 'anthropic');
  });

  test('a deferred tool carries no cache marker', async () => {
    const host = await setUp([], { tools: echo(view, { providerFields }), limits: { inlineCap: Infinity } });
    expect((await host.followUp()).tools.map((each) => 'cache_control' in each)).toEqual([true, false]);
  });

  test("one of Anthropic's own tools runs here, and is an ordinary tool elsewhere", async () => {
    const own = { description: 'Shell.', providerFields: { anthropic: { type: 'bash_20250124' } }, run: () => 'a.txt' };
    const tools = { bash: tool({ ...own, input: z.object({ command: z.string() }) }) };
    const host = await setUp([{ blocks: [{ call: 'bash', input: { command: 'ls' } }] }], { tools });
    expect((await host.turn()).of('tool:completed')).toMatchObject([{ content: 'a.txt' }]);
    expect((await host.followUp()).tools[1]).toEqual({ type: 'bash_20250124', name: 'bash' });
    const elsewhere = await host.followUp(host.another({ model: viaOpenAI(host.api) }));
    expect(elsewhere.tools[1].function.parameters.required).toEqual(['command']);
    expect(() => host.another({ tools: { bash: own } })).toThrow('tools.bash: input: needed');
  });

  test.each([{ strict: true }, { anthropic: { name: 'other' } }])('%j is refused', async (wrong) => {
    await expect(setUp([], { tools: echo(view, { providerFields: wrong }) })).rejects.toThrow('providerFields');
  });
});
