import { createAgent, memoryStore } from 'turnwright';
import { stateName } from 'turnwright/machines';
import { scriptedModel } from 'turnwright/testing';
import { expect, onTestFinished } from 'vitest';
import { logging } from '../durability/setup.ts';
import { inputsOf, latch, next, watch } from '../harness.ts';
import { newPath, open } from '../stores/fixtures.ts';

/** Each makes a new store, and gives a function that connects to it as one more process would. */
export const STORES = {
  memory: () => {
    const store = memoryStore();
    return () => store;
  },
  SQLite: () => {
    const path = newPath();
    return () => open(path, { synchronous: 'normal' });
  },
};

export const SLOW = { blocks: ['Working.', { call: 'slow', id: 'slow_1' }] };
export const PAY = { blocks: ['Paying.', { call: 'pay', id: 'pay_1' }] };

/** Resolves when an agent's queue next enters a state. */
export const reaches = (agent, state) =>
  new Promise((resolve) => agent.on('queue', ({ value }) => stateName(value) === state && resolve(state)));

export async function eventsOf(turn) {
  const events = [];
  for await (const event of turn) events.push(event);
  return events;
}

export const ofType = (events, type) => events.filter((event) => event.type === type);

export const wordsIn = (events) =>
  ofType(events, 'speech:delta')
    .map(({ text }) => text)
    .join('');

/** Instances of one agent, which share a store, a model and their tools' logs. `slow` runs until `finish` is called. */
export function instances(newStore, scripts = [], options = {}) {
  const connect = newStore();
  const store = connect();
  const model = scriptedModel(scripts);
  const [slow, paid, logged] = [[], [], []];
  const [held, running] = [latch(), latch()];
  const tools = {
    slow: logging(slow, () => (running.open(), held.opened)),
    pay: logging(paid, () => 'receipt 7', { needsApproval: true }),
    ...options.tools,
  };
  const log = (line) => logged.push(line);
  function instance(more = {}) {
    const logger = { warn() {}, error: log };
    const agent = createAgent({ model, store: connect(), logger, ...options, tools, ...more });
    onTestFinished(() => agent.close());
    return agent;
  }
  return {
    store,
    model,
    slow,
    paid,
    logged,
    instance,
    finish: () => held.open('finished'),
    inputs: async () => inputsOf(await store.history('main')),
    text: async () => JSON.stringify(await store.history('main')),
    /** An instance whose turn is running `slow`. */
    busy: async () => {
      const agent = instance();
      const turn = watch(agent.send('First.'));
      await running.opened;
      return { agent, turn };
    },
    /** An instance whose message waits in line. */
    waiter: async (text) => {
      const agent = instance();
      const waiting = reaches(agent, 'waiting_in_line');
      const turn = watch(agent.send(text));
      await waiting;
      return { agent, turn };
    },
    /** Leaves a turn parked on the approval of `pay`. */
    parked: async () => {
      const agent = instance();
      await next(agent.send('First.'), 'waiting');
      await agent.close();
    },
    /** The provider takes one more request, and nothing is left behind. Returns that request, as JSON. */
    goesOn: async (agent = instance()) => {
      expect(await agent.send('And now?').result).toMatchObject({ stopReason: 'end_turn' });
      expect(model.requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
      expect([(await store.peek('main')).journal, await store.line.places('main'), logged]).toEqual([[], [], []]);
      return JSON.stringify(model.requests.at(-1).body.messages);
    },
  };
}
