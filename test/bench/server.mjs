// Plays scripts as Anthropic's Messages API or as either of OpenAI's, at /<workload as base64url JSON>/v1/….
// It is not the stand-in of turnwright/testing, which keeps every request and checks all of it.
import { createServer } from 'node:http';
import { text as textOf } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { MODEL, piecesOf, scriptOf } from './script.mjs';

const CLOSER = '</function_calls>';

const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;

function* messageEvents({ id, words, calls, atCloser }) {
  const message = { id, type: 'message', role: 'assistant', model: MODEL, content: [], stop_reason: null };
  yield event('message_start', { message: { ...message, usage: { input_tokens: 10, output_tokens: 1 } } });
  yield event('content_block_start', { index: 0, content_block: { type: 'text', text: '' } });
  for (const text of words) yield event('content_block_delta', { index: 0, delta: { type: 'text_delta', text } });
  yield event('content_block_stop', { index: 0 });
  for (const [at, { deltas, ...call }] of calls.entries()) {
    const index = at + 1;
    yield event('content_block_start', { index, content_block: { type: 'tool_use', ...call, input: {} } });
    for (const part of deltas) {
      yield event('content_block_delta', { index, delta: { type: 'input_json_delta', partial_json: part } });
    }
    yield event('content_block_stop', { index });
  }
  const delta = atCloser
    ? { stop_reason: 'stop_sequence', stop_sequence: CLOSER }
    : { stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn', stop_sequence: null };
  yield event('message_delta', { delta, usage: { output_tokens: 20 } });
  yield event('message_stop');
}

function* completionChunks({ id, words, calls }) {
  const chunk = (fields) =>
    `data: ${JSON.stringify({ id, object: 'chat.completion.chunk', created: 0, model: MODEL, ...fields })}\n\n`;
  const choice = (delta, reason = null) => chunk({ choices: [{ index: 0, delta, finish_reason: reason }] });
  yield choice({ role: 'assistant', content: '' });
  for (const content of words) yield choice({ content });
  for (const [index, { id: callId, name, deltas }] of calls.entries()) {
    yield choice({ tool_calls: [{ index, id: callId, type: 'function', function: { name, arguments: '' } }] });
    for (const part of deltas) yield choice({ tool_calls: [{ index, function: { arguments: part } }] });
  }
  yield choice({}, calls.length > 0 ? 'tool_calls' : 'stop');
  yield chunk({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 20, total_tokens: 30 } });
  yield 'data: [DONE]\n\n';
}

function* outputEvents({ id, words, calls }) {
  function* item(index, begun, kind, deltas, finished) {
    const place = { output_index: index };
    yield event('response.output_item.added', { ...place, item: { ...begun, status: 'in_progress' } });
    for (const delta of deltas) yield event(`response.${kind}.delta`, { ...place, item_id: begun.id, delta });
    yield event('response.output_item.done', { ...place, item: { ...begun, ...finished, status: 'completed' } });
  }
  yield event('response.created', { response: { id, status: 'in_progress', output: [] } });
  const content = [{ type: 'output_text', text: words.join(''), annotations: [] }];
  yield* item(0, { type: 'message', id, role: 'assistant', content: [] }, 'output_text', words, { content });
  for (const [at, { id: callId, name, deltas }] of calls.entries()) {
    const call = { type: 'function_call', id: `fc_${callId}`, call_id: callId, name, arguments: '' };
    yield* item(at + 1, call, 'function_call_arguments', deltas, { arguments: deltas.join('') });
  }
  const usage = { input_tokens: 10, output_tokens: 20 };
  yield event('response.completed', { response: { id, status: 'completed', usage } });
}

const DIALECTS = { messages: messageEvents, completions: completionChunks, responses: outputEvents };

function responseOf(script, round, id) {
  const { words } = script;
  const calls = script.callsIn(round, id);
  if (!script.xml || calls.length === 0) return { id, words, calls };
  const values = Object.entries(script.input).map(([name, value]) => `<parameter name="${name}">${value}</parameter>`);
  const invokes = calls.map(({ name }) => `<invoke name="${name}">\n${values.join('\n')}\n</invoke>\n`);
  const markup = piecesOf(`<function_calls>\n${invokes.join('')}`, 16);
  return { id, words: [...words, ...markup], calls: [], atCloser: true };
}

/** What the server holds after each response on a thread. A client with threads sends only what is new. */
const threads = new Map();

const NOTHING_HELD = { inputs: 0, responses: 0, calls: 0, results: 0, images: 0 };

/** Which round a request asks for. Throws unless it holds every tool, and every earlier part of the history, whole. */
function roundOf(script, body, id) {
  const { thread } = JSON.parse(body);
  const held = threads.get(thread?.previous_message_id) ?? NOTHING_HELD;
  threads.delete(thread?.previous_message_id);
  const count = (part) => (part ? body.split(part).length - 1 : 0);
  const input = body.lastIndexOf('[turn ');
  const turn = input < 0 ? held.turn : Number(/\d+/.exec(body.slice(input))[0]);
  const responses = held.responses + count(script.words.join(''));
  const sent = {
    tools: held.tools ?? new Set(body.match(/tidy_\d+/g)).size,
    inputs: held.inputs + count('[turn '),
    calls: held.calls + count(script.input.path),
    results: held.results + count(script.result),
    images: held.images + count(script.imageData[0]),
  };
  const round = responses - turn * (script.rounds + 1);
  if (round < 0) throw new Error(`Turn ${turn} was sent only ${responses} responses`);
  const calls = (turn * script.rounds + round) * script.calls;
  const due = { tools: script.tools, inputs: turn + 1, calls, results: calls, images: (turn + 1) * script.images };
  for (const [what, expected] of Object.entries(due)) {
    if (sent[what] !== expected) throw new Error(`Turn ${turn} was sent ${sent[what]} of ${expected} ${what}`);
  }
  if (thread) threads.set(id, { ...sent, turn, responses: responses + 1, calls: calls + script.calls });
  return round;
}

const scripts = new Map();
let served = 0;

async function answer(request, response) {
  const [, workload] = request.url.split('/');
  if (!scripts.has(workload)) scripts.set(workload, scriptOf(JSON.parse(Buffer.from(workload, 'base64url'))));
  const script = scripts.get(workload);
  const id = `msg_${++served}`;
  const round = roundOf(script, await textOf(request), id);
  const eventsOf = DIALECTS[/(\w+)(\?|$)/.exec(request.url)[1]];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of eventsOf(responseOf(script, round, id))) {
    if (script.paceMs) await setTimeout(script.paceMs);
    if (response.destroyed) return;
    response.write(event);
  }
  response.end();
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  answer(request, response).catch(({ message }) => {
    response.writeHead(400, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ type: 'error', error: { type: 'invalid_request_error', message } }));
  });
});
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
