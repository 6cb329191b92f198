// An agent on a SQLite file, and a provider that objects to whatever a test says.
import { tool } from 'turnwright';
import { openai } from 'turnwright/openai';
import { startStandIn } from 'turnwright/testing';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { adapters, written } from '../conformance/adapters.ts';
import { onDisk } from '../durability/setup.ts';
import { PNG, watch } from '../harness.ts';

const viaChat = (api) => openai({ model: 'local', baseURL: `${api.url}/v1`, api: 'chat' });
const named = (name) => adapters.find((adapter) => adapter.name === name);

export const dialects = [
  named('anthropic'),
  { name: 'Chat Completions', via: viaChat },
  named('openai Responses'),
  named('XML over anthropic'),
];

export const complaint = (message, status = 400) => ({ status, body: { error: { message } } });
export const UNHEARD_OF = complaint('Computer says no.');
export const TOO_LONG = complaint('prompt is too long');
export const REFUSAL = { stop: 'refusal' };

/** A PNG that differs from every other `mark`'s. */
export function picture(mark, { width = 1, bytes = 0 } = {}) {
  const head = Buffer.from(PNG, 'base64');
  head.writeUInt32BE(width, 16);
  const data = Buffer.concat([head, Buffer.from(`<${mark}>`), Buffer.alloc(bytes)]).toString('base64');
  return { type: 'image', mediaType: 'image/png', data };
}

export const showing = (text, ...images) => [{ type: 'text', text }, ...images];
export const fetching = (key, ...before) => ({ blocks: [...before, { call: 'fetch', input: { key } }] });
export const holding =
  (thing, answer: object = UNHEARD_OF) =>
  (text) =>
    text.includes(thing) && answer;

/**
 * `provider.objects(text, body)` gives an error or a refusal, or nothing. A request that passes gets the next of
 * `provider.script`. `pages` holds what the `fetch` tool returns for a key.
 */
export async function setUpWorld({ dialect = dialects[0], tools = {}, pages = {}, ...options }: any = {}) {
  const log = [];
  const provider = { objects: (_text, _body): any => false, script: [], usage: (_text): any => undefined };
  const api = await startStandIn({
    otherwise({ body }) {
      const text = JSON.stringify(body);
      const objection = provider.objects(text, body);
      const isSummary = text.includes('Summary so far');
      log.push({ text, body, isSummary, accepted: !objection });
      if (objection) return objection;
      // As good a summary as there can be: it keeps every fact.
      if (isSummary) return { blocks: [`Summed up: ${[...new Set(text.match(/fact-\w+/g))].join(' ')}`] };
      if (turn?.getSnapshot().value === 'diagnosing') return { blocks: ['OK.'] };
      return { usage: provider.usage(text), ...written(dialect, provider.script.shift() ?? { blocks: ['Fine.'] }) };
    },
  });
  onTestFinished(() => api.close());
  const fetched = [];
  const fetch = tool({
    description: 'Fetch a page.',
    input: z.object({ key: z.string(), why: z.string().optional() }),
    run: ({ key }) => (fetched.push(key), pages[key] ?? `fact-page_${key}`),
  });
  const disk = await onDisk([], { model: dialect.via(api), tools: { fetch, ...tools }, ...options });
  let { agent } = disk;
  let turn;
  const send = (input, ...script) => {
    provider.script = script;
    return (turn = watch(agent.send(input)));
  };
  return {
    ...disk,
    api,
    provider,
    log,
    fetched,
    send,
    /** One whole turn, with the requests that it made and the remedies that it kept. */
    async say(input, ...script) {
      const start = log.length;
      const sent = send(input, ...script);
      const result = await sent.result;
      const remedies = sent.of('repaired').flatMap((event) => event.remedies);
      return { ...sent, ...result, remedies, requests: log.slice(start), last: log.at(-1).text };
    },
    /** From here on, another process has the conversation. */
    async restart(more?) {
      await agent.close();
      return (agent = disk.reopen(more));
    },
    /** Why the stand-in's own rules refused any request. */
    invalid: () => api.requests.flatMap(({ rejected }) => rejected ?? []),
  };
}

/** Some turns, each with a message, signed thinking, a call and an answer that hold a fact of their own. */
export async function chat(world, turns, padding = 0) {
  for (let n = 0; n < turns; n++) {
    const answer = { blocks: [`fact-answer_${n}.`] };
    await world.say(`fact-message_${n}.`.padEnd(padding, '.'), fetching(`${n}`, { thinking: 'Hm.' }), answer);
  }
}

export const factsIn = (text) => [...new Set<string>(text.match(/fact-\w+/g))].sort();
