import { inspect } from 'node:util';
import { tool } from 'turnwright';
import { afterEach, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { standIn } from '../stand-in/start.ts';
import { agentOn, KEY, viaAnthropic, viaOpenAI } from './setup.ts';

afterEach(() => vi.unstubAllEnvs());

it.for([
  [viaAnthropic, { model: ' ' }, /^anthropic: model:/],
  [viaAnthropic, { max_tokens: 5 }, /max_tokens/],
  [viaAnthropic, { maxTokens: 0.5 }, /maxTokens:/],
  [viaAnthropic, { apiKey: `${KEY}\nhost: x` }, /apiKey: expected printable ASCII on one line$/],
  [viaAnthropic, { baseURL: '127.0.0.1:1' }, /baseURL: expected an http/],
  [viaAnthropic, { baseURL: 'http://127.0.0.1:1/v1/' }, /baseURL: leave out \/v1/],
  [viaAnthropic, { baseURL: 'http://a:b@127.0.0.1:1' }, /baseURL: put credentials/],
  [viaAnthropic, { thinking: true }, /thinking:/],
  [viaAnthropic, { thinking: { type: 'enabled', budget_tokens: 5 } }, /thinking.budget_tokens:/],
  [viaAnthropic, { thinking: { type: 'enabled', budget_tokens: 2000 }, maxTokens: 2000 }, /maxTokens: must be more/],
  [viaAnthropic, { serverTools: [{ name: 'web_search' }] }, /serverTools.0.type:/],
  [viaAnthropic, { body: { messages: [] } }, /body.messages:/],
  [viaOpenAI, { body: { n: 2 } }, /^openai: body.n:/],
  [viaOpenAI, { body: { seed: 1n } }, /body.seed:/],
  [viaOpenAI, { headers: { 'x-a': 'b\r\nc: d' } }, /headers.x-a:/],
  [viaOpenAI, { baseURL: 'http://127.0.0.1:1/v1/chat/completions' }, /baseURL: leave out/],
  [viaOpenAI, { baseURL: 'http://127.0.0.1:1/v1/responses' }, /baseURL: leave out/],
  [viaOpenAI, { baseURL: '127.0.0.1:1' }, /baseURL: expected an http/],
  [viaOpenAI, { api: 'completions' }, /^openai: api:/],
  [viaOpenAI, { api: 'responses', body: { previous_response_id: 'a' } }, /body.previous_response_id:/],
  [viaOpenAI, { baseURL: undefined, body: { reasoning_effort: 'low' } }, /use body.reasoning.effort, or set api/],
  [viaOpenAI, { fetch: 'yes' }, /fetch: expected a function/],
])('a wrong option fails at creation, naming its field (%#)', async ([via, options, message]) => {
  const api = await standIn();
  expect(() => via(api, options)).toThrow(message);
});

it('a missing key fails at creation', async () => {
  const api = await standIn();
  vi.stubEnv('OPENAI_API_KEY', undefined);
  expect(() => viaOpenAI(api, { apiKey: undefined, baseURL: undefined })).toThrow(/apiKey: .*OPENAI_API_KEY/);
});

it("the environment's key never goes to another server", async () => {
  const api = await standIn();
  vi.stubEnv('ANTHROPIC_API_KEY', `${KEY}\r\n`);
  vi.stubEnv('OPENAI_API_KEY', KEY);
  for (const via of [viaAnthropic, viaOpenAI]) await agentOn(via(api, { apiKey: undefined })).send();
  await agentOn(viaOpenAI(api)).send();
  const keys = api.requests.map(({ headers }) => headers['x-api-key'] ?? headers.authorization);
  expect(keys).toEqual([undefined, undefined, `Bearer ${KEY}`]);
});

it.for([viaAnthropic, viaOpenAI])('the key is nowhere in a model or its session', async (via) => {
  const model = via(await standIn());
  const session = model.open({ name: 'agent', tools: [], messages: [] });
  expect(inspect([model, session], { showHidden: true, depth: null })).not.toContain(KEY);
});

it("a baseURL's path and query are kept", async () => {
  const api = await standIn();
  await agentOn(viaOpenAI(api, { baseURL: `${api.url}/team/v1/?api-version=1` })).send();
  expect(api.requests[0].path).toBe('/team/v1/chat/completions?api-version=1');
});

it("a tool that the model can't be offered fails when the agent is created", async () => {
  const api = await standIn();
  const tools = { ['a'.repeat(65)]: tool({ description: 'Long.', input: z.object({}), run() {} }) };
  expect(() => agentOn(viaOpenAI(api), { tools })).toThrow(/tools\.a{65}: .* 64/);
  const serverTools = [{ type: 'move_20250101', name: 'move' }];
  expect(() => agentOn(viaAnthropic(api, { serverTools }))).toThrow(/tools\.move: .*serverTools/);
});
