/** What each remedy does to the edits. Those that shorten the context are in shorten.ts. */
import type { ImageBlock } from '../messages/blocks.ts';
import { firstUnread } from '../messages/cut.ts';
import { mediaOf } from '../messages/media.ts';
import type { Message } from '../messages/messages.ts';
import { isSignedThinking } from '../messages/replay.ts';
import type { Model, ToolSpec } from '../models/model.ts';
import { digestOf, edited, modelKey, withheld } from './edits.ts';
import type { Edits } from './edits.ts';
import type { LiveContext } from './live-context.ts';
import type { Placed } from './view.ts';

/** A context as it would be sent under some edits. */
export class Situation {
  readonly context: LiveContext;
  readonly edits: Edits;
  readonly model: Model;
  /** Where in the history the running turn began. */
  readonly turnStart: number;
  readonly sent: Placed[];
  /** The position of the first message that no response has followed. */
  readonly unreadFrom: number;

  constructor(context: LiveContext, edits: Edits, model: Model, turnStart: number) {
    this.context = context;
    this.edits = edits;
    this.model = model;
    this.turnStart = turnStart;
    this.sent = context.placed(edits).map(([message, position]) => [edited(message, position, edits, model), position]);
    this.unreadFrom = context.from + firstUnread(context.messages);
  }

  under(edits: Edits | undefined): Situation {
    return edits ? new Situation(this.context, edits, this.model, this.turnStart) : this;
  }

  get unread(): Placed[] {
    return this.sent.filter(([, position]) => position >= this.unreadFrom);
  }

  /** The unread messages that were sent or steered into the running turn. */
  get ownMessages(): Placed[] {
    return this.unread.filter(([{ kind }, position]) => kind === 'input' && position >= this.turnStart);
  }
}

/** What an error or a diagnosis points at. */
export interface Suspects {
  media: readonly ImageBlock[];
  tools: readonly ToolSpec[];
}

/** Each gives nothing if it would change nothing. */
type Apply = (situation: Situation, suspects: Suspects) => Edits | undefined;

function reject({ edits, model }: Situation, things: readonly (ImageBlock | ToolSpec)[]): Edits | undefined {
  const known = edits.rejectedBy?.[modelKey(model)] ?? [];
  const all = [...new Set([...known, ...things.map(digestOf)])];
  return all.length > known.length
    ? { ...edits, rejectedBy: { ...edits.rejectedBy, [modelKey(model)]: all } }
    : undefined;
}

export function withhold({ edits }: Situation, messages: readonly Placed[]): Edits | undefined {
  const positions = messages.flatMap(([message, position]) =>
    edits.withheld?.includes(position) || withheld(message) === message ? [] : position,
  );
  return positions.length > 0 ? { ...edits, withheld: [...(edits.withheld ?? []), ...positions] } : undefined;
}

const mediaIn = (messages: readonly Placed[]): ImageBlock[] => messages.flatMap(([message]) => mediaOf(message));

/** The media that is unread, or else that of the last message to have any. */
function newestMedia({ sent, unread }: Situation): ImageBlock[] {
  const fresh = mediaIn(unread);
  return fresh.length > 0 ? fresh : mediaIn(sent.filter(([message]) => mediaOf(message).length > 0).slice(-1));
}

/** The media but for the newest, if there is both. Otherwise another remedy makes the same request. */
function olderMedia(situation: Situation): ImageBlock[] {
  const newest = new Set(newestMedia(situation));
  return mediaIn(situation.sent).filter((image) => !newest.has(image));
}

const thinks = (message: Message): boolean => message.kind === 'response' && message.content.some(isSignedThinking);

export const REMEDIES = {
  dropThinking: ({ sent, edits, context }) =>
    sent.some(([message]) => thinks(message)) ? { ...edits, thinkingBefore: context.length } : undefined,
  dropNamedTools: (situation, { tools }) => reject(situation, tools),
  dropNamedMedia: (situation, { media }) => reject(situation, media),
  dropOldMedia: (situation) => reject(situation, olderMedia(situation)),
  dropNewMedia: (situation) => reject(situation, newestMedia(situation)),
  dropAllMedia: (situation) =>
    olderMedia(situation).length > 0 ? reject(situation, mediaIn(situation.sent)) : undefined,
  withholdStaged: (situation) =>
    withhold(
      situation,
      situation.sent.filter(([, position]) => position === situation.context.state.staged),
    ),
  withholdResults: (situation) =>
    withhold(
      situation,
      situation.unread.filter(([{ kind }]) => kind !== 'input'),
    ),
  withholdUnanswered: (situation) =>
    withhold(
      situation,
      situation.unread.filter(([{ kind }, position]) => kind === 'input' && position < situation.turnStart),
    ),
} satisfies Record<string, Apply>;

export const withholdAll: Apply = (situation, suspects) => {
  let left = situation.under(reject(situation, mediaIn(situation.sent)));
  for (const apply of [REMEDIES.dropThinking, REMEDIES.withholdResults, REMEDIES.withholdUnanswered] as Apply[])
    left = left.under(apply(left, suspects));
  return left === situation ? undefined : left.edits;
};

/** The running turn's messages, wherever a cut has left them. */
export function withholdTurn(situation: Situation): Edits | undefined {
  const { sent, turnStart, edits } = situation;
  const { compaction } = edits;
  const live = sent.filter(
    ([{ kind }, position]) => kind === 'input' && position >= Math.max(turnStart, compaction?.from ?? 0),
  );
  const rest = withhold(situation, live);
  if (!compaction || turnStart >= compaction.from) return rest;
  const lead = compaction.lead.map((message) => (message.kind === 'input' ? withheld(message) : message));
  return { ...(rest ?? edits), compaction: { ...compaction, lead } };
}
