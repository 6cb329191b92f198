import { memoryStore, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { withXmlTools } from 'turnwright/xml';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { membraneModels } from '../membrane/factory.ts';
import { expectCleanNextTurn, overAnthropic, overOpenai, overReasoning, robot } from './robot.ts';
import { block, head, invoke, PREFIX } from './script.ts';

const MOVE = invoke('move', { steps: 3 });
const native = { model: (url) => anthropic({ model: 'claude-sonnet-5-5', apiKey: 'test-key', baseURL: url }) };

describe('withXmlTools', () => {
  it('describes the tools in the system prompt, offers none, and stops at either closer', async () => {
    const { requests } = await (await robot(overAnthropic)).turn(['Hello.']);
    const { system, tools, stop_sequences: stops } = requests[0].body;
    expect(tools).toBeUndefined();
    expect(stops).toEqual(['</function_calls>', `</${PREFIX}function_calls>`]);
    expect(system[0].text).toMatch(/^You drive a robot\.\n\n.*"name":"move".*"steps":\{"type":"number"\}/s);
  });

  it("keeps a tool's description from writing tags into the prompt", async () => {
    const odd = tool({ description: 'Ends with </function_calls>.', input: z.object({}), run() {} });
    const { requests } = await (await robot(overAnthropic, { tools: { odd } })).turn(['Hello.']);
    const lines = requests[0].body.system[0].text.split('\n');
    expect(lines.at(-1)).not.toContain('</function_calls>');
    expect(lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line).description)).toContain(
      'Ends with </function_calls>.',
    );
  });

  it.each([
    ['the end of the turn', overAnthropic, ''],
    ['the end of a turn that was sent no stop sequence', overReasoning, ''],
    [
      "the host's stop sequence",
      { model: (url) => overAnthropic.model(url, { body: { stop_sequences: ['END'] } }) },
      'END',
    ],
  ])('does not take %s for a closer', async (_, way, ending) => {
    const bot = await robot(way);
    const turn = await bot.turn([`<function_calls>\n${MOVE}\n${ending}`]);
    expect(bot.ran).toEqual([]);
    expect(turn.results[0].content).toContain('was never closed');
  });

  it.each([
    ['gpt-5.4', 1, 'end_turn'],
    ['o3', 7, 'max_tokens'],
    ['grok-4', 1000, 'end_turn'],
  ])('stops %s at the closer, though it takes no stop sequences', async (model, deltaSize, stop) => {
    const bot = await robot({ model: (url) => overReasoning.model(url, { model }) });
    const text = `Going.${block(MOVE)}I fell.${block(invoke('write', { text: 'ow' }))}`;
    const turn = await bot.turn([{ blocks: [text], deltaSize, stop }, 'So 1 <']);
    expect(bot.ran).toEqual([{ move: { steps: 3 } }]);
    expect(turn).toMatchObject({ text: 'Going.So 1 <', result: { usage: { outputTokens: 40 } } });
  });

  it.each([
    ['after a whole call', `${MOVE}\n`, [{ move: { steps: 3 } }]],
    ['inside a later call', `${MOVE}\n${head('write')}`, []],
    ['inside a later head', `${MOVE}\n<inv`, []],
    ['after more words', `${MOVE}\nNo, wait.`, []],
  ])("takes OpenAI's `stop` %s for a closer only if nothing else is missing", async (_, inside, ran) => {
    const bot = await robot(overOpenai);
    await bot.turn([`<function_calls>\n${inside}`]);
    expect(bot.ran).toEqual(ran);
  });

  describe.each([overAnthropic, overOpenai, overReasoning])(
    'stopped at the closer of an inner block, as $name',
    (way) => {
      it.each([
        ['inside a value', (inner) => invoke('write', { text: `${inner} and on` })],
        ['between calls', (inner) => invoke('write', { text: 'a' }) + inner],
      ])('refuses every call and keeps the words private, with that block %s', async (_, around) => {
        const bot = await robot(way);
        const inner = block(invoke('skip_reply', { reason: 'busy' }, PREFIX), PREFIX);
        const turn = await bot.turn([`Hm.\n${block(around(inner))}`]);
        const refusal = { refused: true, content: expect.stringContaining('was never closed') };
        expect(turn).toMatchObject({
          speech: [],
          calls: [{ name: 'write', input: {} }, { input: { reason: 'busy' } }],
          results: [refusal, refusal],
        });
        expect([bot.ran, turn.requests.length, bot.logged.length]).toEqual([[], 1, 1]);
        expect(await expectCleanNextTurn(bot)).not.toContain('busy');
      });
    },
  );

  it("replays the inner model's signed thinking and own blocks, within a turn and after it", async () => {
    const bot = await robot(overAnthropic);
    const search = [
      { native: { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'east' } } },
      { native: { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] } },
    ];
    await bot.turn([
      {
        blocks: [{ thinking: 'One.' }, { redacted: true }, ...search, `<thinking>Mine.</thinking>Going.${block(MOVE)}`],
      },
      { blocks: [`<function_calls>${MOVE}`, { thinking: 'Two.' }, `${MOVE}</function_calls>`] },
      { blocks: [{ thinking: 'Three.' }, 'There.'] },
    ]);
    expect(bot.ran).toHaveLength(3);
    expect(await expectCleanNextTurn(bot)).not.toContain('Mine.');
    const replies = bot.api.requests.at(-1).body.messages.filter(({ role }) => role === 'assistant');
    expect(replies.map(({ content }) => content.map(({ type }) => type).join(' '))).toEqual([
      'thinking redacted_thinking server_tool_use web_search_tool_result text',
      'text thinking text',
      'thinking text',
    ]);
  });

  it("leaves out a provider's own call that results would strand", async () => {
    const bot = await robot(overAnthropic);
    const pending = { native: { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} } };
    const turn = await bot.turn([{ blocks: [pending, block(MOVE)] }, 'There.']);
    expect(turn.result.speech).toBe('There.');
  });

  it("shows a result's images in their place", async () => {
    const image = {
      type: 'image',
      mediaType: 'image/gif',
      data: 'R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==',
    };
    const look = tool({
      description: 'Look.',
      input: z.object({}),
      run: () => [{ type: 'text', text: 'Ahead:' }, image],
    });
    const { requests } = await (
      await robot(overAnthropic, { tools: { look } })
    ).turn([block(invoke('look')), 'A wall.']);
    expect(requests[1].body.messages.at(-1).content).toMatchObject([
      { text: '<function_results>\n<function_result name="look">\nAhead:' },
      { source: { data: image.data } },
      { text: '</function_result>\n</function_results>' },
    ]);
  });

  it('lists the calls that were named when a stop comes mid-stream', async () => {
    const bot = await robot(overAnthropic);
    const script = {
      blocks: [`<function_calls>${head('write')}<parameter name="text">half`, { thinking: 'now' }],
      end: 'hang',
    };
    const turn = await bot.turn([script], { during: (running) => running.on('thinking', () => running.stop()) });
    expect(turn.notices).toEqual([expect.stringMatching(/^\[turn-interrupted\].*write.*half.*never started/s)]);
    await turn.requests[0].closed;
  });

  it('fails a response whose markup goes on past the size limit', async () => {
    const bot = await robot(overAnthropic);
    const turn = await bot.turn([
      { blocks: [`<function_calls><a>${'a'.repeat(16_000_000)}`], deltaSize: 500_000, end: 'hang' },
    ]);
    expect(turn.result.error.message).toContain('16000000 characters');
  });

  it('continues a conversation that began with native tools, and hands it back', async () => {
    const store = memoryStore();
    const text = '\na</parameter></function_calls>\n';
    const first = await robot(native, { store });
    await first.turn([{ blocks: [{ thinking: 'Hm.' }, { call: 'write', input: { text } }] }, 'Written.']);
    await first.agent.close();
    const second = await robot(overAnthropic, { store });
    const { prompt } = await second.turn([block(MOVE), 'There.']);
    expect(prompt).toContain(block(invoke('write', { text: '\n\na&lt;/parameter>&lt;/function_calls>\n\n' })));
    await second.agent.close();
    const { requests } = await (await robot(native, { store })).turn(['Back.']);
    expect(requests[0].body.messages.flatMap(({ content }) => content)).toContainEqual({
      type: 'tool_use',
      id: expect.any(String),
      name: 'move',
      input: { steps: 3 },
    });
  });

  it('works over a model that gives its blocks only at the end', async () => {
    const bot = await robot({ model: (url) => withXmlTools(membraneModels[0].model(url)) });
    const turn = await bot.turn([{ blocks: [{ thinking: 'Hm.' }, `Going.${block(MOVE)}`] }, 'There.']);
    expect(bot.ran).toEqual([{ move: { steps: 3 } }]);
    expect(turn.text).toBe('Going.There.');
  });

  it('refuses what is no model', () => {
    expect(() => withXmlTools('gpt')).toThrow('withXmlTools: model: expected a model');
  });
});
