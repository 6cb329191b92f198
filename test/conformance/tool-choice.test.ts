import { tool } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { claudes, compatible } from '../ai-sdk/models.ts';
import { move, resultsOf, sent, setUp, viaAnthropic } from '../harness.ts';
import { viaOpenAI, viaResponses } from '../providers/setup.ts';
import { adapters, written } from './adapters.ts';

const CHOICES = [{ name: 'move' }, 'required', 'none', 'auto'];
const hooks = { beforeRequest: ({ round }) => ({ toolChoice: CHOICES[round] }) };
const look = tool({ description: 'Look.', run: () => 'A wall.' });
const saysChoice = ({ body }) => JSON.stringify(body).split('[tool-choice]').length - 1;
const threeMoves = [1, 2, 3].map((steps) => ({ blocks: [move(steps)] }));

describe.each(adapters)('toolChoice through $name', (adapter) => {
  test('reaches the model once, as a field or in words, and only a chosen call runs', async () => {
    const scripts = [{ blocks: [{ call: 'look', input: {} }, move(1)] }, ...threeMoves.slice(1)];
    const host = await setUp(
      scripts.map((script) => written(adapter, script)),
      { via: adapter.via, tools: { look }, hooks },
    );
    expect(await host.turn()).toMatchObject({ stopReason: 'end_turn' });
    const { requests } = host.api;
    expect(requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
    const isChoice = (field) => field !== undefined && field !== 'auto' && field.type !== 'auto';
    expect(requests.map((each) => saysChoice(each) + Number(isChoice(each.body.tool_choice)))).toEqual([1, 1, 1, 0]);
    expect(new Set(requests.map(({ body }) => JSON.stringify([body.tools, body.system, body.instructions]))).size).toBe(
      1,
    );
    expect(resultsOf(await host.agent.history()).map(({ refused }) => refused ?? false)).toEqual([
      true,
      false,
      false,
      true,
    ]);
  });
});

const NONE = { type: 'none' };
const ANTHROPIC = [{ type: 'tool', name: 'move' }, { type: 'any' }, NONE];
const CHAT = [{ type: 'function', function: { name: 'move' } }, 'required', 'none'];
const IN_WORDS = [undefined, undefined, NONE];
const haiku = { model: 'claude-haiku-4-5' };
const budget = { anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } };

test.each([
  ['Haiku', viaAnthropic, haiku, ANTHROPIC],
  [
    'Sonnet 5, thinking adaptively',
    viaAnthropic,
    { model: 'claude-sonnet-5', thinking: { type: 'adaptive' } },
    ANTHROPIC,
  ],
  ['Haiku with a budget', viaAnthropic, { ...haiku, thinking: { type: 'enabled', budget_tokens: 1024 } }, IN_WORDS],
  ['Sonnet 5.5', viaAnthropic, {}, IN_WORDS],
  ['Chat Completions', viaOpenAI, {}, CHAT],
  ['Sonnet 5.5 behind a router', viaOpenAI, { model: 'anthropic/claude-sonnet-5.5' }, [undefined, undefined, 'none']],
  ['Responses', viaResponses, {}, [{ type: 'function', name: 'move' }, 'required', 'none']],
  ["the AI SDK's Haiku", claudes[1].via, haiku, ANTHROPIC],
  ["the AI SDK's Haiku with a budget", claudes[0].via, { ...haiku, providerOptions: budget }, IN_WORDS],
  ["the AI SDK's Haiku, reasoning", claudes[1].via, { ...haiku, reasoning: 'low' }, IN_WORDS],
  ["the AI SDK's Chat Completions", compatible.via, {}, CHAT],
])('%s is sent the field that it takes', async (_, via, options, fields) => {
  const host = await setUp(threeMoves, { via: (api) => via(api, options), hooks });
  await host.turn();
  expect(host.api.requests.map(({ body, rejected }) => rejected ?? body.tool_choice).slice(0, 3)).toEqual(fields);
});

test.each([
  ['claude-sonnet-5', ['a', 'b', 'c']],
  // What it signed after a notice can't be sent without that notice.
  ['claude-sonnet-5-5', ['a', 'c']],
])('the signed thinking that %s is sent stays valid as the choice changes', async (model, kept) => {
  const scripts = ['a', 'b', 'c'].map((thinking) => ({ blocks: [{ thinking }, move()] }));
  const beforeRequest = ({ round }) => ({ toolChoice: round === 1 ? 'required' : 'auto' });
  const host = await setUp(scripts, { via: (api) => viaAnthropic(api, { model }), hooks: { beforeRequest } });
  await host.turn();
  expect(sent(await host.followUp(), 'thinking').map(({ thinking }) => thinking)).toEqual(kept);
});

test('a fallback is asked in its own way', async () => {
  const host = await setUp([{ status: 529 }]);
  const agent = host.another({
    model: viaAnthropic(host.api, haiku),
    fallbacks: [viaAnthropic(host.api)],
    retry: { retries: 0 },
    hooks,
  });
  await agent.send('Go.').result;
  expect(host.api.requests.map((each) => [each.body.tool_choice?.type, saysChoice(each)])).toEqual([
    ['tool', 0],
    [undefined, 1],
  ]);
});
