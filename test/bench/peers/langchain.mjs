// LangChain's createAgent. It has no checkpointer by default, and every workload that it runs is a single turn.
import { ChatAnthropic } from '@langchain/anthropic';
import { createAgent, tool } from 'langchain';
import { API_KEY, MODEL, MOST_ROUNDS } from '../script.mjs';
import { inputSchema } from './schema.mjs';

export function connect({ script, url, run }) {
  const agent = createAgent({
    model: new ChatAnthropic({ model: MODEL, apiKey: API_KEY, anthropicApiUrl: url }),
    tools: script.toolNames.map((name) => tool(run, { name, description: name, schema: inputSchema() })),
  });
  return () => async (content, onText) => {
    const settings = { streamMode: 'messages', recursionLimit: 2 * MOST_ROUNDS };
    for await (const [message] of await agent.stream({ messages: [{ role: 'user', content }] }, settings)) {
      if (message.type === 'ai') onText(message.text);
    }
  };
}
