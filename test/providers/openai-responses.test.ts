import { memoryStore, toolResult, tool } from 'turnwright';
import { withXmlTools } from 'turnwright/xml';
import { describe, expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { block, invoke } from '../xml/script.ts';
import { agentOn, IMAGE, lastSent, rerouted, viaOpenAI, viaResponses } from './setup.ts';

const MOVE = { call: 'move', input: { to: 'east' } };
const typesOf = (items) => items.map(({ type, role }) => role ?? type).join(' ');

describe('a request', () => {
  it("goes to Responses by default only at OpenAI's own URL", async () => {
    const api = await standIn();
    const urls = [];
    for (const [baseURL, chosen] of [[], [undefined, 'chat'], ['https://models.test/v1']]) {
      await agentOn(viaOpenAI(api, { api: chosen, ...rerouted(api, baseURL, urls) })).send();
    }
    expect(urls).toEqual([
      'https://api.openai.com/v1/responses',
      'https://api.openai.com/v1/chat/completions',
      'https://models.test/v1/chat/completions',
    ]);
  });

  it('asks the server to store nothing, and to leave schemas as they are', async () => {
    const api = await standIn();
    const body = { reasoning: { effort: 'low' }, include: ['message.output_text.logprobs'] };
    await agentOn(viaResponses(api, { maxTokens: 100, body }), { system: 'Be brief.' }).send();
    expect(api.requests[0].body).toMatchObject({
      store: false,
      include: ['reasoning.encrypted_content', 'message.output_text.logprobs'],
      instructions: 'Be brief.',
      max_output_tokens: 100,
      reasoning: { effort: 'low' },
      tools: ['move', 'look', 'read_result'].map((name) => ({ type: 'function', name, strict: false })),
      input: [{ role: 'user', content: 'Go.' }],
    });
  });

  it("holds a result's images inside it at OpenAI, and after it elsewhere", async () => {
    const api = await standIn();
    const tools = { look: tool({ description: 'Look.', run: () => toolResult([IMAGE], { isError: true }) }) };
    const image = { type: 'input_image', image_url: `data:image/png;base64,${IMAGE.data}` };
    async function afterTheCall(options) {
      api.play({ blocks: [{ call: 'look' }] });
      await agentOn(viaResponses(api, options), { tools }).send();
      return lastSent(api).slice(2);
    }
    expect(await afterTheCall(rerouted(api))).toMatchObject([{ output: [{ text: '[error]' }, image] }]);
    expect(await afterTheCall({})).toMatchObject([
      { output: '[error] [its images follow]' },
      { role: 'user', content: [{ type: 'input_text' }, image] },
    ]);
  });

  it('is valid whatever ids and names came', async () => {
    const api = await standIn({ blocks: [{ ...MOVE, id: 'a'.repeat(65) }, { call: `no.${'a'.repeat(80)}` }] });
    await agentOn(viaResponses(api)).send();
    expect(lastSent(api)).toHaveLength(5);
  });
});

describe('reasoning', () => {
  const blocks = [{ thinking: 'One.' }, { text: 'Off.', phase: 'commentary' }, { redacted: true }, MOVE];

  it('goes back whole and in order, and each message with its phase', async () => {
    const api = await standIn({ blocks }, { blocks: [{ text: 'There.', phase: 'final_answer' }] });
    const { send } = agentOn(viaResponses(api));
    expect(await send()).toMatchObject({ speech: 'There.' });
    await send();
    const id = expect.any(String);
    expect(lastSent(api).slice(1, -1)).toMatchObject([
      { type: 'reasoning', id, summary: [{ text: 'One.' }], encrypted_content: expect.any(String) },
      { type: 'message', id, phase: 'commentary', content: [{ text: 'Off.' }] },
      { type: 'reasoning', id, summary: [], encrypted_content: expect.any(String) },
      { type: 'function_call', id, arguments: '{"to":"east"}' },
      { type: 'function_call_output', output: 'moved 1' },
      { type: 'message', phase: 'final_answer' },
    ]);
  });

  it.for<[string, object, object]>([
    ['another model', { model: 'gpt-6' }, {}],
    ['a new system prompt', {}, { system: 'New.' }],
  ])('is left out for %s, with the ids that depend on it', async ([, model, options]) => {
    const api = await standIn({ blocks });
    const store = memoryStore();
    const first = agentOn(viaResponses(api), { store });
    await first.send();
    await first.agent.close();
    await agentOn(viaResponses(api, model), { store, ...options }).send();
    expect(typesOf(lastSent(api))).toBe('user assistant function_call function_call_output assistant user');
    expect(lastSent(api)[1].phase).toBe('commentary');
  });

  it.for<[string, object[], string]>([
    ['that nothing follows', [{ thinking: 'Hm.' }], 'user'],
    ['that only blank text follows', [{ thinking: 'Hm.' }, { text: ' ' }], 'user'],
    ['that never ended', [{ thinking: 'Hm.', open: true }, { text: 'Off.' }], 'user assistant user'],
    ['with nothing encrypted', [{ thinking: 'Hm.', signed: false }, { text: 'Off.' }], 'user assistant user'],
    [
      'before a call that was cut',
      [{ thinking: 'Hm.' }, { call: 'move', arguments: '{"t', open: true }],
      'user reasoning function_call function_call_output user',
    ],
  ])('%s leaves the next request valid', async ([, cut, sent]) => {
    const api = await standIn({ blocks: cut, stop: 'max_tokens' });
    const { send } = agentOn(viaResponses(api));
    await send();
    await send();
    expect(typesOf(lastSent(api))).toBe(sent);
  });

  it('goes back in XML mode too, where a limit after the closer cuts nothing', async () => {
    const text = `${block(invoke('move', { to: 'east' }))} and on and on`;
    const api = await standIn({ blocks: [{ thinking: 'Hm.' }, text], stop: 'max_tokens', usage: { outputTokens: 50 } });
    const { send, ran } = agentOn(withXmlTools(viaResponses(api, { maxTokens: 50 })));
    await send();
    expect(ran).toEqual([{ to: 'east' }]);
    expect(typesOf(lastSent(api))).toBe('user reasoning assistant user');
  });
});

describe('a stream', () => {
  const [a, b] = ['{"a":1}', '{"b":2}'];
  const _ = undefined;
  const call = (id, text = '', more = {}) => ({
    type: 'function_call',
    call_id: id,
    name: 'move',
    arguments: text,
    ...more,
  });
  const added = (item, index?) => ({ type: 'response.output_item.added', output_index: index, item });
  const done = (item, index?) => ({ type: 'response.output_item.done', output_index: index, item });
  const delta = (id, text, index?, kind = 'function_call_arguments') => ({
    type: `response.${kind}.delta`,
    item_id: id,
    output_index: index,
    delta: text,
  });
  const completed = (response = {}) => ({ type: 'response.completed', response });
  const whole = [added(call('x')), delta('x', a), done(call('x', a))];

  async function play(chunks) {
    const api = await standIn({ chunks });
    const host = agentOn(viaResponses(api, { maxTokens: 50 }));
    return { ...host, api, result: await host.send() };
  }

  it.for<[string, object[]]>([
    [
      'open at the same time, with no index',
      [added(call('x')), added(call('y')), delta('y', b), delta('x', a), done(call('x', a)), done(call('y', b))],
    ],
    [
      'that share an index with each other and with an open message',
      [
        added({ type: 'message', id: 'm' }, 0),
        added(call('x'), 0),
        delta('x', a, 0),
        done(call('x', a), 0),
        added(call('y'), 0),
        delta('y', b, 0),
        done(call('y', b), 0),
      ],
    ],
    [
      'whose item ids change with every event',
      [
        added(call('x', '', { id: '1' }), 0),
        added(call('y', '', { id: '2' }), 1),
        delta('3', a, 0),
        delta('4', b, 1),
        done(call('x', a, { id: '5' }), 0),
        done(call('y', b, { id: '6' }), 1),
      ],
    ],
    ['that share a call id', [...whole, added(call('x')), delta('x', b), done(call('x', b))]],
    ['that come only when done', [done(call('x', a), 0), done(call('y', b), 0)]],
    ['that are done twice', [...whole, done(call('x', a)), done(call('y', b))]],
  ])('runs calls %s', async ([, chunks]) => {
    expect((await play([...chunks, completed()])).ran).toEqual([{ a: 1 }, { b: 2 }]);
  });

  it('runs calls that come only with the whole response', async () => {
    expect((await play([completed({ output: [call('x', a)] })])).ran).toEqual([{ a: 1 }]);
  });

  it.for<[string, object[]]>([
    ['that never closed', [added(call('x')), delta('x', a)]],
    ['that is incomplete', [added(call('x')), done(call('x', '', { status: 'incomplete' }))]],
    ['whose arguments the server changed', [added(call('x')), delta('x', a), done(call('x', b))]],
    ['whose arguments the server finished', [added(call('x')), delta('x', '{"a":1'), done(call('x', a))]],
    ['with arguments after it closed', [added(call('x')), done(call('x')), delta('x', a)]],
    ['beside arguments that belong to none', [...whole, delta('z', b)]],
  ])('marks a call %s', async ([, chunks]) => {
    const { ran, api } = await play([...chunks, completed()]);
    expect(ran).toEqual([]);
    expect(lastSent(api).at(-1).output).toMatch(/Nothing was done/);
  });

  it.for<[string, unknown[]]>([
    ['max_tokens', [completed({ usage: { input_tokens: 1, output_tokens: 50 } })]],
    ['max_tokens', [completed({ status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } })]],
    ['unknown', [{ type: 'response.incomplete', response: {} }]],
    ['unknown', [completed({ status: 'cancelled' })]],
    ['refusal', [delta('m', 'No.', _, 'refusal'), completed()]],
    ['refusal', [done({ type: 'message', content: [{ type: 'refusal', refusal: 'No.' }] }), completed()]],
    ['error', [{ type: 'error', code: 'server_error', message: 'Gone.' }, completed()]],
    ['error', [{ type: 'response.failed', response: {} }]],
    ['error', ['[DONE]']],
  ])('runs nothing in a turn that ends as %s (%#)', async ([stopReason, ending]) => {
    expect(await play([...whole, ...ending])).toMatchObject({ ran: [], result: { stopReason } });
  });

  it("gives a failed response's cause, and counts its tokens", async () => {
    const response = {
      error: { code: 'server_error', message: 'Gone.' },
      usage: { input_tokens: 7, output_tokens: 3 },
    };
    const { result } = await play([{ type: 'response.failed', response }]);
    expect(result).toMatchObject({ usage: { inputTokens: 7 }, error: { message: expect.stringContaining('Gone.') } });
  });

  it('keeps cached tokens apart, and two messages apart', async () => {
    const usage = { inputTokens: 3, outputTokens: 5, cacheReadTokens: 7, cacheWriteTokens: 11 };
    const api = await standIn({ blocks: ['One.', 'Two.'], usage });
    expect(await agentOn(viaResponses(api)).send()).toMatchObject({ usage, speech: 'One.\n\nTwo.' });
  });

  it('sends back items and fields that it has no name for, and reasoning in plain text', async () => {
    const compaction = { type: 'compaction', id: 'cmp_1', encrypted_content: 'opaque' };
    const content = [{ type: 'reasoning_text', text: 'Hm.' }];
    const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], content };
    const moving = call('x', a, { id: 'fc_1', namespace: 'robot' });
    const chunks = [done(compaction), done({ ...reasoning, encrypted_content: '' }), done(moving), completed()];
    const { api, responses } = await play(chunks);
    expect((await responses())[0].content[1]).toMatchObject({ thinking: 'Hm.' });
    expect(api.requests[1].body.input.slice(1, 4)).toEqual([compaction, reasoning, moving]);
  });
});
