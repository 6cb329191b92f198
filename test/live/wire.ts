// Reads what a server sent as a script, apart from the adapters, so that the checks don't take the engine's word for it.
import { createParser } from 'eventsource-parser';

/** Each adds one event to `reply`. Its `blocks` are keyed by whatever the dialect tells them apart by. */
const READERS = {
  Messages(reply, { index, content_block: block, delta, usage }) {
    if (block?.type === 'tool_use') reply.call(index, block.id, block.name);
    if (delta?.text) reply.text(index, delta.text);
    if (delta?.partial_json) reply.blocks.get(index).arguments += delta.partial_json;
    if (delta?.stop_reason) reply.end(delta.stop_reason === 'max_tokens');
    reply.tokens = usage?.output_tokens ?? reply.tokens;
  },
  'Chat Completions'(reply, { choices: [choice] = [], usage }) {
    if (choice?.delta?.content) reply.text('text', choice.delta.content);
    for (const { index, id, function: written } of choice?.delta?.tool_calls ?? []) {
      if (written.name) reply.call(index, id, written.name);
      reply.blocks.get(index).arguments += written.arguments ?? '';
    }
    if (choice?.finish_reason) reply.end(choice.finish_reason === 'length');
    reply.tokens = usage?.completion_tokens ?? reply.tokens;
  },
  Responses(reply, { type, item, delta, response }) {
    if (type === 'response.output_text.delta') reply.text('text', delta);
    if (type === 'response.output_item.done' && item.type === 'function_call')
      reply.call(item.call_id, item.call_id, item.name, item.arguments);
    if (type === 'response.completed' || type === 'response.incomplete') reply.end(type === 'response.incomplete');
    reply.tokens = response?.usage?.output_tokens ?? reply.tokens;
  },
};

export function scriptOf(dialect, stream, maxTokens) {
  const blocks = new Map();
  let ending;
  const reply = {
    blocks,
    tokens: 0,
    text: (key, delta) => blocks.set(key, { text: (blocks.get(key)?.text ?? '') + delta }),
    call: (key, id, call, written = '') => blocks.set(key, { id, call, arguments: written }),
    end: (cut) => (ending = { cut }),
  };
  createParser({ onEvent: ({ data }) => data !== '[DONE]' && READERS[dialect](reply, JSON.parse(data)) }).feed(stream);
  const script = { blocks: [...blocks.values()], usage: { outputTokens: reply.tokens } };
  if (!ending) return { ...script, end: 'close' };
  return ending.cut || reply.tokens >= maxTokens ? { ...script, stop: 'max_tokens' } : script;
}
