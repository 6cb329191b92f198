import { createAgent, dropOldest } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';

const ROUNDS_PER_WRITE = 500;

export const agentOn = (store, url) =>
  createAgent({
    model: anthropic({ model: 'claude-sonnet-5-5', apiKey: 'none', baseURL: url }),
    tools: { look: { description: 'Look.', run: () => 'A wall.' } },
    context: { strategy: dropOldest(), budget: 20_000 },
    store,
  });

/** The call id of a round. All are one length, so that all rounds are one size. */
export const idOf = (round) => `call_${String(round).padStart(6, '0')}`;

/** Fills a store with tool rounds, and has an agent compact them by taking a turn. */
export async function compacted(store, url, rounds) {
  const { owner } = await store.claim('main');
  const round = (id) => [
    {
      role: 'assistant',
      kind: 'response',
      provider: 'anthropic',
      model: 'claude-sonnet-5-5',
      content: [{ type: 'tool_use', id, name: 'look', input: {} }],
    },
    {
      role: 'user',
      kind: 'results',
      content: [{ type: 'tool_result', toolUseId: id, toolName: 'look', content: 'x'.repeat(330) }],
    },
  ];
  for (let done = 0, serial = 1; done < rounds; done += ROUNDS_PER_WRITE) {
    const messages = Array.from({ length: ROUNDS_PER_WRITE }, (_, index) => round(idOf(done + index))).flat();
    await store.write('main', { owner, serial: serial++, messages });
  }
  const { error } = await agentOn(store, url).send('Go on.').result;
  if (error) throw error;
}
