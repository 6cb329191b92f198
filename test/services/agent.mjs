// The agent of the Temporal tests. It calls `reach` at each point where a test may want to look, wait or kill.
import { createAgent, skipReply, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { z } from 'zod';

function pointOf({ messages = [], journal = [], clear = [] }) {
  const facts = journal.map(({ fact }) => fact.type);
  if (messages.some(({ kind }) => kind === 'results')) return 'commit';
  if (facts.includes('turn')) return 'beginning';
  if (facts.includes('input')) return 'input';
  if (facts.includes('settled')) return 'result';
  return clear.includes('turn') ? 'end' : undefined;
}

export function makeAgent({ apiUrl, store, conversation, reach }) {
  const input = z.object({ note: z.string() });
  const reaching = (name, more) =>
    tool({
      description: 'Work.',
      input,
      async run({ note }, { signal, key, data }) {
        signal.addEventListener('abort', () => void reach('abort', note));
        await reach(name, note, key, data);
        return `did ${String(note)}`;
      },
      ...more,
    });
  async function write(name, given) {
    const point = pointOf(given);
    if (point) await reach(`before ${point}`);
    await store.write(name, given);
    if (point) await reach(`after ${point}`);
  }
  async function claim(name) {
    await reach('before claim');
    const claimed = await store.claim(name);
    await reach('after claim');
    return claimed;
  }
  const model = anthropic({ model: 'claude-sonnet-5-5', apiKey: 'test-key-0123456789', baseURL: apiUrl });
  const channels = { resolve: (target) => target, publish: (_channel, text) => reach('publish', text) };
  const pay = reaching('pay', { needsApproval: true });
  const agent = createAgent({
    model,
    store: { ...store, claim, write },
    conversation,
    tools: {
      work: reaching('work'),
      look: reaching('look', { idempotent: true }),
      pay,
      pick: tool({ description: 'Pick.', input, external: true }),
      delegate: createAgent({ model, tools: { pay } }).asTool({ description: 'Delegate.' }),
      skip_reply: skipReply(),
    },
    retry: { baseMs: 0 },
    logger: { warn: (line) => reach('log', line), error: (line) => reach('log', line) },
    speech: conversation === 'c' ? undefined : { channels },
  });
  agent.on('turn', (turn) => turn.subscribe((snapshot) => snapshot.matches('parking') && reach('parking')));
  if (conversation === 'stops-at-ready') {
    agent.on('turn', (turn) => turn.subscribe((snapshot) => snapshot.matches({ boundary: 'ready' }) && turn.stop()));
  }
  return agent;
}
