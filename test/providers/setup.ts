import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { openai } from 'turnwright/openai';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';

export const KEY = 'sk-test-0123456789';
export const IMAGE = { type: 'image', mediaType: 'image/png', data: 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB' };

export const viaAnthropic = (api, options = {}) =>
  anthropic({ model: 'claude-sonnet-5-5', apiKey: KEY, baseURL: api.url, ...options });

export const viaOpenAI = (api, options = {}) =>
  openai({ model: 'local-model', apiKey: KEY, baseURL: `${api.url}/v1`, ...options });

export const viaResponses = (api, options = {}) =>
  viaOpenAI(api, { api: 'responses', model: 'gpt-5.6-sol', ...options });

/** Options for a hosted URL, whose requests go to the stand-in and never to that host. `urls` lists those asked for. */
export function rerouted(api, baseURL?, urls = []) {
  const send = (url, init) => {
    urls.push(url);
    return fetch(`${api.url}/v1${/\/(responses|chat\/completions)/.exec(url)[0]}`, init);
  };
  return { baseURL, fetch: send };
}

/** An agent that never retries. `ran` lists the input of each `move` that ran. */
export function agentOn(model, options = {}) {
  const ran = [];
  const tools = {
    move: tool({ description: 'Move.', input: z.looseObject({}), run: (input) => `moved ${ran.push(input)}` }),
    look: tool({ description: 'Look.', input: z.object({}), run: () => [{ type: 'text', text: 'A wall.' }, IMAGE] }),
  };
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const agent = createAgent({ model, tools, logger, retry: { retries: 0 }, ...options });
  onTestFinished(() => agent.close());
  const responses = async () => (await agent.history()).filter(({ kind }) => kind === 'response');
  return { agent, ran, responses, send: (input = 'Go.', more?) => agent.send(input, more).result };
}

/** The messages of the latest request, once it is known that no request was rejected. */
export function lastSent(api) {
  expect(api.requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
  const { messages, input } = api.requests.at(-1).body;
  return messages ?? input;
}
