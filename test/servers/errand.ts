// One response, and an agent with the tools that it calls.
import { createAgent, memoryStore, tool } from 'turnwright';
import { onTestFinished } from 'vitest';
import { z } from 'zod';

/** A cut can leave a shorter path, a smaller number, or one whole call of two, and each of those would pass its schema. */
export const PIECES = [
  'Tidying',
  ' up.',
  '\n<tool_call>\n',
  '{"name": "tr',
  'im", "arguments": ',
  '{"path": "/var',
  '/log/app.log"',
  ', "keep": 5',
  '00',
  '}',
  '}\n',
  '</tool_call>',
  '\n<tool',
  '_call>\n{"name": "remove", ',
  '"arguments": {',
  '"path": "/home',
  '/ada/draft"}',
  '}\n</tool_',
  'call>',
];

export const CALLS = [
  ['trim', { path: '/var/log/app.log', keep: 500 }],
  ['remove', { path: '/home/ada/draft' }],
];

/** Agents on one conversation. A turn is one round, since the model would say the same again. `ran` lists what ran. */
export function errand() {
  const ran = [];
  const input = z.object({ path: z.string().optional(), keep: z.number().optional() });
  const noted = (name) =>
    tool({ description: 'Tidy a file.', input, run: (given) => (ran.push([name, given]), 'Done.') });
  const shared = { tools: { trim: noted('trim'), remove: noted('remove') }, store: memoryStore() };
  function agentOn(model, options?) {
    const agent = createAgent({ ...shared, model, limits: { rounds: 1 }, retry: { retries: 0 }, ...options });
    onTestFinished(() => agent.close());
    return agent;
  }
  return { ran, agentOn };
}
