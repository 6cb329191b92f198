// The OpenAI Agents SDK, which reaches a Messages API through its AI SDK extension.
import { createAnthropic } from '@ai-sdk/anthropic';
import { Agent, Runner, setTraceProcessors, setTracingDisabled, tool } from '@openai/agents';
import { aisdk } from '@openai/agents-extensions/ai-sdk';
import { API_KEY, MODEL, MOST_ROUNDS } from '../script.mjs';
import { inputSchema } from './schema.mjs';

setTracingDisabled(true);
setTraceProcessors([]);

export function connect({ script, url, run }) {
  const runner = new Runner({ tracingDisabled: true });
  const agent = new Agent({
    name: 'agent',
    model: aisdk(createAnthropic({ apiKey: API_KEY, baseURL: `${url}/v1` })(MODEL)),
    tools: script.toolNames.map((name) => tool({ name, description: name, parameters: inputSchema(), execute: run })),
  });
  return () => async (text, onText) => {
    const result = await runner.run(agent, text, { stream: true, maxTurns: MOST_ROUNDS });
    for await (const { data } of result) if (data?.type === 'output_text_delta') onText(data.delta);
    await result.completed;
    if (result.error) throw result.error;
  };
}
