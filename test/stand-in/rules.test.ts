import { describe, expect, it } from 'vitest';
import { standIn } from './start.ts';

const user = (...content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const text = (words, more = {}) => ({ type: 'text', text: words, ...more });
const hi = user(text('Hi.'));

async function post(api, path, body, headers = { 'x-api-key': 'key', 'anthropic-version': '2023-06-01' }) {
  const response = await fetch(api.url + path, { method: 'POST', headers, body: JSON.stringify(body) });
  return { status: response.status, text: await response.text(), rejected: api.requests.at(-1).rejected };
}

const ask = (api, body, headers?) =>
  post(
    api,
    '/v1/messages',
    { model: 'claude-sonnet-5-5', max_tokens: 2000, stream: true, messages: [hi], ...body },
    headers,
  );

describe('the Messages API', () => {
  const call = (more = {}) => ({ type: 'tool_use', id: 'a', name: 'move', input: {}, ...more });
  const result = (more = {}) => ({ type: 'tool_result', tool_use_id: 'a', content: 'ok', ...more });
  const round = [assistant(call()), user(result())];
  const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: {} };
  const found = { type: 'web_search_tool_result', tool_use_id: 's', content: [] };
  const marked = (ttl?) => text('Hi.', { cache_control: { type: 'ephemeral', ttl } });
  const tool = { name: 'move', input_schema: { type: 'object' } };
  const after = (...messages) => ({ messages: [hi, ...messages] });
  const opaque = { type: 'redacted_thinking', data: 'opaque' };

  it('holds a thread to its rules, and its history to all the others', async () => {
    const api = await standIn({ blocks: [{ call: 'move', id: 'a' }] });
    const beta = { 'x-api-key': 'key', 'anthropic-version': '1', 'anthropic-beta': 'a, message-threads-2026-08-12' };
    const create = { thread: { type: 'create' }, tools: [tool], messages: [user(marked(), marked(), marked())] };
    expect((await ask(api, create)).rejected).toMatch(/anthropic-beta/);
    const [id] = /msg_\d+/.exec((await ask(api, create, beta)).text);
    const thread = { type: 'continue', previous_message_id: id };
    const goOn = (more = {}) => ask(api, { thread, messages: [user(result(), marked(), marked())], ...more }, beta);

    expect((await goOn({ messages: [hi] })).rejected).toMatch(/needs a tool_result/);
    expect((await goOn({ tools: [tool] })).rejected).toMatch(/system and tools/);
    expect((await goOn({ tool_choice: { type: 'none' } })).text).toMatch(/thread_fingerprint_mismatch/);
    expect((await goOn()).status).toBe(200);
    expect((await goOn()).text).toMatch(/thread_already_continued/);
    api.expireThreads();
    expect(await goOn()).toMatchObject({ status: 404, text: expect.stringMatching(/thread_not_found/) });
  });

  it.for([
    ['a call with no result', after(assistant(call()), hi), /needs a tool_result/],
    ['a call in the last message', after(assistant(call())), /needs a tool_result/],
    ['text before a result', after(assistant(call()), user(text('Hi.'), result())), /needs a tool_result/],
    ['a result with no call', after(user(result())), /answers no open call/],
    ['two results for one call', after(...round, user(result())), /answers no open call/],
    ['an id used twice', after(...round, ...round), /must be unique/],
    ['an illegal id', after(assistant(call({ id: 'a:1' }))), /content\.0\.id/],
    ['an illegal name in a call', after(assistant(call({ name: 'a.b' })), user(result())), /content\.0\.name/],
    ['input that is no object', after(assistant(call({ input: [] })), user(result())), /content\.0\.input/],
    ['an unknown field in a result', after(assistant(call()), user(result({ refused: true }))), /refused/],
    ['an empty error result', after(assistant(call()), user(result({ is_error: true, content: '' }))), /is empty/],
    ['blank text in a result', after(assistant(call()), user(result({ content: [text('')] }))), /whitespace/],
    ['a call from the user', after(user(call())), /from the user/],
    ['an illegal tool name', { tools: [{ ...tool, name: 'a'.repeat(129) }] }, /tools\.0\.name/],
    ['two tools of one name', { tools: [tool, tool] }, /must be unique/],
    ['a schema that is no object', { tools: [{ ...tool, input_schema: { type: 'array' } }] }, /input_schema/],
    ['blank text', after(user(text(' \n'))), /whitespace/],
    ['an empty message', after(assistant(), hi), /must not be empty/],
    ['a lone surrogate', after(user(text('\ud83d'))), /surrogate/],
    ['an image of an unknown type', after(user({ type: 'image', source: { type: 'base64' } })), /media_type/],
    ['five cache markers', after(user(marked(), marked(), marked(), marked(), marked())), /at most 4/],
    ['a long cache after a short one', after(user(marked(), marked('1h'))), /1h/],
    ['a marker on thinking', after(assistant({ ...opaque, cache_control: {} }, text('a')), hi), /cache_control/],
    ['a prefill', after(assistant(text('Sure'))), /prefill/],
    ['an old prefill ending in a space', { ...after(assistant(text('Sure '))), model: 'claude-haiku-4-5' }, /white/],
    ['text after a pending server call', after(assistant(search), hi), /has no result/],
    ['a server result with no call', after(assistant(found), hi), /answers no server call/],
    ['a call before a fallback', after(assistant(call(), { type: 'fallback' }), user(result())), /fallback/],
    ['unsigned thinking', after(assistant({ type: 'thinking', thinking: 'a' }, text('b')), hi), /signature/],
    ['a message that ends in thinking', after(assistant(text('a'), opaque), hi), /final block/],
    ['a budget on a new model', { thinking: { type: 'enabled', budget_tokens: 1024 } }, /not support enabled/],
    ['adaptive on an old model', { thinking: { type: 'adaptive' }, model: 'claude-opus-4-5-20251101' }, /adaptive/],
    ['a budget past the limit', { thinking: { type: 'enabled', budget_tokens: 2000 }, model: 'm' }, /less than/],
    ['a forced tool', { tool_choice: { type: 'any' } }, /forced/],
  ])('rejects %s', async ([, body, reason]) => {
    expect(await ask(await standIn(), body)).toMatchObject({ status: 400, rejected: expect.stringMatching(reason) });
  });

  it.for([
    ['text after the results, in a message of its own', after(...round, hi)],
    ['four cache markers', after(user(marked('1h'), marked(), marked(), marked()))],
    ['a prefill on an old model', { ...after(assistant(text('Sure'))), model: 'claude-haiku-4-5' }],
    ['only results after a pending server call', after(assistant(search, call()), user(result()))],
    ['a server result in a later message', after(assistant(search, call()), user(result()), assistant(found), hi)],
    ['blocks and fields that it does not know', after(assistant({ type: 'new' }, text('a', { mood: 1 })), hi)],
  ])('accepts %s', async ([, body]) => {
    expect(await ask(await standIn(), body)).toMatchObject({ status: 200, rejected: undefined });
  });

  it('asks for a key', async () => {
    expect((await ask(await standIn(), {}, {})).status).toBe(401);
  });

  it('takes a final assistant message as a resumed pause only in the exchange that paused', async () => {
    const api = await standIn({ blocks: ['Wait.'], stop: 'pause_turn' });
    await ask(api, {});
    expect((await ask(api, after(assistant(text('Wait.'))))).status).toBe(200);
    expect((await ask(api, after(hi, assistant(text('Wait.'))))).rejected).toMatch(/prefill/);
  });

  it('rejects new tools while a server call is pending', async () => {
    const api = await standIn({ blocks: [{ native: search }], stop: 'pause_turn' });
    await ask(api, {});
    expect((await ask(api, { ...after(assistant(search)), tools: [tool] })).rejected).toMatch(/cannot change/);
  });

  it('binds signed thinking to all that came before it, cache markers aside', async () => {
    const context = { system: 'Be brief.', tools: [tool] };
    const { text: stream } = await ask(await standIn({ blocks: [{ thinking: 'a' }, { thinking: 'b' }] }), context);
    const [a, b] = [...stream.matchAll(/"signature":"([^"]+)"/g)].map(([, signature], index) => ({
      type: 'thinking',
      thinking: 'ab'[index],
      signature,
    }));
    const api = await standIn();
    const replay = async (change, first = hi, thinking = [a, b]) =>
      (await ask(api, { ...context, messages: [first, assistant(...thinking, text('c')), hi], ...change })).rejected;

    expect(await replay({}, user(marked()))).toBeUndefined();
    expect(await replay({ system: 'Be long.' })).toMatch(/invalid signature/);
    expect(await replay({ tools: [] })).toMatch(/invalid signature/);
    expect(await replay({}, user(text('Ho.')))).toMatch(/invalid signature/);
    expect(await replay({}, hi, [{ ...a, thinking: 'edited' }, b])).toMatch(/invalid signature/);
    expect(await replay({}, hi, [b])).toMatch(/invalid signature/);
  });
});

describe('Chat Completions', () => {
  const call = (id = 'a', more = {}) => ({
    role: 'assistant',
    tool_calls: [{ id, type: 'function', function: { name: 'move', arguments: '{}', ...more } }],
  });
  const result = (id = 'a', content = 'ok') => ({ role: 'tool', tool_call_id: id, content });
  const after = (...messages) => ({ messages: [hi, ...messages] });
  const complete = (api, body) =>
    post(api, '/v1/chat/completions', { model: 'gpt-5.4', stream: true, messages: [hi], ...body });
  const toolOf = (schema) => ({ type: 'function', function: { name: 'a', parameters: { type: 'object', ...schema } } });
  const image = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };

  it.for([
    ['a call with no result', after(call(), hi), /needs a tool message/],
    ['a call in the last message', after(call()), /needs a tool message/],
    ['a result with no call', after(result()), /answers no open call/],
    ['an id used twice', after(call(), result(), call(), result()), /unique/],
    ['an id of 41 characters', after(call('a'.repeat(41))), /\.id/],
    ["an id that Mistral won't take", { ...after(call(), result()), model: 'mistral-large' }, /9 letters/],
    ['a name of 65 characters', after(call('a', { name: 'a'.repeat(65) }), result()), /\.name/],
    ['cut arguments', after(call('a', { arguments: '{"a' }), result()), /JSON of an object/],
    ['an image in a result', after(call(), result('a', [image])), /content/],
    ['an empty assistant message', after({ role: 'assistant', content: null }, hi), /needs content/],
    ["another server's reasoning", after({ ...call(), reasoning_content: 'a' }, result()), /reasoning_content/],
    ['a call to DeepSeek with no reasoning', { ...after(call(), result()), model: 'deepseek-v4' }, /reasoning_content/],
    ['a reply to DeepSeek with none', { ...after(assistant(text('a')), hi), model: 'deepseek-flash' }, /reasoning_c/],
    ['an unsigned call to Gemini', { ...after(call(), result()), model: 'gemini-3-pro' }, /thought_signature/],
    ['two user messages to Gemma', { ...after(hi), model: 'gemma-3' }, /alternate/],
    ['an array with no items', { tools: [toolOf({ properties: { a: { type: 'array' } } })] }, /missing items/],
    ['a union at the top of a schema', { tools: [toolOf({ anyOf: [{}] })] }, /top level/],
    ['129 tools', { tools: Array.from({ length: 129 }, () => toolOf({})) }, /at most 128/],
    ['an empty list of tools', { tools: [] }, /tools/],
    ['five stop sequences', { stop: ['a', 'b', 'c', 'd', 'e'] }, /stop/],
    ['max_tokens on a reasoning model', { max_tokens: 5 }, /max_completion_tokens/],
  ])('rejects %s', async ([, body, reason]) => {
    const answer = await complete(await standIn(), body);
    expect(answer).toMatchObject({ status: 400, rejected: expect.stringMatching(reason) });
  });
});

describe('Responses', () => {
  const question = { role: 'user', content: 'Hi.' };
  const call = (more = {}) => ({ type: 'function_call', call_id: 'a', name: 'move', arguments: '{}', ...more });
  const output = { type: 'function_call_output', call_id: 'a', output: 'ok' };
  const after = (...items) => ({ input: [question, ...items] });
  const respond = (api, body) => post(api, '/v1/responses', { model: 'gpt-6', stream: true, ...after(), ...body });

  it.for([
    ['a call with no output', after(call(), question), /no output/],
    ['an output with no call', after(output), /answers no open call/],
    ['a call id used twice', after(call(), output, call(), output), /unique/],
    ['a call id of 65 characters', after(call({ call_id: 'a'.repeat(65) })), /call_id/],
    ["a call id as an item's id", after(call({ id: 'call_1' }), output), /input\.1\.id/],
    ['cut arguments', after(call({ arguments: '{"a' }), output), /JSON of an object/],
    ['input text from the assistant', after(assistant({ type: 'input_text', text: 'a' })), /content/],
    ['a tool in the form of Chat Completions', { tools: [{ type: 'function', function: { name: 'a' } }] }, /name/],
    ['a field of Chat Completions', { stop: ['a'] }, /stop: unknown/],
  ])('rejects %s', async ([, body, reason]) => {
    const answer = await respond(await standIn(), body);
    expect(answer).toMatchObject({ status: 400, rejected: expect.stringMatching(reason) });
  });

  it('takes reasoning only whole, from the same model, and with what followed it', async () => {
    const { text: stream } = await respond(await standIn({ blocks: [{ thinking: 'a' }, 'b'] }), {});
    const [thought, said] = JSON.parse(stream.split('data: ').at(-1)).response.output;
    const api = await standIn();
    const replay = async (items, more = {}) => (await respond(api, { ...after(...items, question), ...more })).rejected;

    expect(await replay([thought, said])).toBeUndefined();
    expect(await replay([thought, said].map((item) => ({ ...item, id: undefined })))).toBeUndefined();
    expect(await replay([thought, said], { model: 'gpt-5.4' })).toMatch(/could not be verified/);
    expect(await replay([{ ...thought, encrypted_content: 'cut' }, said])).toMatch(/could not be verified/);
    expect(await replay([{ ...thought, encrypted_content: null }, said])).toMatch(/not found/);
    expect(await replay([thought])).toMatch(/required following item/);
    expect(await replay([thought, { ...said, id: undefined }])).toMatch(/required following item/);
    expect(await replay([said])).toMatch(/required reasoning item/);
    expect(await replay([thought, said, said])).toMatch(/duplicate/);
  });
});

describe('scripts', () => {
  it('are kept for the next valid request, and may be a function of it', async () => {
    const api = await standIn(async ({ body }) => ({ blocks: [body.model], deltaSize: 100 }));
    await ask(api, { messages: [] });
    expect((await ask(api, {})).text).toContain('"text":"claude-sonnet-5-5"');
    expect((await ask(api, {})).text).toContain('"text":"Done."');
  });

  it('answer 400 with the cause when they throw', async () => {
    const api = await standIn(() => Promise.reject(new Error('no such round')));
    expect(await ask(api, {})).toMatchObject({ status: 400, text: expect.stringContaining('no such round') });
  });
});
