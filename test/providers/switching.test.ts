import { memoryStore } from 'turnwright';
import { expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, IMAGE, lastSent, viaAnthropic, viaOpenAI } from './setup.ts';

const claude = (api) => viaAnthropic(api);
const gpt = (api) => viaOpenAI(api, { model: 'gpt-5.4' });

const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: {} };
const found = { type: 'web_search_tool_result', tool_use_id: 's', content: [] };

it.for<[string, Function, Function, object[]]>([
  ['Anthropic', claude, gpt, [{ thinking: 'Private.' }, { redacted: true }, { native: search }, { native: found }]],
  ['OpenAI', viaOpenAI, claude, [{ thinking: 'Private.' }]],
])('a conversation begun with %s continues with the other, and then back', async ([, first, second, own]) => {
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
