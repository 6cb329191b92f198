/** The double's provider: one streamed request to a Messages API, with membrane's markers and errors. */
import { EventSourceParserStream } from 'eventsource-parser/stream';

function failure(type, retryable, message, rawRequest, facts = {}) {
  return Object.assign(new Error(message), { name: 'MembraneError', type, retryable, rawRequest, ...facts });
}

function statusFailure(httpStatus, message, body, headers = new Headers()) {
  const retryAfter = Number(headers.get('retry-after'));
  const rawError = { headers };
  const as = (type, retryable, facts = {}) =>
    failure(type, retryable, message, body, { httpStatus, rawError, ...facts });
  if (httpStatus === 429) return as('rate_limit', true, { retryAfterMs: retryAfter ? retryAfter * 1000 : undefined });
  if (httpStatus >= 500) return as('server', true);
  if (httpStatus === 413 || /too long/.test(message)) return as('context_length', false);
  return as(httpStatus === 401 || httpStatus === 403 ? 'auth' : 'invalid_request', false);
}

const EVENT_STATUS = {
  invalid_request_error: 400,
  authentication_error: 401,
  rate_limit_error: 429,
  overloaded_error: 529,
};

async function* eventsOf(baseURL, body, signal) {
  try {
    const headers = { 'x-api-key': 'test-key', 'anthropic-version': '2023-06-01' };
    const response = await fetch(`${baseURL}/v1/messages`, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
      signal,
    });
    if (!response.ok) throw statusFailure(response.status, await response.text(), body, response.headers);
    const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    for await (const { data } of events) yield JSON.parse(data);
  } catch (error) {
    throw error.name === 'MembraneError' ? error : failure('network', true, error.message, body);
  }
}

/** Calls `on.start`, `on.delta` and `on.stop` for each block, and returns the whole response. */
export async function send(baseURL, body, signal, on) {
  const response = { content: [], usage: {}, stop_reason: undefined, stop_sequence: undefined };
  const calls = new Map();
  let open;
  let inOrder = true;
  for await (const event of eventsOf(baseURL, { ...body, stream: true }, signal)) {
    const { type, index, delta } = event;
    const block = response.content[index];
    if (type === 'error') throw statusFailure(EVENT_STATUS[event.error.type] ?? 500, event.error.message, body);
    if (type === 'message_start') response.usage = event.message.usage;
    if (type === 'message_delta') Object.assign(response, delta, { usage: { ...response.usage, ...event.usage } });
    if (type === 'content_block_start') {
      const started = (response.content[(open = index)] = event.content_block);
      if ('input' in started) calls.set(started, { text: '', closed: false });
      on.start(started, index);
    }
    if (type === 'content_block_delta') {
      inOrder &&= open === index;
      if (delta.type === 'input_json_delta') calls.get(block).text += delta.partial_json;
      if (delta.type === 'signature_delta') block.signature = delta.signature;
      if (delta.type === 'text_delta' || delta.type === 'thinking_delta') {
        block[block.type] += delta[block.type];
        on.delta(block, delta[block.type], index);
      }
    }
    if (type === 'content_block_stop') {
      open = undefined;
      if (calls.has(block)) closeCall(block, calls.get(block));
      on.stop(block, index);
    }
  }
  if (!response.stop_reason) throw failure('network', true, 'The stream ended with no stop reason', body);
  for (const [block, { text, closed }] of calls)
    if (!closed || !inOrder) block.unparseableInput = inOrder ? text : '{}';
  return response;
}

function closeCall(block, call) {
  call.closed = true;
  if (!call.text.trim()) return;
  const input = parsedOr(call.text, undefined);
  if (input?.constructor === Object) block.input = input;
  else block.unparseableInput = call.text;
}

export function parsedOr(text, otherwise) {
  try {
    return JSON.parse(text);
  } catch {
    return otherwise;
  }
}

export const CACHED = { type: 'ephemeral' };

export function wireImage({ source: { data, mediaType } }) {
  return { type: 'image', source: { type: 'base64', media_type: mediaType, data } };
}
