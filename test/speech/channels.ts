import { skipReply, think, tool, toolResult } from 'turnwright';
import { z } from 'zod';
import { noticesOf } from '../harness.ts';

const KNOWN = new Map([
  ['#general', 'general'],
  ['#dev', 'dev'],
  ['@ada', 'dm-ada'],
  ['dev', 'dev'],
]);

/** Channels that record their posts as `channel: text`. */
export function recordingChannels() {
  const posts = [];
  return {
    posts,
    resolve: (target) => KNOWN.get(target),
    publish: async (channel, text) => void posts.push(`${channel}: ${text}`),
  };
}

/** One tool of each role. `banned` is a skip that the agent is not allowed. */
export const ROLES = {
  tools: {
    skip_reply: skipReply(),
    banned: skipReply(),
    think: think(),
    post: tool({
      description: 'Post.',
      role: 'send',
      input: z.object({ to: z.string().optional() }),
      run({ to }) {
        if (to === 'broken') throw new Error('the channel is down');
        return toolResult('Posted.', { postedTo: to });
      },
    }),
    script: tool({
      description: 'Run a script.',
      role: 'script',
      input: z.object({ calls: z.string().optional() }),
      run: async ({ calls }, { callTool }) => (
        await new Promise(setImmediate),
        calls && (await callTool(calls)).content
      ),
    }),
  },
  allowedTools: ['move', 'skip_reply', 'think', 'post', 'script'],
};

export const receiptsOf = async (agent) =>
  noticesOf(await agent.history()).filter((text) => text.startsWith('[delivered]'));
