// About the least that a loop on these two charts could cost. It posts, parses, validates and runs, and sends each chart
// the events that a real turn does. It has no store, gate, routing, timer or error handling.
import { createParser } from 'eventsource-parser';
import { queueMachine, turnMachine } from 'turnwright/machines';
import { Agent } from 'undici';
import { createActor } from 'xstate';
import { z } from 'zod';
import { playerOf } from '../in-process.mjs';
import { MODEL } from '../script.mjs';

const client = new Agent();
const schema = z.object({ path: z.string(), limit: z.number() });

/** Resolves to a response's words and calls. */
function post(url, body, onText) {
  const reply = { text: '', calls: [] };
  const parser = createParser({
    onEvent({ data }) {
      const { delta, content_block: block } = JSON.parse(data);
      if (block?.type === 'tool_use') reply.calls.push({ ...block, json: '' });
      else if (delta?.partial_json) reply.calls.at(-1).json += delta.partial_json;
      else if (delta?.text) {
        reply.text += delta.text;
        onText(delta.text);
      }
    },
  });
  const { origin, pathname } = new URL(url);
  return new Promise((resolve, reject) => {
    client.dispatch(
      { origin, path: `${pathname}/v1/messages`, method: 'POST', body },
      {
        onRequestStart() {},
        onResponseData: (_, chunk) => parser.feed(chunk.toString()),
        onResponseEnd: () => resolve(reply),
        onResponseError: (_, error) => reject(error),
      },
    );
  });
}

function overHttp({ script, url }) {
  const tools = script.toolNames.map((name) => ({ name, input_schema: { type: 'object' } }));
  const body = Buffer.allocUnsafe((script.rounds * script.calls + 1) * 1500 + script.argumentCharacters);
  let length = body.write(`{"model":"${MODEL}","tools":${JSON.stringify(tools)},"messages":[{}`);
  return (messages, onText) => {
    for (const message of messages) length += body.write(`,${JSON.stringify(message)}`, length);
    return post(url, body.subarray(0, length + body.write(']}', length)), onText);
  };
}

function inProcess({ script }) {
  const next = playerOf(script);
  return async (_messages, onText) => {
    const { words, calls } = await next();
    for (const word of words) onText(word);
    return { text: '', calls: calls.map(({ deltas, ...call }) => ({ ...call, json: deltas.join('') })) };
  };
}

async function takeTurn(job, text, onText) {
  const ask = (job.script.inProcess ? inProcess : overHttp)(job);
  const queue = createActor(queueMachine, {}).start();
  const turn = createActor(turnMachine, { input: { policy: { limits: {} } } }).start();
  queue.send({ type: 'queued' });
  for (const ownership of ['released', 'held']) queue.send({ type: 'checked', origin: 'a', ifBusy: 'wait', ownership });
  turn.send({ type: 'prepared', contextTokens: 0 });
  let messages = [{ role: 'user', content: text }];
  for (let attempt = 1; turn.getSnapshot().value === 'streaming'; attempt++) {
    const reply = await ask(messages, onText);
    const calls = reply.calls.map(({ id, name, json }) => ({ id, name, input: schema.parse(JSON.parse(json)) }));
    const facts = calls.map(({ id, name }) => ({ id, name }));
    turn.send({ type: 'response.ended', attempt, stop: 'clean', calls: facts, tokens: 0, hasWords: true });
    for (const { id } of calls) turn.send({ type: 'call.passed', attempt, id });
    const results = await Promise.all(calls.map(({ input }) => job.run(input)));
    for (const { id } of calls) turn.send({ type: 'call.settled', attempt, id, status: 'finished' });
    turn.send({ type: 'round.built', tokens: 0, timeMs: 0 });
    turn.send({ type: 'round.committed', sessionContinues: true, contextTokens: 0 });
    turn.send({ type: calls.length > 0 ? 'session.ready' : 'finalized' });
    messages = [
      { role: 'assistant', content: [reply.text, ...calls] },
      { role: 'user', content: results },
    ];
  }
  queue.send({ type: 'turn.ended', origin: 'a' });
  queue.send({ type: 'emptied' });
  if (turn.getSnapshot().value !== 'completed' || !queue.getSnapshot().matches({ resting: 'idle' }))
    throw new Error('The charts were not taken through a whole turn');
}

export const connect = (job) => () => (text, onText) => takeTurn(job, text, onText);
