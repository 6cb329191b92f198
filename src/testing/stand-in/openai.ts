import { promptTokens } from '../../messages/draft.ts';
import type { JsonObject } from '../../messages/json.ts';
import { dataFrame, type Dialect } from './dialect.ts';
import { type ChatRequest, checkedRequest } from './openai-rules.ts';
import { argumentsOf, perform, type Performance } from './script.ts';

/** Any other stop is sent as the script wrote it. */
const FINISH_REASONS = new Map([
  ['end_turn', 'stop'],
  ['stop_sequence', 'stop'],
  ['tool_use', 'tool_calls'],
  ['max_tokens', 'length'],
  ['refusal', 'content_filter'],
]);

export function errorBody(status: number, message: string): JsonObject {
  const type = status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error';
  return { error: { message, type, param: null, code: null } };
}

/** Chat Completions. It asks for no key, as local servers don't. */
export function openaiDialect(nextId: (kind: string) => string): Dialect {
  return {
    path: '/v1/chat/completions',
    ping: ': ping\n\n',
    frame: dataFrame,
    errorBody,
    accept({ body }) {
      const request = checkedRequest(body);
      return (script) => chunksOf(perform(script, request.stop ?? []), request, nextId);
    },
  };
}

function* chunksOf(
  response: Performance,
  request: ChatRequest,
  nextId: (kind: string) => string,
): Iterable<JsonObject | string> {
  const { stop, error, usage, deltasOf } = response;
  const envelope = { id: nextId('chatcmpl'), object: 'chat.completion.chunk', created: 0, model: request.model };
  const chunk = (delta: JsonObject, reason: string | null = null): JsonObject => ({
    ...envelope,
    choices: [{ index: 0, delta, finish_reason: reason }],
  });
  const late: JsonObject[] = [];
  let calls = 0;

  yield chunk({ role: 'assistant', content: '' });
  for (const block of response.blocks) {
    if ('text' in block) for (const content of deltasOf(block.text)) yield chunk({ content });
    if ('thinking' in block) for (const part of deltasOf(block.thinking)) yield chunk({ reasoning_content: part });
    if (!('call' in block)) continue;
    const index = calls++;
    const { id = nextId('call'), call: name, startInput } = block;
    const text = argumentsOf(block);
    const opening = text ? '' : (startInput ?? '');
    yield chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: opening } }] });
    for (const part of deltasOf(text ?? (opening ? '' : '{}'))) {
      const fragment = chunk({ tool_calls: [{ index, function: { arguments: part } }] });
      if (response.outOfOrder) late.push(fragment);
      else yield fragment;
    }
  }
  if (error) yield { error };
  if (stop === undefined) return;
  yield chunk({}, FINISH_REASONS.get(stop) ?? stop);
  yield* late;
  if (request.stream_options?.include_usage) {
    const prompt = promptTokens(usage);
    const counts = {
      prompt_tokens: prompt,
      completion_tokens: usage.outputTokens,
      total_tokens: prompt + usage.outputTokens,
      prompt_tokens_details: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
    };
    yield { ...envelope, choices: [], usage: counts };
  }
  yield '[DONE]';
}
