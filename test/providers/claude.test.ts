import { memoryStore } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { claudes, compatible } from '../ai-sdk/models.ts';
import { membraneModels } from '../membrane/factory.ts';
import { standIn } from '../stand-in/start.ts';
import { agentOn, KEY, lastSent, viaAnthropic } from './setup.ts';

const viaMembrane = (api, options) => membraneModels[0].model(api.url, options);

describe.for([viaAnthropic, viaMembrane])('the default output limit (%#)', (via) => {
  it.for([
    ['claude-sonnet-5-5', 64_000],
    ['claude-fable-5', 64_000],
    ['claude-haiku-4-5-20251001', 64_000],
    ['anthropic/claude-opus-4.6', 64_000],
    ['claude-opus-4-20250514', 16_384],
    ['claude-opus-4-1', 16_384],
    ['claude-3-7-sonnet-latest', 16_384],
    ['qwen3', 16_384],
  ])('for %s is %i', async ([model, limit]) => {
    const api = await standIn();
    await agentOn(via(api, { model })).send();
    expect(api.requests[0].body.max_tokens).toBe(limit);
  });
});

it.for([
  [{}, true],
  [{ eagerArguments: false }, undefined],
  [{ model: 'qwen3' }, undefined],
])('with %j, eager arguments are %s', async ([options, eager]) => {
  const api = await standIn();
  await agentOn(viaAnthropic(api, options)).send();
  expect(api.requests[0].body.tools[0].eager_input_streaming).toBe(eager);
});

it.for([viaAnthropic, claudes[0].via, viaMembrane])("a refusal's category is reported (%#)", async (via) => {
  const delta = { stop_reason: 'refusal', stop_details: { type: 'refusal', category: 'cyber' } };
  const usage = { input_tokens: 1, output_tokens: 1 };
  const chunks = [
    { type: 'message_start', message: { usage } },
    { type: 'message_delta', delta, usage },
    { type: 'message_stop' },
  ];
  const messages = [{ role: 'user', kind: 'input', content: [{ type: 'text', text: 'Go.' }] }];
  const session = via(await standIn({ chunks })).open({ name: 'agent', tools: [], messages });
  expect(await session.respond({ usage() {}, progress() {} })).toMatchObject({
    stop: 'refusal',
    refusalCategory: 'cyber',
  });
});

describe.for([viaAnthropic, claudes[0].via, viaMembrane])('published limits (%#)', (via) => {
  const limitsOf = (model) => via({ url: 'http://127.0.0.1' }, { model }).limits;
  const taking = (...keys) => ({
    name: 't',
    inputSchema: { properties: Object.fromEntries(keys.map((key) => [key, {}])) },
  });

  it("are Claude's, and no other model's", () => {
    const limits = limitsOf('claude-sonnet-5-5');
    expect([limits.imageSide(20), limits.imageSide(21)]).toEqual([8000, 2000]);
    expect([limits.images, limitsOf('claude-haiku-4-5').images]).toEqual([600, 100]);
    expect(limits.toolProblem(taking('a.b-c_D9', 'a'.repeat(64)))).toBeUndefined();
    for (const key of ['filter[name]', '$top', '', 'é', 'a'.repeat(65)])
      expect(limits.toolProblem(taking('fine', key))).toContain(JSON.stringify(key));
    for (const limit of ['imageSide', 'images', 'toolProblem']) expect(limitsOf('qwen3')[limit]).toBeUndefined();
  });
});

describe('a progress update', () => {
  const UPDATES = { thinking: { type: 'adaptive', display: 'updates' } };
  const round = (update) => ({ blocks: [{ thinking: '' }, { thinking: 'Going east.', ...update }, { call: 'move' }] });

  async function wordsOf(options, ...scripts) {
    const api = await standIn(...scripts, { blocks: ['There.'] });
    const turn = agentOn(viaAnthropic(api, options)).agent.send('Go.');
    const heard = { text: '', thinking: '', speech: '' };
    for (const type of Object.keys(heard)) turn.on(type, ({ text }) => (heard[type] += text));
    await turn.result;
    return { api, ...heard };
  }

  it.for([UPDATES, { thinking: { type: 'between_tools' } }])(
    'is published under %j, and goes back as the thinking that it was',
    async (options) => {
      const { api, ...heard } = await wordsOf(options, round({}));
      expect(heard).toMatchObject({ text: 'Going east.There.', speech: 'Going east.There.', thinking: '' });
      expect(lastSent(api)[1].content).toMatchObject([{ thinking: '' }, { thinking: 'Going east.' }, { name: 'move' }]);
    },
  );

  it.for([
    ['by default', {}, {}],
    ['among summaries', { thinking: { type: 'adaptive', display: 'summarized' } }, {}],
    ['from a model that is not Claude', { ...UPDATES, model: 'qwen3' }, {}],
    ['from a server that signs nothing', UPDATES, { signed: false }],
    ['in a block that never closed', UPDATES, { open: true, signed: true }],
    [
      'in place of unfinished work',
      UPDATES,
      { thinking: 'This part of the response was interrupted before it finished.' },
    ],
  ])('is not published %s', async ([, options, update]) => {
    expect(await wordsOf(options, round(update))).toMatchObject({ text: 'There.', speech: 'There.' });
  });

  it("asks for its beta beside the host's", async () => {
    const { api } = await wordsOf({ ...UPDATES, headers: { 'Anthropic-Beta': 'other' } });
    expect(api.requests[0].headers['anthropic-beta']).toBe('other,thinking-display-updates-2026-08-18');
  });

  it('is plain text once its signature is stale, and to another provider', async () => {
    const [api, store] = [await standIn(round({})), memoryStore()];
    for (const [model, system] of [[viaAnthropic(api, UPDATES)], [viaAnthropic(api), 'New.'], [compatible.via(api)]]) {
      const { agent, send } = agentOn(model, { store, system });
      await send();
      await agent.close();
      expect(JSON.stringify(lastSent(api)).match(/Going east/g)).toHaveLength(1);
    }
    expect(api.requests[2].body.messages[1].content[0]).toEqual({ type: 'text', text: 'Going east.' });
  });
});

describe("the environment's key", () => {
  afterEach(() => vi.unstubAllEnvs());
  const [OWN, GATEWAY] = ['https://api.anthropic.com', 'http://127.0.0.1:1/team'];
  const env = (API_KEY, AUTH_TOKEN?, BASE_URL?) => ({ API_KEY, AUTH_TOKEN, BASE_URL });

  /** Nothing is sent: `fetch` only records. */
  async function sent(variables, options) {
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(`ANTHROPIC_${name}`, value);
    let seen;
    const fetch = async (url, { headers }) => {
      seen = [url.replace('/v1/messages', ''), headers['x-api-key'] ?? headers.authorization];
      return new Response('', { status: 401 });
    };
    await agentOn(anthropic({ model: 'm', fetch, ...options })).send();
    return seen;
  }

  it.for([
    [env(`${KEY}\r\n`), {}, [OWN, KEY]],
    [env(KEY, 'token', ''), { baseURL: `${OWN}/` }, [OWN, KEY]],
    [env('', 'token'), {}, [OWN, 'Bearer token']],
    [env(KEY, '', GATEWAY), {}, [GATEWAY, KEY]],
    [env('', 'token', `${GATEWAY}/`), { baseURL: GATEWAY }, [GATEWAY, 'Bearer token']],
    [env('', '', GATEWAY), {}, [GATEWAY, undefined]],
    [env(KEY, 'token'), { baseURL: GATEWAY }, [GATEWAY, undefined]],
    [env(KEY, 'token', GATEWAY), { baseURL: `${GATEWAY}2` }, [`${GATEWAY}2`, undefined]],
    [env(KEY), { baseURL: 'http://api.anthropic.com' }, ['http://api.anthropic.com', undefined]],
    [env(KEY, 'token', 'nonsense'), { baseURL: GATEWAY, apiKey: 'own' }, [GATEWAY, 'own']],
  ])('with %j and %j, a request is %j', async ([variables, options, expected]) => {
    expect(await sent(variables, options)).toEqual(expected);
  });

  it.for([
    [env('', ''), /apiKey: .*ANTHROPIC_API_KEY/],
    [env(KEY, '', 'nonsense'), /ANTHROPIC_BASE_URL: expected an http/],
    [env(KEY, '', `${GATEWAY}/v1`), /ANTHROPIC_BASE_URL: leave out \/v1/],
  ])('%j fails at creation', async ([variables, message]) => {
    await expect(sent(variables, {})).rejects.toThrow(message);
  });
});
