import { persistently } from '../conversation/write-queue.ts';
import type { TurnQueue } from '../driver/queue.ts';
import type { Settings } from '../agent/settings.ts';
import { systemClock } from '../clock.ts';
import type { Mailbox } from '../stores/shared.ts';
import { compileSchema } from '../tools/schema.ts';
import type { Feed } from './feed.ts';
import { boxes } from './mail.ts';
import type { RequestBody } from './mail.ts';
import type { Report, Request } from './protocol.ts';
import { receiptFor } from './receipts.ts';
import type { Receipts } from './receipts.ts';
import type { Replica } from './replica.ts';

/** The session that requests are applied to. */
export interface IntakeHost {
  readonly active: boolean;
  readonly settings: Settings;
  readonly queue: TurnQueue;
  readonly mailbox: Mailbox;
  readonly receipts: Receipts;
  readonly feed: Feed;
  readonly replicas: ReadonlyMap<string, Replica>;
  report(report: Report): void;
  /** Keeps the session from resting until the work is done, and ends the session if it fails. Never rejects. */
  track(work: Promise<unknown>): Promise<void>;
  /** Gives a result to a turn that an earlier session took, unless the journal has brought that turn back. */
  accountFor(turn: string): void;
}

/** What the store knows of a request. */
interface Found {
  /** It took effect in an earlier session. */
  done?: boolean;
  item?: RequestBody;
}

/**
 * Turns a host's requests into calls on the agent's queue. A request is answered only once its effect is stored. Until
 * then the workflow offers it to every session, and its receipt keeps it from taking effect twice.
 */
export class Intake {
  readonly #host: IntakeHost;
  readonly #seen = new Set<string>();
  /** Applied and not yet answered, by id. */
  readonly #pending = new Map<string, Request>();
  #applied: Promise<void>;

  constructor(host: IntakeHost, ready: Promise<void>) {
    this.#host = host;
    this.#applied = ready;
  }

  get settled(): boolean {
    return this.#pending.size === 0;
  }

  take(requests: readonly Request[]): Promise<void> {
    const fresh = requests.filter(({ id }) => !this.#seen.has(id) && this.#seen.add(id));
    const applyAll = async (): Promise<void> => {
      const found = await Promise.all(fresh.map((request) => persistently(systemClock, () => this.#find(request))));
      // A wake-up never takes a conversation by itself.
      if (this.#host.active && fresh[0]?.type === 'wake') await this.#host.queue.resume();
      // In one tick, so a stop that came with its send is never late.
      for (const [index, request] of fresh.entries()) if (this.#host.active) this.#apply(request, found[index] ?? {});
    };
    if (fresh.length > 0) this.#applied = this.#host.track(this.#applied.then(applyAll));
    return this.#applied;
  }

  /** A wake-up is stored once its turn is prepared. */
  woke(): void {
    for (const { type, id } of this.#pending.values()) if (type === 'wake') this.#answer(id);
  }

  /** A stop is stored once its turn has ended. */
  ended(turn: string): void {
    this.woke();
    for (const request of this.#pending.values()) {
      if (request.type === 'stop' && request.turn === turn) this.#answer(request.id);
    }
  }

  /** For an idle agent, whose messages that are still not stored have failed. Returns whether there were none. */
  finish(): boolean {
    const { settled } = this;
    for (const id of this.#pending.keys()) this.#answer(id);
    return settled;
  }

  async #find({ type, id }: Request): Promise<Found> {
    if (type === 'stop' || type === 'wake') return {};
    const { mailbox, settings } = this.#host;
    const [receipt, [item]] = await Promise.all([
      settings.store.attachment(settings.conversation, receiptFor(id).key),
      mailbox.read(boxes.request(id)),
    ]);
    return receipt === undefined ? { item: item as RequestBody | undefined } : { done: true };
  }

  #apply(request: Request, { done, item }: Found): void {
    const { queue, receipts, replicas, settings } = this.#host;
    const { id, type } = request;
    const run = 'turn' in request ? replicas.get(request.turn)?.run : undefined;
    this.#pending.set(id, request);
    if (type === 'wake') {
      if (queue.busy) this.#answer(id);
      else queue.wakeUp(request.wake);
    } else if (type === 'stop') {
      if (run) queue.stop(run);
      else this.#answer(id);
    } else if (item && 'message' in item) {
      const { message, output } = item;
      receipts.expect(id, () => this.#answer(id));
      if (type === 'send')
        queue.send(message, {
          output: output && compileSchema('agent.send: output', output),
          id,
          channel: message.channel,
        });
      else
        queue.steer(
          { id: request.turn, data: run?.data },
          { ...message, channel: run?.channel ?? message.channel },
          id,
        );
    } else if (item && run?.open?.decide(item.callId, item.decision)) {
      // This shares a write with the decision.
      const stored = run.conversation.write({ attachments: [receiptFor(id)] });
      void this.#host.track(stored.then((taken) => this.#tell(id, taken)));
    } else {
      if (!done && !item)
        settings.logger.error(
          `[turnwright] request ${id} is not in this store; has it expired, or does its client use another?`,
        );
      if (type === 'send') this.#host.accountFor(id);
      if (type === 'decide') void this.#host.track(this.#tell(id, done === true));
      else this.#answer(id);
    }
  }

  async #tell(decision: string, taken: boolean): Promise<void> {
    if (this.#host.receipts.fenced) return;
    await this.#host.feed.add(boxes.answer(decision), taken);
    this.#answer(decision);
  }

  #answer(id: string): void {
    const request = this.#pending.get(id);
    if (!request) return;
    this.#pending.delete(id);
    this.#host.report({ type: 'answered', request: id });
    // An item that is left behind expires.
    if (request.type !== 'stop' && request.type !== 'wake')
      this.#host.mailbox.discard(boxes.request(id)).catch(() => {});
  }
}
