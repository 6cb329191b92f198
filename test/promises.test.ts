/** The six promises, as seeded properties over random turns through real adapters and the stand-in. */
import fc from 'fast-check';
import { createAgent, memoryStore, skipReply, think, tool, toolResult } from 'turnwright';
import { stateName } from 'turnwright/machines';
import { startStandIn } from 'turnwright/testing';
import { beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { adapters, written } from './conformance/adapters.ts';
import { callsOf, intercepted, isCommit, noticesOf, resultsOf } from './harness.ts';
import { recordingChannels } from './speech/channels.ts';

const SEED = 20_270_102;
const TURNS = 300;
const often = (value, weight) => ({ arbitrary: fc.constant(value), weight });
const rarely = (...values) => values.map((value) => often(value, 1));

const call = fc.record({
  name: fc.oneof(often('act', 6), ...rarely('fail', 'post', 'think', 'skip_reply', 'nothing')),
  damage: fc.oneof(often('none', 8), ...rarely('cut', 'array', 'typo')),
  text: fc.string({ unit: 'binary', maxLength: 6 }),
});
const response = fc.record({
  words: fc.constantFrom('none', 'plain', 'plain', 'with an aside'),
  calls: fc.array(call, { maxLength: 3 }),
  ending: fc.oneof(
    often({}, 12),
    ...rarely(
      { stop: 'max_tokens' },
      { stop: 'refusal' },
      { stop: 'novel' },
      { end: 'destroy' },
      { error: 'overloaded_error' },
    ),
  ),
});
const plans = fc.sample(
  fc.record({
    responses: fc.array(response, { minLength: 1, maxLength: 4 }),
    // How many snapshots and events the host sees before it stops the turn.
    stopAfter: fc.option(fc.nat(45), { freq: 3 }),
    // Or how many once a tool has run, since few of those fall in that short time.
    stopAfterRun: fc.option(fc.nat(3), { freq: 2 }),
  }),
  { seed: SEED, numRuns: TURNS },
);

/** Every call and every piece of words carries a number of its own, so that it can be followed. */
function script(plan) {
  let serial = 0;
  return plan.responses.map(({ words, calls, ending }) => {
    const made = calls.map(({ name, damage, text }) => {
      const n = ++serial;
      const input =
        name === 'think'
          ? { thought: `${n}` }
          : name === 'skip_reply'
            ? { reason: `${n}` }
            : { n, text: `(${text.replaceAll('<', '')})` };
      const raw = { none: undefined, cut: JSON.stringify(input).slice(0, -1), array: `[${n}]`, typo: undefined }[
        damage
      ];
      return {
        call: name,
        input: damage === 'typo' ? { ...input, txet: 1 } : input,
        arguments: raw,
        sound: damage === 'none',
      };
    });
    const whole = Object.keys(ending).length === 0;
    const quiet = calls.some(({ name }) => name === 'think' || name === 'skip_reply');
    const said = words === 'none' ? [] : [`${quiet ? 'SECRET' : 'words'} ${++serial}.`];
    if (words === 'with an aside') said.push(`SECRET ${++serial}.`);
    const text =
      said.length > 1
        ? `>>>#general ${said[0]}\n>>>skip_reply ${said[1]}`
        : said.map((each) => `>>>#general ${each}`)[0];
    return { script: { blocks: [...(text ? [text] : []), ...made], ...ending }, made, whole, said };
  });
}

async function play(adapter, plan) {
  const api = await startStandIn();
  const responses = script(plan);
  const seen = { plan, responses, ran: [], commits: [], afterStop: [], events: [], channels: recordingChannels() };
  let stopped = false;
  const begin = (what) => stopped && seen.afterStop.push(what);
  const input = z.object({ n: z.number().optional(), text: z.string().optional() });
  const acting = (name, finish, role) =>
    tool({
      description: name,
      input,
      role,
      run: async (value) => (
        begin('call'),
        seen.ran.push({ name, input: value }),
        await Promise.resolve(),
        finish(value)
      ),
    });
  const inner = adapter.via(api);
  const model = {
    ...inner,
    open(context) {
      const session = inner.open(context);
      return {
        extend: (more) => session.extend(more),
        close: () => session.close(),
        respond: (sink) => (begin('request'), session.respond(sink)),
      };
    },
  };
  const agent = createAgent({
    model,
    tools: {
      act: acting('act', ({ n, text }) => `did ${n} ${text?.slice(0, -2)}`),
      fail: acting('fail', () => JSON.parse('{')),
      post: acting('post', () => toolResult('', { postedTo: 'general' }), 'send'),
      think: think(),
      skip_reply: skipReply(),
    },
    store: intercepted(memoryStore(), (write, proceed) => {
      if (isCommit(write) || write.messages?.some(({ kind }) => kind === 'results'))
        seen.commits.push([stateName(turn.getSnapshot().value), write.messages]);
      return proceed();
    }),
    speech: {
      routing: 'hybrid',
      thinkText: 'private',
      channels: { ...seen.channels, publish: (...post) => (begin('post'), seen.channels.publish(...post)) },
    },
    retry: { baseMs: 0 },
    logger: { warn() {}, error: (line) => seen.afterStop.push(line) },
  });
  // Each is played on request, so none is left over for the follow-up.
  const waiting = responses.map((each) => written(adapter, each.script));
  api.play(...waiting.map(() => () => waiting.shift() ?? { blocks: ['Done.'] }));
  let turn = agent.send('Go.', { channel: 'general' });
  let [steps, stepsSinceRun] = [0, 0];
  const step = () => {
    const isDue = steps++ === plan.stopAfter || (seen.ran.length > 0 && stepsSinceRun++ === plan.stopAfterRun);
    if (stopped || !isDue) return;
    seen.stoppedWhileActive = turn.getSnapshot().status === 'active' && !turn.getSnapshot().matches('finalizing');
    turn.stop();
    stopped = true;
  };
  turn.subscribe(step);
  turn.on('*', (event) => (seen.events.push(event), step()));
  seen.result = await turn.result;
  await new Promise(setImmediate);
  seen.history = await agent.history();
  seen.posts = [...seen.channels.posts];
  stopped = false;
  waiting.length = 0;
  turn = agent.send('What happened?', { channel: 'general' });
  seen.followUp = await turn.result;
  seen.rejected = api.requests.flatMap(({ rejected }) => rejected ?? []);
  await api.close();
  return seen;
}

const ways = adapters.filter(({ name }) => ['anthropic', 'openai', 'XML over anthropic'].includes(name));

describe.each(ways)(`over ${TURNS} random turns through $name`, (adapter) => {
  const turns = [];
  beforeAll(async () => {
    for (const plan of plans) turns.push(await play(adapter, plan));
  }, 120_000);

  /** Checks every turn, and that enough of them put the promise to the test. */
  function forEachTurn(tested, check) {
    for (const seen of turns) check(seen, JSON.stringify(seen.plan));
    return turns.filter(tested).length;
  }
  const of = (seen, ...types) => seen.events.filter(({ type }) => types.includes(type));

  test('1. a tool runs only with the arguments that the model wrote, whole, and at most once', () => {
    const tested = forEachTurn(
      ({ ran, responses }) => ran.length > 0 && responses.some(({ made }) => made.some(({ sound }) => !sound)),
      ({ ran, responses }, plan) => {
        const sound = responses.flatMap(({ made, whole }) => made.filter((each) => whole && each.sound));
        for (const { name, input } of ran)
          expect(sound, plan).toContainEqual(expect.objectContaining({ call: name, input }));
        expect(new Set(ran.map(({ input }) => input.n)).size, plan).toBe(ran.length);
      },
    );
    expect(tested).toBeGreaterThan(20);
  });

  test('2. a round is stored whole, and only by the commit', () => {
    const tested = forEachTurn(
      ({ result }) => result.dropped && result.rounds > 0,
      ({ commits }, plan) => {
        for (const [state, messages] of commits) {
          expect(state, plan).toBe('boundary.committing');
          expect(
            resultsOf(messages).map(({ toolUseId }) => toolUseId),
            plan,
          ).toEqual(callsOf(messages).map(({ id }) => id));
        }
      },
    );
    expect(tested).toBeGreaterThan(10);
  });

  test('3. the provider accepts the next request', () => {
    const tested = forEachTurn(
      ({ result }) => result.stopReason !== 'end_turn',
      ({ rejected, followUp }, plan) => expect([rejected, followUp.status], plan).toEqual([[], 'completed']),
    );
    expect(tested).toBeGreaterThan(100);
  });

  test('4. the agent is told what became of every call, and it is the truth', () => {
    const tested = forEachTurn(
      ({ result }) => result.dropped?.calls.some(({ started }) => started),
      (seen, plan) => {
        const { history, ran, result } = seen;
        const lines = noticesOf(history).flatMap((text) => text.split('\n'));
        const hasRun = ({ name, input }) => ran.some((each) => each.name === name && each.input.n === input.n);
        const attempts = of(seen, 'response', 'retry');
        // A refused response that the result guard asks for again is no part of the conversation.
        const isFinal = (event, index) =>
          event.type === 'response' && !(event.providerStop.match(/refusal|content_filter/) && attempts[index + 1]);
        for (const call of attempts.filter(isFinal).flatMap(({ message }) => callsOf([message]))) {
          expect(
            of(seen, 'tool:completed', 'tool:failed').filter(({ callId }) => callId === call.id),
            plan,
          ).toHaveLength(1);
          const stored = resultsOf(history).find(({ toolUseId }) => toolUseId === call.id);
          const shown = JSON.stringify(call.unparseableInput ?? JSON.stringify(call.input)).slice(0, 13);
          const line = lines.find((each) =>
            result.stopReason === 'refusal'
              ? each.startsWith('[turn-refused]') && each.includes(call.name)
              : each.startsWith(`- ${call.name} with arguments ${shown}`),
          );
          expect(stored ?? line, plan).toBeDefined();
          if (call.name === 'think' || call.name === 'skip_reply' || call.unparseableInput !== undefined) continue;
          expect(stored ? !stored.refused : !line.includes('never started'), plan).toBe(hasRun(call));
        }
      },
    );
    expect(tested).toBeGreaterThan(10);
  });

  test('5. private words are never published, and every piece of words gets one disposition', () => {
    const tested = forEachTurn(
      ({ result }) => result.delivery.private > 0 && result.delivery.published > 0,
      (seen, plan) => {
        expect(JSON.stringify([seen.posts, of(seen, 'speech'), seen.result.speech]), plan).not.toContain('SECRET');
        const { channels: _, ...counts } = seen.result.delivery;
        const pieces = of(seen, 'speech', 'thought').map(({ text }) => text);
        expect(
          Object.values(counts).reduce((a, b) => a + b),
          plan,
        ).toBe(pieces.length);
        const numbered = (text) => (text.match(/(words|SECRET) \d+\./g) ?? []).sort();
        expect(numbered(pieces.join()), plan).toEqual(
          numbered(
            of(seen, 'text')
              .map(({ text }) => text)
              .join(''),
          ),
        );
      },
    );
    expect(tested).toBeGreaterThan(20);
  });

  test('6. after a stop no request, call or post begins', () => {
    const tested = forEachTurn(
      ({ stoppedWhileActive }) => stoppedWhileActive,
      ({ afterStop, stoppedWhileActive, result }, plan) => {
        expect(afterStop, plan).toEqual([]);
        if (result.stopReason !== 'refusal')
          expect(result.status === 'stopped', plan).toBe(stoppedWhileActive === true);
      },
    );
    expect(tested).toBeGreaterThan(50);
  });
});
