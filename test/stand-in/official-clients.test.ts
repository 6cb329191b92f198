import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { standIn } from './start.ts';

const usage = { inputTokens: 3, outputTokens: 5, cacheReadTokens: 7, cacheWriteTokens: 11 };
const question = { role: 'user', content: 'Go east.' };
const move = { call: 'move', input: { to: 'east 🧭' }, id: 'call_a' };

describe("Anthropic's SDK", () => {
  const ask = (api, more = {}) =>
    new Anthropic({ baseURL: api.url, apiKey: 'key', maxRetries: 0 }).messages
      .stream({ model: 'claude-sonnet-5-5', max_tokens: 100, messages: [question], ...more })
      .finalMessage();

  it('reads every kind of block, and can send them all back', async () => {
    const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'east' } };
    const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] };
    const blocks = [{ thinking: 'Hmm.' }, { redacted: true }, { native: search }, { native: found }, 'Off.', move];
    const api = await standIn({ blocks, usage, deltaSize: 1 });

    const message = await ask(api);
    expect(message).toMatchObject({
      stop_reason: 'tool_use',
      usage: { input_tokens: 3, output_tokens: 5, cache_read_input_tokens: 7, cache_creation_input_tokens: 11 },
      content: [
        { type: 'thinking', thinking: 'Hmm.' },
        { type: 'redacted_thinking' },
        search,
        found,
        { type: 'text', text: 'Off.' },
        { type: 'tool_use', id: 'call_a', name: 'move', input: move.input },
      ],
    });

    const results = { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'call_a', content: 'moved' }] };
    const next = await ask(api, { messages: [question, { role: 'assistant', content: message.content }, results] });
    expect(next).toMatchObject({ stop_reason: 'end_turn', content: [{ text: 'Done.' }] });
  });

  it('runs tools over a thread, and starts another when that one has expired', async () => {
    const blocks = [{ thinking: 'Hmm.' }, 'Off.'];
    const rounds = ['a', 'b', 'c'].map((id) => ({ blocks: [...blocks, { ...move, id }] }));
    const run = async (more) => {
      const api = await standIn(...rounds);
      const tool = { name: 'move', input_schema: { type: 'object' }, parse: (input) => input, run: () => 'moved' };
      const client = new Anthropic({ baseURL: api.url, apiKey: 'key', maxRetries: 0 });
      const request = { model: 'claude-sonnet-5-5', max_tokens: 100, system: 'Walk.', messages: [question] };
      for await (const response of client.beta.messages.toolRunner({
        ...request,
        tools: [tool],
        stream: true,
        ...more,
      })) {
        await response.done();
        if (api.requests.length === 2) api.expireThreads();
      }
      return api.requests;
    };
    const threaded = await run({});
    expect(threaded.map(({ body, rejected }) => [body.thread.type, body.messages.length, rejected])).toEqual([
      ['create', 1, undefined],
      ['continue', 1, undefined],
      ['continue', 1, expect.stringMatching(/no thread/)],
      ['create', 5, undefined],
      ['continue', 1, undefined],
    ]);
    const plain = await run({ thread: false });
    expect(threaded.flatMap(({ shown, rejected }) => (rejected ? [] : shown))).toEqual(plain.map(({ body }) => body));
  });

  it('sees a response end at the earliest stop sequence', async () => {
    const api = await standIn({ blocks: ['one', 'two</b>three</a>', move] });
    expect(await ask(api, { stop_sequences: ['</a>', '</b>'] })).toMatchObject({
      stop_reason: 'stop_sequence',
      stop_sequence: '</b>',
      content: [{ text: 'one' }, { text: 'two' }],
    });
  });

  it('throws its own errors for a status, an error event and a rejected request', async () => {
    const api = await standIn({ status: 429 }, { blocks: ['Off'], error: 'overloaded_error' });
    await expect(ask(api)).rejects.toBeInstanceOf(Anthropic.RateLimitError);
    await expect(ask(api)).rejects.toMatchObject({ type: 'overloaded_error' });
    await expect(ask(api, { messages: [] })).rejects.toBeInstanceOf(Anthropic.BadRequestError);
  });

  it.for(['close', 'destroy'])('gets no message from a response that ends by %s', async (end) => {
    const api = await standIn({ blocks: ['Off'], end });
    await expect(ask(api)).rejects.toBeInstanceOf(Anthropic.AnthropicError);
  });
});

describe("OpenAI's SDK", () => {
  const ask = (api, more = {}) =>
    new OpenAI({ baseURL: `${api.url}/v1`, apiKey: 'key', maxRetries: 0 }).chat.completions
      .stream({ model: 'gpt-5.4', messages: [question], stream_options: { include_usage: true }, ...more })
      .finalChatCompletion();

  it('reads text, calls and usage, and can send them back', async () => {
    const api = await standIn({ blocks: ['Off.', move, { call: 'look', id: 'call_b' }], usage, deltaSize: 1 });
    const { choices, usage: counted } = await ask(api);
    expect(counted).toMatchObject({ prompt_tokens: 21, completion_tokens: 5 });
    expect(choices).toMatchObject([
      {
        finish_reason: 'tool_calls',
        message: {
          content: 'Off.',
          tool_calls: [
            { id: 'call_a', function: { name: 'move', arguments: JSON.stringify(move.input) } },
            { id: 'call_b', function: { name: 'look', arguments: '{}' } },
          ],
        },
      },
    ]);

    const results = ['call_a', 'call_b'].map((id) => ({ role: 'tool', tool_call_id: id, content: 'ok' }));
    const next = await ask(api, { messages: [question, choices[0].message, ...results] });
    expect(next.choices).toMatchObject([{ finish_reason: 'stop', message: { content: 'Done.' } }]);
  });

  it('sees a response end at a stop sequence, or at the output limit', async () => {
    const api = await standIn({ blocks: ['one</a>two'] }, { blocks: ['on'], stop: 'max_tokens' });
    expect((await ask(api, { model: 'gpt-4.1', stop: '</a>' })).choices).toMatchObject([
      { message: { content: 'one' } },
    ]);
    expect((await ask(api)).choices).toMatchObject([{ finish_reason: 'length' }]);
  });

  it('throws its own errors for a status, an error event and a rejected request', async () => {
    const api = await standIn({ status: 503 }, { blocks: ['Off'], error: 'server_error' });
    await expect(ask(api)).rejects.toBeInstanceOf(OpenAI.InternalServerError);
    await expect(ask(api)).rejects.toMatchObject({ type: 'server_error' });
    await expect(ask(api, { messages: [] })).rejects.toBeInstanceOf(OpenAI.BadRequestError);
  });
});

describe("OpenAI's SDK, over Responses", () => {
  const streamOf = (api, more = {}) =>
    new OpenAI({ baseURL: `${api.url}/v1`, apiKey: 'key', maxRetries: 0 }).responses.stream({
      model: 'gpt-5.6-sol',
      store: false,
      input: [question],
      ...more,
    });

  it('reads every kind of item as it arrives, and can send them all back', async () => {
    const blocks = [{ thinking: 'Hmm.' }, { redacted: true }, { text: 'Off.', phase: 'commentary' }, move];
    const api = await standIn({ blocks, usage, deltaSize: 1 });
    const streamed = {};
    const stream = streamOf(api)
      .on('response.output_text.delta', ({ snapshot }) => (streamed.text = snapshot))
      .on('response.function_call_arguments.delta', ({ snapshot }) => (streamed.arguments = snapshot));
    const response = await stream.finalResponse();
    expect(streamed).toEqual({ text: 'Off.', arguments: JSON.stringify(move.input) });
    expect(response).toMatchObject({
      status: 'completed',
      usage: { input_tokens: 21, output_tokens: 5, input_tokens_details: { cached_tokens: 7 } },
      output: [
        { type: 'reasoning', summary: [{ text: 'Hmm.' }], encrypted_content: expect.any(String) },
        { type: 'reasoning', summary: [] },
        { type: 'message', phase: 'commentary', content: [{ text: 'Off.' }] },
        { type: 'function_call', call_id: 'call_a', name: 'move', arguments: streamed.arguments },
      ],
    });

    const result = { type: 'function_call_output', call_id: 'call_a', output: 'moved' };
    const next = await streamOf(api, { input: [question, ...response.output, result] }).finalResponse();
    expect(next.output).toMatchObject([{ content: [{ text: 'Done.' }] }]);
  });

  it('sees a cut, a failure and a rejected request', async () => {
    const api = await standIn({ blocks: ['on'], stop: 'max_tokens' }, { blocks: ['Off'], error: 'server_error' });
    const ask = (more?) => streamOf(api, more).finalResponse();
    expect(await ask()).toMatchObject({ status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } });
    expect(await ask()).toMatchObject({ status: 'failed', error: { code: 'server_error' } });
    await expect(ask({ input: [] })).rejects.toBeInstanceOf(OpenAI.BadRequestError);
  });
});
