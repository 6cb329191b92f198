import type { CommandOf } from '../../machines/commands.ts';
import type { ContextFacts, Culprit } from '../../machines/events.ts';
import type { RepairCause } from '../../machines/repair.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { Conversation } from '../conversation/conversation.ts';
import { modelKey } from '../conversation/edits.ts';
import type { Edits } from '../conversation/edits.ts';
import { expectedTokens } from '../conversation/growth.ts';
import { REMEDIES, withholdInputs, withholdTurn } from '../conversation/remedies.ts';
import type { Suspects } from '../conversation/remedies.ts';
import { attachmentsFor } from '../conversation/shorten.ts';
import type { Cut, Target } from '../conversation/shorten.ts';
import { Situation } from '../conversation/situation.ts';
import type { Audience, View } from '../conversation/view.ts';
import { sameJson } from '../messages/json.ts';
import { mediaOf } from '../messages/media.ts';
import { isNamed, shortens } from '../messages/remedies.ts';
import type { Remedy } from '../messages/remedies.ts';
import { CHARACTERS_PER_TOKEN } from '../messages/size.ts';
import { READ_RESULT } from '../messages/texts/results.ts';
import type { ModelError } from '../models/model-error.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { Attachment } from '../stores/store.ts';
import { diagnose } from './diagnosis.ts';
import { summaryOf } from './side-requests.ts';
import type { SideScope } from './side-requests.ts';

/** Keeping half leaves room to grow, so that the cache isn't broken again on the next round. */
const SHARE_KEPT = 0.5;

type Change = keyof typeof REMEDIES;

/** Edits that no request has yet been accepted under. */
interface Trial {
  edits: Edits;
  attachments: Attachment[];
  remedies: Remedy[];
}

/** The remedies that are being tried on a context. They live here, and reach the store only with an accepted request. */
export class Repairs {
  /** What began the repair, which is what the host is told if nothing cures it. */
  firstError: ModelError | undefined;
  readonly #conversation: Conversation;
  readonly #turn: { position: number };
  /** What the next request is sent under. */
  #trial: Trial | undefined;
  /** What is taken as proven. A guess is tried alone on top of this, so that a wrong one costs nothing. */
  #base: Trial | undefined;
  /** The base with all the shortening so far, which adds up. */
  #shortened: Trial | undefined;
  readonly #tried: Edits[] = [];
  #suspects: Suspects = { media: [], tools: [] };
  #target: Omit<Target, 'canRead'> = { share: SHARE_KEPT, measure: 'tokens' };
  /** The size of the context before any remedy, by the provider's count and by ours. */
  #size = { tokens: 0, characters: 0 };

  constructor(conversation: Conversation, turn: { position: number }) {
    this.#conversation = conversation;
    this.#turn = turn;
  }

  view(audience: Audience): View {
    return this.#conversation.context.view(audience, this.#trial?.edits);
  }

  /** How large the context is. What could shorten it is worked out only when that may be asked. */
  measure(audience: Audience, budget: number | undefined): ContextFacts {
    const { context } = this.#conversation;
    const { growth } = context.state;
    const stuck = growth?.stuck && growth.model === modelKey(audience.model) ? growth : undefined;
    const window = stuck?.peak;
    const limit = Math.min(budget ?? Infinity, window ?? Infinity);
    if (limit === Infinity) return { contextTokens: 0 };
    const { characters } = this.view(audience);
    if (!this.#trial) {
      const counted = stuck ? expectedTokens(stuck, characters) : context.tokens();
      this.#size = { tokens: counted ?? Math.ceil(characters / CHARACTERS_PER_TOKEN), characters };
    }
    const contextTokens = Math.round((this.#size.tokens * characters) / (this.#size.characters || 1));
    if (!this.#trial && contextTokens <= limit) return { contextTokens };
    // The budget is in the provider's tokens and a cut is made by estimate, so it is applied as a ratio.
    this.#target = { share: Math.min((SHARE_KEPT * limit) / contextTokens, 1), measure: 'tokens', budget: limit };
    const sinceCut = context.tokensSinceCut(contextTokens);
    return { contextTokens, window, sinceCut, remedies: this.available(audience) };
  }

  /** Takes note of a rejection, and of what it points at. */
  rejected(audience: Audience, error: ModelError): void {
    const { messages, tools } = this.view(audience);
    const media = messages.flatMap(mediaOf);
    this.#suspects = {
      media: error.culprits?.media?.flatMap((index) => media[index] ?? []) ?? [],
      tools: tools.filter(({ name }) => error.culprits?.tools?.includes(name)),
    };
    this.#target = { share: SHARE_KEPT, measure: error.failure === 'context_too_long' ? 'tokens' : 'bytes' };
  }

  /** Whether the context holds media that this model has not been seen to accept. */
  holdsUntriedMedia(audience: Audience): boolean {
    const { messages } = this.view(audience);
    const answered = messages.findLastIndex((each) => each.kind === 'response' && each.model === audience.model.id);
    return messages.slice(answered + 1).some((message) => mediaOf(message).length > 0);
  }

  /** The remedies that would make a request that has not been made yet. */
  available(audience: Audience, canShorten = true): Remedy[] {
    const [base, shortened] = [this.#situation(audience, this.#base), this.#situation(audience, this.#shortened)];
    return (Object.keys(REMEDIES) as Change[]).filter((remedy) => {
      if (shortens(remedy) && !canShorten) return false;
      const change = this.#change(remedy, shortens(remedy) ? shortened : base, audience);
      return change && !this.#tried.some((edits) => sameJson(edits, change));
    });
  }

  /** Puts a remedy on trial. Rejects if a summary can't be had. */
  async apply(
    scope: SideScope,
    audience: Audience,
    { remedy, onTop, summaries }: NonNullable<CommandOf<'restart'>['repair']>,
  ): Promise<void> {
    if (onTop) this.#buildOnTrial();
    if (remedy === 'resend') return;
    const under = shortens(remedy) ? this.#shortened : this.#base;
    const change = this.#change(remedy, this.#situation(audience, under), audience);
    if (!change) return;
    const edits =
      'leaving' in change ? change.with(await summaryOf(scope, audience.model, change.leaving, summaries)) : change;
    const attachments = await attachmentsFor(this.#conversation, edits);
    const remedies = [...(under?.remedies ?? []), remedy];
    this.#tried.push(edits);
    this.#trial = { edits: this.#revised(edits, shortens(remedy)), attachments, remedies };
    if (shortens(remedy)) this.#shortened = this.#trial;
    if (isNamed(remedy)) this.#buildOnTrial();
  }

  async diagnose(scope: SideScope, audience: Audience, { onTop, blameTools }: CommandOf<'diagnose'>): Promise<Culprit> {
    if (onTop) this.#buildOnTrial();
    const own = this.#situation(audience, this.#base).ownMessages.map(([message]) => message);
    const offered = { ...audience, tools: this.view(audience).tools };
    const { culprit, tools } = await diagnose(scope, offered, own, blameTools);
    this.#suspects = { ...this.#suspects, tools };
    return culprit;
  }

  /** Hands over the trial for storing, with what the host is to be told of it, and starts afresh. */
  take(cause: RepairCause | undefined): (Omit<Trial, 'remedies'> & { events: TurnEvent[] }) | undefined {
    const [trial, error] = [this.#trial, this.firstError];
    this.#trial = this.#base = this.#shortened = this.firstError = undefined;
    this.#tried.length = 0;
    if (!trial) return undefined;
    const { remedies, edits } = trial;
    const events: TurnEvent[] = cause === 'over_budget' ? [] : [{ type: 'repaired', remedies, error }];
    if (remedies.some(shortens)) events.push({ type: 'compacted', remedies, from: edits.compaction?.from ?? 0 });
    return { ...trial, events };
  }

  /**
   * The stored edits, with the turn's unread messages withheld, or `all` that are unread.
   * If there are none, `orTurn` withholds those that were read.
   */
  withoutMessages(audience: Audience, { all, orTurn }: { all: boolean; orTurn: boolean }): Edits | undefined {
    const situation = this.#situation(audience, undefined);
    const { unreadFrom, turnStart } = situation;
    const unread = withholdInputs(situation, all ? unreadFrom : Math.max(unreadFrom, turnStart));
    const edits = unread ?? (orTurn ? withholdTurn(situation) : undefined);
    return edits && this.#revised(edits, false);
  }

  #buildOnTrial(): void {
    this.#base = this.#shortened = this.#trial;
  }

  #change(remedy: Change, situation: Situation, { tools }: Audience): Edits | Cut | undefined {
    const canRead = tools.some(({ name }) => name === READ_RESULT);
    return REMEDIES[remedy](situation, { ...this.#suspects, ...this.#target, canRead });
  }

  #situation({ model }: Audience, trial: Trial | undefined): Situation {
    const { context } = this.#conversation;
    return new Situation(context, trial?.edits ?? context.state, model, this.#turn.position);
  }

  #revised(edits: Edits, isShorter: boolean): Edits {
    const at = this.#conversation.context.length;
    return { ...edits, revision: { id: randomUUID(), at, shortenedAt: isShorter ? at : edits.revision?.shortenedAt } };
  }
}
