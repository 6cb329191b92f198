// The Vercel AI SDK's streamText.
import { createAnthropic } from '@ai-sdk/anthropic';
import { stepCountIs, streamText, tool } from 'ai';
import { API_KEY, MODEL, MOST_ROUNDS } from '../script.mjs';
import { inputSchema } from './schema.mjs';

export function optionsOf({ script, url, run }) {
  const model = createAnthropic({ apiKey: API_KEY, baseURL: `${url}/v1` })(MODEL);
  const tools = Object.fromEntries(
    script.toolNames.map((name) => [name, tool({ description: name, inputSchema: inputSchema(), execute: run })]),
  );
  return { model, tools, stopWhen: stepCountIs(MOST_ROUNDS) };
}

export function connect(job) {
  const options = optionsOf(job);
  return () => {
    const messages = [];
    return async (content, onText) => {
      messages.push({ role: 'user', content });
      const result = streamText({ ...options, messages });
      for await (const part of result.stream) {
        if (part.type === 'text-delta') onText(part.text);
        else if (part.type === 'error') throw part.error;
      }
      messages.push(...(await result.responseMessages));
    };
  };
}
