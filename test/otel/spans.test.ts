import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import * as conventions from '@opentelemetry/semantic-conventions/incubating';
import { memoryStore, summarize, tool } from 'turnwright';
import { traceAgent } from 'turnwright/otel';
import { withXmlTools } from 'turnwright/xml';
import { afterEach, describe, expect, test } from 'vitest';
import { claudes } from '../ai-sdk/models.ts';
import { inState, intercepted, isCommit, latch, move, next, setUp, viaAnthropic } from '../harness.ts';

const exporter = new InMemorySpanExporter();
const open = new Set();
const tracker = { onStart: (span) => open.add(span), onEnd: (span) => open.delete(span) };
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter), tracker] }).register();
const tracer = trace.getTracer('host');

afterEach(() => {
  const left = [...open].map(({ name }) => name);
  open.clear();
  exporter.reset();
  if (left.length > 0) throw new Error(`never ended: ${left.join(', ')}`);
});

const TURN = 'invoke_agent resident';
const CHAT = 'chat claude-sonnet-5-5';
const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const errorsOf = (name) => named(name).map(({ attributes }) => attributes['error.type']);
const within = (name, act) =>
  tracer.startActiveSpan(name, async (span) => {
    await act();
    span.end();
  });

/** The spans under one, in the order that they ended. */
function tree(parent?, indent = '') {
  return exporter
    .getFinishedSpans()
    .filter((span) => span.parentSpanContext?.spanId === parent)
    .flatMap((span) => [indent + span.name, ...tree(span.spanContext().spanId, `${indent}  `)]);
}

async function traced(scripts, { tracing = {}, ...options } = {}) {
  const host = await setUp(scripts, options);
  return Object.assign(host, { untrace: traceAgent(host.agent, tracing) });
}

describe('parents', () => {
  test("a turn is under its sender's span, and the work of a request or tool is under that one's", async () => {
    const run = async (_, { callTool }) => {
      await within('query', () => callTool('move'));
      await host.agent.run('Check it.');
    };
    const fetching = (...args) => (tracer.startSpan('POST').end(), fetch(...args));
    const host = await traced([{ blocks: [{ call: 'plan', input: {} }] }], {
      via: (api) => viaAnthropic(api, { fetch: fetching }),
      tools: { plan: tool({ description: 'Plan.', run }) },
    });
    await within('GET /chat', () => host.turn());
    expect(tree().join('\n')).toBe(`GET /chat
  ${TURN}
    ${CHAT}
      POST
    execute_tool plan
      execute_tool move
      query
      ${TURN}
        ${CHAT}
          POST
    ${CHAT}
      POST`);
  });

  test('a queued turn is under its own sender, not under the turn before it', async () => {
    const host = await traced([]);
    await Promise.all(['Ada', 'Grace'].map((name) => within(name, () => host.turn())));
    expect(tree()).toEqual(['Ada', `  ${TURN}`, `    ${CHAT}`, 'Grace', `  ${TURN}`, `    ${CHAT}`]);
  });

  test('a turn that the engine starts is beside the turn that led to it', async () => {
    const host = await traced([{ blocks: [move()] }], { speech: { autoContinue: 1 } });
    const followed = latch();
    let turns = 0;
    host.agent.on('turn', (turn) => ++turns === 2 && followed.open(turn.result));
    await within('Ada', () => Promise.all([host.turn(), followed.opened]));
    expect(tree().filter((line) => line.includes(TURN))).toEqual([`  ${TURN}`, `  ${TURN}`]);
  });

  test('a call made by hand is under its caller, and still ends if tracing stops meanwhile', async () => {
    const quit = tool({ description: 'Quit.', run: () => host.untrace() });
    const host = await traced([], { tools: { quit } });
    await within('cron', () => host.agent.callTool('quit'));
    await host.agent.callTool('move');
    await host.turn();
    expect(tree()).toEqual(['cron', '  execute_tool quit']);
  });
});

test.each([false, true])("a sub-agent's turn is under its call, once (traced itself: %s)", async (isTraced) => {
  const delegate = { blocks: [{ call: 'ask', input: { task: 'Go.' } }] };
  const host = await setUp([delegate, delegate, { blocks: [move()] }]);
  const above = (name, child) => host.another({ name, tools: { ask: child.asTool({ description: 'Ask.' }) } });
  const child = above('child', host.agent);
  const parent = above('parent', child);
  for (const agent of isTraced ? [parent, child] : [parent]) traceAgent(agent);
  await parent.send('Go.').result;
  expect(tree().filter((line) => !line.includes(CHAT))).toEqual([
    'invoke_agent parent',
    '  execute_tool ask',
    '    invoke_agent child',
    '      execute_tool ask',
    `        ${TURN}`,
    '          execute_tool move',
  ]);
  const askers = named(CHAT).map(({ attributes }) => attributes['gen_ai.agent.name']);
  expect(askers).toEqual(['parent', 'child', 'resident', 'resident', 'child', 'parent']);
});

test("a summary's requests have spans, so the requests' tokens add up to the turn's", async () => {
  const summariser = await setUp([{ status: 500 }, { blocks: ['They talked.'] }]);
  const model = viaAnthropic(summariser.api, { model: 'claude-haiku-4-5' });
  const host = await setUp([{ blocks: ['Hello.'], usage: { inputTokens: 5000 } }], {
    context: { strategy: summarize({ model }), budget: 1000 },
  });
  await host.turn('Words. '.repeat(3000));
  traceAgent(host.agent);
  await host.turn();
  const summaries = named('chat claude-haiku-4-5');
  expect(summaries.map(({ attributes }) => [attributes['turnwright.purpose'], attributes['error.type']])).toEqual([
    ['summary', '500'],
    ['summary', undefined],
  ]);
  expect(summaries[1].duration).not.toEqual([0, 0]);
  const tokens = (spans) => spans.reduce((sum, { attributes }) => sum + attributes['gen_ai.usage.output_tokens'], 0);
  expect(tokens(summaries)).toBeGreaterThan(0);
  expect(tokens([...summaries, ...named(CHAT)])).toBe(tokens(named(TURN)));
});

describe('attributes', () => {
  test('they follow the conventions, with cached tokens counted as input', async () => {
    const usage = { inputTokens: 1, outputTokens: 2, cacheReadTokens: 30, cacheWriteTokens: 400 };
    const tracing = { conversationId: 'room-7', content: true };
    const turn = await (await traced([{ blocks: [move(3, { id: 'a' })], usage }], { tracing })).turn();
    expect(named(CHAT)[0]).toMatchObject({
      kind: SpanKind.CLIENT,
      attributes: {
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': 'anthropic',
        'gen_ai.conversation.id': 'room-7',
        'gen_ai.response.finish_reasons': ['tool_use'],
        'gen_ai.usage.input_tokens': 431,
        'gen_ai.usage.cache_read.input_tokens': 30,
        'gen_ai.usage.cache_write.input_tokens': 400,
      },
    });
    expect(named('execute_tool move')[0].attributes).toMatchObject({ 'gen_ai.tool.call.id': 'a' });
    expect(named(TURN)[0].attributes).toMatchObject({
      'gen_ai.usage.output_tokens': 22,
      'turnwright.turn.id': turn.id,
      'turnwright.stop_reason': 'end_turn',
      'turnwright.rounds': 2,
    });
    const used = exporter.getFinishedSpans().flatMap(({ attributes }) => Object.keys(attributes));
    // The package still has the last of these under its earlier name.
    const known = [...Object.values(conventions), 'gen_ai.usage.cache_write.input_tokens'];
    expect(used.filter((key) => !key.startsWith('turnwright.') && !known.includes(key))).toEqual([]);
  });

  test('the provider is named as the conventions name it, whatever it is reached through', async () => {
    const gemini = (api) => ({ ...viaAnthropic(api), provider: 'ai-sdk:google.generative-ai' });
    for (const via of [(api) => withXmlTools(claudes[0].via(api)), gemini]) await (await traced([], { via })).turn();
    expect(named(CHAT).map(({ attributes }) => attributes['gen_ai.provider.name'])).toEqual([
      'anthropic',
      'gcp.gemini',
    ]);
  });

  const fails = tool({ description: 'Fail.', run: () => Promise.reject(new Error('secret error')) });
  const secrets = [
    {
      blocks: [
        { thinking: 'secret thought' },
        'secret words',
        { call: 'move', id: 'a', input: { path: 'secret path' } },
        { call: 'move', arguments: '{"secret fragment' },
        { call: 'secret name', input: {} },
        { call: 'fails', input: {} },
      ],
    },
    { status: 403, body: { error: { message: 'secret detail' } } },
  ];
  const exported = () =>
    JSON.stringify(
      exporter.getFinishedSpans().map(({ name, attributes, status, events }) => [name, attributes, status, events]),
    );

  test('by default they hold nothing that a person, model, tool or provider wrote', async () => {
    await (await traced(secrets, { tools: { fails }, system: 'secret rules' })).turn('secret question');
    expect(exporter.getFinishedSpans()).toHaveLength(7);
    expect(exported()).not.toMatch(/secret|moved|test-key/);
  });

  test('with content they hold all of it, and each request has only what is new', async () => {
    await (await traced(secrets, { tools: { fails }, tracing: { content: true } })).turn('secret question');
    expect(new Set(exported().match(/(?<=secret )\w+/g))).toEqual(
      new Set(['question', 'thought', 'words', 'path', 'fragment', 'name', 'error', 'detail']),
    );
    const [first, second] = named(CHAT).map(({ attributes }) => JSON.parse(attributes['gen_ai.input.messages']));
    expect(first).toEqual([{ role: 'user', parts: [{ type: 'text', content: 'secret question' }] }]);
    expect(second.map(({ role, parts }) => [role, parts[0]])).toEqual([
      ['tool', { type: 'tool_call_response', id: 'a', response: 'moved undefined' }],
    ]);
  });
});

describe('every span ends', () => {
  test('each failed attempt is an error, and the turn is one only if it fails', async () => {
    const host = await traced([
      { status: 529 },
      { blocks: ['So'], end: 'destroy' },
      { blocks: ['Hi.'] },
      { status: 403 },
    ]);
    await host.turn();
    await host.turn();
    expect(errorsOf(CHAT)).toEqual(['529', 'transient', undefined, '403']);
    expect(named(TURN).map(({ status }) => status)).toEqual([
      { code: SpanStatusCode.UNSET },
      { code: SpanStatusCode.ERROR, message: 'The provider answered HTTP 403' },
    ]);
  });

  test('a call that is cut off is a refusal', async () => {
    await (await traced([{ blocks: [move()], stop: 'max_tokens' }])).turn();
    expect(errorsOf('execute_tool move')).toEqual(['refused']);
  });

  test.each(['preparing', 'streaming', 'backoff', 'restarting', 'waiting_for_tools', 'boundary.ready', 'resuming'])(
    'a stop in %s ends the turn as stopped',
    async (state) => {
      const turn = (await traced([{ status: 529 }, { blocks: [move()] }])).send();
      inState(turn, state, turn.stop);
      await turn.result;
      expect(named(TURN)).toMatchObject([{ attributes: { 'turnwright.status': 'stopped' }, status: { code: 0 } }]);
      expect(errorsOf('execute_tool move').filter(Boolean)).toEqual([]);
    },
  );

  test.each([
    [CHAT, 'text', { blocks: ['So'], end: 'hang' }],
    ['execute_tool hang', 'hanging', { blocks: [{ call: 'hang', input: {} }] }],
  ])('a stop ends "%s", which is no error', async (name, cue, script) => {
    const started = latch();
    const hang = tool({ description: 'Hang.', run: () => (started.open(), new Promise(() => {})) });
    const turn = (await traced([script], { tools: { hang } })).send();
    await (cue === 'text' ? next(turn, 'text') : started.opened);
    turn.stop();
    await turn.result;
    expect(named(name)).toMatchObject([{ attributes: { 'turnwright.stopped': true }, status: { code: 0 } }]);
  });

  test('a turn that is parked for approval ends, and the one that resumes it has the call', async () => {
    const guarded = tool({ description: 'Guarded.', needsApproval: true, run: () => 'done' });
    const host = await traced([{ blocks: [{ call: 'guarded', input: {} }] }], {
      tools: { guarded },
      store: memoryStore(),
    });
    await next(host.send(), 'approval');
    await host.agent.close();
    const heir = host.another();
    traceAgent(heir);
    const resumed = await heir.resume();
    resumed.on('approval', ({ callId }) => resumed.approve(callId));
    await resumed.result;
    expect(tree()).toEqual([TURN, `  ${CHAT}`, TURN, '  execute_tool guarded', `  ${CHAT}`]);
    expect(named(TURN)[0]).toMatchObject({
      attributes: { 'turnwright.stop_reason': 'parked' },
      events: [{ name: 'turnwright.approval' }],
    });
  });

  test("a store that fails is the turn's error, without its words", async () => {
    const full = (write, proceed) => (isCommit(write) ? Promise.reject(new RangeError('secret row')) : proceed());
    await (await traced([], { store: intercepted(memoryStore(), full) })).turn();
    expect([errorsOf(CHAT), errorsOf(TURN)]).toEqual([[undefined], ['RangeError']]);
    expect(named(TURN)[0].status.message).toBeUndefined();
  });
});

test('a wrong option is refused by name', async () => {
  const host = await traced([]);
  expect(() => traceAgent(host.agent, { content: 'yes' })).toThrow('traceAgent: content: ');
  expect(() => traceAgent(host.api)).toThrow('traceAgent: agent: expected an agent');
});
