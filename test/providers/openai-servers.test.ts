import { manualClock } from 'turnwright/testing';
import { memoryStore, tool } from 'turnwright';
import { withXmlTools } from 'turnwright/xml';
import { describe, expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, IMAGE, lastSent, rerouted, viaAnthropic, viaOpenAI, viaResponses } from './setup.ts';

const MOVE = { call: 'move', input: {} };
const chunk = (delta, reason = null) => ({ choices: [{ delta, finish_reason: reason }] });

/** A store that holds a round of calls and an answer, from Claude. */
async function begunElsewhere(api) {
  const store = memoryStore();
  api.play({ blocks: [MOVE, MOVE] });
  const { send, agent } = agentOn(viaAnthropic(api), { store });
  await send();
  await agent.close();
  return store;
}

describe('over Chat Completions', () => {
  it("Gemini gets its own signatures back, and a stand-in for them on another model's calls", async () => {
    const api = await standIn();
    const store = await begunElsewhere(api);
    const signed = { google: { thought_signature: 'own' } };
    const call = (index, more = {}) => ({
      index,
      id: `g${index}`,
      function: { name: 'move', arguments: '{}' },
      ...more,
    });
    api.play({ chunks: [chunk({ tool_calls: [call(0, { extra_content: signed }), call(1)] }, 'stop')] });
    await agentOn(viaOpenAI(api, { model: 'gemini-3-pro' }), { store }).send();
    const calls = lastSent(api).flatMap(({ tool_calls: each = [] }) => each);
    const skip = 'skip_thought_signature_validator';
    expect(calls.map((each) => each.extra_content?.google.thought_signature)).toEqual([skip, skip, 'own', undefined]);
  });

  it.for([
    ['deepseek-flash', ''],
    ['deepseek-v4', ''],
    ['deepseek-r1-distill-llama-70b', undefined],
  ])('%s gets %j for the reasoning of every reply that has none', async ([model, reasoning]) => {
    const api = await standIn();
    await agentOn(viaOpenAI(api, { model }), { store: await begunElsewhere(api) }).send();
    const replies = lastSent(api).filter(({ role }) => role === 'assistant');
    expect(replies.map((reply) => reply.reasoning_content)).toEqual([reasoning, reasoning]);
  });

  it.for(['https://team.openai.azure.com/openai/v1', 'https://gateway.test/openai/deployments/prod?api-version=1'])(
    'a deployment at %s is sent only what every OpenAI model takes',
    async (baseURL) => {
      const api = await standIn();
      const model = viaOpenAI(api, { model: 'prod', maxTokens: 100, ...rerouted(api, baseURL) });
      await agentOn(withXmlTools(model)).send();
      const fields = Object.keys(api.requests[0].body);
      expect(fields.filter((field) => /^(max_|stop)/.test(field))).toEqual(['max_completion_tokens']);
    },
  );

  it('OpenAI is refused more than 128 tools when the agent is created, and another server is not', async () => {
    const api = await standIn();
    const one = tool({ description: 'One.', run() {} });
    const tools = Object.fromEntries(Array.from({ length: 129 }, (_, at) => [`t${at}`, one]));
    expect(() => agentOn(viaOpenAI(api, { api: 'chat', ...rerouted(api) }), { tools })).toThrow(/at most 128, not 1/);
    expect(await agentOn(viaOpenAI(api), { tools }).send()).toMatchObject({ status: 'completed' });
  });
});

it("only OpenAI's own URL has OpenAI's limits, in XML mode too", async () => {
  const api = await standIn();
  expect(withXmlTools(viaOpenAI(api, rerouted(api))).limits.images).toBe(1500);
  expect(viaResponses(api).limits.images).toBeUndefined();
});

describe.for([
  ['Chat Completions', (api, more = {}) => viaOpenAI(api, { model: 'gpt-5.4', ...more })],
  ['Responses', viaResponses],
])('over %s', ([, via]) => {
  it.for([
    [['a', IMAGE, 'b'], 'a * b'],
    [[IMAGE, 'a', IMAGE], '* a *'],
    [['é"', '🧭', IMAGE, IMAGE], 'é"\n\n🧭 * *'],
  ])('user messages that no answer came between are one, with images too (%#)', async ([inputs, expected]) => {
    const api = await standIn(...inputs.map(() => ({ blocks: [] })));
    const { send } = agentOn(via(api));
    for (const input of inputs) await send(typeof input === 'string' ? input : [input]);
    expect(lastSent(api).map(({ content }) => content.map(({ text = '*' }) => text).join(' '))).toEqual([expected]);
  });

  it("a result's images and the message after them are one", async () => {
    const api = await standIn({ blocks: [{ call: 'look' }] }, { blocks: [] });
    const { send } = agentOn(via(api));
    await send();
    await send('And?');
    expect(lastSent(api).at(-1).content).toMatchObject([{}, { image_url: expect.anything() }, { text: 'And?' }]);
  });

  it('every array in a schema has items, and data in it is left alone', async () => {
    const api = await standIn();
    const [array, number] = [{ type: 'array' }, { type: 'number' }];
    const any = { type: 'array', items: { description: 'Any value.' } };
    const properties = {
      default: array,
      empty: { ...array, items: {} },
      optional: { anyOf: [{ type: ['array', 'null'] }] },
      pair: { ...array, prefixItems: [number, array] },
      shape: { const: array },
    };
    const input = { type: 'object', properties, $defs: { List: { ...array, items: array } } };
    await agentOn(via(api), { tools: { take: tool({ description: 'Take.', input, run() {} }) } }).send();
    expect(api.requests[0].rejected).toBeUndefined();
    const [offered] = api.requests[0].body.tools;
    expect((offered.function ?? offered).parameters).toEqual({
      type: 'object',
      properties: {
        default: any,
        empty: any,
        optional: { anyOf: [{ ...any, type: ['array', 'null'] }] },
        pair: { ...array, prefixItems: [number, any], items: { anyOf: [number, any] } },
        shape: { const: array },
      },
      $defs: { List: { ...array, items: any } },
    });
  });

  it('a union at the top of a schema is accepted, with its parameters shown', async () => {
    const api = await standIn();
    const form = (key) => ({ type: 'object', properties: { [key]: { type: 'string' } } });
    const input = { type: 'object', anyOf: [form('text'), form('link')] };
    await agentOn(via(api), { tools: { take: tool({ description: 'Take.', input, run() {} }) } }).send();
    expect(api.requests[0].rejected).toBeUndefined();
    expect(JSON.stringify(api.requests[0].body.tools[0])).toMatch(/"text".*"link"/);
  });

  it.for(['end_turn', 'tool_use'])('a response that reaches the limit is cut, though it says %s', async (stop) => {
    const api = await standIn({ blocks: [MOVE], stop, usage: { outputTokens: 50 } });
    const { send, ran } = agentOn(via(api, { maxTokens: 50 }));
    expect(await send()).toMatchObject({ stopReason: 'max_tokens' });
    expect(ran).toEqual([]);
  });
});

const item = { type: 'function_call', call_id: 'x', name: 'move', arguments: '' };

it.for<[string, Function, object]>([
  ['an empty delta', viaOpenAI, chunk({ content: '', reasoning_content: '', tool_calls: [] })],
  ['the same usage', viaOpenAI, { ...chunk({}), usage: { prompt_tokens: 1, completion_tokens: 1 } }],
  ["a call's id and name", viaOpenAI, chunk({ tool_calls: [{ index: 0, id: 'x', function: { name: 'move' } }] })],
  ['an empty detail', viaOpenAI, chunk({ reasoning_details: [{ type: 'reasoning.text', text: '' }] })],
  ['a finish reason', viaOpenAI, chunk({}, 'stop')],
  ['a keep-alive', viaResponses, { type: 'keepalive' }],
  ['a status', viaResponses, { type: 'response.in_progress', response: {} }],
  ['an empty text delta', viaResponses, { type: 'response.output_text.delta', delta: '' }],
  ["an item's end", viaResponses, { type: 'response.output_item.done', item }],
])('%s, sent again and again, is no progress', async ([, via, event]) => {
  const clock = manualClock();
  let stream;
  const fetch = async () => new Response(new ReadableStream({ start: (controller) => (stream = controller) }));
  const model = via({ url: 'http://127.0.0.1' }, { fetch });
  let result;
  void agentOn(model, { clock, retry: { retries: 0, stallMs: 1000 } })
    .send()
    .then((given) => (result = given));
  await expect.poll(() => stream).toBeDefined();
  for (let step = 0; step < 20 && !result; step++) {
    if (stream.desiredSize > 0) stream.enqueue(Buffer.from(`data: ${JSON.stringify(event)}\n\n`));
    await clock.advance(100);
  }
  expect(result?.error.message).toContain('stalled');
});
