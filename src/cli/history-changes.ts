import { readFile, stat } from 'node:fs/promises';
import { createAgent } from '../agent/agent.ts';
import { readHistory } from '../messages/import.ts';
import type { Message } from '../messages/messages.ts';
import { label, messageOf } from '../messages/quote.ts';
import { fromAnthropicMessages } from '../models/anthropic/import.ts';
import type { Model } from '../models/model.ts';
import { fromOpenAIMessages } from '../models/openai/import.ts';
import type { Store } from '../stores/store.ts';
import { fromUIMessages } from '../ui/import.ts';

const MAX_BYTES = 256 * 1024 * 1024;
const CONVERTERS = new Map([
  ['anthropic', fromAnthropicMessages],
  ['openai', fromOpenAIMessages],
  ['ui', fromUIMessages],
]);

/** Checks the whole file, so that a wrong one leaves no new store behind. */
export async function readMessages(file: string, format: string | undefined): Promise<Message[]> {
  const convert = format === undefined ? (messages: unknown[]): unknown[] => messages : CONVERTERS.get(format);
  if (!convert) throw new Error('--from: expected anthropic, openai or ui');
  try {
    if ((await stat(file)).size > MAX_BYTES) throw new Error('it is over the limit of 256 MiB');
    const messages = readHistory(
      convert(JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file)))),
    );
    if (messages.length === 0) throw new Error('it has no messages');
    return messages;
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error).replace(/^(agent\.import|from\w+Messages): /, '')}`, { cause: error });
  }
}

/** An agent must have a model, and neither importing nor deleting asks it anything. */
const unused: Model = {
  provider: 'none',
  id: 'none',
  open() {
    throw new Error('history makes no requests');
  },
};

/** Only into a new conversation, so that running the command twice doesn't double one. */
export async function importInto(store: Store, conversation: string, messages: Message[]): Promise<void> {
  const { length, journal } = await store.peek(conversation);
  if (length + journal.length > 0) throw new Error(`the conversation ${label(conversation)} exists already`);
  const agent = createAgent({ model: unused, store, conversation });
  await agent.import(messages).finally(() => agent.close());
}

/** Through an agent, since the store alone would leave the conversations of its sub-agents behind. */
export async function deleteFrom(store: Store, conversation: string): Promise<void> {
  const agent = createAgent({ model: unused, store, conversation });
  await agent.delete().finally(() => agent.close());
}
