// turnwright with one thing changed. A way gives agent `options`, and may `attach` to each agent or `follow` each turn.
// Its `check` is given the latest conversation's name after each run.
import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { createAgent } from 'turnwright';
import { API_KEY, MODEL } from '../script.mjs';
import { membraneFor, modelFor } from './membrane.mjs';
import { conversationOf, listen, optionsOf } from './turnwright.mjs';

const withModel = (model) => ({ options: { model } });
const scratchFile = () => join(tmpdir(), randomUUID());

/** Fails a turn unless each of its responses was posted, or with routing disabled, none was. */
function routed({ script }, routing) {
  const channels = { resolve: (target) => target, publish: async () => {} };
  return {
    options: { speech: { routing, channels } },
    channel: 'general',
    async follow(turn, onText) {
      let posts = 0;
      turn.on('speech', () => posts++);
      const result = await listen(turn, onText);
      if (posts !== (routing === 'disabled' ? 0 : script.rounds + 1)) throw new Error(`${posts} posts were made`);
      return result;
    },
  };
}

const WAYS = {
  async 'anthropic-fetch'({ url }) {
    const { anthropic } = await import('turnwright/anthropic');
    return withModel(anthropic({ model: MODEL, apiKey: API_KEY, baseURL: url, fetch }));
  },
  async openai({ url }) {
    const { openai } = await import('turnwright/openai');
    return withModel(openai({ model: MODEL, apiKey: API_KEY, baseURL: `${url}/v1` }));
  },
  async xml(_, { model }) {
    const { withXmlTools } = await import('turnwright/xml');
    return withModel(withXmlTools(model));
  },
  async 'from-ai-sdk'({ url }) {
    const { fromAiSdk } = await import('turnwright/ai-sdk');
    const { createAnthropic } = await import('@ai-sdk/anthropic');
    return withModel(fromAiSdk(createAnthropic({ apiKey: API_KEY, baseURL: `${url}/v1` })(MODEL)));
  },
  async membrane(job) {
    const { fromMembrane } = await import('turnwright/membrane');
    return withModel(
      fromMembrane(await membraneFor(job), {
        model: modelFor(job.script),
        toolMode: job.script.xml ? 'xml' : 'native',
      }),
    );
  },
  locus: (job) => routed(job, 'locus'),
  explicit: (job) => routed(job, 'explicit'),
  hybrid: (job) => routed(job, 'hybrid'),
  disabled: (job) => routed(job, 'disabled'),
  'for-await': () => ({
    async follow(turn, onText) {
      for await (const event of turn) if (event.type === 'text') onText(event.text);
      return turn.result;
    },
  }),
  subscribers: () => ({
    async follow(turn, onText) {
      const states = [];
      for (let count = 0; count < 10; count++) turn.subscribe(({ value }) => (states[count] = value));
      const result = await listen(turn, onText);
      if (states[9] !== 'completed') throw new Error("A subscriber missed the turn's end");
      return result;
    },
  }),
  async viewer() {
    const viewer = await (await import('turnwright/inspect')).startViewer();
    let trace;
    return {
      attach: (agent) => viewer.watch(agent),
      async check() {
        // Read only after the first warm-up, so that its garbage falls on no measured run.
        trace ??= await (await fetch(`${viewer.url}records`)).text();
        if (!trace.includes('[turn ')) throw new Error('The viewer saw no turn');
      },
    };
  },
  async trace() {
    const path = scratchFile();
    const recorder = (await import('turnwright/inspect')).recordTrace([], path);
    const { size } = statSync(path);
    return {
      attach: (agent) => recorder.watch(agent),
      async check() {
        // The recorder writes within 20 ms.
        if (statSync(path).size === size) await setTimeout(50);
        if (statSync(path).size === size) throw new Error('Nothing was recorded');
      },
    };
  },
  async sqlite({ script }) {
    const { sqliteStore } = await import('turnwright/sqlite');
    const store = sqliteStore(scratchFile());
    return {
      options: { store },
      async check(conversation) {
        const { length } = await store.peek(conversation);
        if (length < script.turns * (2 * script.rounds + 2)) throw new Error(`Only ${length} messages were stored`);
      },
    };
  },
};

export async function connect(job) {
  const base = optionsOf(job);
  const { options, attach, check, ...perTurn } = await WAYS[job.way](job, base);
  let conversation;
  const open = () => {
    conversation = randomUUID();
    const agent = createAgent({ ...base, ...options, conversation });
    attach?.(agent);
    return conversationOf(agent, job.script, perTurn);
  };
  return Object.assign(open, { check: () => check?.(conversation) });
}
