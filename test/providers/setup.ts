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
  return api.requests.at(-1).body.messages;
}
