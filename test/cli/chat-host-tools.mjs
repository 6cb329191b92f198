import { createAgent, tool } from '../../dist/src/index.js';
import { anthropic } from '../../dist/src/models/anthropic/index.js';
import plain from './chat-tools.mjs';

const tools = {
  ...plain,
  locate: tool({ description: 'Ask where it is.', external: true }),
  sign: tool({ description: 'Ask for a signature.', external: true, needsApproval: true }),
};
const baseURL = process.env.STAND_IN_URL;
if (!baseURL) throw new Error('STAND_IN_URL is not set');
const model = anthropic({ model: 'claude-sonnet-5-5', apiKey: 'none', baseURL });

export default { ...tools, helper: createAgent({ model, tools }).asTool({ description: 'Help.' }) };
