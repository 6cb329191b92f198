import { runInThisContext } from 'node:vm';
import { memoryStore } from 'turnwright';
import { turnMachine } from 'turnwright/machines';
import { createStepper, ExplorationError, explore } from 'turnwright/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { newPath, open } from '../stores/fixtures.ts';
import { call, tools } from './agents.ts';

async function scenario(stepper) {
  await stepper.send('Go.');
  await stepper.respond({ blocks: ['Going.', call('move', { steps: 2 })] });
  await stepper.settle('move');
  await stepper.respond({ blocks: ['There.'] });
}

async function counterexampleOf(options) {
  const error = await explore({ agent: { tools }, scenario, combinations: 0, ...options }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ExplorationError);
  expect(error.message).toContain(error.counterexamples[0].code);
  return error.counterexamples[0];
}

/** Runs printed steps as a test that they were pasted into would. */
const pasted = (code, stepper, invariants?) =>
  runInThisContext(`async (stepper, invariants) => {\n${code}\n}`)(stepper, invariants);

/** It applies a write again when only the acknowledgement was lost. */
function repeatingStore() {
  const store = memoryStore();
  let serial = 0;
  return { ...store, write: (name, write) => store.write(name, { ...write, serial: ++serial }) };
}

describe('a failure', () => {
  it('is shrunk to the steps that matter, which reproduce it when pasted', async () => {
    const agent = { tools, machine: turnMachine.provide({ guards: { cutOffWithCalls: () => false } }) };
    const { code, message } = await counterexampleOf({ agent, faults: ['cutOff'] });

    expect(code.split('\n')).toEqual([
      "await stepper.send('Go.');",
      "await stepper.respond({ blocks: [ { call: 'move', input: { steps: 2 } } ], stop: 'max_tokens' });",
      'await stepper.verify();',
    ]);
    await expect(pasted(code, createStepper(agent))).rejects.toThrow(message);
    await pasted(code, createStepper({ tools }));
  });

  it('names a schema or a signal, which no code could spell out, as a variable', async () => {
    const [output, { signal }] = [z.object({ steps: z.number() }), new AbortController()];
    const { code } = await counterexampleOf({
      scenario: (stepper) => stepper.send('Go.', { output, signal, participant: 'Ann' }),
      invariants: { sendsOnce: ({ trace }) => expect(trace.filter(({ type }) => type === 'send')).toHaveLength(1) },
      faults: [],
    });
    expect(code).toContain("await stepper.send('Go.', { output: output, signal: signal, participant: 'Ann' });");
  });

  it("is found in a host's own store", async () => {
    const { code, steps, message } = await counterexampleOf({ createStore: repeatingStore, faults: ['failedWrite'] });
    expect(steps.map(([name]) => name)).toEqual(['failWrite', 'send']);
    await expect(pasted(code, createStepper({ tools }, { store: repeatingStore() }))).rejects.toThrow(message);
  });

  it("is found by a host's own invariant, in a tool that is wrongly called idempotent", async () => {
    const agent = { tools: { move: { ...tools.move, idempotent: true } } };
    const invariants = {
      movesOnce: ({ trace }) => expect(trace.filter(({ type }) => type === 'run').length).toBeLessThan(2),
    };
    const { code, steps, invariant } = await counterexampleOf({ agent, invariants, faults: ['crash'] });
    expect([invariant, ...steps.map(([name]) => name)]).toEqual(['movesOnce', 'send', 'respond', 'crash', 'resume']);
    await expect(pasted(code, createStepper(agent), invariants)).rejects.toThrow('movesOnce');
  });

  it('is printed so that any text stays text', async () => {
    const text = `');\nthrow new Error(\`\${1}\u2028\\ "${'long '.repeat(3000)}\u001b[31m`;
    const invariants = { silent: ({ history }) => expect(history.length).toBeLessThan(3) };
    const { code } = await counterexampleOf({ scenario: (stepper) => stepper.send(text), invariants, faults: [] });
    const stepper = createStepper();
    await pasted(code, stepper, {});
    expect(stepper.steps).toEqual([['send', text, undefined]]);
  });

  it('that needs two faults is found only by combinations, and again by the same seed', async () => {
    const invariants = {
      notBoth: ({ trace }) =>
        expect(['crash', 'writeFailed'].every((kind) => trace.some(({ type }) => type === kind))).toBe(false),
    };
    const options = { invariants, faults: ['crash', 'failedWrite'], scenario: (stepper) => stepper.send('Go.') };
    await explore({ agent: {}, combinations: 0, ...options });
    const found = await counterexampleOf({ ...options, combinations: 20, seed: 3 });
    expect(await counterexampleOf({ ...options, combinations: 20, seed: 3 })).toEqual(found);
  });
});

describe('an exploration', () => {
  it('stops the turn in every state that it passes through, and makes each other fault happen', async () => {
    const happened = new Set();
    const note = ({ trace }) => {
      for (const [index, { type, event, script }] of trace.entries()) {
        happened.add(event?.type ?? script?.stop ?? type);
        if (type === 'stop')
          happened.add(`stop in ${trace.slice(0, index).findLast((each) => each.type === 'state')?.state}`);
      }
    };
    const { runs, injected } = await explore({
      agent: () => ({ tools }),
      scenario,
      invariants: { note },
      combinations: 5,
    });

    const states = ['preparing', 'streaming', 'waiting_for_tools', 'boundary.ready', 'boundary.committing', 'resuming'];
    const faults = ['crash', 'resume', 'writeFailed', 'tool:result_dropped', 'max_tokens', 'retry', 'steer', 'close'];
    expect([...happened]).toEqual(expect.arrayContaining([...states.map((state) => `stop in ${state}`), ...faults]));
    expect(runs).toBe(Object.values(injected).reduce((sum, count) => sum + count) + 5 + 1);
  });

  it('gives each run a store of its own', async () => {
    let stores = 0;
    const createStore = () => (stores++, open(newPath()));
    const { runs } = await explore({
      agent: { tools },
      scenario,
      createStore,
      faults: ['lateResult'],
      combinations: 0,
    });
    expect(stores).toBeGreaterThanOrEqual(runs);
  });

  it('refuses a scenario that is empty or impossible, and a fault that it does not know', async () => {
    await expect(explore({ agent: {}, scenario: async () => {} })).rejects.toThrow('it took no steps');
    await expect(explore({ agent: {}, scenario })).rejects.toThrow('no call "move" has started');
    await expect(explore({ agent: {}, scenario, faults: ['flood'] })).rejects.toThrow('explore: faults.0:');
  });
});
