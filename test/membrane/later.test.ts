/** What membrane's other providers and later versions yield, which the double doesn't. */
import { fromMembrane } from 'turnwright/membrane';
import { describe, expect, it } from 'vitest';
import { agentOn } from '../providers/setup.ts';

const DONE = { type: 'complete', response: { content: [], rawAssistantText: '', stopReason: 'end_turn' } };

/** Each stream yields the next list of events, and then ends the turn. */
function over(streams, options = {}) {
  const opened = [];
  const streamYielding = (request, streamOptions) => {
    const stream = {
      request,
      options: streamOptions,
      cancelled: false,
      async *[Symbol.asyncIterator]() {
        yield* streams.shift() ?? [];
        yield DONE;
      },
      provideToolResults() {},
      cancel: () => (stream.cancelled = true),
    };
    opened.push(stream);
    return stream;
  };
  return { opened, ...agentOn(fromMembrane({ streamYielding }, { model: 'm', ...options })) };
}

describe('through the Responses adapter', () => {
  const call = (id, text, status, input = {}) => ({
    type: 'tool_use',
    id,
    name: 'move',
    input,
    rawItem: { type: 'function_call', call_id: id, arguments: text, status },
  });
  const WHOLE = call('a', '{"to":"east"}', 'completed', { to: 'east' });
  const round = (...roundContent) => [{ type: 'tool-calls', calls: roundContent, context: { roundContent } }];

  it.for(['incomplete', 'in_progress'])('no call runs beside an item that is %s', async (status) => {
    for (const cut of [call('b', '{"to":"no', status), { type: 'text', text: 'And', rawItem: { status } }]) {
      const { send, ran } = over([round(WHOLE, cut)]);
      expect(await send()).toMatchObject({ stopReason: 'max_tokens' });
      expect(ran).toEqual([]);
    }
  });

  it('half-written arguments do not run as {}, though they are called completed', async () => {
    const { send, ran, opened } = over([round(WHOLE, call('b', '{"to":"no', 'completed'))]);
    await send();
    expect(ran).toEqual([{ to: 'east' }]);
    expect(JSON.stringify(opened.at(-1).request.messages[1])).not.toContain('"no');
  });

  it("a content filter's cut is a refusal", async () => {
    const raw = { response: { incomplete_details: { reason: 'content_filter' } } };
    const { send } = over([[{ ...DONE, response: { ...DONE.response, raw } }]]);
    expect(await send()).toMatchObject({ stopReason: 'refusal' });
  });
});

it('a block that membrane would answer by itself ends the response, and the stream with it', async () => {
  const rawXml = '<function_calls><invoke name="move">east</invoke></function_calls>';
  const attempt = { type: 'tool-attempt', rawXml, context: { accumulated: `Off.${rawXml}<function_results>No.` } };
  const unasked = { type: 'tokens', content: 'Unasked.', meta: { type: 'text' } };
  const { agent, send, ran, opened } = over([[attempt, unasked]], { toolMode: 'xml' });
  let cancelledByCommit;
  agent.on('turn', (turn) => turn.on('tool:failed', () => (cancelledByCommit = opened[0].cancelled)));
  await send();
  expect([ran, cancelledByCommit, opened.length]).toEqual([[], true, 2]);
  expect((await agent.history()).slice(1, 3)).toMatchObject([
    { content: [{ text: 'Off.' }, { name: 'move' }] },
    { content: [{ refused: true }] },
  ]);
});

it("settings are passed on, and membrane's own idle timer is kept out of the way", async () => {
  const [thinking, providerParams] = [{ enabled: true, type: 'adaptive' }, { service_tier: 'auto' }];
  const { send, opened } = over([], { thinking, temperature: 0, providerParams, cacheTtl: '1h' });
  await send();
  expect(opened[0].request).toMatchObject({ config: { thinking, temperature: 0 }, providerParams, cacheTtl: '1h' });
  expect(opened[0].options.idleTimeoutMs).toBeGreaterThan(3_600_000);
  expect(() => over([], { providerParams: { max_tokens: 5 } })).toThrow('providerParams: set the output limit');
});
