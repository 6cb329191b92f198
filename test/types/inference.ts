// Compiled by types.test.ts, and never run.
import { createAgent, fromAgent, skipReply, think, tool } from 'turnwright';
import type { Disposition, JsonObject, Model, StopReason, TurnResult } from 'turnwright';
import { expectTypeOf } from 'vitest';
import { createActor, setup } from 'xstate';
import { z } from 'zod';

declare const model: Model;

const move = tool({
  description: 'Move.',
  input: z.object({ steps: z.number().default(1), at: z.string().transform((text) => new Date(text)) }),
  needsApproval: (input) => expectTypeOf(input).toEqualTypeOf<{ steps: number; at: Date }>(),
  run: (input, { signal }) => {
    expectTypeOf(input).toEqualTypeOf<{ steps: number; at: Date }>();
    expectTypeOf(signal).toEqualTypeOf<AbortSignal>();
  },
});

tool({
  description: 'Plain.',
  input: { type: 'object' },
  run: (input) => expectTypeOf(input).toEqualTypeOf<JsonObject>(),
});
tool({ description: 'None.', run: (input) => expectTypeOf(input).toEqualTypeOf<JsonObject>() });
// @ts-expect-error The schema has no such key.
tool({ description: 'Typo.', input: z.object({ path: z.string() }), run: ({ pth }) => pth });
// @ts-expect-error An annotation can't contradict the schema.
tool({ description: 'Wrong.', input: z.object({ n: z.string() }), run: (input: { n: number }) => input });
// @ts-expect-error There is no such role.
tool({ description: 'Role.', role: 'shout', run() {} });

const agent = createAgent({
  model,
  tools: {
    move,
    skip_reply: skipReply(),
    think: think(),
    inline: tool({
      description: 'Inline.',
      input: z.object({ n: z.number() }),
      run: ({ n }) => expectTypeOf(n).toBeNumber(),
    }),
  },
});

const turn = agent.send('Go.');
turn.on('speech', ({ channel }) => expectTypeOf(channel).toEqualTypeOf<string | undefined>());
turn.on('thought', ({ disposition }) => expectTypeOf(disposition).toEqualTypeOf<Exclude<Disposition, 'published'>>());
turn.on('tool:failed', ({ refused }) => expectTypeOf(refused).toBeBoolean());
// @ts-expect-error There is no such event.
turn.on('txet', () => {});
// @ts-expect-error There is no such state.
turn.subscribe((snapshot) => snapshot.matches({ boundary: 'set' }));
for await (const event of turn) if (event.type === 'text') expectTypeOf(event.text).toBeString();

const result = await turn.result;
expectTypeOf(result.status).toEqualTypeOf<'completed' | 'stopped' | 'failed'>();
expectTypeOf(result.stopReason).toEqualTypeOf<StopReason>();
expectTypeOf(result.output).toBeUndefined();

const output = z.object({ x: z.number() });
expectTypeOf((await agent.send('Where?', { output }).result).output).toEqualTypeOf<{ x: number } | undefined>();
expectTypeOf((await agent.run('Where?', { output })).output).toEqualTypeOf<{ x: number } | undefined>();

setup({ actors: { turn: fromAgent(agent) } }).createMachine({
  invoke: {
    src: 'turn',
    input: { message: 'Go.', channel: 'general' },
    onSnapshot: { actions: ({ event }) => expectTypeOf(event.snapshot.context.spent.tokens).toBeNumber() },
    onDone: { actions: ({ event }) => expectTypeOf(event.output).toEqualTypeOf<TurnResult>() },
  },
});
const actor = createActor(fromAgent(agent), { input: 'Go.' });
actor.on('speech', ({ text }) => expectTypeOf(text).toBeString());
// @ts-expect-error An approval names its call.
actor.send({ type: 'approve' });
// @ts-expect-error A number is no message.
createActor(fromAgent(agent), { input: 1 });
// @ts-expect-error There is no such state.
actor.getSnapshot().matches('straeming');
