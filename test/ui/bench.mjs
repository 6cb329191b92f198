// CPU time of chatHandler and of the bare agent, on a scripted model: npm run build && node test/ui/bench.mjs
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAgent } from 'turnwright';
import { sqliteStore } from 'turnwright/sqlite';
import { scriptedModel } from 'turnwright/testing';
import { chatHandler, fromUIMessages } from 'turnwright/ui';

const folder = mkdtempSync(join(tmpdir(), 'turnwright-ui-'));
const store = sqliteStore(join(folder, 'bench.db'));
const said = (role, text = 'Some words. '.repeat(16)) => ({
  id: crypto.randomUUID(),
  role,
  parts: [{ type: 'text', text }],
});

async function median(work) {
  const times = [];
  for (let run = 0; run < 18; run++) {
    const start = process.cpuUsage();
    await work();
    const { user, system } = process.cpuUsage(start);
    times.push((user + system) / 1000);
  }
  return Number(
    times
      .slice(3)
      .sort((a, b) => a - b)[7]
      .toFixed(1),
  );
}

const rows = {};
for (const [length, deltas] of [
  [10, 20],
  [2000, 20],
  [10, 20_000],
]) {
  const model = scriptedModel([], { otherwise: { blocks: ['word '.repeat(deltas)], deltaSize: 5 } });
  const earlier = Array.from({ length }, (_, at) => said(at % 2 ? 'assistant' : 'user'));
  const agent = (conversation) => createAgent({ model, store, conversation, context: false });
  const handler = chatHandler({ agent: (_, id) => agent(id) });
  const seeded = async (id = crypto.randomUUID()) => (await agent(id).import(fromUIMessages(earlier)), id);
  async function ask(path, init, expected) {
    const text = await (await handler(new Request(`http://localhost/chat${path}`, init))).text();
    if (!text.includes(expected)) throw new Error(text.slice(-200));
  }
  const [bare, id] = [await seeded(), await seeded()];
  const body = () => JSON.stringify({ id, messages: [...earlier, said('user')] });
  rows[`${length} messages, ${deltas} deltas`] = {
    'GET ms': await median(() => ask(`/${id}`, {}, 'reply-')),
    'bare send ms': await median(() => agent(bare).send('Hi.').result),
    'POST ms': await median(() =>
      ask('', { method: 'POST', headers: { 'content-type': 'application/json' }, body: body() }, 'end_turn'),
    ),
  };
}
console.table(rows);
await store.close();
rmSync(folder, { recursive: true });
