/** Brings what version 0.1's supervisor held, and what its clients posted, into today's mailbox and journal. */
import { readJournal, record, WAKE_SCOPE } from '../conversation/journal.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { SharedStore } from '../stores/shared.ts';
import { receiptKey, requestItem } from './mail.ts';
import type { Request, Send } from './mail.ts';

/** All that only the supervisor knew of a conversation. */
export interface Carried {
  conversation: string;
  /** The unanswered requests, oldest first. A send's id is its turn's, and a bare id is of today's kind. */
  requests: ({ type: string; id: string; turn?: string } | string)[];
  wake?: { seconds: number; channel?: string; at: number };
}

/**
 * It is safe to repeat, and no worker may be at work. `supervise` gets the ids to submit, or undefined if the
 * conversation needs no stay. The old mail is discarded only after that.
 */
export async function carryOver(
  store: SharedStore,
  { conversation, requests, wake }: Carried,
  supervise: (requests: string[] | undefined) => Promise<unknown>,
): Promise<void> {
  const { mailbox } = store;
  const oldBox = (id: string): string => `request:${id}`;
  const ids: string[] = [];
  for (const old of requests) {
    if (typeof old === 'string') {
      ids.push(old);
      continue;
    }
    const { type, id, turn = id } = old;
    const [body] = (await mailbox.read(oldBox(id))) as Partial<Send>[];
    const done = (await store.attachment(conversation, receiptKey(id))) !== undefined;
    if (done || (!body && type !== 'stop')) continue;
    const request = { ...body, channel: body?.message?.channel, type, id: randomUUID(), turn };
    await mailbox.post([requestItem(conversation, request as Request)]);
    ids.push(request.id);
  }

  const { unfinished, inputs } = readJournal((await store.peek(conversation)).journal);
  if (wake && !unfinished) {
    const { owner } = await store.claim(conversation);
    const journal = [record({ type: 'wake', origin: randomUUID(), ...wake })];
    await store.write(conversation, { owner, serial: 1, clear: [WAKE_SCOPE], journal });
  }
  const hasWork = unfinished ?? wake ?? inputs[0] ?? ids[0];
  await supervise(hasWork ? ids : undefined);
  for (const old of requests) if (typeof old !== 'string') await mailbox.discard(oldBox(old.id));
}
