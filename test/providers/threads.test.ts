import fc from 'fast-check';
import { tool } from 'turnwright';
import { startStandIn } from 'turnwright/testing';
import { withXmlTools } from 'turnwright/xml';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { standIn } from '../stand-in/start.ts';
import { agentOn, IMAGE, viaAnthropic } from './setup.ts';

const threaded = (api, options = {}) => viaAnthropic(api, { threads: true, ...options });
const move = { call: 'move', input: { to: 'east' } };
const round = { blocks: [{ thinking: 'Hmm.' }, 'Off.', move] };
const search = { native: { type: 'server_tool_use', id: 's', name: 'web_search', input: { query: 'east' } } };
const found = { native: { type: 'web_search_tool_result', tool_use_id: 's', content: [] } };
const errorOf = (code, details = {}) => ({
  type: 'error',
  error: { type: 'invalid_request_error', message: 'No.', details: { error_code: code, ...details } },
});

/** What each request did with threads, and how many messages it sent. */
const sent = (api) => api.requests.map(({ body }) => `${body.thread?.type ?? 'none'} ${body.messages.length}`);

/** What the model was shown in each request that it answered. Ports, and the ids that the engine makes up, are random. */
function shownBy(api) {
  const shown = api.requests.flatMap(({ shown, rejected }) => (rejected ? [] : shown));
  const json = JSON.stringify(shown, (key, value) => (key === 'cache_control' ? undefined : value));
  return JSON.parse(json.replace(/call_[\da-f]{24}|127\.0\.0\.1:\d+/g, 'random'));
}

/** Does the same with threads and without, and demands that the model be shown the same. Returns what was `sent`. */
async function bothWays(act) {
  const [plain, api] = await Promise.all([startStandIn(), startStandIn()]);
  try {
    await act(plain, (options?) => viaAnthropic(plain, options));
    await act(api, (options?) => threaded(api, options));
  } finally {
    await Promise.all([plain.close(), api.close()]);
  }
  expect(plain.requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
  expect(api.requests.filter(({ rejected }) => rejected && !/no thread is held|as scripted/.test(rejected))).toEqual(
    [],
  );
  expect(shownBy(api)).toEqual(shownBy(plain));
  return sent(api);
}

describe('a thread', () => {
  it('is off by default', async () => {
    const api = await standIn(round);
    await agentOn(viaAnthropic(api)).send();
    expect(sent(api)).toEqual(['none 1', 'none 3']);
    expect(api.requests[0].headers['anthropic-beta']).toBeUndefined();
  });

  it('is sent only what is new, from round to round and from turn to turn', async () => {
    const api = await standIn(round, round);
    const { send } = agentOn(threaded(api), { system: 'Walk.' });
    await send();
    await send('Again.');
    expect(sent(api)).toEqual(['create 1', 'continue 1', 'continue 1', 'continue 1']);
    const { body, shown } = api.requests.at(-1);
    expect(Object.keys(body)).toEqual(['model', 'max_tokens', 'stream', 'messages', 'thread']);
    expect(body.messages[0].content).toEqual([{ type: 'text', text: 'Again.', cache_control: { type: 'ephemeral' } }]);
    expect(shown).toMatchObject({ system: [{ text: 'Walk.' }], messages: { length: 7 } });
  });

  it("joins its beta to the host's, and goes on past published updates", async () => {
    const api = await standIn({ blocks: [{ thinking: 'Heading east.' }, move] });
    const options = { thinking: { type: 'adaptive', display: 'updates' }, headers: { 'Anthropic-Beta': 'own' } };
    await agentOn(threaded(api, options)).send();
    expect(sent(api)).toEqual(['create 1', 'continue 1']);
    expect(api.requests[1].headers['anthropic-beta']).toMatch(/^own,thinking-display[\w-]+,message-threads[\w-]+$/);
  });

  it("resumes a pause with no message, and names a pending call's container", async () => {
    const requests = await bothWays(async (api, model) => {
      api.play(
        { blocks: [search], stop: 'pause_turn', container: 'box' },
        { blocks: [move] },
        { blocks: [found, move] },
      );
      await agentOn(model()).send();
      expect(api.requests.map(({ body }) => body.container)).toEqual([undefined, 'box', 'box', undefined]);
    });
    expect(requests).toEqual(['create 1', 'continue 0', 'continue 1', 'continue 1']);
  });

  it('is not for a server that may pass over the field', async () => {
    const api = await standIn({ ...round, headers: { server: 'llama.cpp' } });
    expect(() => threaded(api, { model: 'qwen3' })).toThrow(/threads: needs a Claude model/);
    await agentOn(threaded(api)).send();
    expect(sent(api)).toEqual(['create 1', 'create 3']);
  });
});

describe('a new thread starts', () => {
  it.for([
    ['a call that was cut off', { blocks: [{ call: 'move', arguments: '{"to":"ea' }], stop: 'max_tokens' }],
    ['a call with a repeated key', { blocks: [{ call: 'move', arguments: '{"to":1,"to":2}' }] }],
    ['a number that lost digits', { blocks: [{ call: 'move', arguments: '{"to":12345678901234567891}' }] }],
    ['a name that is sent back changed', { blocks: [{ call: 'mo.ve' }] }],
    ['an id that was replaced', { blocks: [{ ...move, id: 'a:1' }] }],
    ['a block that never closed', { blocks: [{ text: 'Off.', open: true }] }],
    ['blank text', { blocks: [' ', move] }],
    ['no content', { blocks: [] }],
    ['reasoning in tags', { blocks: ['<think>Hmm.</think>Off.', move] }],
    ['a refusal', { blocks: ['No.'], stop: 'refusal' }],
    ['a cut stream', { blocks: ['Off.'], end: 'destroy' }],
  ])('after %s', async ([, script]) => {
    const requests = await bothWays(async (api, model) => {
      api.play(round, script);
      const { send } = agentOn(model());
      await send();
      await send('Again.');
    });
    expect(requests.slice(0, 3)).toEqual(['create 1', 'continue 1', expect.stringMatching(/^create/)]);
  });

  it.for([
    ['lacks its last event', {}, []],
    ['a fallback model wrote', { iterations: [{ type: 'fallback_message' }] }, [{ type: 'message_stop' }]],
  ])('after a response that %s', async ([, usage, last]) => {
    const chunks = [
      { type: 'message_start', message: { id: 'msg_a' } },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: 'Off.' } },
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage },
    ];
    const api = await standIn({ chunks: [...chunks, ...last] });
    const { send } = agentOn(threaded(api));
    await send();
    await send();
    expect(sent(api)).toEqual(['create 1', 'create 3']);
  });

  it.for([{ notice: 'Hurry.' }, { system: 'Run.' }, { allowedTools: ['move'] }, { toolChoice: 'none' }])(
    'once a request no longer has what a hook gave the one before: %j',
    async (changes) => {
      const requests = await bothWays(async (api, model) => {
        api.play({ blocks: [move] }, { blocks: ['Here.'] });
        const hooks = { beforeRequest: ({ round }) => (round === 1 ? changes : undefined) };
        const { send } = agentOn(model(), { hooks });
        await send();
        await send('Again.');
      });
      expect(requests.at(-1)).toBe('create 5');
    },
  );

  it.for([
    ['a rewind', (agent) => agent.rewind(2)],
    ['a compaction', (agent) => agent.compact()],
  ])('after %s', async ([, change]) => {
    const requests = await bothWays(async (_, model) => {
      const { agent, send } = agentOn(model());
      await send('One.');
      await send('Two.');
      await change(agent);
      await send('Three.');
    });
    expect(requests.at(-1)).toMatch(/^create/);
  });

  it('when early images make room for new ones', async () => {
    const images = () => Array.from({ length: 60 }, () => ({ ...IMAGE }));
    const requests = await bothWays(async (_, model) => {
      const { send } = agentOn(model({ model: 'claude-haiku-4-5' }));
      for (const input of [images(), 'Two.', images()]) await send(input);
    });
    expect(requests).toEqual(['create 1', 'continue 1', 'create 5']);
  });

  it('for a fork, which leaves the first to go on with its own', async () => {
    const requests = await bothWays(async (_, model) => {
      const { agent, send } = agentOn(model());
      await send('One.');
      const fork = await agent.fork('other');
      await fork.send('Left.').result;
      await send('Right.');
      await fork.send('Left again.').result;
      await fork.close();
    });
    expect(requests.slice(1).toSorted()).toEqual(['continue 1', 'continue 1', 'create 3']);
  });

  it("after a fallback's response, and after calls that were written as XML", async () => {
    const requests = await bothWays(async (api, model) => {
      const call = '<function_calls>\n<invoke name="move">\n</invoke>\n</function_calls>';
      api.play({ blocks: [call] }, { status: 529 });
      const { send, ran } = agentOn(withXmlTools(model()), { fallbacks: [model({ model: 'claude-haiku-4-5' })] });
      for (const text of ['One.', 'Two.', 'Three.']) await send(text);
      expect(ran).toHaveLength(1);
    });
    expect(requests).toEqual(['create 1', 'create 3', 'create 3', 'create 5', 'continue 1']);
  });
});

describe('a thread that the server refuses', () => {
  it('has expired, and is replaced with no retry', async () => {
    const api = await standIn();
    const { send } = agentOn(threaded(api));
    await send();
    api.expireThreads();
    api.play(round);
    expect((await send()).stopReason).toBe('end_turn');
    expect(sent(api)).toEqual(['create 1', 'continue 1', 'create 3', 'continue 1']);
  });

  it.for([
    { status: 400, body: errorOf('thread_already_continued') },
    { status: 400, body: errorOf('thread_continue_in_flight'), headers: { 'x-should-retry': 'true' } },
    { status: 400, body: errorOf('thread_fingerprint_mismatch') },
    { status: 404, body: 'Not found' },
    { status: 200, body: errorOf('thread_not_found') },
    { chunks: [{ type: 'message_start', message: {} }, errorOf('thread_not_found')] },
  ])('is replaced with no retry: %j', async (refusal) => {
    const api = await standIn(round, refusal);
    expect((await agentOn(threaded(api)).send()).stopReason).toBe('end_turn');
    expect(sent(api)).toEqual(['create 1', 'continue 1', 'create 3']);
  });

  it('after words have come, fails as a cut stream does', async () => {
    const start = { type: 'content_block_start', index: 0, content_block: { type: 'text', text: 'Off.' } };
    const api = await standIn(round, { chunks: [start, errorOf('thread_not_found')] });
    expect((await agentOn(threaded(api)).send()).error).toMatchObject({ failure: 'transient' });
    expect(api.requests).toHaveLength(2);
  });

  it('as unsupported is the last that the model asks for', async () => {
    const api = await standIn({ status: 400, body: errorOf('thread_unsupported_request') }, round);
    const model = threaded(api);
    expect((await agentOn(model).send()).stopReason).toBe('end_turn');
    await agentOn(model).send();
    expect(sent(api)).toEqual(['create 1', 'none 1', 'none 3', 'none 1']);
  });

  it('for being busy is left to the engine to retry', async () => {
    const api = await standIn(round, { status: 529 });
    expect((await agentOn(threaded(api)).send()).error).toMatchObject({ status: 529 });
    expect(api.requests).toHaveLength(2);
  });

  it('is not replaced after a stop', async () => {
    const api = await standIn(round);
    const { agent } = agentOn(threaded(api));
    const turn = agent.send('Go.');
    api.play(() => (turn.stop(), { status: 404, body: errorOf('thread_not_found') }));
    await turn.result;
    await agent.send('Again.').result;
    expect(sent(api).slice(2)).toEqual([expect.stringMatching(/^create [45]$/)]);
  });

  it('for an image has the right one left out', async () => {
    const bad = { ...IMAGE, data: `${IMAGE.data}AAAA` };
    const judge = ({ body }) => {
      const at = body.messages.findIndex((message) => JSON.stringify(message).includes(bad.data));
      const paths = [`messages.${at}.content.0`];
      return at < 0 ? { blocks: ['Seen.'] } : { status: 400, body: errorOf('image_dimensions_too_large', { paths }) };
    };
    const api = await standIn(judge, judge, judge, judge);
    const { send } = agentOn(threaded(api));
    await send([IMAGE]);
    expect((await send([bad])).stopReason).toBe('end_turn');
    expect(sent(api)).toEqual(['create 1', 'continue 1', 'create 3', 'create 3']);
    expect(api.requests[3].shown.messages.map(({ content }) => content[0].type)).toEqual(['image', 'text', 'text']);
  });
});

it('under stops, cuts, failures and steers, the model is shown the same with threads as without', async () => {
  const responses = [
    { blocks: ['Here.'] },
    { blocks: ['Off.', move] },
    { blocks: [move, { call: 'look' }] },
    { blocks: [{ ...move, id: 'same' }] },
    { blocks: [{ call: 'halt' }, move] },
    { blocks: ['Off.', { call: 'move', arguments: '{"to":' }], stop: 'max_tokens' },
    { blocks: ['Half a'], stop: 'max_tokens' },
    { blocks: ['Wait.'], stop: 'pause_turn' },
    { blocks: ['No.', move], stop: 'refusal' },
    { blocks: ['<think>Hmm.</think>Off.', move] },
    { blocks: [] },
    { blocks: ['Off.', move], error: 'overloaded_error' },
    { blocks: ['Off.', move], end: 'close' },
    { status: 500 },
    { status: 400 },
  ];
  const step = fc.record({
    response: fc.oneof(fc.constantFrom(...responses.slice(0, 3)), fc.constantFrom(...responses)),
    during: fc.oneof(fc.constant(''), fc.constantFrom('', 'steer', 'stop', 'stop at response', 'expire')),
  });
  const kinds = new Set();
  const property = fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 10 }), async (steps) => {
    const requests = await bothWays(async (api, model) => {
      let turn;
      let current;
      const left = [...steps];
      const script = (request) => {
        // A server that refuses what it is shown refuses it in either form, and that is one step.
        if (request.body.thread?.type === 'continue' && left[0]?.response.status === 400) {
          request.rejected = 'as scripted';
          return left[0].response;
        }
        current = left.shift();
        if (current?.during === 'steer') turn.steer('North.');
        if (current?.during === 'stop') turn.stop();
        return current?.response ?? responses[0];
      };
      api.play(...Array(60).fill(script));
      const halt = tool({ description: 'Halt.', input: z.object({}), run: () => (turn.stop(), 'halted') });
      const moving = tool({ description: 'Move.', input: z.looseObject({}), run: () => 'moved' });
      const { agent } = agentOn(model(), { tools: { halt, move: moving }, retry: { retries: 1, baseMs: 0 } });
      while (left.length > 0) {
        turn = agent.send('Go.');
        turn.on('response', () => {
          if (current?.during === 'stop at response') turn.stop();
          if (current?.during === 'expire') api.expireThreads();
        });
        await turn.result;
      }
      await agent.close();
    });
    for (const request of requests) kinds.add(request.split(' ')[0]);
  });
  await fc.assert(property, { seed: 20, numRuns: 30 });
  expect(kinds).toEqual(new Set(['create', 'continue']));
});
