import { randomUUID } from 'node:crypto';
import type { CommandOf } from '../../machines/commands.ts';
import type { ContextFacts, Culprit } from '../../machines/events.ts';
import type { RepairCause } from '../../machines/repair.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { Conversation } from '../conversation/conversation.ts';
import type { Edits } from '../conversation/edits.ts';
import { expectedTokens } from '../conversation/growth.ts';
import { REMEDIES, Situation, withhold, withholdAll, withholdTurn } from '../conversation/remedies.ts';
import type { Suspects } from '../conversation/remedies.ts';
import { attachmentsFor, cut, page, trim } from '../conversation/shorten.ts';
import type { Cut, Target } from '../conversation/shorten.ts';
import type { Audience, View } from '../conversation/view.ts';
import { mediaOf } from '../messages/media.ts';
import type { Remedy } from '../messages/remedies.ts';
import { CHARACTERS_PER_TOKEN } from '../messages/size.ts';
import { READ_RESULT } from '../messages/texts/results.ts';
import { ModelError } from '../models/model-error.ts';
import type { Attachment } from '../stores/store.ts';
import { diagnose } from './diagnosis.ts';
import { summary } from './side-requests.ts';
import type { SideScope } from './side-requests.ts';

/** Keeping half leaves room to grow, so that the cache isn't broken again on the next round. */
const SHARE_KEPT = 0.5;

type Shortening = 'trim' | 'summarize' | 'summarizeAll' | 'page';

/** Edits that no request has yet been accepted under. */
interface Trial {
  edits: Edits;
  attachments: Attachment[];
  remedies: Remedy[];
}

/**
 * The remedies that are being tried on a context. They live here, and reach the store only with an accepted request.
 * Each is tried alone on the `base`, except that those which shorten add up.
 */
export class Repairs {
  /** What began the repair, which is what the host is told if nothing cures it. */
  firstError: ModelError | undefined;
  readonly #conversation: Conversation;
  readonly #turn: { position: number };
  #base: Trial | undefined;
  #shortened: Trial | undefined;
  #trial: Trial | undefined;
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
    const window = growth?.stuck && growth.peak;
    const limit = Math.min(budget ?? Infinity, window ?? Infinity);
    if (limit === Infinity) return { contextTokens: 0 };
    const { characters } = this.view(audience);
    if (!this.#trial) {
      const counted = growth?.stuck ? expectedTokens(growth, characters) : context.tokens();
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

  /** Whether the context holds media, none of which this model has been seen to accept. */
  holdsUntriedMedia(audience: Audience): boolean {
    const { messages } = this.view(audience);
    const first = messages.findIndex((message) => mediaOf(message).length > 0);
    const answers = messages.slice(first).some((each) => each.kind === 'response' && each.model === audience.model.id);
    return first >= 0 && !answers;
  }

  /** The remedies that would change the next request. */
  available(audience: Audience, canShorten = true): Remedy[] {
    const now = this.#situation(audience, this.#trial);
    const shortened = this.#situation(audience, this.#shortened);
    const changes: Partial<Record<Remedy, unknown>> = { withholdAll: withholdAll(shortened, this.#suspects) };
    for (const [name, apply] of Object.entries(REMEDIES)) changes[name as Remedy] = apply(now, this.#suspects);
    for (const name of canShorten ? (['trim', 'summarize', 'summarizeAll', 'page'] as const) : [])
      changes[name] = this.#shorter(name, shortened, audience);
    return (Object.keys(changes) as Remedy[]).filter((name) => changes[name]);
  }

  /** Rejects if a summary can't be had. */
  async apply(
    scope: SideScope,
    audience: Audience,
    { remedy, onTop, summaries }: NonNullable<CommandOf<'restart'>['repair']>,
  ): Promise<void> {
    if (onTop) this.#base = this.#shortened = this.#trial;
    if (remedy === 'resend') return;
    const alone = remedy in REMEDIES;
    const under = alone ? this.#base : this.#shortened;
    const situation = this.#situation(audience, under);
    let made: Edits | Cut | undefined;
    if (alone) made = REMEDIES[remedy as keyof typeof REMEDIES](situation, this.#suspects);
    else if (remedy === 'withholdAll') made = withholdAll(situation, this.#suspects);
    else made = this.#shorter(remedy as Shortening, situation, audience);
    const edits = made && 'leaving' in made ? made.with(await summarize(scope, audience, made, summaries)) : made;
    if (!edits) return;
    const trial = {
      edits: this.#revised(edits, !alone),
      attachments: alone ? (under?.attachments ?? []) : await attachmentsFor(this.#conversation, edits),
      remedies: [...(under?.remedies ?? []), remedy],
    };
    this.#trial = trial;
    if (!alone) this.#shortened = trial;
  }

  async diagnose(scope: SideScope, audience: Audience, { onTop, blameTools }: CommandOf<'diagnose'>): Promise<Culprit> {
    if (onTop) this.#base = this.#shortened = this.#trial;
    const { ownMessages, sent } = this.#situation(audience, this.#base);
    const own = { messages: ownMessages.map(([message]) => message), areAll: ownMessages.length === sent.length };
    const found = await diagnose(scope, { ...audience, tools: this.view(audience).tools }, own, blameTools);
    this.#suspects = { media: [], tools: found.tools ?? [] };
    return found.culprit;
  }

  /** Hands over the trial for storing, with what the host is to be told of it, and starts afresh. */
  take(cause: RepairCause | undefined): (Omit<Trial, 'remedies'> & { events: TurnEvent[] }) | undefined {
    const [trial, error] = [this.#trial, this.firstError];
    this.#trial = this.#base = this.#shortened = this.firstError = undefined;
    if (!trial) return undefined;
    const { remedies, edits } = trial;
    const { state } = this.#conversation.context;
    const events: TurnEvent[] = cause === 'over_budget' ? [] : [{ type: 'repaired', remedies, error }];
    if (edits.revision?.shortenedAt !== state.revision?.shortenedAt || edits.compaction !== state.compaction)
      events.push({ type: 'compacted', remedies, from: edits.compaction?.from ?? 0 });
    return { ...trial, events };
  }

  /** The stored edits, with the turn's unread messages withheld. If it has none, `orTurn` withholds those that were read. */
  withoutMessages(audience: Audience, { all, orTurn }: { all: boolean; orTurn: boolean }): Edits | undefined {
    const situation = this.#situation(audience, undefined);
    const unread = all ? situation.unread.filter(([{ kind }]) => kind === 'input') : situation.ownMessages;
    const edits = withhold(situation, unread) ?? (orTurn ? withholdTurn(situation) : undefined);
    return edits && this.#revised(edits, false);
  }

  #shorter(remedy: Shortening, situation: Situation, { tools }: Audience): Edits | Cut | undefined {
    const target = { ...this.#target, canRead: tools.some(({ name }) => name === READ_RESULT) };
    if (remedy === 'summarizeAll') return cut(situation, { ...target, share: 0 });
    return { trim, page, summarize: cut }[remedy](situation, target);
  }

  #situation({ model }: Audience, trial: Trial | undefined): Situation {
    const { context } = this.#conversation;
    return new Situation(context, trial?.edits ?? context.state, model, this.#turn.position);
  }

  #revised(edits: Edits, shortens: boolean): Edits {
    const at = this.#conversation.context.length;
    return { ...edits, revision: { id: randomUUID(), at, shortenedAt: shortens ? at : edits.revision?.shortenedAt } };
  }
}

/** `tries` bounds the agent's own model's failures before its first success. With none, the rounds are only dropped. */
function summarize(
  scope: SideScope,
  audience: Audience,
  { leaving }: Cut,
  tries: number,
): Promise<string | undefined> | undefined {
  let left = tries;
  if (left === 0) return undefined;
  return scope.settings.context?.strategy({
    messages: leaving,
    signal: scope.signal,
    async ask({ system, prompt, model = audience.model }) {
      if (model === audience.model && left-- <= 0) throw new ModelError('fatal', 'No summary could be had');
      const text = await summary(scope, model, system, prompt);
      left = Infinity;
      return text;
    },
  });
}
