import { tool } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { callsOf, move, resultsOf, setUp } from '../harness.ts';

const echo = (input, more = {}) => tool({ description: 'Echo.', input, run: (value) => value, ...more });

const TOOLS = {
  secret: echo(z.object({})),
  strict: echo(z.object({ name: z.string(), at: z.object({ x: z.number() }) })),
  guarded: echo(z.object({}), { needsApproval: () => Promise.reject(new Error('policy is down')) }),
};

const REFUSALS = [
  ['a tool that is not allowed, though it is marked too', 'secret', '[1]', "secret isn't permitted for this agent."],
  ['a marked call', 'move', '[1]', 'move its input must be an object, and this call gave an array.'],
  [
    'input that fails the schema',
    'strict',
    '{"at":{"x":"1"}}',
    'strict was given input that its schema rejects. name: Invalid input: expected string, received undefined; at.x: Invalid input: expected number, received string. Call it again with that fixed.',
  ],
  [
    'a key that would be dropped',
    'move',
    '{"pth":"/tmp"}',
    'move would not get what you wrote: it takes no pth (did you mean path?). Call it again with that fixed.',
  ],
  [
    'an integer too large to hold',
    'move',
    '{"steps":12345678901234567891}',
    'move would not get what you wrote: steps is too large to hold exactly, so send the number as a string. Call it again with that fixed.',
  ],
  ['a check that throws', 'guarded', '{}', 'guarded didn\'t run, because checking its input failed: "policy is down"'],
];

describe.each(REFUSALS)('%s gets the same refusal, traced once,', (_, name, text, refusal) => {
  const content = `Nothing was done: ${refusal}`;
  const call = { call: name, arguments: text };
  const start = (scripts, { tools = {}, ...more } = {}) =>
    setUp(scripts, {
      tools: { ...TOOLS, ...tools },
      allowedTools: ['move', 'strict', 'guarded', ...Object.keys(tools)],
      ...more,
    });
  const traced = (events) => events.filter((event) => /^tool:(?!input)/.test(event.type) && event.name === name);

  test('from the model', async () => {
    const host = await start([{ blocks: [call] }]);
    const turn = await host.turn();
    expect(resultsOf(await host.agent.history())).toMatchObject([{ content, refused: true }]);
    expect(traced(turn.events)).toMatchObject([{ type: 'tool:failed', error: content }]);
    await host.followUp();
  });

  test('behind a call that it had to wait for', async () => {
    const first = echo(z.object({}), { alone: true });
    const host = await start([{ blocks: [{ call: 'first' }, call] }], { tools: { first }, limits: { concurrency: 1 } });
    expect(traced((await host.turn()).events)).toMatchObject([{ type: 'tool:failed', error: content }]);
  });

  test('from the host, after infer', async () => {
    const host = await start([{ blocks: [call] }]);
    const events = [];
    for (const type of ['tool:started', 'tool:failed']) host.agent.on(type, (event) => events.push(event));
    const { calls } = await host.agent.infer('Go.');
    expect(await host.agent.callTool(calls[0])).toEqual({ content, isError: true, refused: true });
    expect(events).toMatchObject([{ type: 'tool:failed', error: content }]);
    expect([host.ran, await host.agent.history()]).toEqual([[], []]);
  });

  test('from another tool', async () => {
    let inferred;
    const outer = tool({ description: 'Outer.', role: 'script', run: (_, { callTool }) => callTool(inferred) });
    const host = await start([{ blocks: [call] }, { blocks: [{ call: 'outer' }] }], { tools: { outer } });
    [inferred] = (await host.agent.infer('Go.')).calls;
    const turn = await host.turn();
    expect(JSON.parse(resultsOf(await host.agent.history())[0].content)).toEqual({
      content,
      isError: true,
      refused: true,
    });
    expect(traced(turn.events)).toMatchObject([{ type: 'tool:failed', error: content, parent: expect.any(String) }]);
  });
});

test.each(['mvoe', 'constructor', '<b>\nmove'])(
  'the unknown tool %j is answered with the closest names',
  async (name) => {
    const host = await setUp([{ blocks: [{ call: name }] }]);
    await host.turn();
    expect(resultsOf(await host.agent.history())[0].content).toMatch(
      /^Nothing was done: \S+ isn't a tool\. The closest names are: .*move/,
    );
    await host.followUp();
  },
);

test('a tool that is not allowed is not offered', async () => {
  const host = await setUp([], { tools: TOOLS, allowedTools: ['move'] });
  expect((await host.followUp()).tools.map(({ name }) => name)).toEqual(['move', 'read_result']);
});

test.each([move(), { call: 'move', arguments: 'null' }])(
  'a whole call of a cut response is refused through infer too',
  async (call) => {
    const host = await setUp([{ blocks: [call], stop: 'max_tokens' }]);
    const { calls, stop } = await host.agent.infer('Go.');
    expect([stop, (await host.agent.callTool(calls[0])).refused, host.ran]).toEqual(['max_tokens', true, []]);
  },
);

test("a host's call runs, unless it needs an approval that the host didn't give", async () => {
  const { agent } = await setUp([], { tools: { pay: echo(z.object({ to: z.string() }), { needsApproval: true }) } });
  expect(await agent.callTool('move', { steps: 2 })).toEqual({ content: 'moved 2', isError: false, refused: false });
  expect(await agent.callTool('pay', { to: 'x' })).toMatchObject({
    refused: true,
    content: expect.stringContaining('approval'),
  });
  expect(await agent.callTool('pay', { to: 'x' }, { approved: true })).toMatchObject({ content: '{"to":"x"}' });
});

const point = z.object({ x: z.number() });
const tree = z.object({
  get kids() {
    return z.array(tree).optional();
  },
});
const shapes = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('circle'), radius: z.number().optional() }),
  z.object({ kind: z.literal('box'), side: z.number().optional() }).transform(({ side }) => ({ width: side })),
]);

test.each([
  ['inside an array', z.object({ all: z.array(point) }), '{"all":[{"x":1},{"x":2,"y":3}]}', 'takes no all.1.y'],
  ['inside a record', z.object({ by: z.record(z.string(), point) }), '{"by":{"a":{"x":1,"y":2}}}', 'takes no by.a.y'],
  ['inside a nullable', z.object({ at: point.nullable() }), '{"at":{"x":1,"y":2}}', 'takes no at.y'],
  ['inside a recursive schema', tree, '{"kids":[{"kid":[]}]}', 'takes no kids.0.kid (did you mean kids?)'],
  [
    "from a union's other branch",
    z.object({ shape: shapes }),
    '{"shape":{"kind":"circle","side":2}}',
    'takes no shape.side',
  ],
  ['behind a transform', point.transform(({ x }) => x), '{"x":1,"y":2}', 'takes no y'],
  ['named __proto__', z.looseObject({}), '{"__proto__":{"admin":true}}', 'takes no __proto__'],
  [
    'from a schema with an id',
    z.object({ at: point.meta({ id: 'a/b' }) }).meta({ id: 'root' }),
    '{"at":{"x":1,"y":2}}',
    'takes no at.y',
  ],
  ['named like a method', point, '{"x":1,"toString":2}', 'takes no toString'],
])('a key that would be dropped %s is refused', async (_, schema, text, problem) => {
  const host = await setUp([{ blocks: [{ call: 'echo', arguments: text }] }], { tools: { echo: echo(schema) } });
  await host.turn();
  expect(resultsOf(await host.agent.history())).toMatchObject([
    { refused: true, content: expect.stringContaining(problem) },
  ]);
});

test.each([
  ['defaults', z.object({ x: z.number().default(7) }), '{}', '{"x":7}'],
  [
    'a transform that renames a key',
    z.object({ shape: shapes }),
    '{"shape":{"kind":"box","side":2}}',
    '{"shape":{"width":2}}',
  ],
  ['a loose object', z.looseObject({}), '{"any":{"thing":1}}', '{"any":{"thing":1}}'],
  [
    'colons and quotes inside a string',
    z.looseObject({}),
    '{"a":"\\"a\\":1","b":{"a":":"}}',
    '{"a":"\\"a\\":1","b":{"a":":"}}',
  ],
  [
    'a union that a transform moves',
    z
      .object({ to: z.union([z.object({ rev: z.number() }), z.object({ tag: z.string().optional() })]) })
      .transform(({ to }) => ({ target: to })),
    '{"to":{"rev":1}}',
    '{"target":{"rev":1}}',
  ],
  [
    'a pattern in the lenient syntax',
    { type: 'object', properties: { pattern: { pattern: '^[\\w-.]+$' } } },
    '{"pattern":"a-b.c"}',
    '{"pattern":"a-b.c"}',
  ],
  [
    'a format, which is a hint',
    { type: 'object', properties: { format: { format: 'url' } } },
    '{"format":"http://localhost/x"}',
    '{"format":"http://localhost/x"}',
  ],
  [
    'draft 4',
    {
      $schema: 'http://json-schema.org/draft-04/schema#',
      type: 'object',
      properties: { x: { minimum: 0, exclusiveMinimum: true } },
    },
    '{"x":0.5}',
    '{"x":0.5}',
  ],
  ['a large quantity', point, '{"x":6.02e23}', '{"x":6.02e+23}'],
  [
    'a long id as a string',
    z.object({ id: z.string() }),
    '{"id":"12345678901234567891"}',
    '{"id":"12345678901234567891"}',
  ],
  ['an async refinement', point.refine(async ({ x }) => x > 0), '{"x":1}', '{"x":1}'],
  ['plain JSON Schema', { type: 'object', properties: { x: { type: 'integer' } } }, '{"x":1,"y":2}', '{"x":1,"y":2}'],
])('input passes through %s', async (_, schema, text, content) => {
  const host = await setUp([{ blocks: [{ call: 'echo', arguments: text }] }], { tools: { echo: echo(schema) } });
  await host.turn();
  expect(resultsOf(await host.agent.history())).toMatchObject([{ content }]);
});

test('plain JSON Schema reports every problem by path', async () => {
  const properties = { name: { type: 'string' }, tags: { type: 'array', items: { type: 'string' } } };
  const { agent } = await setUp([], { tools: { echo: echo({ type: 'object', properties, required: ['name'] }) } });
  expect((await agent.callTool('echo', { tags: ['a', 2] })).content).toMatch(
    /required property "name".*tags\.1: .*"string"/,
  );
});

test('nothing that a tool or listener does to its input changes what runs or what is stored', async () => {
  const vandal = tool({ description: 'Sorts.', input: { type: 'object' }, run: ({ list }) => list.reverse() });
  const host = await setUp([{ blocks: [{ call: 'vandal', input: { list: [1, 2] } }] }], { tools: { vandal } });
  const turn = host.send();
  turn.on('response', ({ message }) => message.content.pop());
  turn.on('tool:started', ({ input }) => input.list.push(9));
  await turn.result;
  (await host.agent.history())[1].content.pop();
  const history = await host.agent.history();
  expect([callsOf(history)[0].input, resultsOf(history)[0].content]).toEqual([{ list: [1, 2] }, '[2,1]']);
});

test('a lenient pattern, a union at the top and an old tuple are enforced, and offered in a form that providers take', async () => {
  const input = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: 'object',
    anyOf: [
      { properties: { name: { pattern: '^[\\w-.]+$' } }, required: ['name'] },
      { properties: { at: { items: [{ type: 'number' }] } }, required: ['at'] },
    ],
  };
  const host = await setUp([], { tools: { echo: echo(input) } });
  const refused = async (value) => (await host.agent.callTool('echo', value)).refused;
  expect(await Promise.all([{ name: 'a b' }, { at: ['1'] }, {}, { at: [1] }].map(refused))).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect((await host.followUp()).tools[1].input_schema).toEqual({
    type: 'object',
    description: 'Give one of these sets of parameters: { name } or { at }',
    properties: { name: { pattern: '^[\\w-.]+$' }, at: { prefixItems: [{ type: 'number' }], items: true } },
  });
});

test('agents made from one object of tools each get what it held then, and their own allowed list', async () => {
  const tools = { one: echo(point) };
  const host = await setUp([]);
  const agents = [host.another({ tools })];
  tools.two = echo(point);
  agents.push(host.another({ tools }), host.another({ tools, allowedTools: ['two'] }));
  const offered = [];
  for (const agent of agents) offered.push((await host.followUp(agent)).tools.map(({ name }) => name).join());
  expect(offered).toEqual(['one,read_result', 'one,two,read_result', 'two,read_result']);
});
