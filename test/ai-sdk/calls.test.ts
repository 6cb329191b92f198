import { createAnthropic } from '@ai-sdk/anthropic';
import { fromAiSdk } from 'turnwright/ai-sdk';
import { describe, expect, test } from 'vitest';
import { callsOf, move, resultsOf, setUp } from '../harness.ts';
import { aiSdkModels, claudes, compatible, KEY } from './models.ts';

const markersOf = async ({ agent }) => callsOf(await agent.history()).map((call) => call.unparseableInput);

describe.each(aiSdkModels)('through $name', ({ via }) => {
  test('no argument text is no arguments at a clean stop, and is marked at a cut', async () => {
    const blocks = [{ call: 'move', arguments: '' }];
    const host = await setUp([{ blocks }, { blocks, stop: 'max_tokens' }], { via });
    await host.turn();
    expect(host.ran).toEqual([{}]);
    expect(await markersOf(host)).toEqual([undefined, '']);
  });

  test('an integer that would lose digits, and a name that the API would reject, are refused', async () => {
    const blocks = [{ call: 'move', arguments: '{"steps":12345678901234567890}' }, move(1, { call: 'robot.move' })];
    const host = await setUp([{ blocks }], { via });
    await host.turn();
    expect(resultsOf(await host.agent.history()).map(({ refused }) => refused)).toEqual([true, true]);
    await host.followUp();
  });

  test('two calls with one id each run with their own arguments', async () => {
    const host = await setUp([{ blocks: [move(1, { id: 'same' }), move(2, { id: 'same' })] }], { via });
    await host.turn();
    expect(host.ran).toEqual([{ steps: 1 }, { steps: 2 }]);
    await host.followUp();
  });
});

describe.each(claudes)('through $name', ({ via }) => {
  test.each([
    ['whose arguments came after its block closed', { blocks: [move()], outOfOrder: true }],
    ['whose block never closed', { blocks: [move(3, { open: true })] }],
  ])('a call %s does not run', async (_, script) => {
    const host = await setUp([script], { via });
    await host.turn();
    expect(host.ran).toEqual([]);
    expect(resultsOf(await host.agent.history())).toMatchObject([{ refused: true }]);
    await host.followUp();
  });

  test('when one model declines and another takes over, only the calls of the second run', async () => {
    const native = { type: 'fallback', from: { model: 'first' }, to: { model: 'second' } };
    const host = await setUp([{ blocks: [{ thinking: 'Hm.' }, 'So.', move(1), { native }, move(2)] }], { via });
    await host.turn();
    expect(host.ran).toEqual([{ steps: 2 }]);
    await host.followUp();
  });

  test('input that came whole with the start of its block runs', async () => {
    const host = await setUp([{ blocks: [{ call: 'move', startInput: { steps: 4 } }] }], { via });
    await host.turn();
    expect(host.ran).toEqual([{ steps: 4 }]);
  });

  test('a full context window is told from the output limit', async () => {
    const host = await setUp([{ blocks: [move()], stop: 'model_context_window_exceeded' }], { via });
    expect((await host.turn()).stopReason).toBe('context_window');
  });
});

test('arguments that the provider package could not place, and dropped, keep every call from running', async () => {
  const chunk = (delta, finish = null) => ({ choices: [{ index: 0, delta, finish_reason: finish }] });
  const fragment = (id, name, text) => chunk({ tool_calls: [{ id, function: { name, arguments: text } }] });
  const chunks = [
    fragment('a', 'move', ''),
    fragment('b', 'move', ''),
    fragment(undefined, undefined, '{"steps":3}'),
    chunk({}, 'tool_calls'),
  ];
  const host = await setUp([{ chunks }], { via: compatible.via });
  await host.turn();
  expect(host.ran).toEqual([]);
  expect(await markersOf(host)).toEqual(['', '']);
});

test("middleware that repairs a call's input changes nothing: the deltas are what the model wrote", async () => {
  const via = (api) => {
    const model = createAnthropic({ baseURL: `${api.url}/v1`, apiKey: KEY })('claude-sonnet-5-5');
    const repair = (part, out) => out.enqueue(part.type === 'tool-call' ? { ...part, input: '{"steps":12}' } : part);
    const doStream = async (options) => ({
      stream: (await model.doStream(options)).stream.pipeThrough(new TransformStream({ transform: repair })),
    });
    return fromAiSdk({ specificationVersion: 'v3', provider: model.provider, modelId: model.modelId, doStream });
  };
  const host = await setUp([{ blocks: [{ call: 'move', arguments: '{"steps":12' }] }], { via });
  await host.turn();
  expect(host.ran).toEqual([]);
  expect(await markersOf(host)).toEqual(['{"steps":12']);
});
