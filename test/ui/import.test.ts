import { fromAnthropicMessages } from 'turnwright/anthropic';
import { fromOpenAIMessages } from 'turnwright/openai';
import { fromUIMessages } from 'turnwright/ui';
import { expect, test } from 'vitest';
import { kindsOf, PNG, resultsOf, setUp } from '../harness.ts';
import { linesOf, site, user } from './site.ts';

const url = `data:image/png;base64,${PNG}`;
const text = (words, type = 'text') => ({ type, text: words });
const called = (steps) => ({ name: 'move', arguments: JSON.stringify({ steps }) });
const moved = (id, steps) => ({
  type: 'tool-move',
  toolCallId: id,
  state: 'output-available',
  input: { steps },
  output: `moved ${steps}`,
});

const ONE_CHAT = {
  Anthropic: () =>
    fromAnthropicMessages([
      {
        role: 'user',
        content: [text('Go.'), { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } }],
      },
      {
        role: 'assistant',
        content: [
          { type: 'thinking', thinking: 'SECRET', signature: 'elsewhere' },
          text('Going.'),
          ...[1, 2].map((steps) => ({ type: 'tool_use', id: `c${steps}`, name: 'move', input: { steps } })),
        ],
      },
      {
        role: 'user',
        content: [
          { type: 'tool_result', tool_use_id: 'c2', content: [text('moved 2')] },
          { type: 'tool_result', tool_use_id: 'c1', content: 'moved 1' },
        ],
      },
      { role: 'assistant', content: '>> There.' },
    ]),
  'Chat Completions': () =>
    fromOpenAIMessages([
      { role: 'user', content: [text('Go.'), { type: 'image_url', image_url: { url } }] },
      {
        role: 'assistant',
        content: 'Going.',
        reasoning_content: 'SECRET',
        tool_calls: [1, 2].map((steps) => ({ id: `c${steps}`, type: 'function', function: called(steps) })),
      },
      { role: 'tool', tool_call_id: 'c2', content: 'moved 2' },
      { role: 'tool', tool_call_id: 'c1', content: 'moved 1' },
      { role: 'assistant', content: '>> There.', refusal: null, tool_calls: null, audio: null },
    ]),
  Responses: () =>
    fromOpenAIMessages([
      { role: 'user', content: [text('Go.', 'input_text'), { type: 'input_image', image_url: url }] },
      { type: 'reasoning', id: 'rs', summary: [text('SECRET', 'summary_text')], encrypted_content: 'x' },
      { type: 'message', role: 'assistant', content: [text('Going.', 'output_text')] },
      ...[1, 2].map((steps) => ({ type: 'function_call', call_id: `c${steps}`, ...called(steps) })),
      ...[1, 2].map((steps) => ({ type: 'function_call_output', call_id: `c${steps}`, output: `moved ${steps}` })),
      { type: 'message', role: 'assistant', content: [text('>> There.', 'output_text')] },
    ]),
  useChat: () =>
    fromUIMessages([
      { id: 'u', role: 'user', parts: [text('Go.'), { type: 'file', mediaType: 'image/png', url }] },
      {
        id: 'a',
        role: 'assistant',
        parts: [
          { type: 'step-start' },
          text('SECRET', 'reasoning'),
          text('Going.'),
          moved('c1', 1),
          moved('c2', 2),
          { type: 'data-map', data: {} },
          { type: 'step-start' },
          text('>> There.'),
        ],
      },
    ]),
};

test.each(Object.entries(ONE_CHAT))(
  'a chat from %s reads as it did, and the provider accepts the next request',
  async (_, convert) => {
    expect(kindsOf(convert())).toEqual(['input', 'response', 'results', 'response']);
    const page = site();
    await page.agent().import(convert());
    expect(linesOf(await page.stored())).toEqual([
      'user: Go.',
      'user: image/png',
      'assistant: Going.',
      'tool-move output-available "moved 1"',
      'tool-move output-available "moved 2"',
      'assistant: >> There.',
    ]);
    expect(page.heard()).not.toContain('SECRET');
    const world = await setUp([]);
    await world.agent.import(convert());
    expect(JSON.stringify(await world.followUp())).toContain('moved 2');
    expect(world.ran).toEqual([]);
  },
);

test('arguments that were cut off are marked, and never repaired', () => {
  const [{ content }] = fromOpenAIMessages([
    { type: 'function_call', call_id: 'c', name: 'move', arguments: '{"steps":1' },
  ]);
  expect(content).toEqual([{ type: 'tool_use', id: 'c', name: 'move', input: {}, unparseableInput: '{"steps":1' }]);
});

test("each state of a page's call says what became of it", async () => {
  const states = ['output-error', 'output-denied', 'approval-requested', 'input-available'];
  const { agent } = site();
  await agent().import(
    fromUIMessages([
      user('Go.'),
      { role: 'assistant', parts: states.map((state) => ({ ...moved(state, 1), state, errorText: 'Stuck.' })) },
    ]),
  );
  expect(resultsOf(await agent().history()).map(({ content, refused }) => [content, refused])).toEqual([
    ['Stuck.', undefined],
    [expect.stringContaining('denied'), true],
    [expect.stringContaining('never started'), true],
    [expect.stringContaining('may have taken effect'), undefined],
  ]);
});

test("Anthropic's own tools keep their blocks", () => {
  const content = [
    { type: 'server_tool_use', id: 's', name: 'web_search', input: {} },
    { type: 'web_search_tool_result', tool_use_id: 's', content: [] },
  ];
  expect(fromAnthropicMessages([{ role: 'assistant', content }])).toMatchObject([
    {
      provider: 'anthropic',
      content: [
        { block: content[0], opens: 's' },
        { block: content[1], closes: 's' },
      ],
    },
  ]);
});

const HI = { role: 'user', content: 'Hi.', parts: [text('Hi.')] };
test.each([
  [
    fromAnthropicMessages,
    { role: 'user', content: [{ type: 'image', source: { type: 'url', url: '/cat.png' } }] },
    /^\.content\.0\.source\.type: .*no URL/,
  ],
  [
    fromAnthropicMessages,
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'x' }] },
    /^: it answers no open call/,
  ],
  [fromAnthropicMessages, { role: 'user', content: ' ' }, /^: the message is empty/],
  [fromAnthropicMessages, null, /^: .*expected object/],
  [fromOpenAIMessages, { role: 'system', content: 'Be brief.' }, /^: .*`system`/],
  [fromOpenAIMessages, { role: 'user', content: [{ type: 'input_audio' }] }, /^\.content\.0\.type/],
  [fromOpenAIMessages, { role: 'assistant', function_call: called(1) }, /^\.function_call/],
  [fromOpenAIMessages, { type: 'web_search_call' }, /^\.type/],
  [fromUIMessages, { role: 'system', parts: [] }, /^: .*`system`/],
  [
    fromUIMessages,
    { role: 'user', parts: [{ type: 'file', url: 'data:image/png;base64,AAAA' }] },
    /^\.parts\.0: it can't be sent/,
  ],
])('%o refuses %j by its index', (convert, message, rest) => {
  expect(() => convert([HI, message])).toThrow(new RegExp(`^${convert.name}: messages\\.1${rest.source.slice(1)}`));
});
