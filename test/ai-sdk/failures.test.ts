import { createAnthropic } from '@ai-sdk/anthropic';
import { createAgent, think } from 'turnwright';
import { fromAiSdk } from 'turnwright/ai-sdk';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { latch, setUp } from '../harness.ts';
import { standIn } from '../stand-in/start.ts';
import { aiSdkModels, claudes, KEY } from './models.ts';

/** A harmless opening in either dialect. */
const FIRST_EVENT = { type: 'message_start', message: { id: 'msg_1', usage: { input_tokens: 1 } }, choices: [] };

const saying = (status, message) => ({ status, body: { type: 'error', error: { type: 'some_error', message } } });

describe.each(aiSdkModels)('through $name', ({ via }) => {
  const failureOf = async (script) => {
    const host = await setUp([script], { via, retry: { retries: 0 } });
    const { error } = await host.turn();
    expect(host.api.requests).toHaveLength(1);
    return error;
  };

  test.each([
    [
      { status: 429, headers: { 'retry-after': '7' } },
      { failure: 'transient', status: 429, retryAfterMs: 7000 },
    ],
    [saying(429, 'insufficient_quota'), { failure: 'out_of_credit' }],
    [
      { status: 502, body: '<h1>Bad gateway</h1>' },
      { failure: 'transient', status: 502 },
    ],
    [
      { blocks: ['So'], error: 'permission_error' },
      { failure: 'fatal', status: 403 },
    ],
    [{ chunks: [FIRST_EVENT, '{"private words'] }, { failure: 'transient', detail: undefined }],
  ])('%j is classified, after one request', async (script, facts) => {
    const error = await failureOf(script);
    expect(error).toMatchObject(facts);
    expect(error.cause).toBeUndefined();
  });

  test.each([
    [saying(401, 'Wrong token: my-local-secret'), 'Wrong token: [key]'],
    [saying(403, 'Bearer hunter2 was revoked'), 'Bearer [key] was revoked'],
    [saying(500, `Upstream said no to ${KEY}.`), 'Upstream said no to [key].'],
    [saying(500, 'Sent Bearer lettersonly.moreletters to it'), 'Sent Bearer [key] to it'],
    [saying(500, 'No route to /v1?key=AIzaLettersOnly'), 'No route to /v1?[key]'],
    [saying(400, 'max_tokens: 200000 is over 64000'), 'max_tokens: 200000 is over 64000'],
  ])('what could be a key is masked in %j', async (script, shown) => {
    expect((await failureOf(script)).message).toContain(shown);
  });

  test('pings do not keep a stalled response alive, and its connection is closed', async () => {
    const host = await setUp([{ blocks: ['So'], end: 'ping' }], { via, retry: { retries: 0, stallMs: 400 } });
    expect((await host.turn()).error.message).toContain('stalled');
    await host.api.requests[0]?.closed;
  });

  test('a stop before the first event closes the connection', async () => {
    const arrived = latch();
    const host = await setUp([() => (arrived.open(), new Promise(() => {}))], { via });
    const turn = host.send();
    await arrived.opened;
    turn.stop();
    await host.api.requests[0].closed;
    expect((await turn.result).status).toBe('stopped');
  });
});

test('a missing key fails at once and says so', async () => {
  vi.stubEnv('ANTHROPIC_API_KEY', undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const via = (api) => fromAiSdk(createAnthropic({ baseURL: `${api.url}/v1` })('claude-sonnet-5-5'));
  const turn = await (await setUp([], { via })).turn();
  expect(turn.error).toMatchObject({ failure: 'fatal', message: expect.stringContaining('ANTHROPIC_API_KEY') });
});

test('settings reach the provider, and wrong ones are refused by name', async () => {
  const [{ via, tools }] = claudes;
  const api = await standIn();
  await createAgent({ model: via(api, { maxTokens: 99, headers: { 'x-team': 'red' } }) }).send('Go.').result;
  expect(api.requests).toMatchObject([{ body: { max_tokens: 99 }, headers: { 'x-team': 'red' } }]);

  expect(() => fromAiSdk('google/gemini-3-pro')).toThrow("fromAiSdk: model: expected a provider's language model");
  expect(() => fromAiSdk(undefined)).toThrow("fromAiSdk: model: expected a provider's language model");
  expect(() => fromAiSdk({ specificationVersion: 'v2', doStream() {} })).toThrow('expected specificationVersion v3');
  expect(() => via(api, { maxRetries: 2 })).toThrow('maxRetries');
  expect(() => via(api, { providerTools: { think: think() } })).toThrow('providerTools.think.type: expected one of');
  const model = via(api, { providerTools: { web_search: tools.webSearch_20250305() } });
  expect(() => createAgent({ model, tools: { web_search: think() } })).toThrow('has the same name');
});
