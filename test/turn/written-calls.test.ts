import { expect, test } from 'vitest';
import { setUp } from '../harness.ts';

test.each([
  '{"arguments":{"steps":3},"name":"move"}',
  '<tool_call>\n{"arguments":{"steps":3},"name":"move"}\n</tool_call>',
  '<|python_tag|>{"type":"function","name":"move","parameters":{"steps":3}}',
  '```tool_code\nprint(move(steps=3))\n```',
])('the call %j, written as text, is not published', async (text) => {
  const host = await setUp([{ blocks: [text] }]);
  expect((await host.turn()).of('speech')).toMatchObject([{ text: 'Done.' }]);
});
