import { dropOldest, memoryStore, skipReply, tool } from 'turnwright';
import { scriptedModel } from 'turnwright/testing';
import { describe, expect, test } from 'vitest';
import { inState, intercepted, isCommit, move, next } from '../harness.ts';
import { recorded } from './fixtures.ts';

const CUT = { call: 'move', arguments: '{"steps":1' };
const guarded = tool({ description: 'Ask first.', needsApproval: true, run: () => 'done' });
const hang = tool({ description: 'Never return.', timeoutMs: 1, run: () => new Promise(() => {}) });
const fail = tool({ description: 'Throw.', run: () => Promise.reject(new Error('fail timed out after 1 ms')) });
const incidents = ({ of }) => of('step').flatMap(({ incident, why }) => (incident ? [`${incident}: ${why}`] : []));

const stopIn = (state) => async (world) => {
  const turn = world.send();
  inState(turn, state, turn.stop);
  await turn.result;
};

test('an ordinary turn has a sentence for each step, and no incident', async () => {
  const trace = await recorded([{ blocks: [move()] }, { blocks: ['Done.'] }]);
  expect(trace.of('step').map(({ to, why }) => `${to}: ${why}`)).toEqual([
    'preparing: The turn begins by taking the conversation and storing its input.',
    'streaming: The conversation is ready, so the first request is made.',
    'waiting_for_tools: hasCalls fired because the response arrived whole with 1 call (move) for the gate to judge.',
    'waiting_for_tools: The call to move passed the gate, and runs when its place comes.',
    'boundary.ready: lastCallSettled fired because the call to move finished, and no other call is open.',
    'boundary.committing: The round is complete and no stop has come, so its one write begins.',
    'resuming: sessionContinues fired because the round is stored and the model’s session can go on with exactly those messages.',
    'streaming: The session is ready, so the next request is made.',
    'boundary.ready: The response holds no calls, so it goes straight to the boundary.',
    'boundary.committing: The round is complete and no stop has come, so its one write begins.',
    'finalizing: finalRound fired because the stored response made no calls, so the turn is complete.',
    'completed: Nothing is left to post or write, and neither a stop nor a failure ended the turn, so it is complete.',
  ]);
  expect(incidents(trace)).toEqual([]);
});

test('a step lists the guards that were tried before the one that fired', async () => {
  const { of } = await recorded([{ blocks: [CUT], stop: 'max_tokens' }]);
  const step = of('step').find(({ guard }) => guard === 'cutOffWithCalls');
  expect(step).toMatchObject({ from: 'streaming', to: 'boundary.ready', event: 'response.ended', decides: true });
  expect(step.passed).toContain('providerRefused');
  expect(step.passed).not.toContain('cutOffWithCalls');
  expect(step.passed).not.toContain('hasMarkedInput');
});

describe('the sentence names the guard and the cause of', () => {
  const failsToCommit = () =>
    intercepted(memoryStore(), (write, proceed) =>
      isCommit(write) ? Promise.reject(new Error('disk full')) : proceed(),
    );
  const overloaded = { status: 529 };

  test.for([
    [
      'a cut-off with calls',
      [[{ blocks: [move(), move(), move(), move(), CUT], stop: 'max_tokens' }]],
      /^cut-off: cutOffWithCalls fired because .* output limit while it held 5 calls \(move, move, move and 2 more\)/,
    ],
    [
      'a cut-off answer',
      [[{ blocks: ['Half'], stop: 'max_tokens' }]],
      /^cut-off: finalRound fired because .* output limit/,
    ],
    [
      'a full context window',
      [[{ blocks: [move()], stop: 'model_context_window_exceeded' }]],
      /^cut-off: unfinishedWithCalls fired because .* full context window/,
    ],
    [
      'marked input',
      [[{ blocks: [move(), { call: 'move', arguments: '[1]' }] }]],
      /^refusal: hasMarkedInput fired because the arguments for move are an array, not an object, so that call is/,
    ],
    [
      'input that the schema rejects',
      [[{ blocks: [move('far')] }]],
      /^refusal: lastCallSettled .* call to move was refused \(move was given input that its schema rejects\), and no/,
    ],
    [
      'an unknown tool',
      [[{ blocks: [{ call: 'fly', input: {} }, move()] }]],
      /^refusal: The call to fly was refused \(fly isn't a tool\), leaving 1 call open/,
    ],
    [
      'a tool that is not permitted',
      [[{ blocks: [move()] }], { allowedTools: [] }],
      /^refusal: .* call to move was refused \(move isn't permitted for this agent\)/,
    ],
    [
      'a timeout',
      [[{ blocks: [{ call: 'hang', input: {} }] }], { tools: { hang } }],
      /^failure: .* call to hang timed out, and no other call is open/,
    ],
    [
      'a tool that throws',
      [[{ blocks: [{ call: 'fail', input: {} }] }], { tools: { fail } }],
      /^failure: .* call to fail started and gave an error, and no other call is open/,
    ],
    ['a refusal by the provider', [[{ blocks: ['No'], stop: 'refusal' }]], /^refusal: providerRefused fired because/],
    [
      'withheld results',
      [[{ blocks: [move()] }, { stop: 'refusal' }], { resultGuard: true }],
      /^retry: resultsMayBeRefused fired because/,
    ],
    ['a retry', [[overloaded]], /^retry: canRetry fired because .* retry 1 of 3 follows a wait/],
    [
      'a fallback',
      [[overloaded], { retry: { retries: 0 }, fallbacks: [scriptedModel()] }],
      /^retry: hasFallback fired because .* fallback 1 of 1/,
    ],
    [
      'retries that run out',
      [[overloaded, overloaded], { retry: { retries: 1, baseMs: 0 } }],
      /^failure: No guard held, because the request failed 2 times, .* no fallback is left/,
    ],
    [
      'too long a wait',
      [[{ status: 429, headers: { 'retry-after': '900' } }]],
      /^failure: No guard held, because the provider asked for a wait of 900,000 ms/,
    ],
    ['a fatal error', [[{ status: 401 }]], /^failure: No guard held, because .* another attempt would not mend/],
    ['a call written as text', [[{ blocks: ['<function=move></function>'] }]], /^refusal: miswroteCall fired because/],
    [
      'too many refused rounds',
      [[{ blocks: [move('far')] }], { limits: { refusedRounds: 1 } }],
      /^limit: limitReached fired .* limit of 1 .*refused/,
    ],
    ['a lost store', [[], { store: failsToCommit() }], /^failure: Nothing more could be stored/],
    ['a limit', [[{ blocks: [move()] }], { limits: { rounds: 1 } }], /^limit: limitReached fired .* limit of 1 round,/],
    [
      'a context over its budget',
      [
        [],
        { context: { strategy: dropOldest(), budget: 10 } },
        (world) => world.turn('word '.repeat(2000)).then(() => world.turn()),
      ],
      /^limit: overBudget fired because the context holds about \d+ tokens against a budget of 10,/,
    ],
    [
      'a stop while streaming',
      [[], {}, stopIn('streaming')],
      /^stop: The host stopped .* in streaming, .* round is dropped/,
    ],
    ['a stop at ready', [[], {}, stopIn('boundary.ready')], /^stop: stoppedAtReady fired because the host stopped/],
    ['a stop in the commit', [[], {}, stopIn('boundary.committing')], /^stop: .* so the round is stored first/],
    ['a stop in a wait', [[overloaded], {}, stopIn('backoff')], /^stop: .* in backoff, .* no round to drop/],
  ])('%s', async ([, scenario, sentence]) => {
    const trace = await recorded(...scenario);
    expect(incidents(trace)).toContainEqual(expect.stringMatching(sentence));
    for (const { why } of trace.of('step')) expect(why).toMatch(/^(?!.*(undefined|NaN|\. )).*\.$/);
    expect(trace.of('step').at(-1).ends).toBe(trace.of('end')[0].stopReason);
  });
});

test('a tool that ends the turn is named as the cause, and is no incident', async () => {
  const trace = await recorded([{ blocks: [{ call: 'skip', input: {} }] }], { tools: { skip: skipReply() } });
  expect(trace.of('step').at(-2).why).toMatch(/^toolEndedTurn fired because a tool asked/);
  expect(incidents(trace)).toEqual([]);
});

test('a parked turn that is resumed is traced twice, with the verdicts that its journal held', async () => {
  const scripts = [{ blocks: [move(), { call: 'guarded', input: {} }] }];
  const trace = await recorded(scripts, { tools: { guarded }, store: memoryStore() }, async (world) => {
    const turn = world.send();
    await Promise.all([next(turn, 'approval'), next(turn, 'tool:completed')]);
    await world.agent.close();
    const successor = world.another();
    world.recorder.watch(successor);
    const resumed = await successor.resume();
    resumed.on('approval', ({ callId }) => resumed.deny(callId));
    await resumed.result;
  });
  expect(incidents(trace).slice(0, 3)).toEqual([
    expect.stringMatching(/^stop: onlyAwaitsApproval fired because the host closed the agent/),
    expect.stringMatching(/^recovery: hasRecoveredRound fired because/),
    'refusal: The host denied approval for the call to guarded, so it never starts.',
  ]);
  const [first, second] = trace.of('turn');
  expect(second.id).toBe(first.id);
  const verdicts = trace.of('call').flatMap(({ turn, verdict }) => (turn === second.turn && verdict) || []);
  expect(verdicts.toSorted()).toEqual(['asked', 'finished', 'refused']);
});
