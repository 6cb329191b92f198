import { memoryStore } from 'turnwright';
import { expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, IMAGE, lastSent, viaAnthropic, viaOpenAI, viaResponses } from './setup.ts';

const claude = (api) => viaAnthropic(api);
const gpt = (api) => viaOpenAI(api, { model: 'gpt-5.4' });
const responses = (api) => viaResponses(api, { model: 'gpt-5.4' });

const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: {} };
const found = { type: 'web_search_tool_result', tool_use_id: 's', content: [] };

it.for<[string, Function, Function, object[]]>([
  [
    'Anthropic to Chat Completions',
    claude,
    gpt,
    [{ thinking: 'Private.' }, { redacted: true }, { native: search }, { native: found }],
  ],
  ['Chat Completions to Anthropic', viaOpenAI, claude, [{ thinking: 'Private.' }]],
  ['Anthropic to Responses', claude, viaResponses, [{ thinking: 'Private.' }, { native: search }, { native: found }]],
  ['Responses to Anthropic', viaResponses, claude, [{ thinking: 'Private.' }, { redacted: true }]],
  ['Responses to Chat Completions', responses, gpt, [{ thinking: 'Private.' }, { redacted: true }]],
  [
    'Chat Completions to Responses',
    viaOpenAI,
    (api) => viaOpenAI(api, { api: 'responses' }),
    [{ thinking: 'Private.' }],
  ],
])('a conversation goes from %s, and then back', async ([, first, second, own]) => {
  const calls = [
    { call: 'move', input: { to: 'east' }, id: 'functions.move:0' },
    { call: 'look', id: 'a'.repeat(60) },
    { call: 'no.such', arguments: '{"cut' },
  ];
  const api = await standIn({ blocks: [...own, 'Off I go.', ...calls] }, { blocks: ['Arrived.'] });
  const store = memoryStore();
  async function turnWith(via) {
    const { agent, send } = agentOn(via(api), { store });
    expect(await send()).toMatchObject({ stopReason: 'end_turn' });
    await agent.close();
    return JSON.stringify(lastSent(api));
  }

  await turnWith(first);
  api.play({ blocks: [{ call: 'move', input: { to: 'west' } }] });
  const carried = await turnWith(second);
  for (const part of ['Off I go.', 'east', 'moved 1', IMAGE.data, 'Nothing was done', 'Arrived.']) {
    expect(carried).toContain(part);
  }
  expect(carried).not.toMatch(/Private|web_search|redacted/);

  const returned = await turnWith(first);
  expect(returned).toContain('Private.');
  expect(returned).toContain('west');
});

it('a history as version 0.1.0 stored it from Chat Completions goes on in both APIs', async () => {
  const api = await standIn();
  const server = new URL(api.url).host;
  const opaque = { reasoning_details: [{ type: 'reasoning.encrypted', data: 'sealed' }] };
  const blocks = [
    { type: 'thinking', thinking: 'Private.', extra: { server, form: 'tags', opaque } },
    { type: 'text', text: 'Off.' },
    { type: 'tool_use', id: 'a', name: 'move', arguments: '{}', whole: true, extra: { server, opaque: { mark: 1 } } },
  ];
  const session = {
    respond: async () => ({ stop: 'clean', providerStop: 'stop', blocks }),
    extend: () => true,
    close() {},
  };
  const store = memoryStore();
  async function turnWith(model, options = {}) {
    const { agent, send } = agentOn(model, { store, ...options });
    await send();
    await agent.close();
  }

  await turnWith({ provider: 'openai', id: 'local-model', open: () => session }, { limits: { rounds: 1 } });
  await turnWith(viaOpenAI(api, { api: 'responses' }));
  expect(JSON.stringify(lastSent(api))).toMatch(/Off\..*function_call.*moved 1/);
  expect(JSON.stringify(lastSent(api))).not.toMatch(/Private|sealed|mark/);
  await turnWith(viaOpenAI(api));
  expect(lastSent(api)[1]).toMatchObject({
    content: '<think>Private.</think>Off.',
    ...opaque,
    tool_calls: [{ mark: 1 }],
  });
});
