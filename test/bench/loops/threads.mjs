// turnwright with threads, as Anthropic's tool runner has by default. It imports no more than the plain loop does.
import { createAgent } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { API_KEY, MODEL } from '../script.mjs';
import { conversationOf, optionsOf } from './turnwright.mjs';

export function connect(job) {
  const model = anthropic({ model: MODEL, apiKey: API_KEY, baseURL: job.url, threads: true });
  const options = { ...optionsOf(job), model };
  return () => conversationOf(createAgent(options), job.script);
}
