// turnwright with one thing changed. A way gives agent `options`, and may `attach` to each agent or `follow` each turn.
import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAgent } from 'turnwright';
import { conversationOf, optionsOf } from './turnwright.mjs';

const WAYS = {
  async sqlite() {
    const { sqliteStore } = await import('turnwright/sqlite');
    return { options: { store: sqliteStore(join(tmpdir(), `${randomUUID()}.db`)) } };
  },
};

export async function connect(job) {
  const base = optionsOf(job);
  const { options, attach, ...perTurn } = await WAYS[job.way](job, base);
  let opened = 0;
  return () => {
    const agent = createAgent({ ...base, ...options, conversation: `conversation ${opened++}` });
    attach?.(agent);
    return conversationOf(agent, job.script, perTurn);
  };
}
