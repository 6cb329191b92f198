// One instance of the web example. Its tool and its model's stream wait for files that the test makes.
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { think, tool } from 'turnwright';
import { anthropic } from 'turnwright/anthropic';
import { sqliteStore } from 'turnwright/sqlite';
import { serve } from '../../docs/examples/web-server.mjs';
import { paced } from '../../docs/examples/web-shop.mjs';

const [folder, baseURL] = process.argv.slice(2);
const log = (line) => appendFileSync(join(folder, 'log'), `${line} ${process.pid}\n`);
async function until(file, signal) {
  while (!existsSync(join(folder, file))) await sleep(10, undefined, { signal });
}

const refund = tool({
  description: 'Refunds an order.',
  needsApproval: true,
  async run(_, { signal, progress }) {
    log('started');
    signal.addEventListener('abort', () => log('aborted'));
    progress('Asking the bank');
    await until('bank', signal);
    return 'refunded';
  },
});
const fetch = paced(async (event) => event.includes('Later') && until('later'));
const model = anthropic({ model: 'claude-sonnet-5-5', apiKey: 'SECRET-key-0123456789', baseURL, fetch });
// An agent that can keep words private shows them a round at a time, so one chat has an agent that can't.
const optionsFor = (chatId) => ({
  model,
  tools: { refund, think: think() },
  speech: { thinkText: chatId === 'live' ? 'public' : 'private' },
  retry: { baseMs: 0 },
});

const { url, close } = await serve({ store: sqliteStore(join(folder, 'chats.db')), optionsFor });
process.once('SIGTERM', () => (void close({ graceMs: 60_000 }), log('closing')));
console.log(url);
