import { createAgent, skipReply, think, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { openai } from 'turnwright/openai';
import { withXmlTools } from 'turnwright/xml';
import { expect, onTestFinished } from 'vitest';
import { z } from 'zod';
import { membraneModels } from '../membrane/factory.ts';
import { standIn } from '../stand-in/start.ts';

const apiKey = 'test-key';

export const overAnthropic = {
  name: 'withXmlTools over Anthropic',
  model: (url, options = {}) =>
    withXmlTools(anthropic({ model: 'claude-sonnet-5-5', apiKey, baseURL: url, ...options })),
};
export const overOpenai = {
  name: 'withXmlTools over OpenAI',
  model: (url) => withXmlTools(openai({ model: 'local', apiKey, baseURL: `${url}/v1` })),
};
/** A model that takes no stop sequences. */
export const overReasoning = {
  name: 'withXmlTools over a reasoning model',
  model: (url, options = {}) => withXmlTools(openai({ model: 'gpt-5.4', apiKey, baseURL: `${url}/v1`, ...options })),
};

/** Every way that XML calls reach the engine. */
export const xmlWays = [overAnthropic, overOpenai, ...membraneModels.filter(({ xml }) => xml)];

/** An agent over a stand-in of its own, and a record of all that it does. */
export async function robot(way, { tools = {}, ...options } = {}) {
  const api = await standIn();
  const ran = [];
  const logged = [];
  const recording = (name, input, result) =>
    tool({ description: `The ${name} tool.`, input, run: (given) => (ran.push({ [name]: given }), result(given)) });
  const log = (line) => logged.push(line);
  const agent = createAgent({
    name: 'resident',
    system: 'You drive a robot.',
    model: way.model(api.url),
    tools: {
      move: recording('move', z.object({ steps: z.number() }), ({ steps }) => `moved ${steps}`),
      write: recording('write', z.object({ text: z.string() }), () => 'written'),
      skip_reply: skipReply(),
      think: think(),
      ...tools,
    },
    speech: { thinkText: 'private' },
    retry: { baseMs: 1, maxMs: 1 },
    logger: { debug() {}, info: log, warn: log, error: log },
    ...options,
  });
  onTestFinished(() => agent.close());

  /** Plays these responses to one turn. A string is a text that ends cleanly. */
  async function turn(scripts, { input = 'Go.', during = (_turn) => {}, ...sendOptions } = {}) {
    const [storedBefore, requestsBefore] = [(await agent.history()).length, api.requests.length];
    api.play(...scripts.map((script) => (typeof script === 'string' ? { blocks: [script] } : script)));
    const running = agent.send(input, sendOptions);
    const seen = { text: '', thinking: '', speech: [], states: [] };
    running.on('text', ({ text }) => (seen.text += text));
    running.on('thinking', ({ text }) => (seen.thinking += text));
    running.on('speech', ({ text }) => seen.speech.push(text.trim()));
    running.subscribe(({ value }) => seen.states.push(value));
    during(running);
    const result = await running.result;
    const stored = (await agent.history()).slice(storedBefore + 1);
    const requests = api.requests.slice(requestsBefore);
    expect(requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
    const blocks = (type) =>
      stored.flatMap(({ kind, content }) => (kind === 'notice' ? [] : content)).filter((block) => block.type === type);
    return {
      ...seen,
      result,
      stored,
      requests,
      words: blocks('text').map(({ text }) => text.trim()),
      thoughts: blocks('thinking').map(({ thinking }) => thinking),
      calls: blocks('tool_use'),
      results: blocks('tool_result'),
      notices: stored.filter(({ kind }) => kind === 'notice').map(({ content }) => content[0].text),
      /** The text of the last request's messages. */
      prompt: promptOf(requests.at(-1)),
    };
  }

  return { agent, api, ran, logged, turn };
}

function promptOf({ body }) {
  const messages = body.messages.filter(({ role }) => role !== 'system');
  return messages
    .flatMap(({ content }) => content)
    .map((part) => part?.text ?? (typeof part === 'string' ? part : ''))
    .join('\n');
}

/** Sends one more message: no tag is open in its request, and its answer is stored and published as written. */
export async function expectCleanNextTurn({ turn }) {
  const next = await turn(['All is well.']);
  expect(next).toMatchObject({ text: 'All is well.', words: ['All is well.'], speech: ['All is well.'], calls: [] });
  expect(next.requests).toHaveLength(1);
  for (const element of ['function_calls', 'function_results', 'thinking']) {
    const count = (start) => next.prompt.split(new RegExp(`${start}(?:antml:)?${element}>`)).length;
    expect(count('<'), `${element} in ${next.prompt}`).toBe(count('</'));
  }
  return next.prompt;
}
