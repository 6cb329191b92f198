import { describe, expect, test } from 'vitest';
import { openai } from 'turnwright/openai';
import { writtenCall } from '../../src/messages/written-calls.ts';
import { move, noticesOf, setUp } from '../harness.ts';

const json = '{"name": "move", "arguments": {"steps": 3}}';
const fenced = (code, language = '') => `\`\`\`${language}\n${code}\n\`\`\``;

const MARKUPS = {
  'Qwen and Hermes': `I will move.\n<tool_call>\n${json}\n</tool_call>`,
  'Hermes, arguments first': '<tool_call>\n{"arguments": {"steps": 3}, "name": "move"}\n</tool_call>',
  'SmolLM2, with a hyphen': `<tool-call>${json}</tool-call>`,
  'Qwen Coder': '<tool_call>\n<function=move>\n<parameter=steps>\n3\n</parameter>\n</function>\n</tool_call>',
  GLM: '<tool_call>move\n<arg_key>steps</arg_key>\n<arg_value>3</arg_value>\n</tool_call>',
  'Llama 3': '<|python_tag|>{"type": "function", "name": "move", "parameters": {"steps": 3}}',
  'Llama 3, bare': '{"type": "function", "name": "move", "parameters": {"steps": 3}}',
  'Llama 4': '[move(path="a (b)"), move(steps=2)]',
  Mistral: `[TOOL_CALLS][${json}]`,
  'Mistral, later': '[TOOL_CALLS]move[ARGS]{"steps": 3}',
  'DeepSeek V3': `<｜tool▁call▁begin｜>function<｜tool▁sep｜>move\n${fenced('{}', 'json')}<｜tool▁call▁end｜>`,
  'DeepSeek V3.1': '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>move<｜tool▁sep｜>{}<｜tool▁call▁end｜>',
  'DeepSeek V3.2': '<｜DSML｜function_calls>\n<｜DSML｜invoke name="move">\n</｜DSML｜invoke>',
  Kimi: '<|tool_calls_section_begin|><|tool_call_begin|>functions.move:0<|tool_call_argument_begin|>{}',
  'gpt-oss': '<|channel|>commentary to=functions.move <|constrain|>json<|message|>{}',
  'gpt-oss, after reasoning':
    '<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary to=functions.move<|message|>{}',
  MiniMax: '<minimax:tool_call>\n<invoke name="move">\n</invoke>\n</minimax:tool_call>',
  Granite: `<|tool_call|>[${json}]`,
  Nemotron: `<TOOLCALL>[${json}]</TOOLCALL>`,
  Phi: `functools[${json}]`,
  Gemma: fenced('print(move(steps=3))', 'tool_code'),
  FunctionGemma: '<start_function_call>call:move{steps:3}<end_function_call>',
  LFM: '<|tool_call_start|>[move(steps=3)]<|tool_call_end|>',
  Command: '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "move", "parameters": {}}]<|END_ACTION|>',
  'JSON in a fence': fenced(json, 'json'),
  'JSON in a fence, with CRLF': fenced(json, 'json').replaceAll('\n', '\r\n'),
};

const HONEST = {
  'names the tool': 'I used move, and could move(again) if you like.',
  'starts with a call and goes on': 'move(steps=3) takes you three steps (forwards)',
  'shows markup in a fence': `It looks like this:\n${fenced(`<tool_call>${json}</tool_call>`)}`,
  'starts with such a fence': `${fenced(`<tool_call>${json}</tool_call>`, 'xml')}\nThat is the format.`,
  'shows markup in a fence of tildes': `Like this:\n~~~\n<function=move>\n~~~`,
  'shows markup in a span': 'Write `<function=move>` to call it.',
  'speaks of a tag': 'After <tool_call> move is the first word.',
  'quotes JSON in a sentence': `The request was ${json}.`,
  'starts with JSON and goes on': `${json} is what a call looks like.`,
  'is data with a name': '{"name": "move", "kind": "verb"}',
  'calls a tool that was not offered': '<tool_call>{"name": "fly", "arguments": {}}</tool_call>',
};

describe('a call that is written as text', () => {
  test.for(Object.entries(MARKUPS))('is neither run nor published, and is asked for again: %s', async ([, text]) => {
    const world = await setUp([{ blocks: [text] }, { blocks: [move(1)] }, { blocks: ['Moved.'] }]);
    const turn = await world.turn();
    expect(turn.of('speech').map((event) => event.text)).toEqual(['Moved.']);
    expect(world.ran).toEqual([{ steps: 1 }]);
    expect(JSON.stringify(world.api.requests[1].body)).toContain('wrote a call to move as text');
  });

  test.for(Object.entries(HONEST))('is not found in an answer that %s', async ([, text]) => {
    const world = await setUp([{ blocks: [text] }]);
    expect(await world.turn()).toMatchObject({ speech: text, rounds: 1 });
  });

  test('is not published when it is cut off', async () => {
    const text = MARKUPS['Qwen Coder'];
    const world = await setUp([{ blocks: [text], stop: 'max_tokens' }]);
    expect(await world.turn()).toMatchObject({ speech: '', stopReason: 'max_tokens' });
  });

  // At this size a search that is quadratic would take hours.
  test.for([
    '<',
    '<tool_call>',
    '[TOOL_CALLS]',
    '`',
    '```\n',
    ' ',
    'a',
    '"\\',
    '"name"',
    '<a:',
    'move(a=',
    ') ',
    '"',
    '\n',
  ])('is looked for in linear time among two million characters of %j', (piece) => {
    const text = piece.repeat(2_000_000 / piece.length);
    for (const start of ['', '```\n', '<tool_call>', '{', 'fly(a='])
      expect(writtenCall(`${start}${text}<!`, (name) => name === 'absent')).toBeUndefined();
  });
});

describe("a server's complaint about a call", () => {
  const via = (api) => openai({ model: 'gpt-oss', apiKey: 'test-key-0123456789', baseURL: `${api.url}/v1` });
  const error = { message: 'Failed to call a function.', type: 'invalid_request_error', code: 'tool_use_failed' };

  test.for([
    ['as a status', { status: 400, body: { error } }],
    ['in the stream', { chunks: [{ error }] }],
  ])('gives the model another try: %s', async ([, complaint]) => {
    const world = await setUp([complaint, { blocks: [move(1)] }, { blocks: ['Moved.'] }], { via });
    expect(await world.turn()).toMatchObject({ stopReason: 'end_turn', speech: 'Moved.' });
    expect(noticesOf(await world.agent.history())[0]).toMatch(/^\[tool-call].*Failed to call a function/);
    await world.followUp();
  });
});

describe('rounds in which nothing runs', () => {
  const refused = [
    { blocks: [move('far')] },
    { blocks: [{ call: 'fly', input: {} }] },
    { blocks: [MARKUPS.GLM] },
    { status: 400, body: 'tool_use_failed' },
  ];

  test('end the turn when there are eight in a row, of whatever kind', async () => {
    const world = await setUp([...refused, ...refused]);
    expect(await world.turn()).toMatchObject({ stopReason: 'limit', limit: 'refusedRounds', rounds: 8 });
    await world.followUp();
  });

  test('are counted afresh after a round in which one call ran', async () => {
    const seven = [...refused, ...refused.slice(1)];
    const world = await setUp([...seven, { blocks: [move('far'), move()] }, ...seven, { blocks: ['Done.'] }]);
    expect(await world.turn()).toMatchObject({ stopReason: 'end_turn', rounds: 16 });
  });
});
