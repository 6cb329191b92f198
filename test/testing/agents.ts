import { skipReply, think, tool, toolResult } from 'turnwright';
import { z } from 'zod';

export const call = (name, input = {}, more = {}) => ({ call: name, input, ...more });

const note = z.object({ note: z.string().optional() });
const plain = (description, more = {}) => tool({ description, input: note, run: () => 'ok', ...more });

/** One tool of each kind that the engine treats differently. No parameter is required, so no schema hides a fault. */
export const tools = {
  move: tool({
    description: 'Move.',
    input: z.object({ steps: z.number().default(1) }),
    run: ({ steps }) => `moved ${steps}`,
  }),
  look: plain('Look.', { idempotent: true, timeoutMs: 5000 }),
  pay: plain('Pay.', { needsApproval: true }),
  dock: plain('Dock.', { alone: true, run: () => toolResult('docked', { endTurn: true }) }),
  tell: plain('Post.', { role: 'send', run: () => toolResult('posted', { postedTo: 'general' }) }),
  script: tool({
    description: 'Call tools in turn.',
    role: 'script',
    input: z.object({ calls: z.array(z.string()).default([]) }),
    async run({ calls }, { callTool }) {
      for (const name of calls) await callTool(name, {});
      return 'script ended';
    },
  }),
  skip_reply: skipReply(),
  think: think(),
};

export const channels = {
  resolve: (target) => (['#general', 'general'].includes(target) ? 'general' : undefined),
  publish() {
    throw new Error('The stepper posted for real');
  },
};

export const IN_GENERAL = { channel: 'general' };
