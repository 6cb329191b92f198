import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import type { Message } from '../messages/messages.ts';
import { label } from '../messages/quote.ts';
import { sqliteStore } from '../stores/sqlite/index.ts';
import type { SharedStore } from '../stores/shared.ts';
import type { ConversationPage, ConversationSummary, Store } from '../stores/store.ts';
import { countFlag, DEFAULT_STORE } from './flags.ts';
import { LIST_HEADING, messageAsText, nameAsText, summaryAsText } from './history-text.ts';
import { printable } from './terminal.ts';

const USAGE = `Usage: turnwright history [store file] [conversation] [options]

Lists the conversations in a SQLite store (${DEFAULT_STORE} by default), or prints one.

  --json         A JSON array in place of text
  --prefix TEXT  List only the names that begin with TEXT
  --after NAME   List only the names that sort after NAME
  --limit N      List at most N
  --last N       Print only the last N messages
  --export FILE  Write the conversation to a new file, as JSON
  --import FILE  Make the conversation from such a file
  --from FORMAT  The file to import has the messages of anthropic, openai or ui (useChat)
  --delete       Remove the conversation for good, and those of its sub-agents`;

const ROWS_PER_PAGE = 200;

/** The options that go with each thing that it can do. */
const OPTIONS_OF = {
  list: ['json', 'prefix', 'after', 'limit'],
  print: ['json', 'last'],
  export: ['export'],
  import: ['import', 'from'],
  delete: ['delete'],
};

export async function run(args: string[]): Promise<void> {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }] as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      help: { ...flag, short: 'h' },
      json: flag,
      delete: flag,
      last: text,
      prefix: text,
      after: text,
      limit: text,
      export: text,
      import: text,
      from: text,
    },
  });
  if (values.help) return console.log(USAGE);
  if (positionals.length > 2) throw new Error(`history takes a store and one conversation\n\n${USAGE}`);
  const [path = DEFAULT_STORE, name] = positionals;
  const { json = false, prefix, after } = values;
  const [last, limit] = [countFlag('--last', values.last), countFlag('--limit', values.limit)];
  const change = (['export', 'import', 'delete'] as const).find((each) => each in values);
  const stray = Object.keys(values).find(
    (each) => !OPTIONS_OF[name === undefined ? 'list' : (change ?? 'print')].includes(each),
  );
  if (stray && name === undefined) throw new Error(`--${stray} needs a conversation`);
  if (stray === 'from' && !change) throw new Error('--from needs --import');
  if (stray) throw new Error(`--${stray} can't be used with ${change ? `--${change}` : 'a conversation'}`);

  const read = <Value>(use: (store: SharedStore) => Promise<Value>): Promise<Value> =>
    using(sqliteStore(path, { readOnly: true }), use);
  if (name === undefined) return read((store) => show(list(store, json, { prefix, after, limit })));
  if (values.import !== undefined) {
    const { importInto, readMessages } = await import('./history-changes.ts');
    const messages = await readMessages(values.import, values.from);
    await using(sqliteStore(path), (store) => importInto(store, name, messages));
    return report(`Imported ${messages.length} message(s) as ${nameAsText(name)}.`);
  }
  const found = await read((store) => find(store, name));
  if (values.delete) {
    const { deleteFrom } = await import('./history-changes.ts');
    await using(sqliteStore(path), (store) => deleteFrom(store, name));
    return report(`Deleted ${nameAsText(name)}, with its ${found.length} message(s).`);
  }
  if (values.export === undefined) return read((store) => show(print(store, found, json, last)));
  // It holds private words, as the store does.
  const file = await open(values.export, 'wx', 0o600);
  await read((store) => pipeline(print(store, found, true), file.createWriteStream()));
  report(`Exported ${found.length} message(s).`);
}

async function using<Value>(store: SharedStore, use: (store: SharedStore) => Promise<Value>): Promise<Value> {
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

const report = (text: string): void => console.error(printable(text));
const show = (texts: AsyncIterable<string>): Promise<void> =>
  pipeline(texts, forTerminal, process.stdout, { end: false });

/** In JSON a control character can only be inside a string, where its escape means the same. */
async function* forTerminal(texts: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const text of texts) yield printable(text);
}

async function find(store: Store, name: string): Promise<ConversationSummary> {
  const [found] = await store.conversations({ prefix: name, limit: 1 });
  if (found?.conversation === name) return found;
  throw new Error(`the store has no conversation ${label(name)}; leave the name out to list them`);
}

async function* list(
  store: Store,
  json: boolean,
  { prefix, after, limit = Infinity }: ConversationPage,
): AsyncGenerator<string> {
  let [listed, more] = [0, true];
  while (more && listed < limit) {
    const size = Math.min(ROWS_PER_PAGE, limit - listed);
    const page = await store.conversations({ prefix, after, limit: size + 1 });
    more = page.splice(size).length > 0;
    if (page.length === 0) break;
    if (json) yield `${listed > 0 ? ',' : '['}${page.map((each) => JSON.stringify(each)).join()}`;
    else yield `${[...(listed > 0 ? [] : [LIST_HEADING]), ...page.map(summaryAsText)].join('\n')}\n`;
    listed += page.length;
    after = page.at(-1)?.conversation;
    await setImmediate();
  }
  if (json) yield listed > 0 ? ']\n' : '[]\n';
  else if (listed === 0) yield `The store has no ${(prefix ?? after) === undefined ? '' : 'such '}conversations.\n`;
  if (more) report(`There are more: add --after ${nameAsText(after ?? '')}`);
}

async function* print(
  store: Store,
  found: ConversationSummary,
  json: boolean,
  last = Infinity,
): AsyncGenerator<string> {
  const start = Math.max(0, found.length - last);
  const asJson = (message: Message, at: number): string => `${at > start ? ',' : ''}\n${JSON.stringify(message)}`;
  const format = json ? asJson : messageAsText;
  if (json) yield '[';
  for (let from = start; from < found.length; from += ROWS_PER_PAGE) {
    const page = await store.history(found.conversation, { from, limit: Math.min(ROWS_PER_PAGE, found.length - from) });
    yield page.map((message, index) => format(message, from + index)).join('');
    // The driver frees a page's rows only once the event loop turns, which writing to a file never makes it do.
    await setImmediate();
  }
  if (json) yield '\n]\n';
  if (found.unfinished) report('A turn is running or was left unfinished. Its open round is not in the history.');
}
