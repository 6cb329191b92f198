import { dropOldest, summarize } from 'turnwright';
import { describe, expect, test } from 'vitest';
import { callsOf, inState, kindsOf, latch, move, sent, viaAnthropic } from '../harness.ts';
import { standIn } from '../stand-in/start.ts';
import { logging, onDisk } from './setup.ts';

const TOO_LONG = {
  status: 400,
  body: { type: 'error', error: { type: 'invalid_request_error', message: 'prompt is too long' } },
};
const COMPACTED = /^\[context-compacted\]/;

/** The nth round of a long turn: about 100 tokens, signed thinking and two calls. */
const round = (n, more = {}) => ({
  blocks: [{ thinking: `Thought ${n}.` }, `Step ${n}.`.padEnd(200, '.'), move(n, { id: `a_${n}` }), move(-n)],
  ...more,
});
const rounds = (count) => Array.from({ length: count }, (_, index) => round(index + 1));
const texts = (body) => sent(body, 'text').map(({ text }) => text.replace(/\.+$/, ''));
const withoutMarkers = (messages) =>
  JSON.stringify(messages, (key, value) => (key === 'cache_control' ? undefined : value));
const isCompaction = ({ state }) => state?.compaction !== undefined;

const CAUSES = {
  'passes its budget': { budget: 1000, scripts: [...rounds(5), round(6, { usage: { inputTokens: 1001 } })] },
  'is called too long': { budget: undefined, scripts: [...rounds(6), TOO_LONG] },
};

describe.each(['dropOldest', 'summarize'])('with %s()', (name) => {
  describe.each(Object.entries(CAUSES))('a context that %s', (_cause, { budget, scripts }) => {
    async function long(...more) {
      const summaries = await standIn(...Array(3).fill({ blocks: ['It went east.'] }));
      const strategy = name === 'summarize' ? summarize({ model: viaAnthropic(summaries) }) : dropOldest();
      return { ...(await onDisk([...scripts, ...more], { context: { strategy, budget } })), summaries };
    }

    test('restarts with the newest whole rounds, its task and a notice, and history is untouched', async () => {
      const { turn, api, history, ran, followUp } = await long();
      const { states, stopReason } = await turn();
      expect([stopReason, states.filter((state) => state === 'restarting').length]).toEqual(['end_turn', 1]);
      const { body } = api.requests.at(-1);
      const [notice, task, ...steps] = texts(body);
      expect([notice, task]).toEqual([expect.stringMatching(COMPACTED), 'Go']);
      expect(notice.includes('"It went east."')).toBe(name === 'summarize');
      expect(steps).toEqual(['Step 4', 'Step 5', 'Step 6'].slice(-steps.length));
      expect(sent(body, 'tool_result')).toHaveLength(2 * steps.length);
      expect(kindsOf(await history()).join()).toBe(`input,${'response,results,'.repeat(6)}response`);
      expect(ran).toHaveLength(12);
      await followUp();
    });

    test('loses the thinking that was signed before the cut, and keeps what is signed after it', async () => {
      const { turn, followUp, history } = await long(round(7));
      await turn();
      expect(sent(await followUp(), 'thinking')).toMatchObject([{ thinking: 'Thought 7.' }]);
      expect(JSON.stringify(await history()).match(/Thought \d/g)).toHaveLength(7);
    });

    test('is remembered: later turns and processes extend the same request, and pay nothing more', async () => {
      const { turn, api, followUp, reopen, summaries } = await long(round(7));
      await turn();
      let { messages: before } = api.requests.at(-1).body;
      for (const agent of [undefined, reopen()]) {
        const { messages } = await followUp(agent);
        expect(withoutMarkers(messages.slice(0, before.length))).toBe(withoutMarkers(before));
        before = messages;
      }
      expect(summaries.requests).toHaveLength(name === 'summarize' ? 1 : 0);
    });

    test('never gives a call the id of one that was cut away, here or in another process', async () => {
      const reusing = (id) => ({ blocks: [move(0, { id })] });
      const { turn, recover, history } = await long(reusing('a_1'), {}, reusing('a_2'));
      await turn();
      await recover('send');
      expect(new Set(callsOf(await history()).map(({ id }) => id)).size).toBe(14);
    });

    test.each(['before', 'after'])('is shortened after a crash %s the cut is stored', async (when) => {
      const { send, crashAt, recover, api, ran } = await long(...(when === 'before' && !budget ? [{}, TOO_LONG] : []));
      send();
      await crashAt(when, isCompaction);
      expect(await recover('resume')).toMatchObject({ stopReason: 'end_turn' });
      expect(texts(api.requests.at(-1).body).slice(0, 2)).toEqual([expect.stringMatching(COMPACTED), 'Go']);
      expect(ran).toHaveLength(12);
    });
  });
});

test('with `context: false`, a context that is too long fails at once with a message that names the option', async () => {
  const { turn, api } = await onDisk([round(1), TOO_LONG], { context: false });
  const { status, error } = await turn();
  expect([status, api.requests.length]).toEqual(['failed', 2]);
  expect(error.message).toContain('`context: false`');
});

describe('dropOldest()', () => {
  const context = { strategy: dropOldest() };

  test('cuts again while the provider still objects, and keeps the task and its steers once each', async () => {
    const { send, api } = await onDisk([...rounds(8), TOO_LONG, TOO_LONG], { context });
    const turn = send();
    inState(turn, 'waiting_for_tools', () => turn.steer('West!'));
    await turn.result;
    const [whole, half, quarter] = api.requests.slice(-3).map(({ body }) => texts(body));
    expect(whole.length > half.length && half.length > quarter.length).toBe(true);
    expect(quarter.filter((text) => !text.startsWith('Step'))).toEqual([
      expect.stringMatching(COMPACTED),
      'Go',
      'West!',
    ]);
  });

  test('fails a message that is too long by itself, and the next one works', async () => {
    const { turn, followUp } = await onDisk([TOO_LONG, {}, TOO_LONG], { context });
    expect((await turn('x'.repeat(9000))).error.message).toMatch(/message can't be sent.*too long/);
    expect(texts(await followUp())).toEqual([expect.stringMatching(/^\[message-withheld]/), 'What happened?']);
  });

  test("lets go of an earlier turn's task", async () => {
    const { turn, api } = await onDisk([...rounds(4), TOO_LONG, {}, ...rounds(6), TOO_LONG], { context });
    await turn('First task.');
    await turn('Second task.');
    expect(texts(api.requests.at(-1).body).filter((text) => text.includes('task'))).toEqual(['Second task']);
  });

  test('shortens a context that is over budget before the first request of a turn, in a new process too', async () => {
    const scripts = [...rounds(2), { blocks: ['Done.'], usage: { inputTokens: 5000 } }];
    for (const inNewProcess of [false, true]) {
      const { turn, recover } = await onDisk(scripts, { context: { ...context, budget: inNewProcess ? 300 : 1000 } });
      await turn();
      const { states } = await (inNewProcess ? recover('send', { context: { ...context, budget: 100 } }) : turn());
      expect(states.slice(0, 3)).toEqual(['preparing', 'restarting', 'streaming']);
    }
  });

  test('leaves a result that was cut away readable', async () => {
    const read = { blocks: [{ call: 'read_result', input: { id: 'dump_1', offset: 24_000 } }] };
    const { turn } = await onDisk([{ blocks: [{ call: 'dump', id: 'dump_1' }] }, round(1), TOO_LONG, read], {
      context,
      tools: { dump: logging([], () => `${'x'.repeat(24_000)}the end`) },
    });
    expect((await turn()).of('tool:completed').at(-1)).toMatchObject({ content: 'the end' });
  });
});

describe('summarize()', () => {
  const context = { strategy: summarize() };
  const summary = (text, more = {}) => ({ blocks: [text], ...more });
  const promptOf = ({ body }) => sent(body, 'text')[0].text;

  test("asks the agent's own model, with no tools and no thinking, and counts the tokens", async () => {
    const { turn, api } = await onDisk([...rounds(4), TOO_LONG, summary('So far.')], { context });
    const { usage, of } = await turn();
    expect(api.requests[5].body.tools).toBeUndefined();
    expect(promptOf(api.requests[5])).toMatch(/Step 1.*moved 1/s);
    expect(promptOf(api.requests[5])).not.toMatch(/Thought|Step 4/);
    expect(usage.outputTokens).toBe(6 * 20);
    expect(JSON.stringify([of('text'), of('speech')])).not.toContain('So far.');
  });

  test('folds each summary into the next', async () => {
    const scripts = [...rounds(4), TOO_LONG, summary('First part.'), TOO_LONG, summary('Both parts.')];
    const { turn, api } = await onDisk(scripts, { context });
    await turn();
    expect(promptOf(api.requests.at(-2))).toContain('First part.');
    expect(JSON.stringify(api.requests.at(-1).body).match(/\w+ parts?\./g)).toEqual(['Both parts.']);
  });

  test('takes a long transcript in steps', async () => {
    const { turn, api } = await onDisk([...rounds(8), TOO_LONG, summary('One.'), summary('Two.')], {
      context: { strategy: summarize({ charactersPerRequest: 1500 }) },
    });
    await turn();
    expect(promptOf(api.requests[10])).toMatch(/^Summary so far: "One\."/);
    expect(texts(api.requests.at(-1).body)[0]).toContain('"Two."');
  });

  test('retries a summary that met an overload', async () => {
    const { turn, api } = await onDisk([...rounds(4), TOO_LONG, { status: 529 }, summary('So far.')], { context });
    expect(await turn()).toMatchObject({ stopReason: 'end_turn' });
    expect(texts(api.requests.at(-1).body)[0]).toContain('"So far."');
  });

  test('takes smaller steps when the provider calls a step too long', async () => {
    const smallWindow = (request) => (promptOf(request).length > 1500 ? TOO_LONG : summary('So far.'));
    const { turn } = await onDisk([...rounds(8), TOO_LONG, ...Array(9).fill(smallWindow)], { context });
    expect(await turn()).toMatchObject({ stopReason: 'end_turn' });
  });

  test('tries a smaller piece if the summary is cut off, and never uses the part that came', async () => {
    const scripts = [
      ...rounds(4),
      TOO_LONG,
      summary('So f', { stop: 'max_tokens' }),
      ...Array(9).fill(summary('All.')),
    ];
    const { turn, api } = await onDisk(scripts, { context });
    await turn();
    expect(promptOf(api.requests[6]).length).toBeLessThan(promptOf(api.requests[5]).length / 2);
    expect(texts(api.requests.at(-1).body)[0]).toMatch(/\n"All\."$/);
  });

  test('closes its connection at a stop, and cuts nothing', async () => {
    const asked = latch();
    const hang = (request) => (asked.open(request), summary('So', { end: 'hang' }));
    const { send, store } = await onDisk([...rounds(4), TOO_LONG, hang], { context });
    const turn = send();
    const { closed } = await asked.opened;
    turn.stop();
    await closed;
    expect(await turn.result).toMatchObject({ status: 'stopped' });
    expect((await store.peek('main')).state).not.toHaveProperty('compaction');
  });
});

test("a strategy of the host's own that throws is logged, and the rounds are dropped with a notice", async () => {
  const strategy = () => Promise.reject(new Error('no index'));
  const { turn, logged, api } = await onDisk([...rounds(2), TOO_LONG], { context: { strategy } });
  expect(await turn()).toMatchObject({ stopReason: 'end_turn' });
  expect(logged).toEqual([expect.stringMatching(/context strategy failed.*no index/)]);
  expect(texts(api.requests.at(-1).body)).toEqual([expect.stringMatching(COMPACTED), 'Go', 'Step 2']);
});

describe('a turn whose own messages pass the budget', () => {
  /** The stand-in's counts are left at zero, so that the engine goes by its estimate. */
  const uncounted = (count) =>
    rounds(count).map((script) => ({ ...script, usage: { inputTokens: 0, outputTokens: 0 } }));

  async function withCuts(scripts) {
    const cuts = [];
    const strategy = async ({ messages }) => void cuts.push(messages);
    return { ...(await onDisk(scripts, { context: { strategy, budget: 2000 } })), cuts };
  }

  test('keeps its task and its newest steers, and hands the older ones to the strategy', async () => {
    const { send, api, cuts } = await withCuts(uncounted(24));
    const turn = send();
    let steers = 0;
    turn.on('response', () => steers < 24 && turn.steer(`Steer ${++steers}`.padEnd(800, '.')));
    await turn.result;
    const sizes = api.requests.map(({ body }) => sent(body, 'text').reduce((sum, { text }) => sum + text.length, 0));
    expect(Math.max(...sizes) / 4).toBeLessThan(2000);
    expect(cuts.length).toBeLessThan(12);
    const last = texts(api.requests.at(-1).body);
    expect([last[1], last.includes('Steer 1'), last.at(-1)]).toEqual(['Go', false, 'Steer 24']);
    const accountedFor = JSON.stringify([cuts, last]).match(/Steer \d+/g);
    expect(new Set(accountedFor).size).toBe(24);
  });

  test('keeps a steer that the model has yet to read, however large, and makes no cut that would free nothing', async () => {
    const { send, api, cuts } = await withCuts(uncounted(1));
    const turn = send();
    inState(turn, 'waiting_for_tools', () => ['Large'.padEnd(9000, '.'), 'Small'].forEach((text) => turn.steer(text)));
    await turn.result;
    expect([cuts.length, texts(api.requests[1].body)]).toEqual([0, ['Go', 'Step 1', 'Large', 'Small']]);
  });

  test('keeps a task that is larger than the budget, and is not cut again on every round', async () => {
    const { turn, api, cuts } = await withCuts(uncounted(24));
    await turn('Task'.padEnd(10_000, '.'));
    expect(api.requests.filter(({ body }) => !texts(body).includes('Task'))).toEqual([]);
    expect(cuts.length).toBeGreaterThan(1);
    expect(cuts.length).toBeLessThan(6);
  });
});
