import { createAgent, tool } from 'turnwright';
import { explore, scriptedModel } from 'turnwright/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { call, channels, IN_GENERAL, tools } from '../testing/agents.ts';

const { move, pay, skip_reply } = tools;
const locate = tool({ description: 'Ask the browser.', input: z.object({}), external: true });
const afterCall = ({ content }) => (content.includes('secret') ? content.replace(/secret \d/g, 'redacted') : undefined);
const subAgent = (options) => createAgent({ model: scriptedModel(), ...options }).asTool({ description: 'Help.' });

const grandchild = subAgent({ tools: { move, locate, skip_reply }, hooks: { afterCall } });
const child = subAgent({ tools: { pay, grandchild }, hooks: { beforeCall: () => undefined } });
const agent = {
  tools: { locate, child },
  speech: { channels },
  hooks: {
    beforeRequest: ({ round }) => (round === 0 ? { tools: { locate, child, move } } : { notice: 'Finish now.' }),
    beforeCall: ({ name }) => (name === 'move' ? 'ask' : undefined),
    afterCall,
  },
};

async function scenario(stepper) {
  await stepper.send('Go.', { ...IN_GENERAL, data: { user: 'ada' } });
  await stepper.respond({
    blocks: [{ thinking: 'Hm.' }, 'On it.', call('locate'), call('move'), call('child', { task: 'Pay.' })],
  });
  await stepper.answer('locate', 'At secret 1.');
  await stepper.approve('move');
  await stepper.settle('move', { result: 'Moved to secret 2.' });
  await stepper.respond({ blocks: [call('pay'), call('grandchild', { task: 'Look.' })] });
  await stepper.respond({ blocks: [{ thinking: 'A private thought.' }, 'Looking.', call('locate')] });
  await stepper.answer('locate', 'At secret 3.');
  await stepper.approve('pay');
  await stepper.settle('pay');
  await stepper.respond({ blocks: ['Found it.'] });
  await stepper.respond({ blocks: ['Paid.'] });
  await stepper.respond({ blocks: ['All done.'] });
  expect(stepper.result).toMatchObject({ stopReason: 'end_turn', speech: 'All done.' });
}

// For every kind of fault, and many together: COMBINATIONS=500 SEED=7 npx vitest run test/sub-agents/explored
const { COMBINATIONS, SEED = 1 } = process.env;
const search = COMBINATIONS
  ? { combinations: Number(COMBINATIONS), seed: Number(SEED) }
  : { faults: ['stop', 'crash', 'hook'] as const, combinations: 10 };

it('keeps every promise with every hook, an external tool, and a child with an approval and a child of its own', async () => {
  const { injected } = await explore({ agent, scenario, ...search });
  for (const fault of ['stop', 'crash', 'hook']) expect(injected[fault]).toBeGreaterThan(40);
}, 600_000);
