import { manualClock } from 'turnwright/testing';
import { describe, expect, it, vi } from 'vitest';
import { aiSdkModels, claudes, compatible } from '../ai-sdk/models.ts';
import { membraneModels } from '../membrane/factory.ts';
import { standIn } from '../stand-in/start.ts';
import { agentOn, viaAnthropic } from './setup.ts';

const direct = { name: 'anthropic', via: viaAnthropic };
const membranes = membraneModels
  .filter(({ xml }) => !xml)
  .map(({ name, model }) => ({ name, via: (api, options) => model(api.url, options) }));

describe.for([direct, ...aiSdkModels, ...membranes])('through $name, a stop that is called clean', ({ via }) => {
  it.for([
    [49, 'end_turn', 1],
    [50, 'max_tokens', 0],
  ])('after %i of 50 tokens ends the turn as %s', async ([outputTokens, stopReason, calls]) => {
    const api = await standIn({ blocks: [{ call: 'move', input: {} }], usage: { outputTokens } });
    const { send, ran } = agentOn(via(api, { maxTokens: 50 }));
    expect(await send()).toMatchObject({ stopReason });
    expect(ran).toHaveLength(calls);
  });
});

it.for([direct, ...claudes, ...membranes])(
  "through $name, the provider's own tools may take the count past the limit",
  async ({ via, tools }) => {
    const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: { query: 'east' } };
    const found = { type: 'web_search_tool_result', tool_use_id: 's', content: [] };
    const blocks = [{ native: search }, { native: found }, { call: 'move', input: {} }];
    const api = await standIn({ blocks, usage: { outputTokens: 80 } });
    const own = tools && { providerTools: { web_search: tools.webSearch_20250305() } };
    const { send, ran } = agentOn(via(api, { maxTokens: 50, ...own }));
    expect(await send()).toMatchObject({ stopReason: 'end_turn' });
    expect(ran).toHaveLength(1);
  },
);

it.for(claudes)('through $name, the limit includes the thinking budget that the package adds', async ({ via }) => {
  const api = await standIn({ blocks: [{ call: 'move', input: {} }], usage: { outputTokens: 1500 } });
  const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens: 2000 } } };
  const { send, ran } = agentOn(via(api, { model: 'claude-haiku-4-5', maxTokens: 50, providerOptions }));
  await send();
  expect([api.requests[0].body.max_tokens, ran]).toEqual([2050, [{}]]);
});

it.for([
  [50, 'max_tokens'],
  [60, 'end_turn'],
  [90, 'max_tokens'],
])('through the AI SDK, %i tokens with 40 of reasoning end as %s under a limit of 50', async ([tokens, stopReason]) => {
  const usage = { prompt_tokens: 1, completion_tokens: tokens, completion_tokens_details: { reasoning_tokens: 40 } };
  const api = await standIn({ chunks: [{ choices: [{ delta: { content: 'Off.' }, finish_reason: 'stop' }], usage }] });
  expect(await agentOn(compatible.via(api, { maxTokens: 50 })).send()).toMatchObject({ stopReason });
});

it("a compaction's tokens are counted, and are no sign of a cut", async () => {
  const answer = { input_tokens: 10, output_tokens: 20 };
  const iterations = [
    { type: 'compaction', input_tokens: 900, output_tokens: 40 },
    { type: 'message', ...answer },
  ];
  const last = { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { ...answer, iterations } };
  const result = await agentOn(viaAnthropic(await standIn({ chunks: [last] }), { maxTokens: 50 })).send();
  expect(result).toMatchObject({ stopReason: 'end_turn', usage: { inputTokens: 910, outputTokens: 60 } });
});

describe('a stream that never ends', () => {
  const sse = (event) => `data: ${JSON.stringify(event)}\n\n`;
  const start = (block) => sse({ type: 'content_block_start', index: 0, content_block: block });
  const delta = (fields) => sse({ type: 'content_block_delta', index: 0, delta: fields });
  const TEXT = start({ type: 'text', text: '' });
  const THINKING = start({ type: 'thinking', thinking: '' });

  /** Sends `again` every 10 seconds for ten minutes, on a manual clock, and returns the error that it led to. */
  async function errorAfter(first, again) {
    const clock = manualClock();
    let wire;
    const fetch = async () => new Response(new ReadableStream({ start: (controller) => void (wire = controller) }));
    const retry = { retries: 0, silenceMs: 60_000, stallMs: 300_000 };
    const turn = agentOn(viaAnthropic({ url: 'http://127.0.0.1' }, { fetch }), { clock, retry }).agent.send('Go.');
    let ended = false;
    void turn.result.then(() => (ended = true));
    await vi.waitUntil(() => wire, { interval: 1 });
    for (let step = 0; step < 60; step++) {
      const text = step === 0 ? first : again;
      if (text && !ended) wire.enqueue(Buffer.from(text));
      await new Promise(setImmediate);
      await clock.advance(10_000);
    }
    turn.stop();
    return (await turn.result).error?.message;
  }

  it.for([
    ['pings', TEXT, sse({ type: 'ping' })],
    ['comments', '', ': here\n\n'],
    ['empty text', TEXT, delta({ type: 'text_delta', text: '' })],
    ['empty signatures', THINKING, delta({ type: 'signature_delta', signature: '' })],
    ['empty input', start({ type: 'server_tool_use' }), delta({ type: 'input_json_delta', partial_json: '' })],
    ['empty message deltas', TEXT, sse({ type: 'message_delta', delta: {}, usage: { output_tokens: 1 } })],
    ['starts of the message', '', sse({ type: 'message_start', message: {} })],
    ['ends of one block', TEXT, sse({ type: 'content_block_stop', index: 0 })],
  ])('stalls when it holds only %s', async ([, first, again]) => {
    expect(await errorAfter(first, again)).toContain('stalled');
  });

  it.for([
    ['words', TEXT, delta({ type: 'text_delta', text: 'a' })],
    ['a count of hidden thinking', THINKING, delta({ type: 'thinking_delta', thinking: '', estimated_tokens: 50 })],
  ])('goes on while it holds %s', async ([, first, again]) => {
    expect(await errorAfter(first, again)).toBeUndefined();
  });

  it.for(['', TEXT])('is given up sooner when it is silent after %j', async (first) => {
    expect(await errorAfter(first, '')).toContain('sent nothing');
  });

  it.for(['data:\n', 'data\r'])('is refused when it is one event of endless %j lines', async (line) => {
    expect(await errorAfter('', line.repeat(10_000))).toContain('limit of 100000 lines');
  });
});
