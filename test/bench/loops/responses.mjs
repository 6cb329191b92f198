// turnwright over OpenAI's Responses API.
import { createAgent } from 'turnwright';
import { openai } from 'turnwright/openai';
import { API_KEY, MODEL } from '../script.mjs';
import { conversationOf, optionsOf } from './turnwright.mjs';

export function connect(job) {
  const model = openai({ api: 'responses', model: MODEL, apiKey: API_KEY, baseURL: `${job.url}/v1` });
  const options = { ...optionsOf(job), model };
  return () => conversationOf(createAgent(options), job.script);
}
