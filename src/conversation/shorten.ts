/** The ways to shorten a context, least lossy first. None takes away anything that the model has yet to read. */
import { textOf } from '../messages/blocks.ts';
import type { ToolResult } from '../messages/blocks.ts';
import { cutPoint, keptInputs, taskLength } from '../messages/cut.ts';
import { wellFormed, sameJson } from '../messages/json.ts';
import { mediaOf } from '../messages/media.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { CHARACTERS_PER_TOKEN, weigh } from '../messages/size.ts';
import type { Measure } from '../messages/size.ts';
import { compactedNotice } from '../messages/texts/notices.ts';
import type { Attachment } from '../stores/store.ts';
import { spillKey } from '../tools/spill.ts';
import { retiredIdKey } from './conversation.ts';
import type { Conversation } from './conversation.ts';
import { digestOf, edited, isLarge } from './edits.ts';
import type { Edits } from './edits.ts';
import { callIdsOf } from './live-context.ts';
import type { Situation } from './situation.ts';
import type { Placed } from './view.ts';

/** How short a context should get. */
export interface Target {
  /** The share of it to keep. */
  share: number;
  measure: Measure;
  /** In tokens, if it is a budget that was passed. A provider that objects doesn't say by how much. */
  budget?: number;
  /** Whether the model has `read_result`, without which a result that is left out would be lost. */
  canRead: boolean;
}

/** Steers are kept beside what a cut keeps. With no bound, enough of them would force a cut on every round. */
const SHARE_FOR_STEERS = 0.5;
const SMALLEST_PAGE = 500;
/** Each try at paging costs a request, so pages shrink quickly. */
const PAGE_SHARE = 0.25;

const messagesOf = (placed: readonly Placed[]): Message[] => placed.map(([message]) => message);

/** Notes in place of old large results and old media, oldest first, for as far as it takes. */
export function trim(
  { sent, edits, model, unreadFrom }: Situation,
  { share, measure, canRead }: Target,
): Edits | undefined {
  const upTo = (end: number): Edits => ({
    ...edits,
    trimmed: { media: end, results: canRead ? end : (edits.trimmed?.results ?? 0) },
  });
  const everywhere = { trimmed: upTo(unreadFrom).trimmed };
  let excess = weigh(messagesOf(sent), measure) * (1 - share);
  let end: number | undefined;
  for (const [message, position] of sent) {
    if (position >= unreadFrom || excess <= 0) break;
    const trimmed = edited(message, position, everywhere, model);
    if (trimmed === message) continue;
    excess -= weigh([message], measure) - weigh([trimmed], measure);
    end = position + 1;
  }
  return end === undefined ? undefined : upTo(end);
}

/** The start of each unread result, if it is they that don't fit. */
export function page({ sent, unread, edits }: Situation, { budget, canRead }: Target): Edits | undefined {
  const [message, position = 0] = unread.find(([{ kind }]) => kind === 'results') ?? [];
  const sizes = resultsIn(message ? [message] : []).map(({ content }) => textOf(content).length);
  const size = sizes.reduce((sum, each) => sum + each, 0);
  const room = budget === undefined ? weigh(messagesOf(sent)) / 2 : budget * CHARACTERS_PER_TOKEN;
  if (!canRead || size <= room) return undefined;
  const cap = Math.max(Math.floor((budget === undefined ? size * PAGE_SHARE : room / 2) / sizes.length), SMALLEST_PAGE);
  return cap < (edits.paged?.[position] ?? Math.max(...sizes))
    ? { ...edits, paged: { ...edits.paged, [position]: cap } }
    : undefined;
}

/** A cut of the oldest rounds. */
export interface Cut {
  /** What leaves the context, an earlier summary first. */
  leaving: Message[];
  with(summary: string | undefined): Edits;
}

/** Undefined if a cut would free nothing. */
export function cut({ sent, edits, context, turnStart }: Situation, { share, measure }: Target): Cut | undefined {
  const { compaction } = edits;
  const before = compaction?.from ?? 0;
  const live = messagesOf(sent.filter(([, position]) => position >= before));
  const from = before + cutPoint(live, share, measure);
  const leaving = sent.filter(([, position]) => position < from);
  // The agent must not lose what it was asked to do in the turn that it is in the middle of.
  const turnWasCut = turnStart < before;
  const thisTurn = messagesOf(leaving.filter(([, position]) => turnWasCut || position >= turnStart));
  const task = (turnWasCut ? compaction?.task : undefined) ?? taskLength(thisTurn);
  const room = (weigh(live) * share * SHARE_FOR_STEERS) / CHARACTERS_PER_TOKEN;
  const kept = keptInputs(thisTurn, task, room);
  if (from === before || kept.length === leaving.length) return undefined;

  const stays = (position: number): boolean => position >= from;
  const media = new Set([...kept, ...context.messages.slice(from - context.from)].flatMap(mediaOf));
  const gone = new Set(
    edits.rejectedBy && context.messages.flatMap(mediaOf).flatMap((image) => (media.has(image) ? [] : digestOf(image))),
  );
  return {
    leaving: messagesOf(leaving),
    with: (summary) => ({
      ...edits,
      compaction: { from, at: context.length, lead: [wellFormed(notice(compactedNotice(summary))), ...kept], task },
      withheld: edits.withheld?.filter(stays),
      muted: edits.muted?.filter(stays),
      paged:
        edits.paged && Object.fromEntries(Object.entries(edits.paged).filter(([position]) => stays(Number(position)))),
      rejectedBy:
        edits.rejectedBy &&
        Object.fromEntries(
          Object.entries(edits.rejectedBy).map(([model, all]) => [model, all.filter((one) => !gone.has(one))]),
        ),
    }),
  };
}

/** A summary can repeat the very thing that is rejected, and so can the messages kept from a turn that has ended. */
export function dropSummary({ edits, turnStart, context }: Situation): Edits | undefined {
  const { compaction } = edits;
  if (!compaction) return undefined;
  const lead = [notice(compactedNotice(undefined)), ...(turnStart < compaction.from ? compaction.lead.slice(1) : [])];
  if (sameJson(lead, compaction.lead)) return undefined;
  return { ...edits, compaction: { ...compaction, lead }, thinkingBefore: context.length };
}

/** What must be kept beside the history once these edits are: the text of each result that they hide, and used ids. */
export async function attachmentsFor(conversation: Conversation, edits: Edits): Promise<Attachment[]> {
  const { messages, from, state } = conversation.context;
  const hides = ({ trimmed, paged, withheld }: Edits, position: number): boolean =>
    !withheld?.includes(position) && (position < (trimmed?.results ?? 0) || paged?.[position] !== undefined);
  const hidden = resultsIn(
    messages.filter((_message, index) => hides(edits, from + index) && !hides(state, from + index)),
  );
  // One that was over the inline cap is there already, and whole.
  const saved = new Set(await conversation.attached(hidden, ({ toolUseId }) => spillKey(toolUseId)));
  const texts = hidden.flatMap((result) =>
    saved.has(result) ? [] : { key: spillKey(result.toolUseId), text: textOf(result.content) },
  );
  const retired = messages.slice(0, (edits.compaction?.from ?? 0) - from).flatMap(callIdsOf);
  return [...texts, ...retired.map((id) => ({ key: retiredIdKey(id), text: '' }))];
}

function resultsIn(messages: readonly Message[]): ToolResult[] {
  return messages.flatMap((message) => (message.kind === 'results' ? message.content.filter(isLarge) : []));
}
