// What each runtime is asked to do, with the built package. A scenario takes a stand-in's URL and gives JSON.
import { createAgent, memoryStore, tool } from 'turnwright';
import { fromAiSdk } from 'turnwright/ai-sdk';
import { anthropic } from 'turnwright/anthropic';
import { turnMachine } from 'turnwright/machines';
import { openai } from 'turnwright/openai';
import { chatHandler } from 'turnwright/ui';
import * as xml from 'turnwright/xml';
import { z } from 'zod';

const apiKey = 'sk-test-0123456789';
const claude = (url, more) => anthropic({ model: 'claude-sonnet-5-5', apiKey, baseURL: url, ...more });
const gpt = (url) => openai({ model: 'local-model', apiKey, baseURL: `${url}/v1` });

const IMAGE = { type: 'image', mediaType: 'image/png', data: 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB' };
const objectOf = (value, more) => ({ type: 'object', properties: { value }, required: ['value'], ...more });
const list = { type: 'array', items: { $ref: '#/$defs/nest' } };

const INPUTS = {
  zod: z.object({ value: z.number() }),
  plain: objectOf({ type: 'string', pattern: '^[a-z]+$' }),
  lookahead: objectOf({ type: 'string', pattern: '^(?=(a+)+$)' }),
  recursive: objectOf({ $ref: '#/$defs/nest' }, { $defs: { nest: { allOf: [list, list, list] } } }),
};

function agentOn(model, more) {
  const run = ({ value }) => `got ${value}`;
  const tools = Object.entries(INPUTS).map(([name, input]) => [name, tool({ description: name, input, run })]);
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  return createAgent({ model, tools: Object.fromEntries(tools), logger, retry: { retries: 0 }, ...more });
}

async function turnOn(model, { input = 'Go.', onText = () => {}, ...more } = {}) {
  const agent = agentOn(model, more);
  const turn = agent.send(input);
  let text = '';
  turn.on('text', (event) => ((text += event.text), onText(turn)));
  const { status, error } = await turn.result;
  const results = (await agent.history())
    .flatMap(({ content }) => content)
    .filter(({ type }) => type === 'tool_result')
    .map(({ content }) => content);
  await agent.close();
  return { status, text, results, failure: error?.failure, message: error?.message };
}

export const scenarios = {
  anthropic: (url) => turnOn(claude(url)),
  openai: (url) => turnOn(gpt(url)),
  long: async (url) => (await turnOn(claude(url))).text.length,
  costly: (url) => turnOn(claude(url)),
  redirect: (url) => turnOn(claude(url)),
  broken: (url) => turnOn(claude(url)),
  stop: (url) => turnOn(claude(url), { onText: (turn) => turn.stop() }),
  badFetch: (url) => turnOn(claude(url, { fetch: () => globalThis.noSuchClient.post() })),
  exports: async () => [typeof fromAiSdk, typeof turnMachine, Object.keys(xml).length > 0],

  async media(url) {
    const store = memoryStore();
    const file = { type: 'file', mediaType: 'text/plain', data: 'Y2Fmw6k=' };
    const { status } = await turnOn(claude(url), { input: [IMAGE, file], store, conversation: 'c' });
    return { status, state: JSON.stringify(await store.claim('c')) };
  },

  async chat(url) {
    const store = memoryStore();
    const handler = chatHandler({ agent: (_, conversation) => agentOn(claude(url), { store, conversation }) });
    const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Go.' }] }];
    const body = JSON.stringify({ id: 'c', messages, trigger: 'submit-message' });
    const headers = { 'content-type': 'application/json' };
    const response = await handler(new Request('http://localhost/chat', { method: 'POST', headers, body }));
    const stream = await response.text();
    await handler.close();
    return stream;
  },
};

/** `urls` has a stand-in for each scenario that is wanted. */
export async function playAll(urls) {
  const outcomes = {};
  for (const [name, url] of Object.entries(urls)) outcomes[name] = await scenarios[name](url);
  return outcomes;
}
