import { pipeline } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import type { Message } from '../messages/messages.ts';
import { label } from '../messages/quote.ts';
import { sqliteStore } from '../stores/sqlite/index.ts';
import type { Store } from '../stores/store.ts';
import { countFlag, DEFAULT_STORE } from './flags.ts';
import { listAsText, messageAsText } from './history-text.ts';
import { printable } from './terminal.ts';

const USAGE = `Usage: turnwright history [store file] [conversation] [options]

Lists the conversations in a SQLite store (${DEFAULT_STORE} by default), or prints one. It changes nothing.

  --json    A JSON array in place of text
  --last N  Only the last N messages`;

const MESSAGES_PER_PAGE = 200;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { help: { type: 'boolean', short: 'h' }, json: { type: 'boolean' }, last: { type: 'string' } },
  });
  if (values.help) return console.log(USAGE);
  const [path = DEFAULT_STORE, conversation] = positionals;
  const { json = false } = values;
  const last = countFlag('--last', values.last);
  if (positionals.length > 2) throw new Error(`history takes a store and one conversation\n\n${USAGE}`);
  if (last && conversation === undefined) throw new Error('--last needs a conversation');

  const store = sqliteStore(path, { readOnly: true });
  try {
    const output = conversation === undefined ? list(store, json) : print(store, conversation, json, last);
    await pipeline(output, forTerminal, process.stdout, { end: false });
  } finally {
    await store.close();
  }
}

/** In JSON a control character can only be inside a string, where its escape means the same. */
async function* forTerminal(texts: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const text of texts) yield printable(text);
}

async function* list(store: Store, json: boolean): AsyncGenerator<string> {
  const conversations = await store.conversations();
  yield `${json ? JSON.stringify(conversations) : listAsText(conversations)}\n`;
}

async function* print(store: Store, name: string, json: boolean, last = Infinity): AsyncGenerator<string> {
  const found = (await store.conversations()).find(({ conversation }) => conversation === name);
  if (!found) throw new Error(`the store has no conversation ${label(name)}; leave the name out to list them`);
  const start = Math.max(0, found.length - last);
  const asJson = (message: Message, at: number): string => `${at > start ? ',' : ''}\n${JSON.stringify(message)}`;
  const show = json ? asJson : messageAsText;
  if (json) yield '[';
  for (let from = start; from < found.length; from += MESSAGES_PER_PAGE) {
    const page = await store.history(name, { from, limit: Math.min(MESSAGES_PER_PAGE, found.length - from) });
    yield page.map((message, index) => show(message, from + index)).join('');
    // The driver frees a page's rows only once the event loop turns, which writing to a file never makes it do.
    await setImmediate();
  }
  if (json) yield '\n]\n';
  if (found.unfinished)
    console.error('A turn is running or was left unfinished. Its open round is not in the history.');
}
