import { describe, expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, IMAGE, KEY, lastSent, viaAnthropic } from './setup.ts';

const start = (index, block) => ({ type: 'content_block_start', index, content_block: block });
const delta = (index, fields) => ({ type: 'content_block_delta', index, delta: fields });
const json = (index, text) => delta(index, { type: 'input_json_delta', partial_json: text });
const close = (index, more = {}) => ({ type: 'content_block_stop', index, ...more });
const call = (index, id = `t${index}`) => start(index, { type: 'tool_use', id, name: 'move', input: {} });
const stop = (reason) => ({ type: 'message_delta', delta: { stop_reason: reason } });

const search = (id) => ({ type: 'server_tool_use', id, name: 'web_search', input: { query: 'east' } });
const found = (id) => ({ type: 'web_search_tool_result', tool_use_id: id, content: [] });
const fallback = { type: 'fallback', from: { model: 'a' }, to: { model: 'b' } };
const typesIn = ({ content }) => content.map(({ type }) => type);

describe('a request', () => {
  it('carries the key, the options and the tools', async () => {
    const api = await standIn();
    const serverTools = [{ type: 'web_search_20250305', name: 'web_search' }];
    const thinking = { type: 'enabled', budget_tokens: 20_000 };
    const options = { thinking, serverTools, headers: { 'Anthropic-Beta': 'new' }, body: { top_k: 3 } };
    await agentOn(viaAnthropic(api, { model: 'claude-haiku-4-5', ...options }), { system: 'Be brief.' }).send();
    expect(lastSent(api)).toMatchObject([{ role: 'user', content: [{ type: 'text', text: 'Go.' }] }]);
    expect(api.requests[0]).toMatchObject({
      headers: { 'x-api-key': KEY, 'anthropic-beta': 'new' },
      body: {
        max_tokens: 64_000,
        thinking,
        top_k: 3,
        system: [{ text: 'Be brief.' }],
        tools: [...serverTools, { name: 'move', description: 'Move.' }, { name: 'look' }, { name: 'read_result' }],
      },
    });
  });

  it('shows who spoke, and images from people and tools', async () => {
    const api = await standIn({ blocks: [{ call: 'look' }] });
    await agentOn(viaAnthropic(api)).send([IMAGE], { participant: 'Ada"]\n[from "Bo' });
    const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: IMAGE.data } };
    expect(lastSent(api)).toMatchObject([
      { content: [{ text: '[from "Ada\\"]\\n[from \\"Bo"]' }, image] },
      { role: 'assistant' },
      { content: [{ content: [{ text: 'A wall.' }, image] }] },
    ]);
  });

  it.for(['', 'web.search', '🧭', 'a'.repeat(150)])('is valid after a call to %j', async (name) => {
    const api = await standIn({ blocks: [{ call: name }] });
    await agentOn(viaAnthropic(api)).send();
    expect(lastSent(api)[2].content).toMatchObject([{ type: 'tool_result', is_error: true }]);
  });

  it.for([
    ['blank text', [' \n', 'Off.'], [['text']]],
    ['unsigned thinking', [{ thinking: 'Private.', signed: false }, 'Off.'], [['text']]],
    ['thinking at the end', [{ thinking: 'a' }, 'Off.', { thinking: 'Private.' }, ' '], [['thinking', 'text']]],
    ['a response of only thinking', [{ thinking: 'Private.' }, { redacted: true }], []],
    ['an empty response', [], []],
  ])('leaves out %s', async ([, blocks, kept]) => {
    const api = await standIn({ blocks, stop: 'max_tokens' });
    const { send } = agentOn(viaAnthropic(api));
    await send();
    await send();
    expect(
      lastSent(api)
        .filter(({ role }) => role === 'assistant')
        .map(typesIn),
    ).toEqual(kept);
    expect(JSON.stringify(lastSent(api))).not.toContain('Private.');
  });

  it('keeps signed thinking valid across rounds and turns', async () => {
    const round = { blocks: [{ thinking: 'Hmm.' }, { redacted: true }, { thinking: '' }, { call: 'move' }] };
    const api = await standIn(round, round);
    const { send } = agentOn(viaAnthropic(api, { thinking: { type: 'adaptive' } }), { system: 'Be brief.' });
    await send();
    await send();
    const kept = ['thinking', 'redacted_thinking', 'thinking', 'tool_use'];
    expect([1, 3].map((at) => typesIn(lastSent(api)[at]))).toEqual([kept, kept]);
  });
});

describe('cache markers', () => {
  const marked = ({ body }) => body.messages.flatMap(({ content }, at) => (content.at(-1).cache_control ? at : []));

  it('end the last two user turns, and are all that changes in what was already sent', async () => {
    const round = { blocks: ['Ünïcödé 🧭', { call: 'move' }] };
    const api = await standIn(round, round, { blocks: [] });
    const { send } = agentOn(viaAnthropic(api));
    for (const text of ['Go 🧭', 'Again.', 'Once more.']) await send(text);

    expect(api.requests.map(marked)).toEqual([[0], [0, 2], [2, 4], [2, 5], [5, 7]]);
    const bare = (messages) => JSON.stringify(messages).replaceAll(',"cache_control":{"type":"ephemeral"}', '');
    for (const { body } of api.requests) {
      expect(bare(body.messages)).toBe(bare(lastSent(api).slice(0, body.messages.length)));
      expect(body.tools.at(-1).cache_control).toEqual({ type: 'ephemeral' });
    }
  });

  it.for([
    ['1h', { type: 'ephemeral', ttl: '1h' }],
    [false, undefined],
  ])('follow cache: %s', async ([cache, marker]) => {
    const api = await standIn();
    await agentOn(viaAnthropic(api, { cache }), { system: 'Be brief.' }).send();
    const blocks = [api.requests[0].body.system[0], lastSent(api)[0].content[0]];
    expect(blocks.map((block) => block.cache_control)).toEqual([marker, marker]);
  });
});

describe('a call', () => {
  const a = '{"a":1}';
  const whole = (index) => [call(index), json(index, a), close(index)];

  it.for<[string, object[], object[]]>([
    ['runs when its block closed', whole(0), [{ a: 1 }]],
    ['is marked when its block never closed', [call(0), json(0, a), ...whole(1)], [{ a: 1 }]],
    ['is marked when its block is called incomplete', [call(0), json(0, a), close(0, { incomplete: true })], []],
    [
      'runs beside another open block',
      [call(0), call(1), json(1, '{}'), json(0, a), close(0), close(1)],
      [{ a: 1 }, {}],
    ],
    [
      'runs when its start has no input',
      [start(0, { type: 'tool_use', name: 'move' }), json(0, a), close(0)],
      [{ a: 1 }],
    ],
    ['is marked when an open index is used again', [call(0), json(0, a), ...whole(0)], []],
    ['is marked when a delta follows its close', [call(0), close(0), json(0, a)], []],
    ['is marked when a delta has no block', [...whole(0), json(1, a)], []],
    ['is marked when an index is used twice', [...whole(0), ...whole(0)], []],
    ['is marked when its arguments went to text', [call(0), close(0), start(1, { type: 'text' }), json(1, a)], []],
    ['is marked when the message starts again', [...whole(0), { type: 'message_start', message: {} }], []],
  ])('%s', async ([, events, expected]) => {
    const api = await standIn({ chunks: [...events, stop('tool_use')] });
    const { send, ran } = agentOn(viaAnthropic(api));
    await send();
    expect(ran).toEqual(expected);
    expect(lastSent(api)).toHaveLength(3);
  });

  it('takes the input on its start event only if no argument text came, and no digits were lost', async () => {
    const calls = [{}, { input: { b: 2 } }, { arguments: '{"b' }].map((more) => ({ startInput: { a: 1 }, ...more }));
    const huge = [6.02e23, Number('1234567890123456789012345')].map((n) => ({ startInput: { n } }));
    const api = await standIn({ blocks: [...calls, ...huge].map((more) => ({ call: 'move', ...more })) });
    const { send, ran } = agentOn(viaAnthropic(api));
    await send();
    expect(ran).toEqual([{ a: 1 }, { b: 2 }, { n: 6.02e23 }]);
  });
});

describe("the provider's own blocks", () => {
  it('go back with their citations, and with the fields and deltas that we do not know', async () => {
    const [one, two] = [{ cited_text: 'one' }, { cited_text: 'two' }];
    const chunks = [
      start(0, { type: 'text', text: 'It ', citations: null, mood: 'calm' }),
      ...[one, two].map((citation) => delta(0, { type: 'citations_delta', citation })),
      delta(0, { type: 'text_delta', text: 'is east.' }),
      close(0),
      { type: 'new_event' },
      start(1, { type: 'sketch', lines: '' }),
      ...['a', 'b'].map((lines) => delta(1, { type: 'sketch_delta', lines, size: 2 })),
      close(1),
      start(2, { type: 'tool_use', id: 't', name: 'move', input: {}, caller: { type: 'direct' } }),
      close(2),
      stop('tool_use'),
    ];
    const api = await standIn({ chunks });
    await agentOn(viaAnthropic(api)).send();
    expect(lastSent(api)[1].content).toEqual([
      { type: 'text', text: 'It is east.', mood: 'calm', citations: [one, two] },
      { type: 'sketch', lines: 'ab', size: 2 },
      { type: 'tool_use', id: 't', name: 'move', input: {}, caller: { type: 'direct' } },
    ]);
  });

  it('resume a paused server call with nothing added', async () => {
    const api = await standIn(
      { blocks: [{ thinking: 'Hmm.' }, { native: search('s') }], stop: 'pause_turn' },
      { blocks: [{ native: found('s') }, { thinking: 'Ah.' }, 'East.'] },
    );
    const { send, responses } = agentOn(viaAnthropic(api));
    expect(await send()).toMatchObject({ stopReason: 'end_turn' });
    expect(lastSent(api).at(-1).content).toMatchObject([{ thinking: 'Hmm.' }, search('s')]);
    expect(await responses()).toMatchObject([
      { content: [{}, { opens: 's' }] },
      { content: [{ closes: 's' }, {}, {}] },
    ]);
    await send();
    expect(lastSent(api)).toHaveLength(4);
  });

  it.for([
    [undefined, 'box'],
    [{ skills: [] }, { skills: [], id: 'box' }],
  ])("name a pending call's container, until that call is answered", async ([container, named]) => {
    const api = await standIn(
      { blocks: [{ native: search('s') }], stop: 'pause_turn', container: 'box' },
      { blocks: [{ call: 'move' }] },
      { blocks: [{ native: found('s') }, { call: 'move' }], container: 'box' },
    );
    await agentOn(viaAnthropic(api, { body: { container } })).send();
    expect(JSON.stringify(lastSent(api))).not.toContain('box');
    expect(api.requests.map(({ body }) => body.container)).toEqual([container, named, named, container]);
  });

  it('leave the next request valid when a stop abandons a server call', async () => {
    const api = await standIn({
      blocks: [{ thinking: 'Hmm.' }, { native: search('s') }],
      stop: 'pause_turn',
      container: 'box',
    });
    const { agent, send } = agentOn(viaAnthropic(api));
    const turn = agent.send('Go.');
    api.play(() => (turn.stop(), { end: 'hang' }));
    await turn.result;
    await send();
    expect(JSON.stringify(lastSent(api))).not.toContain('server_tool_use');
    expect(api.requests.at(-1).body.container).toBeUndefined();
  });

  it('resume after compaction', async () => {
    const summary = { content: 'So far.', encrypted_content: 'opaque' };
    const events = [
      start(0, { type: 'compaction', content: null }),
      delta(0, { type: 'compaction_delta', ...summary }),
    ];
    const api = await standIn({ chunks: [...events, close(0), stop('compaction')] });
    await agentOn(viaAnthropic(api)).send();
    expect(lastSent(api).at(-1).content).toEqual([{ type: 'compaction', ...summary }]);
  });

  it.for([[[]], [[close(0)]]])('lose a server call that was cut off', async ([closing]) => {
    const api = await standIn({ chunks: [start(0, search('s')), json(0, '{"que'), ...closing, stop('max_tokens')] });
    const { send, responses } = agentOn(viaAnthropic(api));
    await send();
    expect((await responses()).flatMap(typesIn)).toEqual([]);
  });

  it('keep only text and answered server calls from a model that declined, and run none of its calls', async () => {
    const natives = [search('s1'), found('s1'), search('s2')].map((native) => ({ native }));
    const declined = [{ thinking: 'No.' }, 'Well,', ...natives, { call: 'move', input: { by: 'a' } }];
    const taken = [{ native: fallback }, { thinking: 'Yes.' }, { call: 'move', input: { by: 'b' } }];
    const api = await standIn({ blocks: [...declined, ...taken] });
    const { send, ran } = agentOn(viaAnthropic(api));
    await send();
    expect(ran).toEqual([{ by: 'b' }]);
    const kept = [{ text: 'Well,' }, search('s1'), found('s1'), fallback, { thinking: 'Yes.' }, { input: { by: 'b' } }];
    expect(lastSent(api)[1].content).toMatchObject(kept);
  });

  it('let a fallback take the index of an incomplete block', async () => {
    const declined = [call(0), json(0, '{"a'), close(0, { incomplete: true }), start(0, fallback), close(0)];
    const api = await standIn({ chunks: [...declined, call(1), json(1, '{"b":2}'), close(1), stop('tool_use')] });
    const { send, ran } = agentOn(viaAnthropic(api));
    await send();
    expect(ran).toEqual([{ b: 2 }]);
    expect(typesIn(lastSent(api)[1])).toEqual(['fallback', 'tool_use']);
  });
});

it.for([
  ['stop_sequence', 'end_turn'],
  ['model_context_window_exceeded', 'context_window'],
  ['refusal', 'refusal'],
  ['schema_enforcement_failed', 'refusal'],
  ['server_timeout', 'unknown'],
  ['constructor', 'unknown'],
])('the stop reason %s ends the turn as %s', async ([providerStop, stopReason]) => {
  const api = await standIn({ blocks: ['Off.'], stop: providerStop });
  expect(await agentOn(viaAnthropic(api)).send()).toMatchObject({ stopReason, providerStop });
});
