// The Vercel AI SDK's route for useChat. One agent serves every request, and nothing is stored.
import { createAgentUIStreamResponse, ToolLoopAgent } from 'ai';
import { pageOf } from '../chat-page.mjs';
import { optionsOf } from './ai-sdk.mjs';

export function connect(job) {
  const agent = new ToolLoopAgent(optionsOf(job));
  const route = async (request) => createAgentUIStreamResponse({ agent, uiMessages: (await request.json()).messages });
  return () => pageOf(route, job.script);
}
