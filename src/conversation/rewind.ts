/** Going back in a conversation, in place or on a copy. */
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { rewoundNotice } from '../messages/texts/notices.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { Attachment, Store } from '../stores/store.ts';
import { spillKey } from '../tools/spill.ts';
import { retiredIdKey } from './conversation.ts';
import { isLarge } from './edits.ts';
import { WAKE_SCOPE } from './journal.ts';
import { isShared } from './line.ts';
import { callIdsOf } from './live-context.ts';
import type { ConversationState } from './live-context.ts';
import type { Change } from './write-queue.ts';

/** Throws unless the history could end just before this position. */
export function assertBoundary(owner: string, position: number, message: Message | undefined, length: number): void {
  if (position > length)
    throw new RangeError(`${owner}: there is no position ${position}; the history holds ${length} messages`);
  if (message?.kind === 'results' || (message?.kind === 'notice' && !message.shown && !message.callIds))
    throw new RangeError(
      `${owner}: position ${position} holds ${message.kind === 'results' ? 'results' : 'a notice'}; expected input or the start of a round`,
    );
}

/** The state as it bears on the history before a position. */
function stateBefore(
  position: number,
  { staged, growth: _growth, lastTurn: _lastTurn, ...edits }: ConversationState,
): ConversationState {
  const { compaction, withheld, muted, thinkingBefore, trimmed, paged, revision } = edits;
  const upTo = (end: number): number => Math.min(end, position);
  return {
    ...edits,
    epoch: randomUUID(),
    staged: staged !== undefined && staged < position ? staged : undefined,
    // A summary may tell of what is no longer there.
    compaction: compaction && compaction.from <= position ? { ...compaction, at: upTo(compaction.at) } : undefined,
    withheld: withheld?.filter((at) => at < position),
    muted: muted?.filter((at) => at < position),
    thinkingBefore: thinkingBefore && upTo(thinkingBefore),
    trimmed: trimmed && { media: upTo(trimmed.media), results: upTo(trimmed.results) },
    paged: paged && Object.fromEntries(Object.entries(paged).filter(([at]) => Number(at) < position)),
    revision: revision && { id: randomUUID(), at: upTo(revision.at) },
  };
}

/** The one write that removes these messages, and tells the agent of their calls that took effect. */
export function rewinding(position: number, removed: Message[], state: ConversationState): Change {
  const text = rewoundNotice(removed);
  const callIds = removed.flatMap(callIdsOf);
  return {
    truncate: position,
    messages: text ? [{ ...notice(text), callIds }] : [],
    state: stateBefore(position, state),
    clear: [WAKE_SCOPE],
    audit: [{ verdict: 'rewound', position, messages: removed }],
  };
}

/** The one write that makes an empty conversation a copy of this one. */
export async function copying(store: Store, conversation: string, before: number | undefined): Promise<Change> {
  const { length, state: whole } = await store.peek(conversation);
  const limit = before ?? length;
  const [read, times] = await Promise.all([
    store.history(conversation, { limit: Math.min(limit + 1, length) }),
    isShared(store) ? store.times(conversation, { limit }) : undefined,
  ]);
  assertBoundary('agent.fork', limit, read[limit], length);
  const messages = read.slice(0, limit);
  const state = stateBefore(limit, whole);
  const attachments: Attachment[] = messages
    .slice(0, state.compaction?.from ?? 0)
    .flatMap(callIdsOf)
    .map((id) => ({ key: retiredIdKey(id), text: '' }));
  // A result that was over a small inline cap is short, and ends in its note.
  const saved = messages
    .flatMap((message) => (message.kind === 'results' ? message.content : []))
    .filter((result) => isLarge(result) || JSON.stringify(result.content).includes(result.toolUseId));
  for (const { toolUseId } of saved) {
    const text = await store.attachment(conversation, spillKey(toolUseId));
    if (text !== undefined) attachments.push({ key: spillKey(toolUseId), text });
  }
  return { messages, times, state, attachments };
}
