import { dynamicTool, jsonSchema, tool, zodSchema } from 'ai';
import { fromAiSdkTools } from 'turnwright/ai-sdk';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { next, PNG, setUp } from '../harness.ts';
import { claudes, compatible } from './models.ts';

const city = z.object({ city: z.string() });
const CITY = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const CALL = { blocks: [{ call: 'weather', input: { city: 'Oslo' }, id: 'a' }] };
const start = (weather, options?) => setUp([CALL], { tools: fromAiSdkTools({ weather }, options) });

test.each([
  ['zod 4', city],
  ['zodSchema', zodSchema(city)],
  ['zod 3 in zodSchema', zodSchema(z3.object({ city: z3.string() }))],
  ['jsonSchema', jsonSchema(CITY)],
  ['a lazy schema', () => zodSchema(city)],
])('a tool with %s runs, and is refused what does not fit', async (_, inputSchema) => {
  const execute = (input, { toolCallId, abortSignal, context }) => [
    input.city,
    toolCallId,
    abortSignal.aborted,
    context,
  ];
  const host = await start(dynamicTool({ description: 'Weather.', inputSchema, execute }));
  const turn = await host.turn('Go.', { data: 'ada' });
  expect(turn.of('tool:completed')).toMatchObject([{ output: ['Oslo', 'a', false, 'ada'] }]);
  expect(await host.agent.callTool('weather', { city: 1 })).toMatchObject({
    refused: true,
    content: expect.stringContaining('city'),
  });
  expect((await host.followUp()).tools[1]).toMatchObject({ description: 'Weather.', input_schema: CITY });
});

test("a generator's values are progress, except its last, which is the result", async () => {
  async function* execute() {
    yield* ['looking', 'rain'];
  }
  const turn = await (await start(tool({ inputSchema: city, execute }))).turn();
  expect(turn.of('tool:progress').map(({ value }) => value)).toEqual(['looking']);
  expect(turn.of('tool:completed')).toMatchObject([{ content: 'rain' }]);
});

test("a generator that fills in one object doesn't show its result as progress", async () => {
  async function* execute() {
    const report = { sky: 'unknown' };
    yield report;
    yield Object.assign(report, { sky: 'rain' });
  }
  const turn = await (await start(tool({ inputSchema: city, execute }))).turn();
  expect(turn.of('tool:progress').map(({ value }) => value)).toEqual([{ sky: 'unknown' }]);
});

test('a tool with no execute waits for the host', async () => {
  const turn = (await start(tool({ inputSchema: city }))).send();
  expect(await next(turn, 'approval')).toMatchObject({ external: true });
  turn.answer('a', 'Rain.');
  await turn.result;
  expect(turn.of('tool:completed')).toMatchObject([{ content: 'Rain.' }]);
});

test('its context reaches its description and its approval, and is checked', async () => {
  const weather = tool({
    description: ({ context }) => `For ${context.user}.`,
    inputSchema: city,
    contextSchema: z.object({ user: z.string() }),
    needsApproval: (_, { context }) => context.user === 'guest',
    execute: () => 'Rain.',
  });
  const called = async (user) =>
    (await start(weather, { toolsContext: { weather: { user } } })).agent.callTool('weather', { city: 'Oslo' });
  expect((await called('ada')).content).toBe('Rain.');
  expect((await called('guest')).content).toContain('needs approval');
  expect((await called(7)).content).toContain('contextSchema');
});

test('a check that reads the messages refuses the call', async () => {
  const needsApproval = (_, { messages }) => messages.length > 0;
  const turn = await (await start(tool({ inputSchema: city, needsApproval, execute: () => 'Rain.' }))).turn();
  expect(turn.of('tool:failed')).toMatchObject([
    { refused: true, error: expect.stringContaining("can't give messages") },
  ]);
});

const image = { type: 'image', mediaType: 'image/png', data: PNG };

test.each([
  [
    { type: 'text', value: 'Rain.' },
    { content: 'Rain.', isError: false },
  ],
  [
    { type: 'error-json', value: [1] },
    { content: '[1]', isError: true },
  ],
  [{ type: 'content', value: [{ type: 'image-data', mediaType: 'image/png', data: PNG }] }, { content: [image] }],
  [
    {
      type: 'content',
      value: [{ type: 'file', mediaType: 'image', data: { type: 'data', data: Buffer.from(PNG, 'base64') } }],
    },
    { content: [image] },
  ],
  [
    { type: 'content', value: [{ type: 'file-url', url: 'file:///a' }] },
    { content: [{ text: expect.stringContaining('left out') }] },
  ],
])('the model reads what toModelOutput gives (%#)', async (output, result) => {
  const { agent } = await start(tool({ inputSchema: city, execute: () => 'private', toModelOutput: () => output }));
  expect(await agent.callTool('weather', { city: 'Oslo' })).toMatchObject(result);
});

test.each(claudes)(
  "$name's bash tool goes by its type, and to another provider as a function",
  async ({ tools, via }) => {
    const bash = tools.bash_20250124({ execute: ({ command }) => `ran ${command}` });
    const host = await setUp([{ blocks: [{ call: 'bash', input: { command: 'ls' } }] }], {
      via,
      tools: fromAiSdkTools({ bash }),
    });
    expect((await host.turn()).of('tool:completed')).toMatchObject([{ content: 'ran ls' }]);
    expect((await host.followUp()).tools[1]).toEqual({ type: 'bash_20250124', name: 'bash' });
    expect((await host.followUp(host.another({ model: compatible.via(host.api) }))).tools[1].function.name).toBe(
      'bash',
    );
  },
);

test.each([
  [claudes[1].tools.webSearch_20250305(), 'providerTools'],
  [{ inputSchema: z3.object({}) }, 'zodSchema()'],
  [{ inputSchema: jsonSchema(Promise.resolve(CITY)) }, 'at hand'],
  [{ parameters: city }, 'inputSchema'],
])("what can't be taken says what to do (%#)", (weather, advice) => {
  expect(() => fromAiSdkTools({ weather })).toThrow(advice);
});
