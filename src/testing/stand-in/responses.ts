import { promptTokens } from '../../messages/draft.ts';
import type { JsonObject } from '../../messages/json.ts';
import type { Dialect } from './dialect.ts';
import { errorBody } from './openai.ts';
import { checkedRequest, type ResponsesRequest, sealed } from './responses-rules.ts';
import { argumentsOf, perform, type Performance } from './script.ts';

const CLEAN = new Set(['end_turn', 'stop_sequence', 'tool_use']);

/** Any other stop is sent as the script wrote it. */
const INCOMPLETE_REASONS = new Map([
  ['max_tokens', 'max_output_tokens'],
  ['refusal', 'content_filter'],
]);

/** One output item: as it begins, the events that fill it, and as it ends. */
interface Output {
  added: JsonObject;
  events: JsonObject[];
  done: JsonObject;
}

/** The Responses API. It asks for no key, and stores nothing. */
export function responsesDialect(nextId: (kind: string) => string): Dialect {
  return {
    path: '/v1/responses',
    ping: 'event: keepalive\ndata: {"type":"keepalive"}\n\n',
    frame: (event) =>
      typeof event === 'string'
        ? `data: ${event}\n\n`
        : `event: ${String(event.type)}\ndata: ${JSON.stringify(event)}\n\n`,
    errorBody,
    accept({ body }) {
      const request = checkedRequest(body);
      return (script) =>
        [...eventsOf(perform(script, []), request, nextId)].map((event, at) => ({ ...event, sequence_number: at }));
    },
  };
}

function* eventsOf(
  response: Performance,
  request: ResponsesRequest,
  nextId: (kind: string) => string,
): Iterable<JsonObject> {
  const { stop, error, usage } = response;
  const envelope = { id: nextId('resp'), object: 'response', created_at: 0, model: request.model };
  const output: JsonObject[] = [];
  let reasoningId = '';

  yield { type: 'response.created', response: { ...envelope, status: 'in_progress', output: [] } };
  for (const block of response.blocks) {
    if ('native' in block) continue;
    const reasons = 'thinking' in block || 'redacted' in block;
    // An item's id names the reasoning before it, so that the rules need no memory.
    const id = reasons ? (reasoningId = nextId('rs')) : nextId('call' in block ? 'fc' : 'msg') + reasoningId;
    const { added, events, done } = outputOf(block, id, response, request.model, nextId);
    const place = { output_index: output.length };
    const filling = events.map((event) => ({ ...event, ...place, item_id: id }));
    const item = { ...done, id, status: block.open ? 'incomplete' : 'completed' };
    yield { type: 'response.output_item.added', ...place, item: { ...added, id, status: 'in_progress' } };
    if (!response.outOfOrder) yield* filling;
    if (!block.open) yield { type: 'response.output_item.done', ...place, item };
    if (response.outOfOrder) yield* filling;
    output.push(item);
  }
  if (error) {
    const failure = { code: error.type, message: error.message };
    yield { type: 'response.failed', response: { ...envelope, status: 'failed', output, error: failure } };
  }
  if (stop === undefined) return;
  const status = CLEAN.has(stop) ? 'completed' : 'incomplete';
  const input = promptTokens(usage);
  const counts = {
    input_tokens: input,
    output_tokens: usage.outputTokens,
    total_tokens: input + usage.outputTokens,
    input_tokens_details: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
  };
  const details = CLEAN.has(stop) ? null : { reason: INCOMPLETE_REASONS.get(stop) ?? stop };
  yield {
    type: `response.${status}`,
    response: { ...envelope, status, output, error: null, incomplete_details: details, usage: counts },
  };
}

function outputOf(
  block: Exclude<Performance['blocks'][number], { native: unknown }>,
  id: string,
  { deltasOf }: Performance,
  model: string,
  nextId: (kind: string) => string,
): Output {
  const deltas = (kind: string, text: string, place?: JsonObject): JsonObject[] =>
    deltasOf(text).map((delta) => ({ type: `response.${kind}.delta`, ...place, delta }));

  if ('call' in block) {
    const call = { type: 'function_call', call_id: block.id ?? nextId('call'), name: block.call };
    const text = argumentsOf(block);
    return {
      added: { ...call, arguments: '' },
      events: deltas('function_call_arguments', text ?? ''),
      done: { ...call, arguments: text ?? JSON.stringify(block.startInput ?? {}) },
    };
  }
  if ('text' in block) {
    const message = { type: 'message', role: 'assistant', phase: block.phase };
    const part = { type: 'output_text', text: '', annotations: [] };
    const place = { content_index: 0 };
    return {
      added: { ...message, content: [] },
      events: [{ type: 'response.content_part.added', ...place, part }, ...deltas('output_text', block.text, place)],
      done: { ...message, content: [{ ...part, text: block.text }] },
    };
  }
  const { thinking: text = '', signed = true } = 'thinking' in block ? block : {};
  const encrypted = signed ? sealed(model, id) : undefined;
  const part = { type: 'summary_text', text: '' };
  const place = { summary_index: 0 };
  const opening = { type: 'response.reasoning_summary_part.added', ...place, part };
  return {
    added: { type: 'reasoning', summary: [], encrypted_content: encrypted?.slice(0, 8) },
    events: text ? [opening, ...deltas('reasoning_summary_text', text, place)] : [],
    done: { type: 'reasoning', summary: text ? [{ ...part, text }] : [], encrypted_content: encrypted },
  };
}
