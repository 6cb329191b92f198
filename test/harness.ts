import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { stateName } from 'turnwright/machines';
import { expect } from 'vitest';
import { z } from 'zod';
import { standIn } from './stand-in/start.ts';

export const viaAnthropic = (api, more = {}) =>
  anthropic({ model: 'claude-sonnet-5-5', apiKey: 'test-key-0123456789', baseURL: api.url, ...more });

export const move = (steps = 3, more = {}) => ({ call: 'move', input: { steps }, ...more });

export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

/** A promise that the test settles. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

/** Records all that a turn shows its host. */
export function watch(turn) {
  const states = [];
  const events = [];
  turn.subscribe(({ value }) => states.at(-1) === stateName(value) || states.push(stateName(value)));
  turn.on('*', (event) => events.push(event));
  return { ...turn, states, events, of: (type) => events.filter((event) => event.type === type) };
}

/** Resolves with the turn's next event of a type. */
export const next = (turn, type) => new Promise((resolve) => turn.on(type, resolve));

/** Acts once, from a subscriber, when the turn first enters a state. */
export function inState(turn, state, act) {
  const subscription = turn.subscribe(({ value }) => {
    if (stateName(value) !== state) return;
    subscription.unsubscribe();
    act();
  });
}

/**
 * An agent over a real adapter and the stand-in. Every parameter of its `move` tool is optional, so that only the
 * engine can keep broken arguments from running.
 */
export async function setUp(scripts, { via = viaAnthropic, tools = {}, ...options } = {}) {
  const api = await standIn(...scripts);
  const ran = [];
  const logged = [];
  const moveTool = tool({
    description: 'Move.',
    input: z.object({ steps: z.number().optional(), path: z.string().optional() }),
    run: (input) => (ran.push(input), `moved ${input.steps}`),
  });
  const log = (line) => logged.push(line);
  const another = (more = {}) =>
    createAgent({
      name: 'resident',
      model: via(api),
      tools: { move: moveTool, ...tools },
      logger: { warn: log, error: log },
      retry: { baseMs: 0 },
      ...options,
      ...more,
    });
  const agent = another();
  const send = (input = 'Go.', sendOptions = {}) => watch(agent.send(input, sendOptions));
  return {
    api,
    agent,
    another,
    ran,
    logged,
    send,
    /** Sends a message and waits for the turn's end. */
    async turn(this: void, input = 'Go.', sendOptions = {}) {
      const turn = send(input, sendOptions);
      return { ...turn, ...(await turn.result) };
    },
    /** Sends one more message, checks that every request so far was accepted, and returns the last one's body. */
    async followUp(this: void, from = agent) {
      const result = await from.send('What happened?').result;
      expect(api.requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
      expect(result).toMatchObject({ status: 'completed', stopReason: 'end_turn' });
      return api.requests.at(-1).body;
    },
  };
}

export const kindsOf = (history) => history.map(({ kind }) => kind);
const blocksOf = (history, kind) => history.flatMap((message) => (message.kind === kind ? message.content : []));
export const resultsOf = (history) => blocksOf(history, 'results');
export const callsOf = (history) => blocksOf(history, 'response').filter(({ type }) => type === 'tool_use');
export const noticesOf = (history) => blocksOf(history, 'notice').map(({ text }) => text);
export const inputsOf = (history) => blocksOf(history, 'input').map(({ text }) => text);

/** The blocks of one type in a Messages API request. */
export const sent = (body, type) =>
  body.messages.flatMap(({ content }) => content).filter((block) => block.type === type);

/** A store whose writes pass through `intercept(write, proceed)`. */
export const intercepted = (store, intercept) => ({
  ...store,
  write: (conversation, write) => intercept(write, () => store.write(conversation, write)),
});

export const isCommit = (write) => write.messages?.some(({ kind }) => kind === 'response') ?? false;
