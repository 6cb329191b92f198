import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { fromAiSdk } from 'turnwright/ai-sdk';
import { describe, expect, it } from 'vitest';
import { claudes, compatible } from '../ai-sdk/models.ts';
import { membraneModels } from '../membrane/factory.ts';
import { standIn } from '../stand-in/start.ts';
import { agentOn, IMAGE, KEY, viaAnthropic } from './setup.ts';

const direct = { name: 'anthropic', via: viaAnthropic };
const membrane = { name: 'membrane', via: (api) => membraneModels[0].model(api.url) };

const saying = (status, message, more = {}) => ({ status, body: { error: { message, ...more } } });
const coded = (status, error_code, more = {}) => saying(status, 'No.', { details: { error_code, ...more } });
const text = (words) => ({ type: 'text', text: words });
const input = (...content) => ({ role: 'user', kind: 'input', content });
const spec = (name) => ({ name, description: 'A tool.', inputSchema: { type: 'object', properties: {} } });

/** The error as the adapter reports it, before the engine tries any remedy. */
async function errorOf(via, script, messages = [input(text('Go.'))]) {
  const model = via(await standIn(script));
  const session = model.open({ name: 'agent', tools: [spec('move'), spec('look')], messages });
  const sink = { open: (block) => block, append() {}, text() {}, usage() {}, progress() {} };
  return session.respond(sink).then(
    () => expect.unreachable(),
    (error) => error,
  );
}

const KINDS = {
  out_of_credit: [
    saying(400, 'Your credit balance is too low to access the Anthropic API.'),
    saying(400, 'You have reached your specified workspace API usage limits.'),
    saying(402, 'Pay first.'),
    saying(400, 'Insufficient funds'),
    saying(429, 'You have run out of credits'),
    saying(403, 'Key limit exceeded (total limit).'),
    coded(400, 'Arrearage'),
    saying(429, 'You exceeded your current quota.', { code: 'insufficient_quota' }),
    coded(429, 'enforced_spend_limit_reached'),
    { ...saying(402, 'Pay first.'), headers: { 'x-should-retry': 'true' } },
  ],
  bad_call: [
    saying(400, 'Failed to call a function.', { code: 'tool_use_failed', failed_generation: 'prompt is too long' }),
    { status: 500, body: { error: "error parsing tool call: raw='{', err=unexpected end of JSON input" } },
  ],
  context_too_long: [
    saying(400, 'prompt is too long: 9 tokens > 8 maximum'),
    saying(400, 'Too much.', { code: 'context_length_exceeded' }),
    saying(400, 'Your request exceeded model token limit'),
    saying(400, 'Range of input length should be [1, 2000]'),
    saying(400, "This model's maximum prompt length is 2000 but the request contains 2300 tokens."),
    saying(400, "You passed 2300 input tokens. However, the model's context length is only 2000 tokens"),
    saying(400, "'max_tokens' is too large. This model's maximum context length is 2000", { param: 'max_tokens' }),
    saying(400, 'request (8887 tokens) exceeds the available context size (2048 tokens), try increasing it'),
    saying(413, 'prompt is too long'),
  ],
  request_too_large: [{ status: 413, body: '<h1>413</h1>' }, coded(400, 'request_body_too_large_after_decoding')],
  media_rejected: [
    saying(500, 'image input is not supported - hint: if this is unexpected, you may need to provide the mmproj'),
    saying(400, 'unknown variant `image_url`, expected `text`'),
    saying(404, 'No endpoints found that support image input'),
    saying(400, 'Too much media: 0 document pages + 102 images > 100'),
    coded(400, 'media_processing_failed'),
  ],
  thinking_rejected: [
    saying(400, 'messages.1.content.0: Invalid `signature` in `thinking` block'),
    saying(400, 'It could not be verified.', { code: 'invalid_encrypted_content' }),
  ],
  tool_rejected: [saying(400, 'tools.1.custom.input_schema: JSON schema is invalid')],
  content_flagged: [
    saying(400, 'The response was filtered.', { code: 'content_filter' }),
    saying(403, 'This model requires moderation. Your input was flagged for "violence".'),
  ],
  rejected: [
    saying(400, 'Something is off.'),
    saying(422, 'The model did not like the temperature of this image, or its tools.'),
    saying(400, 'Invalid value.', { param: 'messages[1].content' }),
    saying(400, 'Not allowed.', { input: 'My credit balance is too low.' }),
  ],
  fatal: [
    ...[401, 403, 404, 405].map((status) => ({ status })),
    saying(400, 'API key not valid. Please pass a valid API key.'),
    saying(400, 'vendor/none is not a valid model ID'),
    saying(400, 'registry.ollama.ai/library/gemma3 does not support tools'),
    saying(400, 'max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens'),
    saying(400, '"thinking.type.enabled" is not supported for this model.'),
    saying(400, 'Only the default is supported.', { param: 'temperature' }),
    saying(400, 'tools.0.custom.eager_input_streaming: Extra inputs are not permitted'),
    coded(400, 'organization_on_hold'),
    { status: 529, headers: { 'x-should-retry': 'false' } },
  ],
  transient: [
    { status: 409 },
    saying(429, 'This would exceed your rate limit. Reduce the context or the maximum prompt length.'),
    { ...saying(429, 'You are at the usage limit for this minute.'), headers: { 'retry-after': '5' } },
    saying(500, 'context deadline exceeded (Client.Timeout or context cancellation while reading body)'),
    saying(503, 'Could not read the spend limit.'),
    { status: 400, headers: { 'x-should-retry': 'true' } },
  ],
};

describe.for([direct, compatible, membrane])('through $name', ({ via }) => {
  it.for(Object.entries(KINDS).flatMap(([kind, scripts]) => scripts.map((script) => [kind, script])))(
    'the failure is %s after %j',
    async ([failure, script]) => {
      expect(await errorOf(via, script)).toMatchObject({ failure, status: script.status });
    },
  );

  const raw = JSON.stringify({ error: { message: 'This model supports at most 1 image per prompt.' } });
  const problem = { loc: ['body', 'seed'], msg: 'Extra inputs are not permitted', input: 'private' };
  it.for([
    [saying(400, 'Provider returned error', { metadata: { raw } }), 'error: This model supports at most 1 image'],
    [saying(400, 'Provider returned error', { metadata: { raw: 'No room.' } }), 'error: No room.'],
    [{ status: 422, body: { object: 'error', message: { detail: [problem] } } }, 'body.seed: Extra inputs are not'],
    [{ status: 422, body: { detail: 'No such route.' } }, 'No such route.'],
    [{ status: 400, body: [{ error: { message: 'In a list.' } }] }, ': In a list.'],
  ])('the cause in %j is shown', async ([script, cause]) => {
    const { message } = await errorOf(via, script);
    expect(message).toContain(cause);
    expect(message).not.toMatch(/private|[{}]/);
  });

  it("Gemini's wait is read from the body", async () => {
    const script = saying(429, 'You exceeded your current quota.', { details: [{}, { retryDelay: '1.5s' }] });
    expect(await errorOf(via, script)).toMatchObject({ failure: 'transient', retryAfterMs: 1500 });
  });

  it('the code and the request id reach the host', async () => {
    const api = await standIn({
      ...coded(403, 'cmek_key_disabled'),
      headers: { 'request-id': 'req_0123456789abcdef' },
    });
    expect((await agentOn(via(api)).send()).error).toMatchObject({
      code: 'cmek_key_disabled',
      requestId: 'req_0123456789abcdef',
      message: expect.stringContaining('req_0123456789abcdef'),
    });
  });

  it.for([
    'tools.1.custom.input_schema.properties: Property keys should match pattern',
    "Invalid 'tools[1].function.name': string too long",
    "Invalid schema for function 'look': array schema missing items",
    'GenerateContentRequest.tools[0].function_declarations[1].parameters: should be non-empty',
  ])('the tool is found from %j', async (message) => {
    expect((await errorOf(via, saying(400, message))).culprits).toEqual({ tools: ['look'] });
  });
});

describe.for([direct, claudes[0], membrane])('through $name, the images', ({ via }) => {
  const call = { type: 'tool_use', id: 't', name: 'look', input: {} };
  const result = { type: 'tool_result', toolUseId: 't', toolName: 'look', content: [text('Two.'), IMAGE, IMAGE] };
  const messages = [
    input(IMAGE, text('Go.'), IMAGE),
    { role: 'assistant', kind: 'response', content: [call] },
    { role: 'user', kind: 'results', content: [result] },
  ];

  it.for([
    [
      coded(400, 'image_dimensions_too_large', { paths: ['messages.0.content.2', 'messages.2.content.0.content.2'] }),
      [1, 3],
    ],
    [saying(400, 'messages.2.content.0.tool_result.content.1.image.source.base64: image exceeds 5 MB'), [2]],
    [saying(400, 'messages.0.content.0.image.source.base64.data: too wide'), [0]],
    [saying(400, 'messages.9.content.0.image.source.base64.data: too wide'), undefined],
  ])('are found from %j', async ([script, media]) => {
    const { failure, culprits } = await errorOf(via, script, messages);
    expect([failure, culprits?.media]).toEqual(['media_rejected', media]);
  });
});

describe('an error inside a stream', () => {
  it.for([
    [{ type: 'overloaded_error' }, 'transient', 529],
    [{ type: 'billing_error' }, 'out_of_credit', 402],
    [{ type: 'invalid_request_error' }, 'rejected', 400],
    [{ code: 'tool_use_failed', status_code: 400 }, 'bad_call', 400],
    [{ code: '401' }, 'fatal', 401],
    [{ code: 1214 }, 'transient', undefined],
    [{ code: 'context_length_exceeded' }, 'context_too_long', undefined],
  ])('%j is %s, with the status %s', async ([error, failure, status]) => {
    const script = { chunks: [{ type: 'error', error }] };
    expect(await errorOf(viaAnthropic, script)).toMatchObject({ failure, status });
  });

  it("has its response's request id", async () => {
    const event = 'data: {"type":"error","error":{"type":"api_error"}}\n\n';
    const fetch = async () => new Response(event, { headers: { 'request-id': 'req_1' } });
    expect((await errorOf((api) => viaAnthropic(api, { fetch }), {})).requestId).toBe('req_1');
  });
});

it("Gemini's stop for a malformed call is a bad call", async () => {
  const fetch = async () => new Response('data: {"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}\n\n');
  const via = ({ url }) => fromAiSdk(createGoogleGenerativeAI({ baseURL: url, apiKey: KEY, fetch })('gemini-3-pro'));
  expect(await errorOf(via, {})).toMatchObject({ failure: 'bad_call' });
});

it("the stand-in's refusal of a stale signature is final, but a provider's in the same words is recognised", async () => {
  const content = [{ type: 'thinking', thinking: 'Hm.', signature: 'stale' }, text('Off.')];
  const messages = [input(text('Go.')), { role: 'assistant', kind: 'response', content }, input(text('Again.'))];
  const { failure, detail } = await errorOf(viaAnthropic, {}, messages);
  const body = detail.split('The stand-in rejects this request.')[1];
  expect([failure, (await errorOf(viaAnthropic, { status: 400, body })).failure]).toEqual([
    'fatal',
    'thinking_rejected',
  ]);
});

it('a code or a request id holds no key, and nothing but a name', async () => {
  const echo = await errorOf(viaAnthropic, { ...saying(401, 'No.', { code: KEY }), headers: { 'request-id': KEY } });
  expect(JSON.stringify([echo, echo.message])).not.toContain(KEY);
  const prose = await errorOf(viaAnthropic, { status: 400, body: { error: { code: 'a b' }, request_id: '\u001b[2J' } });
  expect([prose.code, prose.requestId]).toEqual([undefined, undefined]);
});

it('spent credit is not retried, and a fallback answers', async () => {
  const [main, spare] = [await standIn(KINDS.out_of_credit[0]), await standIn({ blocks: ['Here.'] })];
  const { send } = agentOn(viaAnthropic(main), { fallbacks: [viaAnthropic(spare)], retry: { retries: 3 } });
  expect(await send()).toMatchObject({ speech: 'Here.' });
  expect(main.requests).toHaveLength(1);
});
