import type { TextBlock } from '../messages/blocks.ts';
import { copyJson } from '../messages/json.ts';
import { notice } from '../messages/messages.ts';
import type { NoticeMessage } from '../messages/messages.ts';
import type { Posted } from '../messages/texts/notices.ts';
import { label, messageOf } from '../messages/quote.ts';
import { emptyLedger, LedgerWriter } from '../speech/ledger.ts';
import type { Ledger, Post } from '../speech/ledger.ts';
import { receipt, routingNotice } from '../speech/receipt.ts';
import { route } from '../speech/route.ts';
import type { Disposition, RoutingPolicy } from '../speech/route.ts';
import { record } from '../conversation/journal.ts';
import type { Channels } from '../agent/options.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { Settings } from '../agent/settings.ts';
import type { Emitter } from '../callbacks.ts';
import type { Conversation } from '../conversation/conversation.ts';
import type { Toolbox } from '../tools/toolbox.ts';
import { Cancellation } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import type { LiveWords } from './live-words.ts';
import type { Round } from './round.ts';

interface PostScope {
  readonly settings: Settings;
  readonly toolbox: Toolbox;
  readonly conversation: Conversation;
  readonly events: Emitter<TurnEvent>;
  fault(error: unknown): void;
}

/** After this many in a row the channels are taken to be down, or each post would hold up the result for as long again. */
const MOST_TIMEOUTS = 2;

/** Carries out what `route` decides about one turn's words: posts them in order, at most once, and keeps the count. */
export class Poster {
  readonly ledger: Ledger;
  /** Set while the latest response's words go to the reader as they come. */
  live: LiveWords | undefined;
  readonly #scope: PostScope;
  readonly #locus: string | undefined;
  readonly #writer = new LedgerWriter();
  /** Posts outlive the rounds that they come from, so no attempt's cancellation is theirs. */
  readonly #posts = new Cancellation((error) => this.#scope.fault(error));
  #posting: Promise<void> | undefined;
  /** Set while a post is with the host. It ends our wait for that post. */
  #giveUp: (() => void) | undefined;
  #finishing = false;
  #timeoutsInARow = 0;

  constructor(scope: PostScope, locus: string | undefined, recovered: Ledger | undefined) {
    this.#scope = scope;
    this.#locus = locus;
    this.ledger = recovered ? copyJson(recovered) : emptyLedger();
    const { posting } = this.ledger;
    this.ledger.posting = undefined;
    // A post that had begun in a dead process is not made again. With channels it can't be confirmed either.
    if (posting) this.#tally(posting, scope.settings.speech.channels ? 'failed' : 'published');
  }

  /** Goes on with the posts that a dead process had not begun. */
  resume(): void {
    this.#post();
  }

  /** A recovered round's words were let out by an earlier owner, and this turn's listeners have not heard them. */
  retell(position: number): void {
    if (this.ledger.latest?.position === position) this.#show(this.ledger.latest.speech);
  }

  hearLive(block: TextBlock, delta: string): void {
    this.live?.add(block, delta);
    if (this.live && this.#scope.events.hears('speech:delta')) this.#show(this.live.take());
  }

  /** What a reader may have seen of the round at this position. */
  shown(position: number): string {
    const { latest } = this.ledger;
    this.live?.take();
    return (latest?.position === position && latest.speech) || (this.live?.shown ?? '');
  }

  /** The words that went out as they came turn out not to be speech. */
  takeBack(): void {
    const { live } = this;
    this.live = undefined;
    if (live?.shown) this.#scope.events.emit({ type: 'retry', error: undefined });
  }

  /** Takes a round's words, once. `position` is undefined for an attempt that is being retried. */
  route(heard: Round, { position, suppress }: { position: number | undefined; suppress: boolean }): void {
    const { ledger } = this;
    if (position !== undefined && ledger.latest?.position === position) return;
    const spoken = heard.spoken(this.#scope.toolbox);
    spoken.discarded ||= suppress;
    if (spoken.segments.length === 0 && spoken.calls.length === 0) return;
    if (position !== undefined) ledger.latest = { position, speech: '', pieces: 0, posted: 0 };
    if (!spoken.discarded) this.#showRest(spoken.segments);
    const round = { ...spoken, steered: ledger.steered, position };
    ledger.steered = undefined;
    const channels = this.#channels();
    const mustWait = ledger.backlog.length > 0 || (this.#scope.settings.speech.channels && !channels);
    if (mustWait) ledger.backlog.push(round);
    else this.#place(round, channels);
    if (!this.#post()) void this.#save();
  }

  /** A new message has been steered in, so earlier sends hold nothing back. */
  steered(): void {
    this.ledger.steered = true;
    void this.#save();
  }

  posted(position: number): Posted {
    const { latest, posting } = this.ledger;
    if (latest?.position !== position) return 'no';
    if (latest.unconfirmed || (this.#giveUp && posting?.position === position)) return 'maybe';
    if (latest.posted === 0) return 'no';
    return latest.posted === latest.pieces ? 'yes' : 'partly';
  }

  /** No further post begins, and the turn's end doesn't wait for one that has. */
  halt(): void {
    this.#posts.cancel();
    if (this.#finishing) this.#giveUp?.();
  }

  /** Delivers what waited for the turn's end, and gives every piece that is left its disposition. */
  async finish(): Promise<void> {
    this.#finishing = true;
    const { backlog, outbox } = this.ledger;
    for (const round of backlog.splice(0)) this.#place(round, this.#channels());
    this.#post();
    if (this.#posts.cancelled) this.#giveUp?.();
    await this.#posting;
    for (const post of outbox.splice(0)) this.#count(post, 'suppressed');
  }

  /** Resolves once no post is under way. What is not yet posted stays in the journal. */
  async flushed(): Promise<void> {
    await this.#posting;
  }

  notices(): NoticeMessage[] {
    const { channels, routing } = this.#scope.settings.speech;
    const { delivery, unrouted } = this.ledger;
    const texts = [channels && receipt(delivery), unrouted.length > 0 && routingNotice(routing, unrouted)];
    return texts.flatMap((text) => (text ? [notice(text)] : []));
  }

  #place(round: Ledger['backlog'][number], channels: Channels | undefined): void {
    const { ledger } = this;
    const { routing, thinkText, needsChannel } = this.#scope.settings.speech;
    const resolve = (target: string): string | undefined =>
      channels ? this.#ask('channels.resolve', () => channelId(channels.resolve?.(target))) : addressed(target);
    const policy: RoutingPolicy = { routing, thinkText, locus: this.#locus, needsChannel, resolve };
    const [pieces, state] = route(policy, ledger.routing, round);
    ledger.routing = state;
    const posts = pieces.map((piece): Post => ({ ...piece, position: round.position }));
    const publishable = posts.filter(({ disposition }) => disposition === 'published');
    if (ledger.latest && ledger.latest.position === round.position) {
      ledger.latest.speech = publishable.map(({ text }) => text).join('\n\n');
      ledger.latest.pieces = posts.length;
    }
    if (!this.live && !this.#posts.cancelled) this.#show(publishable.map(({ text }) => text).join('\n\n'));
    for (const post of posts) {
      if (post.unrouted !== undefined && !ledger.unrouted.includes(post.unrouted)) ledger.unrouted.push(post.unrouted);
      if (post.disposition === 'published') ledger.outbox.push(post);
      else this.#count(post, post.disposition);
    }
  }

  /** Starts on the outbox unless that is under way. Returns whether it did, in which case the ledger is being saved. */
  #post(): boolean {
    if (!this.#posting && this.ledger.outbox.length > 0) this.#posts.run(this.#emptyOutbox());
    else return false;
    return this.#posting !== undefined;
  }

  *#emptyOutbox(): Task {
    const { ledger } = this;
    const hasChannels = this.#scope.settings.speech.channels !== undefined;
    let emptied = (): void => {};
    this.#posting = new Promise((resolve) => (emptied = resolve));
    try {
      while ((ledger.posting = ledger.outbox.shift()) && (yield this.#save())) {
        const post = ledger.posting;
        const count = (confirmed: boolean): void => {
          ledger.posting = undefined;
          this.#count(post, confirmed ? 'published' : 'failed');
        };
        // The host's function may stop the turn.
        const channels = (yield this.#channels()) as Channels | undefined;
        yield hasChannels ? this.#publish(post, channels).then(count) : count(true);
      }
    } finally {
      // It was journaled as begun, but never was.
      if (ledger.posting) ledger.outbox.unshift(ledger.posting);
      ledger.posting = this.#posting = undefined;
      if (hasChannels) void this.#save();
      emptied();
    }
  }

  /** Resolves to whether the host confirmed the post. */
  async #publish({ channel = '', text }: Post, channels: Channels | undefined): Promise<boolean> {
    const { clock, logger, speech } = this.#scope.settings;
    if (this.#timeoutsInARow >= MOST_TIMEOUTS) return false;
    const cancel = clock.after(speech.publishTimeoutMs, () => {
      this.#timeoutsInARow++;
      this.#giveUp?.();
    });
    try {
      await new Promise((resolve, reject) => {
        this.#giveUp = () => reject(new Error('it was not confirmed in time'));
        if (!channels) throw new Error('channels are not available');
        Promise.resolve(channels.publish(channel, text)).then(resolve, reject);
      });
      this.#timeoutsInARow = 0;
      return true;
    } catch (error) {
      logger.warn(`[turnwright] a post to ${label(channel)} failed: ${messageOf(error)}`);
      return false;
    } finally {
      this.#giveUp = undefined;
      cancel();
    }
  }

  /** The whole response can show that its first words were reasoning. */
  #showRest(segments: readonly string[]): void {
    const rest = this.live?.finish(segments);
    if (rest === undefined) this.takeBack();
    else this.#show(rest);
  }

  #show(text: string): void {
    if (text && !this.#scope.settings.throwAway) this.#scope.events.emit({ type: 'speech:delta', text });
  }

  #count(post: Post, disposition: Disposition): void {
    const { text, position } = post;
    this.#tally(post, disposition);
    if (disposition !== 'published') this.#scope.events.emit({ type: 'thought', text, disposition, position });
    else if (!this.#scope.settings.throwAway)
      this.#scope.events.emit({ type: 'speech', text, channel: this.#shownChannel(post), position });
  }

  #tally(post: Post, disposition: Disposition): void {
    const { delivery, latest } = this.ledger;
    const ofLatest = latest?.position === post.position ? latest : undefined;
    delivery[disposition]++;
    if (ofLatest && disposition === 'failed') ofLatest.unconfirmed = true;
    if (disposition !== 'published') return;
    if (ofLatest) ofLatest.posted++;
    const channel = this.#shownChannel(post);
    if (channel !== undefined && !delivery.channels.includes(channel)) delivery.channels.push(channel);
  }

  #shownChannel({ channel }: Post): string | undefined {
    return this.#scope.settings.speech.configured ? channel : undefined;
  }

  #channels(): Channels | undefined {
    const { channels } = this.#scope.settings.speech;
    return typeof channels === 'function' ? this.#ask('speech.channels', channels) : channels;
  }

  #ask<Answer>(what: string, callback: () => Answer): Answer | undefined {
    try {
      return callback();
    } catch (error) {
      this.#scope.settings.logger.error(`[turnwright] ${what} threw: ${messageOf(error)}`);
      return undefined;
    }
  }

  #save(): Promise<boolean> {
    const entry = this.#writer.next(this.ledger);
    const journal = [record({ type: 'speech', ...entry })];
    return this.#scope.conversation.write({ clear: entry.kept ? undefined : ['speech'], journal });
  }
}

function channelId(resolved: unknown): string | undefined {
  if (resolved == null || typeof resolved === 'string') return resolved || undefined;
  if (resolved instanceof Promise) resolved.catch(() => {});
  throw new TypeError('it must return a string or undefined, and cannot be async');
}

/** With no channels to ask, only what is plainly an address is one. Anything else may be a wish for privacy. */
function addressed(target: string): string | undefined {
  return /^[#@]./.test(target) ? target : undefined;
}
