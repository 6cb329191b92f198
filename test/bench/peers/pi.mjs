// pi's Agent, which keeps its own history.
import { Agent } from '@earendil-works/pi-agent-core';
import { createAssistantMessageEventStream, createModels } from '@earendil-works/pi-ai';
import { anthropicProvider } from '@earendil-works/pi-ai/providers/anthropic';
import { playerOf } from '../in-process.mjs';
import { API_KEY, MODEL } from '../script.mjs';

const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };

function streamsFrom(nextResponse) {
  return async ({ api, provider, id }) => {
    const { words, calls } = await nextResponse();
    const text = { type: 'text', text: '' };
    const usage = { input: 10, output: 20, cacheRead: 0, cacheWrite: 0, totalTokens: 30, cost: FREE };
    const stopReason = calls.length > 0 ? 'toolUse' : 'stop';
    const partial = { role: 'assistant', content: [text], api, provider, model: id, usage, stopReason, timestamp: 0 };
    const stream = createAssistantMessageEventStream();
    stream.push({ type: 'start', partial });
    for (const delta of words) {
      text.text += delta;
      stream.push({ type: 'text_delta', contentIndex: 0, delta, partial });
    }
    for (const call of calls) {
      const toolCall = { type: 'toolCall', id: call.id, name: call.name, arguments: JSON.parse(call.deltas.join('')) };
      stream.push({ type: 'toolcall_end', contentIndex: partial.content.push(toolCall) - 1, toolCall, partial });
    }
    stream.push({ type: 'done', reason: stopReason, message: partial });
    return stream;
  };
}

export function connect({ script, url, run }) {
  const models = createModels();
  models.setProvider(anthropicProvider());
  const model = { ...models.getModel('anthropic', MODEL), baseUrl: url };
  const overHttp = (...request) => models.streamSimple(...request);
  const images = script.imageData.map((data) => ({ type: 'image', mimeType: 'image/png', data }));
  const tools = script.toolNames.map((name) => ({
    name,
    label: name,
    description: name,
    parameters: {
      type: 'object',
      properties: { path: { type: 'string' }, limit: { type: 'number' } },
      required: ['path', 'limit'],
    },
    execute: async (_, input) => ({ content: [{ type: 'text', text: await run(input) }], details: undefined }),
  }));
  return () => {
    const streamFn = script.inProcess ? streamsFrom(playerOf(script)) : overHttp;
    const agent = new Agent({ initialState: { model, tools }, streamFn, getApiKey: () => API_KEY });
    return async (text, onText) => {
      const stopListening = agent.subscribe(({ assistantMessageEvent: event }) => {
        if (event?.type === 'text_delta') onText(event.delta);
      });
      await agent.prompt(text, images);
      stopListening();
      if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
    };
  };
}
