import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { memoryStore, tool } from 'turnwright';
import { fromAiSdk } from 'turnwright/ai-sdk';
import { describe, expect, test } from 'vitest';
import { move, sent, setUp, viaAnthropic } from '../harness.ts';
import { listen } from '../mcp/servers.ts';
import { claudes, compatible, KEY } from './models.ts';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB';
const image = { type: 'image', mediaType: 'image/png', data: PNG };
const look = tool({ description: 'Look.', run: () => [{ type: 'text', text: 'A door.' }, image] });
const LOOK = { blocks: [{ call: 'look', input: {} }] };

const SEARCH = { native: { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'doors' } } };
const page = {
  type: 'web_search_result',
  url: 'https://a.test/',
  title: 'A',
  encrypted_content: 'xyz',
  page_age: null,
};
const FOUND = { native: { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [page] } };

describe.each(claudes)('through $name', (claude) => {
  const providerOptions = { anthropic: { thinking: { type: 'adaptive' } } };
  const thinking = (api) => claude.via(api, { providerOptions });
  const searching = (api) => claude.via(api, { providerTools: { web_search: claude.tools.webSearch_20250305() } });

  test('signed and redacted thinking go back untouched, until the prefix that they are bound to changes', async () => {
    const blocks = [{ thinking: 'East, I think.' }, { redacted: true }, move()];
    const host = await setUp([{ blocks }], { via: thinking, store: memoryStore() });
    const turn = await host.turn();
    expect(turn.of('thinking').map(({ text }) => text)).toEqual(['East, I think.']);
    const same = await host.followUp();
    expect(same.messages[1].content.map(({ type }) => type)).toEqual(['thinking', 'redacted_thinking', 'tool_use']);
    const changed = await host.followUp(host.another({ system: 'You fly now.' }));
    expect(changed.messages[1].content.map(({ type }) => type)).toEqual(['tool_use']);
  });

  test.each([true, false])(
    'a response cut after thinking leaves the next request valid (signed: %s)',
    async (signed) => {
      const host = await setUp([{ blocks: [{ thinking: 'Hm.', signed }], stop: 'max_tokens' }], { via: thinking });
      await host.turn();
      expect(JSON.stringify(await host.followUp())).not.toContain('Hm.');
    },
  );

  test("the provider's own tool is offered, paused for and replayed, and nothing runs here", async () => {
    const scripts = [{ blocks: ['Searching.', SEARCH], stop: 'pause_turn' }, { blocks: [FOUND, move()] }];
    const host = await setUp(scripts, { via: searching });
    const turn = await host.turn();
    expect(turn.of('tool:started').map(({ name }) => name)).toEqual(['move']);
    expect(host.ran).toEqual([{ steps: 3 }]);
    const body = await host.followUp();
    expect(body.tools[0]).toEqual({ type: 'web_search_20250305', name: 'web_search' });
    expect([...sent(body, 'server_tool_use'), ...sent(body, 'web_search_tool_result')]).toEqual([
      SEARCH.native,
      FOUND.native,
    ]);
  });

  test("a provider's call that was never answered is left out of later requests", async () => {
    const host = await setUp([{ blocks: ['Searching.', SEARCH], stop: 'max_tokens' }], { via: searching });
    await host.turn();
    expect(sent(await host.followUp(), 'server_tool_use')).toEqual([]);
  });

  test('images are sent as images, from a person and from a tool', async () => {
    const host = await setUp([LOOK], { via: claude.via, tools: { look } });
    await host.turn([image]);
    const body = await host.followUp();
    const wire = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } };
    expect([sent(body, 'image')[0], sent(body, 'tool_result')[0].content[1]]).toEqual([wire, wire]);
  });

  test('cache markers follow the conversation, and cached tokens are counted apart', async () => {
    const usage = { inputTokens: 1, outputTokens: 2, cacheReadTokens: 30, cacheWriteTokens: 400 };
    const host = await setUp([{ blocks: ['Hello.'], usage }, { blocks: [move()] }], {
      via: claude.via,
      system: 'Drive.',
    });
    expect((await host.turn()).usage).toEqual(usage);
    await host.turn();
    const { system, messages } = await host.followUp();
    const marked = (blocks) => blocks.some((block) => block.cache_control);
    expect(marked(system)).toBe(true);
    expect(messages.flatMap(({ content }, index) => (marked(content) ? [index] : []))).toEqual([4, 6]);
    const uncached = host.another({ model: claude.via(host.api, { cache: false }) });
    expect(JSON.stringify(await host.followUp(uncached))).not.toContain('cache_control');
  });
});

test("over Chat Completions a tool's image follows its result, and is never sent as text", async () => {
  const host = await setUp([LOOK], { via: compatible.via, tools: { look } });
  await host.turn();
  const { messages } = await host.followUp();
  expect(messages[2]).toMatchObject({ role: 'tool', content: 'A door.' });
  expect(messages[3].content[1]).toEqual({ type: 'image_url', image_url: { url: `data:image/png;base64,${PNG}` } });
});

test('one history passes between providers, and thinking stays with its own', async () => {
  const vias = [claudes[0].via, compatible.via, viaAnthropic, compatible.via];
  const host = await setUp([], { store: memoryStore() });
  for (const [index, via] of vias.entries()) {
    host.api.play({ blocks: [{ thinking: `Thought ${index}` }, move(index, { id: `${index}`.repeat(60) })] });
    await host.followUp(host.another({ model: via(host.api) }));
  }
  expect(host.ran).toHaveLength(4);
  expect(JSON.stringify(host.api.requests.at(-1).body).match(/Thought \d/g)).toEqual(['Thought 1', 'Thought 3']);
});

test("Gemini's signatures and files go back to it, and a response that breaks off is retried", async () => {
  const parts = [
    { text: 'Off I go.', thoughtSignature: 'on-the-text' },
    { inlineData: { mimeType: 'image/png', data: PNG } },
    { functionCall: { id: 'a', name: 'move', args: { steps: 3 } }, thoughtSignature: 'on-the-call' },
  ];
  const candidates = [
    { content: { parts: [{ text: 'Lost' }] } },
    { content: { parts }, finishReason: 'STOP' },
    { content: { parts: [{ text: 'There.' }] }, finishReason: 'STOP' },
  ];
  const bodies = [];
  const { url } = await listen(async (request) => {
    bodies.push(await request.json());
    return new Response(`data: ${JSON.stringify({ candidates: [candidates.shift()] })}\n\n`);
  });
  const via = () => fromAiSdk(createGoogleGenerativeAI({ baseURL: url, apiKey: KEY })('gemini-3-pro'));
  const host = await setUp([], { via });
  const turn = await host.turn();
  expect(turn).toMatchObject({ status: 'completed', speech: 'There.', providerStop: 'STOP' });
  expect(turn.of('retry')).toHaveLength(1);
  expect(host.ran).toEqual([{ steps: 3 }]);
  expect(bodies[2].contents[1]).toEqual({ role: 'model', parts });
});
