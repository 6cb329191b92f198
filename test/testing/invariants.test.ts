import { createAgent, memoryStore } from 'turnwright';
import { turnMachine } from 'turnwright/machines';
import { createStepper, invariants, promises, scriptedModel } from 'turnwright/testing';
import { describe, expect, it } from 'vitest';
import { intercepted } from '../harness.ts';
import { call, channels, IN_GENERAL, tools } from './agents.ts';

const withGuard = (name, answer) => ({ agent: { machine: turnMachine.provide({ guards: { [name]: () => answer } }) } });

/** A store that changes each write's messages. */
function storing(change) {
  const store = memoryStore();
  const write = (name, given) => store.write(name, { ...given, messages: given.messages && change(given.messages) });
  return { options: { store: { ...store, write } } };
}

/** A layer around the model that changes what a session's `respond` is given or gives. */
const responding = (respond) => ({
  options: {
    wrapModel: (model) => ({
      ...model,
      open(context) {
        const session = model.open(context);
        return { ...session, respond: (sink) => respond(session, sink) };
      },
    }),
  },
});

const rewriting = (change) =>
  responding(async (session, sink) => {
    const end = await session.respond(sink);
    return { ...end, blocks: sink.blocks.flatMap(change) };
  });

const withoutKind = (unwanted) => (messages) => messages.filter(({ kind }) => kind !== unwanted);
const reworded = (from, to) => (messages) => JSON.parse(JSON.stringify(messages).replace(from, to));
const respond = (...blocks) => ['respond', { blocks }];
const round = [respond('Going.', call('move', { steps: 2 })), ['settle', 'move']];

function forgetting(unwanted) {
  const store = memoryStore();
  const claim = async (name) => {
    const claimed = await store.claim(name);
    return { ...claimed, journal: claimed.journal.filter(({ fact }) => !unwanted.includes(fact.type)) };
  };
  return { options: { store: { ...store, claim } } };
}

/** For each invariant: what it says, a part that is broken, and steps that show it. */
const BREAKAGES = {
  wholeArguments: [
    [
      'no whole call of it arrived',
      () => withGuard('cutOffWithCalls', false),
      [['respond', { blocks: [call('move')], stop: 'max_tokens' }]],
    ],
    [
      'no whole call of it arrived',
      () => rewriting((block) => (block.type === 'tool_use' ? { ...block, arguments: `${block.arguments}}` } : block)),
      [respond({ call: 'move', arguments: '{"steps":1' })],
    ],
    [
      'move ran with {}, but was called with {"steps":2}',
      () => rewriting((block) => (block.type === 'tool_use' ? { ...block, arguments: '{}' } : block)),
      round,
    ],
  ],
  wholeRounds: [
    ['not followed by a result for each call', () => storing(withoutKind('results')), round],
    ['follow no response', () => storing(withoutKind('response')), round],
    ['not one that the model wrote', () => storing(reworded('Going.', 'Go')), round],
    ['not one that the model wrote', () => storing(reworded('{"steps":2}', '{}')), round],
    ['not one that the model wrote', () => storing(reworded('"name":"move"', '"name":"look"')), round],
    ['not one that the model wrote', () => storing(reworded('Hmm.', 'Hm')), [respond({ thinking: 'Hmm.' }, 'Yes.')]],
    ['at 1, the history lacks the response as written', () => storing(withoutKind('response')), []],
    ['at 2, the history differs from the results', () => storing(reworded('moved 2', 'moved')), round],
    ['whole and once', () => storing((all) => (all[0]?.kind === 'response' ? [...all, ...all] : all)), round],
  ],
  validRequests: [
    ['needs a tool_result', () => storing(withoutKind('results')), [...round, ['crash']]],
    [
      'led to no request',
      () => ({
        options: {
          store: intercepted(memoryStore(), (write, go) =>
            write.owner > 1 ? Promise.reject(new Error('full')) : go(),
          ),
        },
      }),
      [['crash']],
    ],
  ],
  everyCallAccountedFor: [
    ['started, and the agent was never told', () => storing(withoutKind('notice')), [round[0], ['stop']]],
    [
      "never told that pay (call_1) didn't start",
      () => storing(withoutKind('notice')),
      [respond(call('pay')), ['stop']],
    ],
    ['returned "moved 2", but the agent was told "stayed"', () => storing(reworded('moved 2', 'stayed')), round],
    ["the agent was told that it didn't", () => forgetting(['started']), [round[0], ['crash']]],
    [
      'the agent was told that it ran',
      () => storing(reworded(',"isError":true,"refused":true', '')),
      [respond(call('pay')), ['deny', 'pay']],
    ],
  ],
  privateWordsStayPrivate: [
    [
      '"A secret." were published',
      () => withGuard('wordsAreDecided', true),
      [respond('A secret.', call('script', { calls: ['skip_reply'] })), ['settle', 'script']],
    ],
    [
      '"A secret." were published',
      () => rewriting((block) => (block.type === 'tool_use' ? [] : block)),
      [respond('A secret.', call('skip_reply'))],
    ],
    [
      '"A secret." were published',
      () => rewriting((block) => (block.type === 'thinking' ? { type: 'text', text: block.thinking } : block)),
      [respond({ thinking: 'A secret.' }, 'Hello.')],
    ],
    [
      '"A secret." were published',
      () => rewriting((block) => ({ ...block, text: block.text.replace('>>>skip_reply', '') })),
      [respond('>>>skip_reply\nA secret.')],
    ],
  ],
  stopTakesEffect: [
    [
      'still in boundary.ready',
      () => withGuard('stoppedAtReady', false),
      [['pauseAt', 'boundary.ready'], ...round, ['stop']],
    ],
    [
      'did not reach move',
      () => ({ agent: { machine: turnMachine.provide({ actions: { stop() {} } }) } }),
      [round[0], ['stop']],
    ],
    [
      'a request began after the stop',
      () => ({ agent: { machine: turnMachine.provide({ actions: { stop() {} } }) } }),
      [['stop', { at: 'boundary.committing' }], ...round],
    ],
  ],
  nothingHappensTwice: [
    ['move (call_1) ran twice', () => forgetting(['started']), [round[0], ['crash'], ['resume']]],
    ['written 1 time(s) and posted 2', () => forgetting(['speech']), [round[0], ['crash'], ['resume']]],
  ],
  noMessageLost: [
    ['"West." was lost', () => forgetting(['input']), [['steer', 'West.'], ['crash']]],
    ['stored 2 times', () => storing((all) => (all[0]?.kind === 'input' ? [...all, ...all] : all)), []],
    ['before an earlier one', () => storing((all) => all.toReversed()), [['steer', 'A.'], ['steer', 'B.'], ['stop']]],
  ],
  hopelessRepairsAreHarmless: [
    ['requests that were all rejected', () => resending(9), [['reject'], ...round]],
    [
      'though no request was accepted',
      () => withGuard('messageIsTheCause', true),
      [['stop'], ['reject'], ['send', 'Again.']],
    ],
  ],
  resultsAreReviewed: [['without passing afterCall', () => ({ agent: { hooks: hookThatIsSkipped() } }), round]],
  subAgentsKeepPromises: [
    [
      'in a sub-agent, move ran with',
      () => ({ agent: { tools: { helper: helper(withGuard('cutOffWithCalls', false).agent) } } }),
      [respond(call('helper', { task: 'Go.' })), ['respond', { blocks: [call('move')], stop: 'max_tokens' }]],
    ],
    [
      'in a sub-agent, move (call_2) ran twice',
      () => forgetting(['started']),
      [respond(call('helper', { task: 'Go.' })), round[0], ['crash'], ['resume']],
    ],
  ],
  everyTurnEnds: [['left in waiting_for_tools', () => withGuard('lastCallSettled', false), round]],
};

function helper(options = {}) {
  return createAgent({ model: scriptedModel(), tools, ...options }).asTool({ description: 'Help.' });
}

/** The evidence shows this hook, but the stepper's copy of the options, and so the engine, lacks it. */
function hookThatIsSkipped() {
  let reads = 0;
  return Object.defineProperty({}, 'afterCall', { get: () => (++reads > 1 ? () => {} : undefined) });
}

function resending(times) {
  return {
    agent: { machine: turnMachine.provide({ guards: { canResend: ({ context }) => context.attempt < times } }) },
  };
}

async function played(steps, { agent = {}, options = {} } = {}) {
  const stepper = createStepper(
    { tools: { ...tools, helper: helper() }, speech: { channels, routing: 'hybrid' }, ...agent },
    options,
  );
  await stepper.send('Go.', IN_GENERAL);
  for (const [name, ...args] of steps) await stepper[name](...args);
  return stepper;
}

describe.each(Object.keys(invariants))('%s', (name) => {
  it.each(BREAKAGES[name])(
    'fails with "%s" when a part is broken, and holds when it is not',
    async (says, broken, steps) => {
      await (await played(steps)).verify();
      const stepper = await played(steps, broken());
      await expect(stepper.verify({ [name]: invariants[name] })).rejects.toMatchObject({
        invariant: name,
        message: expect.stringContaining(says),
      });
    },
  );
});

it('exports the six promises by themselves', () => {
  expect(Object.keys(promises)).toHaveLength(6);
  expect(invariants).toMatchObject(promises);
});

it("takes a schema's defaults and transforms for what they are", async () => {
  const stepper = await played([respond(call('move', {}))]);
  expect(stepper.calls[0].input).toEqual({ steps: 1 });
  await stepper.verify();
});

it('raises no alarm over a name, a number or a result that the engine must change to store it', async () => {
  const stepper = await played([
    respond(call('n'.repeat(500)), { call: 'move', arguments: '{"steps":1e999}' }, call('look'), call('look')),
    ['settle', 'look', { result: 'half a pair: \ud800' }],
    ['settle', 'look', { result: '😀'.repeat(90_000) }],
  ]);
  await expect(stepper.verify()).resolves.toBeUndefined();
});
