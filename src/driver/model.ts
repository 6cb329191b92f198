import type { CommandOf } from '../../machines/commands.ts';
import type { ContextFacts, EventOf } from '../../machines/events.ts';
import { retiredIdKey } from '../conversation/conversation.ts';
import { modelKey } from '../conversation/edits.ts';
import { grown } from '../conversation/growth.ts';
import type { Audience, View } from '../conversation/view.ts';
import { segmentsOf } from '../messages/blocks.ts';
import { isAboutRequest, promptTokens, totalTokens } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import { notice } from '../messages/messages.ts';
import { label, messageOf } from '../messages/quote.ts';
import type { Remedy } from '../messages/remedies.ts';
import type { Response } from '../messages/response.ts';
import { ModelError } from '../models/model-error.ts';
import type { ModelContext, ResponseEnd } from '../models/model.ts';
import { askHook } from './before-request.ts';
import { Calls } from './calls.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { Deltas } from './deltas.ts';
import { Draft } from './draft.ts';
import { allowedIn, askedOf, sameRequest } from './offer.ts';
import type { Offer } from './offer.ts';
import { Repairs } from './repair.ts';
import { miswrittenIn, report } from './response.ts';
import { roundOf } from './round.ts';
import type { Round } from './round.ts';
import { WatchedSession } from './session.ts';
import { charge } from './turn-state.ts';
import type { TurnState } from './turn-state.ts';

/** These say that the server is busy, and nothing about the request. */
const OVERLOADED = [503, 529];

/** A turn's requests: the session that they share, and the one that is under way. */
export class Requests {
  /** Why the last request failed. */
  error: Error | undefined;
  readonly repairs: Repairs;
  offer: Offer;
  readonly #turn: TurnState;
  #model = 0;
  /** The open session, and how much of which view it holds. */
  #open: { session: WatchedSession; view: View; held: number } | undefined;
  /** The latest attempt, until its response is whole. */
  #draft: Draft | undefined;
  #uncounted: Draft | undefined;
  #inputTokens = 0;

  constructor(turn: TurnState) {
    this.#turn = turn;
    const { model, system, toolbox } = turn.settings;
    this.offer = { model, system, toolbox };
    this.repairs = new Repairs(turn.conversation, turn);
  }

  /** What the request that is about to be sent holds. It is the engine's own, and must not be changed. */
  get sending(): ModelContext {
    return this.#contextOf(this.repairs.view(this.audience));
  }

  *request({ attempt, model: index }: CommandOf<'request'>): Task {
    const turn = this.#turn;
    this.#model = index;
    this.error = undefined;
    if (turn.settings.hooks.beforeRequest) {
      try {
        const changes = yield* askHook(turn);
        if (changes.stop) return turn.send({ type: 'request.declined', attempt });
      } catch (thrown) {
        this.error = new Error(`hooks.beforeRequest failed: ${messageOf(thrown)}`, { cause: thrown });
        return turn.send({ type: 'request.failed', attempt, failure: 'fatal', tokens: 0 });
      }
    }
    const { provider, id } = this.audience.model;
    turn.events.emit({ type: 'request', provider, model: id, attempt });
    turn.begin({ type: 'request' }, this.#ask(attempt));
  }

  /** The raw words of the response that is arriving. */
  get arriving(): string | undefined {
    return this.#draft?.sealed === false ? segmentsOf(this.#draft.blocks).join('') : undefined;
  }

  /** Hands over what had arrived of a response that never became whole. */
  takePartial(): Round | undefined {
    const round = this.#partial();
    this.#draft = undefined;
    return round;
  }

  /** The error that ended the turn. */
  failure(): Error | undefined {
    const { error = this.repairs.firstError } = this;
    if (!(error instanceof ModelError) || error.failure !== 'context_too_long' || this.#turn.settings.context)
      return error;
    return new ModelError(
      error.failure,
      `${error.summary} (createAgent's \`context: false\` rules out shortening)`,
      error,
    );
  }

  measure(): ContextFacts {
    const { compacts, contextBudget } = this.#turn.settings.policy;
    return compacts ? this.repairs.measure(this.audience, contextBudget) : { contextTokens: 0 };
  }

  /** Gives the session what has been stored since its last request. Returns whether it can go on with that. */
  extend(): boolean {
    const open = this.#open;
    if (!open || this.#asked.notice !== undefined || this.repairs.view(this.audience) !== open.view) return false;
    const added = open.view.messages.slice(open.held);
    open.held += added.length;
    return open.session.extend(added);
  }

  /** Ends whatever is under way. What had arrived is kept for `takePartial`. */
  close(): void {
    if (this.#draft) {
      this.#draft.sealed = true;
      this.#count(this.#draft);
    }
    this.#open?.session.close();
  }

  *#ask(attempt: number): Task {
    const turn = this.#turn;
    const { conversation, settings } = turn;
    const { context } = conversation;
    const { session } = (this.#open ??= this.#openSession());
    const deltas = new Deltas(turn, () => draft);
    const draft: Draft = (this.#draft = new Draft((block, delta) => deltas.hear(block, delta)));
    this.#uncounted = draft;
    let end: ResponseEnd;
    let miswritten: Response['miswritten'];
    try {
      end = yield* awaited(session.ask(draft));
    } catch (thrown) {
      const error = thrown as ModelError;
      const { failure, code, detail } = error;
      if (failure !== 'bad_call' && failure !== 'content_flagged')
        return this.#failed(attempt, error, yield* awaited(this.#count(draft)));
      // These are answers, which a server gives in the form of an error.
      draft.blocks = draft.blocks.filter(({ type }) => type === 'text');
      const providerStop = code ?? failure;
      end =
        failure === 'bad_call'
          ? { stop: 'clean', providerStop }
          : { stop: 'refusal', providerStop, refusalCategory: code };
      if (failure === 'bad_call') miswritten = { complaint: detail };
    }
    deltas.keepIds();
    const usage = yield* awaited(this.#count(draft));
    this.#inputTokens = promptTokens(usage);
    const ids = context.from > 0 ? draft.blocks.flatMap((block) => (block.type === 'tool_use' ? block.id : [])) : [];
    const retired = ids.length > 0 ? yield* awaited(conversation.attached(ids, retiredIdKey)) : ids;
    const response = session.response(draft, end, (id) => context.callIds.has(id) || retired.includes(id));
    response.tokens = totalTokens(usage);
    response.offered = settings.hooks.beforeRequest && allowedIn(this.offer.toolbox);
    const round = roundOf(response, this.offer.toolbox);
    round.response.miswritten = miswritten ?? miswrittenIn(turn, round);
    this.#draft = undefined;
    turn.open = new Calls(turn, round);
    yield* report(turn, attempt, usage);
  }

  #partial(): Round | undefined {
    const { from, callIds } = this.#turn.conversation.context;
    if (!this.#draft?.blocks.length) return undefined;
    // There is no time to look up retired ids, so after a compaction every id is replaced.
    const response = this.#open?.session.response(this.#draft, undefined, (id) => from > 0 || callIds.has(id));
    return response && roundOf(response, this.offer.toolbox);
  }

  #openSession(): { session: WatchedSession; view: View; held: number } {
    const { settings } = this.#turn;
    const audience = this.audience;
    const view = this.repairs.view(audience);
    for (const [name, why] of view.toolsLeftOut) {
      if (!view.reported)
        settings.logger.warn(`[turnwright] ${label(name)} is not offered to ${label(audience.model.id)}: ${why}`);
    }
    view.reported = true;
    // Thinking that is signed after a notice which is never sent again can't be either.
    const prefix = (): string => (this.#asked.notice === undefined ? view.prefix : 'unrepeatable');
    const session = new WatchedSession(settings, audience.model, this.#contextOf(view), prefix);
    return { session, view, held: view.messages.length };
  }

  #contextOf({ tools, messages }: View): ModelContext {
    const { settings, conversation } = this.#turn;
    const { toolChoice, notice: text } = this.#asked;
    // The chosen tool, or every tool, may be one that this model is not offered.
    const canChoose = tools.some(({ name }) => typeof toolChoice !== 'object' || name === toolChoice.name);
    // A provider that is in the middle of its own work rejects anything but results.
    const extra = text === undefined || conversation.context.providerCalls.size > 0 ? [] : [notice(text)];
    return {
      name: settings.name,
      system: this.offer.system,
      tools,
      messages: messages.concat(extra),
      ...(toolChoice && canChoose && { toolChoice }),
    };
  }

  #closeSession(): void {
    this.#open?.session.close();
    this.#open = undefined;
  }

  /** Goes over to the agent's model, or with a higher number to a fallback, in a new session. */
  turnTo(model: number): void {
    this.#closeSession();
    this.#model = model;
  }

  /** Makes this what the next request offers. */
  use(offer: Offer): void {
    if (!sameRequest(offer, this.offer)) this.#closeSession();
    this.offer = offer;
  }

  /** What the latest request says of how the model counts the context. */
  growth(before: Parameters<typeof grown>[0]): ReturnType<typeof grown> {
    return grown(before, modelKey(this.audience.model), this.#inputTokens, this.#open?.view.characters ?? 0);
  }

  #failed(attempt: number, error: ModelError, usage: Usage): void {
    const { repairs } = this;
    const { failure, retryAfterMs, status = 0 } = error;
    const round = this.#partial();
    const event: EventOf<'request.failed'> = {
      type: 'request.failed',
      attempt,
      failure,
      retryAfterMs,
      tokens: totalTokens(usage),
      partial: !!round && round.segments.length + round.calls.length > 0,
      suspectMedia: status >= 500 && !OVERLOADED.includes(status) && repairs.holdsUntriedMedia(this.audience),
    };
    const isRejection = event.suspectMedia || isAboutRequest(failure);
    this.error = isRejection ? (repairs.firstError ??= error) : error;
    if (isRejection) repairs.rejected(this.audience, error);
    this.#turn.send(isRejection ? { ...event, remedies: this.remedies() } : event);
  }

  remedies(): Remedy[] {
    return this.repairs.available(this.audience, this.#turn.settings.policy.compacts);
  }

  /** The first time for each request, and none after that. */
  #count(draft: Draft): Usage {
    const usage = draft.takeCounts();
    const isFirst = this.#uncounted === draft;
    this.#uncounted = undefined;
    if (isFirst) charge(this.#turn, this.audience.model, usage, 'turn');
    return usage;
  }

  get #asked(): ReturnType<typeof askedOf> {
    return askedOf(this.offer, this.audience.model);
  }

  get audience(): Audience {
    const { model, system, toolbox } = this.offer;
    const fallback = this.#model > 0 ? this.#turn.settings.fallbacks[this.#model - 1] : undefined;
    return { model: fallback ?? model, system, tools: toolbox.specs };
  }
}
