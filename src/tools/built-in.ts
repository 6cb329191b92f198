import { z } from 'zod';
import { toolResult } from './outcome.ts';
import { tool } from './tool.ts';
import type { Tool } from './tool.ts';

let skipInput: z.ZodType<{ reason?: string; wake_in_seconds?: number }> | undefined;
let thinkInput: z.ZodType<{ thought: string }> | undefined;

/** A tool with which the agent stays silent: the words beside the call are private, and the turn ends. */
export function skipReply(): Tool<{ reason?: string; wake_in_seconds?: number }> {
  return tool({
    description: 'End your turn without replying. Nothing you write in the same response is posted.',
    role: 'skip',
    idempotent: true,
    input: (skipInput ??= z.object({
      reason: z.string().optional().describe('A private note to yourself.'),
      wake_in_seconds: z
        .number()
        .min(1)
        .max(3600)
        .optional()
        .describe('Take another turn then, unless one starts sooner.'),
    })),
    run({ wake_in_seconds: wakeInSeconds }) {
      const wake = wakeInSeconds === undefined ? '' : ` You will be woken in ${wakeInSeconds} second(s).`;
      return toolResult(`Reply skipped.${wake}`, { wakeInSeconds });
    },
  });
}

/** A tool in which the agent reasons. Under `thinkText: 'private'` the words beside the call are private too. */
export function think(): Tool<{ thought: string }> {
  return tool({
    description: 'Think something through in private. The thought is never posted.',
    role: 'think',
    idempotent: true,
    input: (thinkInput ??= z.object({ thought: z.string() })),
    run: () => 'Noted.',
  });
}
