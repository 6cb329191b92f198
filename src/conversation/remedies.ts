/** What each remedy does to the edits. Each gives nothing if it would change nothing. */
import type { Media } from '../messages/blocks.ts';
import { mediaOf } from '../messages/media.ts';
import type { Message } from '../messages/messages.ts';
import type { Remedy } from '../messages/remedies.ts';
import { isSignedThinking } from '../messages/replay.ts';
import type { ToolSpec } from '../models/model.ts';
import { digestOf, modelKey, muted, withheld } from './edits.ts';
import type { Edits } from './edits.ts';
import { cut, dropSummary, page, trim } from './shorten.ts';
import type { Cut, Target } from './shorten.ts';
import type { Situation } from './situation.ts';
import type { Placed } from './view.ts';

/** What an error or a diagnosis points at. */
export interface Suspects {
  media: readonly Media[];
  tools: readonly ToolSpec[];
}

type Edit = (situation: Situation) => Edits | undefined;

function reject({ edits, model }: Situation, things: readonly (Media | ToolSpec)[]): Edits | undefined {
  const known = edits.rejectedBy?.[modelKey(model)] ?? [];
  const all = [...new Set([...known, ...things.map(digestOf)])];
  return all.length > known.length
    ? { ...edits, rejectedBy: { ...edits.rejectedBy, [modelKey(model)]: all } }
    : undefined;
}

/** Lists under `how` each chosen message that it would change. */
function hide(
  how: 'withheld' | 'muted',
  { edits, sent }: Situation,
  isChosen: (message: Message, position: number) => boolean,
): Edits | undefined {
  const known = edits[how] ?? [];
  const change = how === 'withheld' ? withheld : muted;
  const added = sent.flatMap(([message, position]) =>
    isChosen(message, position) && !known.includes(position) && change(message) !== message ? position : [],
  );
  return added.length > 0 ? { ...edits, [how]: [...known, ...added] } : undefined;
}

function together(...steps: Edit[]): Edit {
  return (situation) => {
    const left = steps.reduce((before, step) => before.under(step(before)), situation);
    return left === situation ? undefined : left.edits;
  };
}

const mediaIn = (messages: readonly Placed[]): Media[] => messages.flatMap(([message]) => mediaOf(message));

/** The media that is unread, or else that of the last message to have any. */
function newestMedia({ sent, unread }: Situation): Media[] {
  const fresh = mediaIn(unread);
  return fresh.length > 0 ? fresh : mediaIn(sent.filter(([message]) => mediaOf(message).length > 0).slice(-1));
}

const dropOldMedia: Edit = (situation) => {
  const newest = new Set(newestMedia(situation));
  const older = mediaIn(situation.sent).filter((image) => !newest.has(image));
  return reject(situation, older);
};

const dropAllMedia: Edit = (situation) => reject(situation, mediaIn(situation.sent));

const dropThinking: Edit = ({ sent, edits, context }) =>
  sent.some(([message]) => message.kind === 'response' && message.content.some(isSignedThinking))
    ? { ...edits, thinkingBefore: context.length }
    : undefined;

const withholdResults: Edit = (situation) =>
  hide('withheld', situation, ({ kind }, position) => kind !== 'input' && position >= situation.unreadFrom);

const withholdUnanswered: Edit = (situation) => withholdInputs(situation, situation.unreadFrom, situation.turnStart);

const withholdResponse: Edit = (situation) =>
  hide('muted', situation, (_message, position) => position >= Math.max(situation.unreadFrom - 1, situation.from));

const withholdNew = together(dropThinking, dropAllMedia, withholdResults, withholdUnanswered, withholdResponse);

export const REMEDIES: Record<
  Exclude<Remedy, 'resend'>,
  (situation: Situation, aim: Suspects & Target) => Edits | Cut | undefined
> = {
  dropThinking,
  dropNamedTools: (situation, { tools }) => reject(situation, tools),
  dropNamedMedia: (situation, { media }) => reject(situation, media),
  dropOldMedia,
  dropNewMedia: (situation) => reject(situation, newestMedia(situation)),
  dropAllMedia,
  trim,
  summarize: cut,
  summarizeAll: (situation, target) => cut(situation, { ...target, share: 0 }),
  dropSummary,
  page,
  withholdStaged: (situation) =>
    hide('withheld', situation, (_message, position) => position === situation.context.state.staged),
  withholdResults,
  withholdUnanswered,
  withholdResponse,
  withholdNew,
  withholdAll: withholdNew,
};

/** People's messages between two positions. */
export function withholdInputs(situation: Situation, start: number, end = Infinity): Edits | undefined {
  const from = Math.max(start, situation.from);
  return hide('withheld', situation, ({ kind }, position) => kind === 'input' && position >= from && position < end);
}

/** The messages of the running turn that a cut has moved to the front. */
const withholdLead: Edit = ({ edits, turnStart, context }) => {
  const { compaction } = edits;
  if (!compaction || turnStart >= compaction.from) return undefined;
  const lead = compaction.lead.map((message) => (message.kind === 'input' ? withheld(message) : message));
  // All thinking since the cut was signed over the lead as it was.
  return { ...edits, compaction: { ...compaction, lead }, thinkingBefore: context.length };
};

/** The running turn's messages, and the last that the agent wrote in answer. */
export const withholdTurn = together(
  (situation) => withholdInputs(situation, situation.turnStart),
  withholdLead,
  withholdResponse,
);
