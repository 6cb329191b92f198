/** The double's native mode. It repairs no history, so the stand-in rejects what membrane would have hidden. */
import { CACHED, wireImage } from './wire.ts';

const shownType = ({ type }) => ({ thinking: 'thinking', tool_use: 'tool_call' })[type] ?? 'text';

export async function runNative(request, stream) {
  const messages = [...request.messages];
  const content = [];
  let text = '';
  for (;;) {
    const response = await stream.request(bodyOf(request, messages), {
      start: (block, index) => stream.block('block_start', index, { type: shownType(block) }),
      delta(block, delta, blockIndex) {
        if (block.type === 'text') text += delta;
        stream.tokens(delta, block.type, blockIndex);
      },
      stop(block, index) {
        const { id: toolId, name: toolName, input } = block;
        const facts =
          block.type === 'tool_use' ? { toolId, toolName, input } : { content: block.text ?? block.thinking };
        stream.block('block_complete', index, { type: shownType(block), ...facts });
      },
    });
    const roundContent = response.content.map(normalized);
    content.push(...roundContent);
    const calls = roundContent
      .filter(({ type }) => type === 'tool_use')
      .map(({ id, name, input, unparseableInput }) => ({ id, name, input, unparseableInput }));
    const unmarked = calls.every((call) => call.unparseableInput === undefined);
    const dispatches = response.stop_reason === 'tool_use' || (response.stop_reason === 'end_turn' && unmarked);
    if (calls.length === 0 || !dispatches) return stream.complete(response, content, text);
    const { results, injectedMessages = [] } = await stream.toolCalls(calls, { accumulated: text, roundContent });
    const answers = results.map((result) => ({ type: 'tool_result', ...result }));
    content.push(...answers);
    messages.push({ participant: request.assistantParticipant, content: roundContent });
    messages.push({ participant: 'user', content: answers }, ...injectedMessages);
  }
}

function normalized(block) {
  if (block.type === 'thinking') return { ...block, signature: block.signature || undefined };
  return ['text', 'redacted_thinking', 'tool_use'].includes(block.type)
    ? block
    : { type: 'text', text: '', rawItem: block };
}

function bodyOf({ config, system, tools, stopSequences, assistantParticipant }, messages) {
  const turns = [];
  for (const { participant, content, cacheBreakpoint } of messages) {
    const role = participant === assistantParticipant ? 'assistant' : 'user';
    const blocks = content.flatMap((block) => wireBlock(block, role === 'user' ? `${participant}: ` : ''));
    if (cacheBreakpoint) blocks.at(-1).cache_control = CACHED;
    if (turns.at(-1)?.role === role) turns.at(-1).content.push(...blocks);
    else turns.push({ role, content: blocks });
  }
  return {
    model: config.model,
    max_tokens: config.maxTokens,
    messages: turns,
    system,
    stop_sequences: stopSequences,
    tools: tools?.map(({ name, description, inputSchema }) => ({
      name,
      description,
      input_schema: inputSchema,
    })),
  };
}

function wireBlock(block, label = '') {
  const { type } = block;
  if (type === 'text') return block.text ? { type, text: label + block.text } : (block.rawItem ?? []);
  if (type === 'image') return wireImage(block);
  if (type === 'tool_use') return { type, id: block.id, name: block.name, input: block.input };
  if (type === 'tool_result') {
    const content = typeof block.content === 'string' ? block.content : block.content.map((part) => wireBlock(part));
    return { type, tool_use_id: block.toolUseId, content, is_error: block.isError };
  }
  return type === 'thinking' && !block.signature ? [] : { ...block };
}
