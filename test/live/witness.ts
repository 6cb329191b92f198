// Plays a plan against a server, and records what crosses the engine's edges, in the form that `promises` reads.
import { setImmediate } from 'node:timers/promises';
import { createAgent, memoryStore } from 'turnwright';
import { stateName } from '../../machines/state-name.ts';
import { DIALECTS } from '../servers/servers.ts';
import { TOOLS } from './plans.ts';
import { scriptOf } from './wire.ts';

export class Witness {
  readonly #trace = [];
  /** The signal of each request and call that is under way, and what to call it. */
  readonly #live = new Map();
  readonly #store = this.#watchedStore();
  readonly #tools = Object.fromEntries(Object.entries(TOOLS).map(([name, tool]) => [name, this.#watched(name, tool)]));
  #turn;

  /** Runs one planned turn, and any that its steer starts, on an agent of its own. */
  async play(server, plan) {
    const { dialect, maxTokens, forced, text } = plan;
    // Ollama takes this field, and ignores it.
    const body = forced && { tool_choice: dialect === 'Messages' ? { type: 'any' } : 'required' };
    const model = DIALECTS[dialect](server, { maxTokens, body, fetch: this.#watchedFetch(plan) });
    const agent = createAgent({ model, tools: this.#tools, store: this.#store, limits: { rounds: forced ? 1 : 3 } });
    const results = [];
    const disturb = this.#disturber(plan);
    agent.on('turn', (turn) => results.push(this.#follow(turn, results.length === 0, disturb)));
    this.#see({ type: 'send', input: text });
    await agent.send(text).result;
    for (const result of results) await result.then(() => setImmediate());
    await agent.close();
  }

  async evidence() {
    const history = await this.#store.history('main');
    return { agent: { tools: this.#tools }, wrapped: false, trace: this.#trace, history };
  }

  #see(sighting) {
    const observation = { turn: this.#turn?.id, ...sighting, index: this.#trace.length };
    this.#trace.push(observation);
    return observation;
  }

  get #state() {
    return this.#turn && stateName(this.#turn.getSnapshot().value);
  }

  async #follow(turn, sent, disturb) {
    this.#turn = turn;
    this.#see({ type: 'turn', sent });
    turn.subscribe(({ value }) => disturb(turn, stateName(value)));
    turn.on('*', (event) => {
      this.#see({ type: 'event', event, turn: turn.id });
      if (event.type === 'speech') this.#see({ type: 'post', text: event.text, turn: turn.id });
      disturb(turn, event.type);
    });
    this.#see({ type: 'result', turn: turn.id, result: await turn.result });
  }

  #disturber({ stop, steer }) {
    const counts = {};
    return (turn, now) => {
      counts[now] = (counts[now] ?? 0) + 1;
      const isDue = (moment) => moment?.at === now && moment.count === counts[now];
      if (isDue(steer?.moment)) {
        this.#see({ type: 'steer', input: steer.text });
        turn.steer(steer.text);
      }
      if (isDue(stop)) void this.#stop(turn);
    };
  }

  async #stop(turn) {
    this.#see({ type: 'stop', queued: false });
    turn.stop();
    await setImmediate();
    const live = [...this.#live.values()].filter((each) => each.turn === turn && !each.signal.aborted);
    const state = stateName(turn.getSnapshot().value);
    this.#see({ type: 'rest', turn: turn.id, state, live: live.map(({ name }) => name) });
  }

  #watchedFetch({ dialect, maxTokens }) {
    return async (url, init) => {
      // The adapter asks llama.cpp for its window, which is no request to the model.
      if (init.method !== 'POST') return fetch(url, init);
      const request: any = { dialect, stream: '' };
      const { turn } = this.#see({ type: 'request', request });
      this.#live.set(request, { name: 'the request', signal: init.signal, turn: this.#turn });
      const response = await fetch(url, init).catch((error) => {
        this.#live.delete(request);
        throw error;
      });
      if (!response.ok) {
        request.rejected = `HTTP ${response.status}: ${await response.clone().text()}`;
        this.#live.delete(request);
        return response;
      }
      const delivery = this.#see({ type: 'delivery', request, turn, state: this.#state });
      Object.defineProperty(delivery, 'script', { get: () => scriptOf(dialect, request.stream, maxTokens) });
      const decoder = new TextDecoder();
      const tap = new TransformStream({
        transform(bytes, out) {
          request.stream += decoder.decode(bytes, { stream: true });
          out.enqueue(bytes);
        },
        flush: () => void this.#live.delete(request),
      });
      return new Response(response.body.pipeThrough(tap), response);
    };
  }

  #watched(name, tool) {
    const run = async (input, context) => {
      const { callId, signal } = context;
      this.#see({ type: 'run', callId, name, input, given: input });
      this.#live.set(callId, { name, signal, turn: this.#turn });
      try {
        const text = await tool.run(input, context);
        return this.#see({ type: 'returned', callId, text }).text;
      } finally {
        this.#live.delete(callId);
      }
    };
    return { ...tool, run };
  }

  #watchedStore() {
    const store = memoryStore();
    const write = store.write.bind(store);
    store.write = async (name, parts) => {
      this.#see({ type: 'write', write: parts, state: this.#state });
      await write(name, parts);
      this.#see({ type: 'written', write: parts });
    };
    return store;
  }
}
