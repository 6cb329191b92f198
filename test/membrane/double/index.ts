/**
 * A double of membrane 0.7.1's yielding stream, written from its contract, over a Messages API such as the stand-in.
 * It has what the adapter uses and no more: no retries, timeouts, hooks or other providers.
 */
import { EventEmitter, on } from 'node:events';
import { runNative } from './native.ts';
import { send } from './wire.ts';
import { runXml } from './xml.ts';

const STOP_REASONS = ['end_turn', 'max_tokens', 'stop_sequence', 'tool_use', 'refusal', 'pause_turn', 'round_limit'];
const COUNTS = {
  inputTokens: 'input_tokens',
  outputTokens: 'output_tokens',
  cacheCreationTokens: 'cache_creation_input_tokens',
  cacheReadTokens: 'cache_read_input_tokens',
};

export function membraneDouble(baseURL) {
  return { streamYielding: (request) => yieldingStream(baseURL, request) };
}

function yieldingStream(baseURL, request) {
  const events = new EventEmitter();
  const connection = new AbortController();
  const usage = { inputTokens: 0, outputTokens: 0 };
  let waiting;
  const emit = (event) => events.emit('event', event);
  const finish = (event) => {
    if (connection.signal.aborted) return;
    waiting = undefined;
    connection.abort();
    emit(event);
    events.emit('end');
  };

  const producer = {
    async request(body, handlers) {
      const response = await send(baseURL, body, connection.signal, handlers);
      for (const [ours, theirs] of Object.entries(COUNTS)) {
        if (response.usage[theirs]) usage[ours] = (usage[ours] ?? 0) + response.usage[theirs];
      }
      emit({ type: 'usage', usage: { ...usage } });
      return response;
    },
    tokens: (content, type, blockIndex = 0) =>
      emit({ type: 'tokens', content, meta: { type, visible: type === 'text', blockIndex } }),
    block: (event, index, block) => emit({ type: 'block', event: { event, index, block } }),
    toolCalls: (calls, context) =>
      new Promise((resolve) => {
        waiting = { calls, resolve };
        emit({ type: 'tool-calls', calls, context });
      }),
    complete(raw, content, rawAssistantText) {
      const stopReason = STOP_REASONS.includes(raw.stop_reason) ? raw.stop_reason : 'end_turn';
      const stop = {
        reason: stopReason,
        triggeredSequence: raw.stop_sequence ?? undefined,
        providerReason: raw.stop_reason,
      };
      finish({
        type: 'complete',
        response: { content, rawAssistantText, stopReason, usage, details: { stop }, raw: { response: raw } },
      });
    },
  };

  return {
    async *[Symbol.asyncIterator]() {
      const queue = on(events, 'event', { close: ['end'] });
      (request.toolMode === 'xml' ? runXml : runNative)(request, producer).catch((error) =>
        finish({ type: 'error', error }),
      );
      for await (const [event] of queue) yield event;
    },
    provideToolResults(results, options?) {
      if (!waiting) throw new Error('The stream is not waiting for results');
      const missing = waiting.calls.find(({ id }) => !results.some(({ toolUseId }) => toolUseId === id));
      if (missing) throw new Error(`No result for ${missing.id}`);
      waiting.resolve({ results, ...options });
      waiting = undefined;
    },
    cancel: () => finish({ type: 'aborted', reason: 'user' }),
  };
}
