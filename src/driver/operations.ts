/** What a host can do to a conversation between turns. Each waits its turn, and makes one write. */
import { retiredIdKey } from '../conversation/conversation.ts';
import { shared } from '../conversation/line.ts';
import { callIdsOf } from '../conversation/live-context.ts';
import { assertBoundary, rewinding } from '../conversation/rewind.ts';
import type { Change } from '../conversation/write-queue.ts';
import { withUniqueIds } from '../messages/import.ts';
import type { Message } from '../messages/messages.ts';
import type { SharedStore } from '../stores/shared.ts';
import { BusyError } from '../stores/store.ts';
import { noteWaitFor } from './deadlock.ts';
import type { TurnQueue } from './queue.ts';
import { Repairs } from './repair.ts';
import { freshCallId } from './session.ts';

/** As many as a summary takes when a repair has them all to spend. */
const SUMMARY_TRIES = 5;

/** Does work that leaves an unfinished turn as it is. Resolves to undefined, having done none, if another agent is at work. */
export function unlessBusy<Value>(queue: TurnQueue, work: () => Promise<Value>): Promise<Value | undefined> {
  return queue.operate(work, { windsUp: false, ifBusy: 'reject' }).catch((error: unknown) => {
    if (error instanceof BusyError) return undefined;
    throw error;
  });
}

async function write(queue: TurnQueue, change: () => Promise<Change | undefined>, windsUp = true): Promise<boolean> {
  const { conversation, settings } = queue;
  noteWaitFor({ queue: settings });
  const work = async (): Promise<boolean> => {
    const made = await change();
    if (made && !(await conversation.write(made))) throw conversation.lost?.error;
    return made !== undefined;
  };
  return queue.operate(work, { windsUp });
}

export async function importHistory(queue: TurnQueue, history: readonly Message[]): Promise<void> {
  const { conversation } = queue;
  await write(queue, async () => {
    const { from, length, callIds } = conversation.context;
    const retired = new Set(from > 0 ? await conversation.attached(history.flatMap(callIdsOf), retiredIdKey) : []);
    const ids = { isTaken: (id: string) => callIds.has(id) || retired.has(id), fresh: freshCallId };
    return { messages: withUniqueIds(history, ids, length === 0) };
  });
}

export async function rewind(queue: TurnQueue, position: number): Promise<void> {
  const { conversation: name } = queue.settings;
  const store = shared('agent.rewind', queue.settings.store);
  // A position that is wrong must not cost a parked turn its approvals.
  const [[target], { length }] = await Promise.all([
    store.history(name, { from: position, limit: 1 }),
    store.peek(name),
  ]);
  assertBoundary('agent.rewind', position, target, length);
  await write(queue, async () => {
    const { state, length } = queue.conversation.context;
    const removed = await store.history(name, { from: position });
    assertBoundary('agent.rewind', position, removed[0], length);
    return removed.length > 0 ? rewinding(position, removed, state) : undefined;
  });
}

export async function fillWithCopy(queue: TurnQueue, copy: Change): Promise<void> {
  const { conversation, settings } = queue;
  const taken = (): Error =>
    new Error(`agent.fork: the conversation ${JSON.stringify(settings.conversation)} exists already`);
  const { length, journal } = await settings.store.peek(settings.conversation);
  if (length + journal.length > 0) throw taken();
  await write(queue, async () => {
    if (conversation.context.length > 0) throw taken();
    return { ...copy, truncate: 0 };
  });
}

/** Resolves to false if there was nothing to cut. An unfinished turn stays as it is. */
export function compact(queue: TurnQueue, signal: AbortSignal): Promise<boolean> {
  const { conversation, settings, inbox } = queue;
  if (!settings.context)
    return Promise.reject(new TypeError("agent.compact: createAgent's `context: false` rules out shortening"));
  const cut = async (): Promise<Change | undefined> => {
    const repairs = new Repairs(
      conversation,
      inbox.leftovers.unfinished?.turn ?? { position: conversation.context.length },
    );
    const audience = { model: settings.model, system: settings.system, tools: settings.toolbox.specs };
    await repairs.apply({ settings, signal, count() {} }, audience, {
      remedy: 'summarizeAll',
      onTop: false,
      summaries: SUMMARY_TRIES,
    });
    const trial = repairs.take(undefined);
    return trial && { state: { ...conversation.context.state, ...trial.edits }, attachments: trial.attachments };
  };
  return write(queue, cut, false);
}

/** Sub-agents' conversations go first, since only their parent names them. */
export async function deleteWithChildren(store: SharedStore, conversation: string): Promise<void> {
  // Its owner could otherwise start another between the reading and the deleting.
  if ((await store.peek(conversation)).journal.length > 0) await store.claim(conversation);
  const children = (await store.audit(conversation)).flatMap((record) =>
    record.verdict === 'delegated' ? record.conversation : [],
  );
  // Together, so that the store can erase them in one pass.
  await Promise.all([...new Set(children)].map((child) => deleteWithChildren(store, child)));
  await store.delete(conversation);
}
