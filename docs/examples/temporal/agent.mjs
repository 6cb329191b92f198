import { createAgent, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { postgresStore } from 'turnwright/postgres';
import { z } from 'zod';

export const store = postgresStore(process.env.DATABASE_URL);

const model = anthropic({ model: 'claude-sonnet-5-5' });

const move = tool({
  description: 'Move the robot.',
  input: z.object({ steps: z.number() }),
  needsApproval: ({ steps }) => steps > 10,
  run: ({ steps }) => `moved ${steps}`,
});

export const robot = (conversation) =>
  createAgent({ model, system: 'You drive a robot.', tools: { move }, store, conversation });
