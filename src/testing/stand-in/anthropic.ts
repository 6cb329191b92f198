import type { JsonObject } from '../../messages/json.ts';
import { isServerCall, type MessagesRequest, readRequest } from './anthropic-request.ts';
import { checkRules, exchangeOf, type Played, toolsOf } from './anthropic-rules.ts';
import { prefixesOf, signerAfter } from './anthropic-signatures.ts';
import { Threads } from './anthropic-threads.ts';
import { dataFrame, demand, type Dialect, Rejection } from './dialect.ts';
import { argumentsOf, perform, type Performance } from './script.ts';

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

/** The Messages API. */
export function anthropicDialect(nextId: (kind: string) => string, threads: Threads = new Threads()): Dialect {
  const played: Played = { pauses: new Set(), serverCalls: new Map() };
  return {
    path: '/v1/messages',
    ping: frame({ type: 'ping' }),
    frame,
    errorBody: (status, message, code) => ({
      type: 'error',
      error: {
        type: ERROR_TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error'),
        message,
        details: code && { error_code: code },
      },
    }),
    accept(received) {
      const { body, headers } = received;
      if (!headers['x-api-key'] && !headers.authorization) throw new Rejection('x-api-key header is required', 401);
      demand(headers['anthropic-version'], 'anthropic-version header is required');
      received.shown = threads.whole(body, headers);
      const request = readRequest(received.shown);
      checkRules(request, played);
      return (script) => {
        const response = perform(script, request.stop_sequences);
        if (response.stop === 'pause_turn' || response.stop === 'compaction') played.pauses.add(exchangeOf(request));
        for (const block of response.blocks) {
          if ('native' in block && isServerCall(block.native))
            played.serverCalls.set(block.native.id, { tools: toolsOf(request), container: response.container });
        }
        const events = [...eventsOf(response, request, nextId)];
        threads.hold(body, received.shown, events);
        return events;
      };
    },
  };
}

function frame(event: JsonObject | string): string {
  return (typeof event === 'string' ? '' : `event: ${String(event.type)}\n`) + dataFrame(event);
}

function* eventsOf(
  response: Performance,
  request: MessagesRequest,
  nextId: (kind: string) => string,
): Iterable<JsonObject> {
  const { usage, stop, stopSequence = null, error, outOfOrder } = response;
  yield {
    type: 'message_start',
    message: {
      id: nextId('msg'),
      type: 'message',
      role: 'assistant',
      model: request.model,
      content: [],
      stop_reason: null,
      stop_sequence: null,
      usage: {
        input_tokens: usage.inputTokens,
        cache_read_input_tokens: usage.cacheReadTokens,
        cache_creation_input_tokens: usage.cacheWriteTokens,
        output_tokens: Math.min(1, usage.outputTokens),
      },
    },
  };
  const prefix =
    response.blocks.some((block) => 'thinking' in block || 'redacted' in block) && prefixesOf(request).pop();
  let sign = signerAfter(prefix);
  for (const [index, block] of response.blocks.entries()) {
    const [start, deltas] = partsOf(block, response, sign, nextId);
    // The model that takes over never saw the thinking of the one that declined.
    if (start.type === 'fallback') sign = signerAfter(prefix);
    const close = block.open ? [] : [{ type: 'content_block_stop', index }];
    yield { type: 'content_block_start', index, content_block: start };
    if (outOfOrder) yield* close;
    for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
    if (!outOfOrder) yield* close;
  }
  if (error) yield { type: 'error', error };
  if (stop === undefined) return;
  const container = response.container && { id: response.container };
  const delta = { stop_reason: stop, stop_sequence: stopSequence, container };
  yield { type: 'message_delta', delta, usage: { output_tokens: usage.outputTokens } };
  yield { type: 'message_stop' };
}

function partsOf(
  block: Performance['blocks'][number],
  { deltasOf }: Performance,
  sign: (thinking: string) => string,
  nextId: (kind: string) => string,
): [start: JsonObject, deltas: JsonObject[]] {
  const inputDeltas = (json = ''): JsonObject[] =>
    ['', ...deltasOf(json)].map((part) => ({ type: 'input_json_delta', partial_json: part }));
  if ('text' in block) {
    return [{ type: 'text', text: '' }, deltasOf(block.text).map((text) => ({ type: 'text_delta', text }))];
  }
  if ('thinking' in block) {
    const deltas: JsonObject[] = deltasOf(block.thinking).map((thinking) => ({ type: 'thinking_delta', thinking }));
    if (block.signed ?? !block.open) deltas.push({ type: 'signature_delta', signature: sign(block.thinking) });
    return [{ type: 'thinking', thinking: '', signature: '' }, deltas];
  }
  if ('redacted' in block) {
    return [{ type: 'redacted_thinking', data: block.redacted === true ? sign('') : block.redacted }, []];
  }
  if ('call' in block) {
    const { id = nextId('toolu'), call: name, startInput: input = {} } = block;
    return [{ type: 'tool_use', id, name, input }, inputDeltas(argumentsOf(block))];
  }
  const { native } = block;
  return isServerCall(native) ? [{ ...native, input: {} }, inputDeltas(JSON.stringify(native.input))] : [native, []];
}
