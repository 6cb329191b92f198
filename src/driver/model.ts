import type { CommandOf } from '../../machines/commands.ts';
import type { ContextFacts, EventOf } from '../../machines/events.ts';
import type { RequestChanges } from '../agent/hooks.ts';
import { retiredIdKey } from '../conversation/conversation.ts';
import { record } from '../conversation/journal.ts';
import { modelKey } from '../conversation/edits.ts';
import { grown } from '../conversation/growth.ts';
import { accepted } from '../conversation/result-guard.ts';
import type { Audience, View } from '../conversation/view.ts';
import { segmentsOf } from '../messages/blocks.ts';
import { isAboutRequest, noUsage, totalTokens } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import { copyData } from '../messages/data.ts';
import { notice } from '../messages/messages.ts';
import { label, messageOf } from '../messages/quote.ts';
import type { Remedy } from '../messages/remedies.ts';
import { trackProviderCalls } from '../messages/replay.ts';
import type { Response } from '../messages/response.ts';
import { writtenCall } from '../messages/written-calls.ts';
import { ModelError } from '../models/model-error.ts';
import type { Model, ModelContext, ResponseEnd } from '../models/model.ts';
import { Calls } from './calls.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import { waitingFor } from './deadlock.ts';
import { Deltas } from './deltas.ts';
import { Draft } from './draft.ts';
import { allowedIn, allowingOnly, offerFor, readChanges, sameRequest } from './offer.ts';
import type { Offer } from './offer.ts';
import { Repairs } from './repair.ts';
import { roundOf } from './round.ts';
import type { Round } from './round.ts';
import { WatchedSession } from './session.ts';
import type { SideScope } from './side-requests.ts';
import { openCalls } from './turn-state.ts';
import type { TurnState } from './turn-state.ts';

/** These say that the server is busy, and nothing about the request. */
const OVERLOADED = [503, 529];

/** Carries out the machine's commands about the model: requests, waits and restarts. */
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
    return this.#contextOf(this.repairs.view(this.#audience));
  }

  *request({ attempt, model: index }: CommandOf<'request'>): Task {
    const turn = this.#turn;
    this.#model = index;
    this.error = undefined;
    if (turn.settings.hooks.beforeRequest) {
      try {
        const changes = yield* this.#askHook();
        if (changes.stop) return turn.send({ type: 'request.declined', attempt });
      } catch (thrown) {
        this.error = new Error(`hooks.beforeRequest failed: ${messageOf(thrown)}`, { cause: thrown });
        return turn.send({ type: 'request.failed', attempt, failure: 'fatal', tokens: 0 });
      }
    }
    const { provider, id } = this.#audience.model;
    turn.events.emit({ type: 'request', provider, model: id, attempt });
    turn.begin({ type: 'request' }, this.#ask(attempt));
  }

  /** Reports the journal's response. The tools that a hook brought died with their process, so it is asked for them again. */
  *replay({ attempt, toRun }: CommandOf<'replay'>): Task {
    const { settings } = this.#turn;
    const { offered } = openCalls(this.#turn).round.response;
    let allowed = offered;
    try {
      if (offered && toRun && settings.hooks.beforeRequest) yield* this.#askHook();
    } catch (thrown) {
      settings.logger.error(
        `[turnwright] hooks.beforeRequest failed, so no call of the resumed round runs: ${messageOf(thrown)}`,
      );
      allowed = [];
    }
    if (allowed) this.offer = { ...this.offer, toolbox: allowingOnly(this.offer.toolbox, allowed) };
    yield* this.#report(attempt);
  }

  *#askHook(): Task<RequestChanges> {
    const turn = this.#turn;
    const { settings, tally, meter, data, attempt, events } = turn;
    const facts = { ...copyData({ round: tally.rounds, usage: meter.total, data }), signal: attempt.signal };
    const work = { turn, isOpen: () => !attempt.cancelled && !changes };
    let changes: RequestChanges | undefined;
    changes = readChanges(
      yield* awaited(Promise.resolve(waitingFor(work, () => settings.hooks.beforeRequest?.(facts)))),
    );
    const offer = offerFor(settings, changes, this.offer);
    if (!sameRequest(offer, this.offer)) this.#closeSession();
    this.offer = offer;
    const changed = Object.keys(changes).filter((name) => changes[name as keyof RequestChanges] !== undefined);
    if (changed.length > 0) yield events.emit({ type: 'hook', hook: 'beforeRequest', changed });
    return changes;
  }

  /** Tells listeners and the machine about the open round's response. */
  *#report(attempt: number, usage: Usage = noUsage()): Task {
    const turn = this.#turn;
    const calls = openCalls(turn);
    const { round } = calls;
    const { blocks, stop, providerStop, refusalCategory, openBlock, miswritten } = round.response;
    const { providerCalls, length: position } = turn.conversation.context;
    calls.attempt = attempt;
    turn.tally.providerStop = providerStop;
    turn.tally.refusalCategory = refusalCategory;
    yield turn.events.emit({ type: 'response', message: round.message(), providerStop, usage, position });
    turn.poster.retell(position);
    const pending = new Set(providerCalls);
    trackProviderCalls(pending, blocks);
    turn.send({
      type: 'response.ended',
      attempt,
      stop,
      calls: round.calls.map(({ id }) => calls.facts(id)),
      tokens: totalTokens(usage),
      hasWords: round.segments.length > 0,
      miswritten: miswritten !== undefined,
      openBlock,
      providerBusy: pending.size > 0,
      remedies: stop === 'refusal' && turn.settings.resultGuard ? this.#remedies() : undefined,
    });
  }

  /** Journals the response. That the provider gave one also proves the remedies, and clears the results, before it. */
  keep({ cured }: CommandOf<'keep'>): void {
    const { conversation, meter, events } = this.#turn;
    const { response } = openCalls(this.#turn).round;
    const { state } = conversation.context;
    const trial = this.repairs.take(cured);
    const growth = grown(
      state.growth,
      modelKey(this.#audience.model),
      this.#inputTokens,
      this.#open?.view.characters ?? 0,
    );
    void conversation.write({
      ...accepted({ ...state, ...trial?.edits, growth }),
      attachments: trial?.attachments,
      journal: [record({ type: 'response', response, usage: meter.total, byModel: meter.byModel, at: Date.now() })],
    });
    for (const event of trial?.events ?? []) events.emit(event);
  }

  /** Forgets an attempt that another will replace. */
  discard(): void {
    const turn = this.#turn;
    const { open, conversation, poster, events } = turn;
    const round = open?.round ?? this.takePartial();
    turn.open = undefined;
    open?.giveUp();
    for (const { id } of open?.round.calls ?? []) conversation.context.callIds.add(id);
    if (round) poster.route(round, { position: undefined, suppress: true });
    poster.live = undefined;
    events.emit({ type: 'retry', error: this.error });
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
    return compacts ? this.repairs.measure(this.#audience, contextBudget) : { contextTokens: 0 };
  }

  /** Gives the session what has been stored since its last request. Returns whether it can go on with that. */
  extend(): boolean {
    const open = this.#open;
    if (!open || this.offer.notice !== undefined || this.repairs.view(this.#audience) !== open.view) return false;
    const added = open.view.messages.slice(open.held);
    open.held += added.length;
    return open.session.extend(added);
  }

  wait({ failures, retryAfterMs = 0 }: CommandOf<'wait'>): void {
    const turn = this.#turn;
    const { clock, retry } = turn.settings;
    const ceiling = Math.min(retry.baseMs * 2 ** (failures - 1), retry.maxMs);
    // Jitter comes on top of `retry-after` too, or every agent that was told the same time would return together.
    const delay = Math.max(retryAfterMs, ceiling / 2) + (Math.random() * ceiling) / 2;
    turn.attempt.onCancel(clock.after(delay, () => turn.send({ type: 'backoff.elapsed' })));
  }

  *restart({ attempt, model, repair }: CommandOf<'restart'>): Task {
    const turn = this.#turn;
    const { scope, spent } = this.#aside(model, 'summary');
    yield turn.conversation.flushed();
    if (!repair) return turn.send({ type: 'session.ready' });
    try {
      yield this.repairs.apply(scope, this.#audience, repair);
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      turn.settings.logger.warn(`[turnwright] a summary failed: ${error.message}`);
      this.error = error;
      const { failure, retryAfterMs } = error;
      return turn.send({ type: 'request.failed', attempt, failure, retryAfterMs, ...spent });
    }
    turn.send({ type: 'session.ready', ...spent, ...(!this.repairs.firstError && this.measure()) });
  }

  *diagnose(command: CommandOf<'diagnose'>): Task {
    const { scope, spent } = this.#aside(command.model, 'diagnosis');
    const culprit = yield* awaited(
      this.repairs.diagnose(scope, this.#audience, command).catch(() => 'unknown' as const),
    );
    this.#turn.send({ type: 'diagnosed', culprit, tokens: spent.tokens, remedies: this.#remedies() });
  }

  withholdMessage({ because, evenIfRead }: CommandOf<'withholdMessage'>): void {
    const { conversation, events, tally, meter } = this.#turn;
    const error = this.repairs.firstError;
    const state = this.repairs.withoutMessages(this.#audience, { all: because === 'refused', orTurn: evenIfRead });
    if (!state) return;
    // With the ending, or a crash would let the turn be resumed without its message.
    const ending = { reason: because === 'refused' ? 'refusal' : 'error' } as const;
    const progress = record({
      type: 'progress',
      rounds: tally.rounds,
      usage: meter.total,
      byModel: meter.byModel,
      ending,
    });
    void conversation.write({ state, journal: [progress] });
    if (error)
      this.error = new ModelError(
        error.failure,
        `The message can't be sent, and is left out from now on. ${error.summary}`,
        error,
      );
    events.emit({ type: 'repaired', remedies: ['withholdMessage'], error });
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
    this.#inputTokens = totalTokens(usage) - usage.outputTokens;
    const ids = context.from > 0 ? draft.blocks.flatMap((block) => (block.type === 'tool_use' ? block.id : [])) : [];
    const retired = ids.length > 0 ? yield* awaited(conversation.attached(ids, retiredIdKey)) : ids;
    const response = session.response(draft, end, (id) => context.callIds.has(id) || retired.includes(id));
    const offered = settings.hooks.beforeRequest && allowedIn(this.offer.toolbox);
    const round = roundOf({ ...response, tokens: totalTokens(usage), offered }, this.offer.toolbox);
    round.response.miswritten = miswritten ?? this.#writtenCall(round);
    this.#draft = undefined;
    turn.open = new Calls(turn, round);
    yield* this.#report(attempt, usage);
  }

  #writtenCall({ calls, segments }: Round): Response['miswritten'] {
    const { output } = this.#turn;
    const { specs } = this.offer.toolbox;
    // A structured answer may look like anything, and is never published.
    if (calls.length > 0 || specs.length === 0 || output) return undefined;
    const tool = writtenCall(segments.join('\n'), (name) => specs.some((spec) => spec.name === name));
    return tool === undefined ? undefined : { tool };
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
    const audience = this.#audience;
    const view = this.repairs.view(audience);
    for (const [name, why] of view.toolsLeftOut) {
      if (!view.reported)
        settings.logger.warn(`[turnwright] ${label(name)} is not offered to ${label(audience.model.id)}: ${why}`);
    }
    view.reported = true;
    // Thinking that is signed after a notice which is never sent again can't be either.
    const prefix = (): string => (this.offer.notice === undefined ? view.prefix : 'unrepeatable');
    const session = new WatchedSession(settings, audience.model, this.#contextOf(view), prefix);
    return { session, view, held: view.messages.length };
  }

  #contextOf({ tools, messages }: View): ModelContext {
    const { settings, conversation } = this.#turn;
    const { system, toolChoice, notice: text } = this.offer;
    // A provider that is in the middle of its own work rejects anything but results.
    const extra = text === undefined || conversation.context.providerCalls.size > 0 ? [] : [notice(text)];
    return {
      name: settings.name,
      system,
      tools,
      messages: [...messages, ...extra],
      ...(toolChoice && toolChoice !== 'auto' && { toolChoice }),
    };
  }

  #closeSession(): void {
    this.#open?.session.close();
    this.#open = undefined;
  }

  /** Closes the session, and gives what a request beside the conversation needs. */
  #aside(
    model: number,
    purpose: 'summary' | 'diagnosis',
  ): { scope: SideScope; spent: { tokens: number; requests: number } } {
    const { settings, attempt } = this.#turn;
    this.#closeSession();
    this.#model = model;
    const spent = { tokens: 0, requests: 0 };
    const count: SideScope['count'] = (usage, asked) => {
      this.#charge(asked, usage, purpose);
      spent.tokens += totalTokens(usage);
      spent.requests++;
    };
    return { scope: { settings, signal: attempt.signal, count }, spent };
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
      suspectMedia: status >= 500 && !OVERLOADED.includes(status) && repairs.holdsUntriedMedia(this.#audience),
    };
    const isRejection = event.suspectMedia || isAboutRequest(failure);
    this.error = isRejection ? (repairs.firstError ??= error) : error;
    if (isRejection) repairs.rejected(this.#audience, error);
    this.#turn.send(isRejection ? { ...event, remedies: this.#remedies() } : event);
  }

  #remedies(): Remedy[] {
    return this.repairs.available(this.#audience, this.#turn.settings.policy.compacts);
  }

  /** The first time for each request, and none after that. */
  #count(draft: Draft): Usage {
    const usage = draft.takeCounts();
    const isFirst = this.#uncounted === draft;
    this.#uncounted = undefined;
    if (isFirst) this.#charge(this.#audience.model, usage, 'turn');
    return usage;
  }

  #charge({ provider, id: model }: Model, usage: Usage, purpose: 'turn' | 'summary' | 'diagnosis'): void {
    const { meter, events, queue } = this.#turn;
    // A request that a stop cut short can be heard from after the turn's end.
    if (!queue) return;
    meter.add(model, usage);
    events.emit({ type: 'usage', provider, model, usage, purpose });
  }

  get #audience(): Audience {
    const { model, system, toolbox } = this.offer;
    return { model: this.#turn.settings.fallbacks[this.#model - 1] ?? model, system, tools: toolbox.specs };
  }
}
