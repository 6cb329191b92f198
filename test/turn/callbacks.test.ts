/** Whatever a host's callback does, and whenever, every turn ends and the promises hold. */
import fc from 'fast-check';
import { tool } from 'turnwright';
import { createStepper, invariants } from 'turnwright/testing';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Process } from '../../src/testing/stepper/process.ts';
import { call, IN_GENERAL, tools } from '../testing/agents.ts';

const WATCHERS = ['subscriber', 'listener', 'inspector', 'inspect', 'turn', 'queue', 'wrapper', 'logger'];
const DECIDERS = ['channels', 'resolve', 'publish', 'tool', 'needsApproval'];

const OPENING = [
  { blocks: ['Lost words.'], error: 'overloaded_error' },
  { blocks: ['>>>#general First words.', call('echo', { list: [2, 1] }), call('pay', { list: [4, 3] })] },
  { blocks: ['Second words.', call('script', { calls: ['echo'] })] },
];
const ENDINGS = [
  { blocks: [{ thinking: 'A thought.' }, 'Last words.'] },
  { blocks: ['Private words.', call('skip_reply', { wake_in_seconds: 1 })] },
  { blocks: ['Cut words.', call('echo')], stop: 'max_tokens' },
  { blocks: [call('echo')], stop: 'refusal' },
  { status: 401 },
];

/** Overwrites all the data that it can reach. xstate's own objects, such as the machine, aren't the engine's to copy. */
function vandalize(value) {
  if (!Array.isArray(value) && value?.constructor !== Object) return;
  for (const key of Object.keys(value).filter((name) => !name.startsWith('_'))) {
    vandalize(value[key]);
    Reflect.set(value, key, 'vandalized');
  }
  if (Array.isArray(value)) Reflect.set(value, 'length', 0);
}

/** Those that add work are rationed, since a host that sends on every event has asked for turns without end. */
function actsOn(process, hear) {
  let ration = 3;
  const { agent } = process;
  const whileOpen = (act) => () => process.status === 'open' && ration-- > 0 && act(process.running);
  const decide = (how) => () => process.running?.approvals().map(({ callId }) => process.running[how](callId));
  return {
    stop() {
      const turn = process.running;
      if (turn) process.see({ type: 'stop', queued: false }, turn);
      turn?.stop();
    },
    close() {
      if (process.status === 'open') process.see({ type: 'close' });
      process.status = 'closed';
      void agent.close();
    },
    send: whileOpen(() => process.send(`Sent ${ration}.`, IN_GENERAL)),
    steer: whileOpen((turn) => {
      const input = `Steered ${ration}.`;
      if (turn) process.see({ type: 'steer', input }, turn);
      turn?.steer(input);
    }),
    approve: decide('approve'),
    deny: decide('deny'),
    resume: () => agent.resume().catch(() => {}),
    subscribe: whileOpen((turn) => turn?.subscribe((snapshot) => hear('subscriber', snapshot))),
    on: whileOpen((turn) => turn?.on('*', (event) => hear('listener', event))),
    mutate: vandalize,
    throw() {
      throw new Error('A callback threw');
    },
  };
}

/** A send that a callback makes from inside another may come before it or after, so each message is judged alone. */
function noMessageLost(evidence) {
  for (const own of evidence.trace.filter(({ type }) => type === 'send')) {
    const trace = evidence.trace.filter((seen) => seen.type !== 'send' || seen === own);
    invariants.noMessageLost({ ...evidence, trace });
  }
}

/** Plays a turn in which every callback calls `misbehave(kind, acts, given, state)`. */
async function play(ending, misbehave) {
  let acts;
  let calm = false;
  let depth = 0;
  const hear = (kind, given?) => {
    if (calm) return;
    // A stack that overflowed inside a guarded callback would otherwise pass for an ordinary throw.
    deepest = Math.max(deepest, ++depth);
    try {
      misbehave(kind, acts, given, process.state);
    } finally {
      depth--;
    }
  };
  let deepest = 0;
  const echo = {
    description: 'Echo.',
    input: z.object({ list: z.array(z.number()).optional() }),
    run: (input) => [JSON.stringify(input), hear('tool', input)][0],
  };
  const channels = { resolve: () => (hear('resolve'), 'general'), publish() {} };
  const stepper = createStepper({
    tools: {
      ...tools,
      echo: tool(echo),
      pay: tool({ ...echo, needsApproval: (input) => (hear('needsApproval', input), true) }),
    },
    speech: { routing: 'hybrid', channels: () => (hear('channels'), channels) },
    resultGuard: false,
    inspect: (event) => hear('inspect', event),
  });

  // The stepper has no steps for acting from inside a callback, so these reach into its process.
  const rested = vi.spyOn(Process.prototype, 'rested');
  await stepper.advance(0);
  const [process] = rested.mock.contexts;
  rested.mockRestore();
  acts = actsOn(process, hear);
  const { agent, rig } = process;
  const observe = rig.observe.bind(rig);
  rig.observe = (sighting, turn) => (observe(sighting, turn), sighting.type === 'post' && hear('publish'));
  rig.logs.push = () => hear('logger');
  agent.on('queue', (snapshot) => hear('queue', snapshot));
  agent.on('turn', (turn) => {
    turn.subscribe((snapshot) => hear('subscriber', snapshot));
    turn.on('*', (event) => hear('listener', event));
    turn.inspect((event) => hear('inspector', event));
    turn.wrap((work, begin) => (hear('wrapper', work), begin()));
    hear('turn');
  });

  await stepper.send('Go.', IN_GENERAL);
  const scripts = [...OPENING, ending];
  for (let steps = 0; steps < 30; steps++) {
    if (stepper.calls.length > 0) await stepper.settle(stepper.calls[0].callId);
    else if (stepper.approvals.length > 0) await stepper.approve(stepper.approvals[0].callId);
    else if (process.request) await stepper.respond(scripts.shift() ?? { blocks: [`Answer ${steps}.`] });
    else if (rig.clock.timers().length > 0) await stepper.advance();
  }
  calm = true;
  const { posts, result } = stepper;
  const outcome = { history: await stepper.history(), posts, result, requests: stepper.requests.length };
  await stepper.verify({ ...invariants, noMessageLost });
  expect(deepest).toBeLessThan(20);
  return outcome;
}

const ACTS = Object.keys(actsOn({}, () => {}));

test.for(ENDINGS)('a watcher that mutates and throws at every point changes nothing: %j', async (ending) => {
  const heard = new Set();
  const vandalized = await play(ending, (kind, acts, given) => {
    heard.add(kind);
    acts.mutate(given);
    if (WATCHERS.includes(kind)) acts.throw();
  });
  expect(heard).toEqual(new Set([...WATCHERS, ...DECIDERS]));
  expect(vandalized).toEqual(await play(ending, () => {}));
});

test.for(ACTS.filter((act) => act !== 'mutate'))('any callback may %s, in any state, from then on', async (act) => {
  const points = new Map();
  for (const ending of [ENDINGS[2], ENDINGS[3], ENDINGS[4]])
    await play(ending, (kind, _acts, _given, state) => points.set(`${kind} in ${state}`, ending));
  expect(points.size).toBeGreaterThan(40);
  const broken = [];
  for (const [point, ending] of points) {
    let since;
    const misbehave = (kind, acts, _given, state) => {
      if (`${kind} in ${state}` === point) since = kind;
      if (kind === since) acts[act]();
    };
    await play(ending, misbehave).catch((error) => broken.push(`${point}: ${error.message}`));
  }
  expect(broken).toEqual([]);
});

test.for(DECIDERS)('%s may stop the turn on any one of its calls', async (stopper) => {
  for (let nth = 0, calls = 1; nth <= calls; nth++) {
    calls = 0;
    await play(ENDINGS[0], (kind, acts) => kind === stopper && calls++ === nth && acts.stop());
    expect(calls).toBeGreaterThan(0);
  }
});

// For a longer search: RUNS=20000 SEED=7 npx vitest run test/turn/callbacks -t mixture
test('any mixture of these, at any points, leaves the promises whole', { timeout: 600_000 }, async () => {
  const { RUNS = 300, SEED = 1 } = process.env;
  const mischief = fc.record({
    kind: fc.constantFrom(...WATCHERS, ...DECIDERS),
    acts: fc.array(fc.constantFrom(...ACTS), { minLength: 1, maxLength: 3 }),
    after: fc.oneof(fc.nat(2), fc.nat(30), fc.nat(120)),
    times: fc.constantFrom(1, 2, Infinity),
  });
  const property = fc.asyncProperty(
    fc.constantFrom(...ENDINGS),
    fc.array(mischief, { maxLength: 5 }),
    async (ending, plan) => {
      const counts = {};
      await play(ending, (kind, acts, given) => {
        const count = (counts[kind] = (counts[kind] ?? -1) + 1);
        const due = plan.filter((each) => each.kind === kind && count >= each.after && count < each.after + each.times);
        for (const act of due.flatMap((each) => each.acts)) acts[act](given);
      });
    },
  );
  await expect(fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS) })).resolves.toBeUndefined();
});
