// chatHandler as a web server would use it: an agent for each request, on one store.
import { createAgent, memoryStore } from 'turnwright';
import { chatHandler } from 'turnwright/ui';
import { pageOf } from '../chat-page.mjs';
import { optionsOf } from './turnwright.mjs';

export function connect(job) {
  const options = { ...optionsOf(job), store: memoryStore() };
  const route = chatHandler({ agent: (_request, conversation) => createAgent({ ...options, conversation }) });
  return () => pageOf(route, job.script);
}
