import { memoryStore } from 'turnwright';
import { describe, expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, IMAGE, lastSent, viaOpenAI } from './setup.ts';

const chunk = (delta, reason = null) => ({ choices: [{ index: 0, delta, finish_reason: reason }] });
const finish = (reason = 'tool_calls') => chunk({}, reason);
const piece = (index, id, name, text) => ({ index, id, function: { name, arguments: text } });
const calls = (...pieces) => chunk({ tool_calls: pieces });
const one = (...fields) => calls(piece(...fields));
const _ = undefined;

describe('calls', () => {
  const [a, b] = ['{"a":1}', '{"b":2}'];
  const both = [{ a: 1 }, { b: 2 }];

  async function ranAfter(chunks) {
    const api = await standIn({ chunks });
    const { send, ran } = agentOn(viaOpenAI(api));
    await send();
    expect(lastSent(api).at(-1).role).toBe('tool');
    return ran;
  }

  it.for<[string, object[], object[]]>([
    ['interleaved by index', [one(0, 'x', 'move'), one(1, 'y', 'move'), one(1, _, _, b), one(0, _, _, a)], both],
    ['interleaved by id', [one(_, 'x', 'move'), one(_, 'y', 'move'), one(_, 'x', _, a), one(_, 'y', _, b)], both],
    ['all at index 0', [one(0, 'x', 'move', a), one(0, 'y', 'move', ''), one(0, _, _, b)], both],
    ['with no index', [one(null, 'x', 'move', '{"a"'), one(_, _, _, ':1}'), one(_, 'y', 'move', b)], both],
    ['with no id', [one(1, _, 'move', a), one(2, '', 'move', b)], both],
    ['with neither, in one chunk', [calls(piece(_, '', 'move', a), piece(_, '', 'move', b))], both],
    ['with neither, under two names', [one(_, _, 'fly', '{}'), one(_, _, 'move', a)], [{ a: 1 }]],
    ['that share an id', [one(0, 'x', 'move'), one(1, 'x', 'move'), one(0, 'x', _, a), one(1, 'x', _, b)], both],
    ['that repeat id and name', [one(0, 'x', 'move', '{"a"'), one(0, 'x', 'move', ':1}')], [{ a: 1 }]],
    ['with a name in pieces', [one(0, 'x', 'mo'), one(0, _, 've'), one(0, null, null, a)], [{ a: 1 }]],
    ['with the name last', [one(0, _, _, a), one(0, 'x', 'move')], [{ a: 1 }]],
    ['with a fresh id on each piece', [one(0, 'x', 'move', '{"a"'), one(0, 'y', '', ':1}')], [{ a: 1 }]],
    ['with an object for arguments', [one(0, 'x', 'move', { a: 1 })], [{ a: 1 }]],
    ['with an empty piece at a new index', [one(0, 'x', 'move', a), one(1, '', '', '')], [{ a: 1 }]],
    ['each with a finish reason', [one(0, 'x', 'move', a), finish(), one(1, 'y', 'move', b)], both],
    ['as function_call', [chunk({ tool_calls: [], function_call: { name: 'move', arguments: a } })], [{ a: 1 }]],
  ])('%s run', async ([, chunks, expected]) => {
    expect(await ranAfter([...chunks, finish()])).toEqual(expected);
  });

  it.for<[string, object[]]>([
    ['whose arguments come twice', [one(0, 'x', 'move', a), one(0, 'x', 'move', a)]],
    ['that may be one call sent twice', [one(_, _, 'move', a), one(_, _, 'move', a)]],
    ['whose arguments could be either’s', [one(_, 'x', 'move'), one(_, 'y', 'look'), one(_, _, _, '{}')]],
    ['beside arguments that belong to none', [one(0, 'x', 'move', ''), one(1, _, _, a)]],
    ['that may be pieces of one', ['{"a":', b, '}'].map((text, at) => one(0, `x${at}`, 'move', text))],
    ['whose parsed arguments lost digits', [one(0, 'x', 'move', { n: Number('1234567890123456789012345') })]],
  ])('%s are marked', async ([, chunks]) => {
    expect(await ranAfter([...chunks, finish()])).toEqual([]);
  });

  it('run after `stop`, but not if arguments follow it', async () => {
    expect(await ranAfter([one(0, 'x', 'move', a), finish('stop')])).toEqual([{ a: 1 }]);
    expect(await ranAfter([one(0, 'x', 'move'), finish('stop'), one(0, _, _, a)])).toEqual([]);
  });

  it.for<[string, unknown[]]>([
    ['max_tokens', [finish(), { choices: [], usage: { prompt_tokens: 1, completion_tokens: 50 } }]],
    ['max_tokens', [finish('length'), finish('stop')]],
    ['context_window', [finish('model_length')]],
    ['refusal', [chunk({ refusal: 'No.' }), finish('stop')]],
    ['unknown', [finish('pause_turn')]],
    ['error', [finish('abort')]],
    ['error', [finish(''), '[DONE]']],
    ['error', [{ choices: [{ delta: {}, finish_reason: 'stop', error: { code: 502, message: 'Gone.' } }] }]],
  ])('never run in a turn that ends as %s', async ([stopReason, ending]) => {
    const api = await standIn({ chunks: [one(0, 'x', 'move', ''), ...ending] });
    const { send, ran } = agentOn(viaOpenAI(api, { maxTokens: 50 }));
    expect(await send()).toMatchObject({ stopReason });
    expect(ran).toEqual([]);
  });
});

describe('reasoning', () => {
  const inParts = [{ type: 'thinking', thinking: [{ type: 'text', text: 'Hmm.' }] }];

  it.for([
    [
      { reasoning_content: 'Hmm.', reasoning: 'Hmm.' },
      { content: 'Off.', reasoning_content: 'Hmm.' },
    ],
    [{ reasoning: 'Hmm.' }, { content: 'Off.', reasoning: 'Hmm.' }],
    [{ content: '\n<think>Hmm.</think>' }, { content: '<think>Hmm.</think>Off.' }],
    [{ content: '<thought>Hmm.</thought>' }, { content: '<thought>Hmm.</thought>Off.' }],
    [{ content: 'Hmm.</think>' }, { content: '<think>Hmm.</think>Off.' }],
    [{ content: inParts }, { content: 'Off.' }],
  ])('in %j is thinking, and goes back only to its own server', async ([delta, replayed]) => {
    const api = await standIn({ chunks: [chunk(delta), chunk({ content: 'Off.' }, 'stop')] });
    const store = memoryStore();
    const { send, responses, agent } = agentOn(viaOpenAI(api), { store });
    await send();
    await send();
    expect((await responses())[0].content).toMatchObject([{ thinking: 'Hmm.' }, { text: 'Off.' }]);
    expect(lastSent(api)[1]).toEqual({ role: 'assistant', ...replayed });

    await agent.close();
    const other = await standIn();
    await agentOn(viaOpenAI(other), { store }).send();
    expect(lastSent(other)[1]).toEqual({ role: 'assistant', content: 'Off.' });
  });

  it('that is opaque goes back whole, and only to its own model', async () => {
    const detail = (more) => chunk({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...more }] });
    const sealed = { type: 'reasoning.encrypted', index: 0, data: 'opaque' };
    const signed = { ...piece(0, 'x', 'move', '{}'), extra_content: { signature: 's' } };
    const details = [detail({ text: 'Hm' }), detail({ text: 'm.' }), detail({ signature: 'sig' })];
    const api = await standIn({
      chunks: [...details, chunk({ reasoning_details: [sealed] }), calls(signed), finish()],
    });
    const store = memoryStore();
    const { send, agent } = agentOn(viaOpenAI(api), { store });
    await send();
    expect(lastSent(api)[1]).toMatchObject({
      reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'Hmm.', signature: 'sig' }, sealed],
      tool_calls: [{ extra_content: { signature: 's' } }],
    });

    await agent.close();
    await agentOn(viaOpenAI(api, { model: 'other' }), { store }).send();
    expect(JSON.stringify(lastSent(api))).not.toMatch(/reasoning_details|extra_content/);
  });
});

describe('a request', () => {
  it.for(['gpt-5.4', 'mistral-large', 'deepseek-v4'])('to %s is valid whatever ids and names came', async (model) => {
    const blocks = ['c00000001', 'a'.repeat(41), 'c00000002', 'x'].map((id) => ({ call: 'move', id }));
    const api = await standIn({ blocks: [...blocks, { call: `no.${'a'.repeat(80)}` }] });
    const { send, responses } = agentOn(viaOpenAI(api, { model, maxTokens: 100 }));
    await send();
    const first = lastSent(api);
    await send();
    expect(lastSent(api).slice(0, 7)).toEqual(first);
    expect((await responses())[0].content[1].id).toBe('a'.repeat(41));
  });

  it.for([
    ['gpt-5.4', 'max_completion_tokens'],
    ['o3', 'max_completion_tokens'],
    ['gpt-oss', 'max_tokens'],
  ])('to %s names its limit %s', async ([model, field]) => {
    const api = await standIn();
    await agentOn(viaOpenAI(api, { model, maxTokens: 100 })).send();
    expect(Object.entries(api.requests[0].body).filter(([name]) => name.startsWith('max_'))).toEqual([[field, 100]]);
  });

  it('can lose stream_options, and has no empty list of tools', async () => {
    const api = await standIn();
    await agentOn(viaOpenAI(api, { body: { stream_options: undefined, seed: 1 } }), { tools: {} }).send();
    expect(Object.keys(api.requests[0].body)).toEqual(['model', 'stream', 'seed', 'messages']);
  });

  it('flags errors in text, and sends images after all the results', async () => {
    const api = await standIn({ blocks: [{ call: 'look', id: 'x' }, { call: 'fly' }] });
    await agentOn(viaOpenAI(api), { system: 'Be brief.' }).send('Go.', { participant: 'Ada' });
    const image = { type: 'image_url', image_url: { url: `data:image/png;base64,${IMAGE.data}` } };
    expect(lastSent(api)).toMatchObject([
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: '[from "Ada"]\nGo.' },
      { role: 'assistant', content: null },
      { role: 'tool', content: 'A wall. [its images follow]' },
      { role: 'tool', content: expect.stringMatching(/^\[error\] Nothing was done: fly/) },
      { role: 'user', content: [{ text: '[images returned by the call x]' }, image] },
    ]);
  });

  it("never puts a user's message straight after results, for Mistral's models", async () => {
    const api = await standIn({ blocks: [{ call: 'look' }] }, { blocks: [{ call: 'move' }], stop: 'max_tokens' });
    const { send } = agentOn(viaOpenAI(api, { model: 'mistral-large' }));
    await send();
    await send();
    expect(
      lastSent(api)
        .map(({ role }) => role)
        .join(' '),
    ).toBe(`${'user assistant tool assistant '.repeat(2)}user`);
  });

  it('joins user text that no answer came between', async () => {
    const api = await standIn({ blocks: [' '] }, { blocks: [{ thinking: 'Hmm.' }] });
    const { send } = agentOn(viaOpenAI(api));
    for (const text of ['One "🧭"', 'Two\\', '"}']) await send(text);
    expect(lastSent(api)).toEqual([{ role: 'user', content: 'One "🧭"\n\nTwo\\\n\n"}' }]);
  });
});
