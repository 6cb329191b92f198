import { setImmediate, setTimeout } from 'node:timers/promises';
import type { TurnInput } from '../../machines/context.ts';
import { outputOf } from '../../machines/endings.ts';
import { stateName } from '../../machines/state-name.ts';
import { turnMachine } from '../../machines/turn.ts';
import { partsOf } from '../agent/agent.ts';
import type { Agent } from '../agent/agent.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { TurnQueue } from '../driver/queue.ts';
import type { Settings } from '../agent/settings.ts';
import type { TurnRun } from '../driver/turn.ts';
import { label, messageOf } from '../messages/quote.ts';
import type { Mailbox } from '../stores/shared.ts';
import { SupersededError } from '../stores/store.ts';
import { Feed } from './feed.ts';
import { Intake } from './intake.ts';
import type { IntakeHost } from './intake.ts';
import { bareResult, boxes, mailboxOf, pack } from './mail.ts';
import type { RemoteTurnResult, TurnUpdate } from './mail.ts';
import type { Opening, Orders, Reply, Report, Request, SessionEnd } from './protocol.ts';
import { Receipts } from './receipts.ts';
import { Replica } from './replica.ts';
import { step } from './step.ts';

const REPORTS_PER_REPLY = 1000;
const DRAIN_CHECK_MS = 25;
/** In these states a turn may have streamed text that its journal doesn't hold yet. */
const UNJOURNALED = ['streaming', 'waiting_for_tools', 'boundary.ready'];

export function lossLine(conversation: string, error: unknown): string {
  return `[turnwright] conversation ${label(conversation)} can't go on here, and will be tried again: ${messageOf(error)}`;
}

/** A conversation's stay on this worker: an ordinary agent, whose turns take their commands from the workflow. */
export class Session implements IntakeHost {
  readonly settings: Settings;
  readonly queue: TurnQueue;
  readonly mailbox: Mailbox;
  readonly receipts: Receipts;
  readonly feed: Feed;
  /** The turns that have not ended. */
  readonly replicas = new Map<string, Replica>();
  readonly #agent: Agent;
  readonly #opening: Opening;
  readonly #graceMs: number;
  readonly #intake: Intake;
  readonly #reports: Report[] = [];
  #tasks = 0;
  #changed = (): void => {};
  #leaving: Promise<void> | undefined;
  #end: SessionEnd | undefined;

  constructor(agent: Agent, opening: Opening, graceMs: number) {
    const { settings, queue } = partsOf(agent) ?? {};
    if (!settings || !queue || settings.relay || queue.closed || settings.conversation !== opening.conversation)
      throw new TypeError('agent: expected a new agent from createAgent(), for the conversation that was named');
    if (settings.machine !== turnMachine) throw new TypeError("agent: the workflow can't run an altered `machine`");
    this.settings = settings;
    this.queue = queue;
    this.mailbox = mailboxOf('agent', settings.store);
    this.receipts = new Receipts(settings.store, (error) => {
      // The other owner may be a worker that was taken for dead, so the workflow decides who goes on.
      this.#fail(error);
      this.abandon();
    });
    this.feed = new Feed(this.mailbox, (error) => this.#fail(error));
    this.#agent = agent;
    this.#opening = opening;
    this.#graceMs = graceMs;
    settings.store = this.receipts.store;
    settings.relay = (run, input) => this.#adopt(run as TurnRun, input);
    agent.on('turn', ({ id }) => this.#end || void this.feed.add(boxes.conversation(opening.conversation), id));
    this.#intake = new Intake(this, this.track(this.#recover()));
  }

  get active(): boolean {
    return !this.#end && !this.#leaving;
  }

  deliver(requests: readonly Request[]): Promise<void> {
    return this.#intake.take(requests);
  }

  async perform({ requests, commands }: Orders): Promise<Reply> {
    await this.deliver(requests);
    try {
      for (const each of commands) if (this.active) this.replicas.get(each.turn)?.carryOut(each.commands);
    } catch (error) {
      this.#fail(error);
    }
    for (;;) {
      // What happens in one go is reported in one go.
      await setImmediate();
      if (this.#end || (this.active && this.#reports.length > 0))
        return { reports: this.#reports.splice(0, REPORTS_PER_REPLY), end: this.#end };
      const changed = new Promise<void>((resolve) => (this.#changed = resolve));
      if (this.#quiet) this.#rest();
      await changed;
    }
  }

  /** Takes no more commands, lets running tools finish and journal their results, and gives the conversation up. */
  leave(): Promise<void> {
    return (this.#leaving ??= this.#drain().then(() => this.abandon()));
  }

  /** Ends at once, as if the process had died: nothing more is stored, and running tools are aborted. */
  abandon(): void {
    if (this.#end) return;
    this.#end = { type: 'lost' };
    this.receipts.fenced = true;
    // What the agent can no longer store is in the journal, so its complaints would mislead.
    this.settings.logger = { warn() {}, error() {} };
    for (const { run } of this.replicas.values()) run.fault(new SupersededError(this.#opening.conversation));
    void this.#close();
    this.#changed();
  }

  report(report: Report): void {
    this.#reports.push(report);
    if (report.type === 'event' && report.event.type === 'prepared') this.#intake.woke();
    this.#changed();
  }

  track(work: Promise<unknown>): Promise<void> {
    this.#tasks++;
    return work
      .catch((error: unknown) => this.#fail(error))
      .then(() => {
        this.#tasks--;
        this.#changed();
      });
  }

  accountFor(turn: string): void {
    if (this.replicas.has(turn)) return;
    // The machine knows how a turn ends when it can store nothing more.
    const before = this.#opening.snapshots[turn] ?? { input: {} };
    const { context } = step(before, { type: 'store.lost', superseded: false }).snapshot;
    const { status, stopReason, limit, rounds } = outputOf(context);
    const error = status === 'failed' ? new Error("The turn's result was lost with its worker") : undefined;
    void this.track(this.#announce(turn, bareResult({ status, stopReason, limit, rounds, error, incomplete: true })));
  }

  async #recover(): Promise<void> {
    const { resume, snapshots, taken } = this.#opening;
    if (!resume) return;
    const run = await this.queue.resume();
    const before = run && snapshots[run.id];
    if (before && !run.open && UNJOURNALED.includes(stateName(before.value)))
      this.feed.event(run.id, { type: 'retry', error: undefined });
    for (const turn of taken) this.accountFor(turn);
  }

  #adopt(run: TurnRun, input: TurnInput): Replica {
    const replica = new Replica(run, input, (report) => this.report(report));
    this.replicas.set(replica.id, replica);
    if (this.#end) queueMicrotask(() => replica.release());
    // A turn that is being wound up speaks through the emitter of the turn that waits for it.
    const pass = (event: TurnEvent): void => {
      if (!this.#end && event.type !== 'end') this.feed.event(run.id, event);
    };
    if (!replica.windingUp) run.events.on('*', pass);
    void run.result.then((result) => {
      this.replicas.delete(replica.id);
      if (!this.#end) void this.track(this.#announce(replica.id, result, run.channel));
    });
    return replica;
  }

  async #announce(turn: string, result: RemoteTurnResult, channel?: string): Promise<void> {
    await this.feed.add(boxes.turn(turn), { result: pack(result), channel } satisfies TurnUpdate);
    this.report({ type: 'ended', turn });
    this.#intake.ended(turn);
  }

  get #quiet(): boolean {
    return this.active && this.#tasks === 0 && this.#reports.length === 0;
  }

  /** Ends the session if it has nothing to do, so that no activity stays open for a conversation that only waits. */
  #rest(): void {
    const { busy, wake } = this.queue;
    if (!busy) return this.#intake.finish() ? this.#endAs({ type: 'idle', wake }) : undefined;
    const waiting = [...this.replicas.values()].find((replica) => replica.onlyAwaitsApproval);
    if (waiting) void this.#park(waiting);
    else if (this.replicas.size === 0) void busy.then(() => this.#changed());
  }

  /** Its words go out first, since they are likely to be the question. */
  async #park(replica: Replica): Promise<void> {
    await replica.run.poster.flushed();
    await Promise.allSettled([replica.run.conversation.flushed(), this.feed.posted]);
    if (this.#quiet && this.#intake.settled && replica.onlyAwaitsApproval) this.#endAs({ type: 'parked' });
  }

  #endAs(end: SessionEnd): void {
    this.#end = end;
    void this.#close().then(() => this.#changed());
  }

  #close(): Promise<void> {
    for (const replica of this.replicas.values()) replica.release();
    return this.#agent.close();
  }

  async #drain(): Promise<void> {
    const deadline = performance.now() + this.#graceMs;
    const working = (): boolean =>
      [...this.replicas.values()].some(({ run, running }) => running.size > 0 && !run.attempt.cancelled);
    const written = async (): Promise<void> => {
      for (const { run } of this.replicas.values()) await run.poster.flushed().then(() => run.conversation.flushed());
      // A call whose start has just been journaled begins a moment later.
      await setImmediate();
    };
    await written();
    while (!this.#end && (working() || this.#tasks > 0) && performance.now() < deadline)
      await setTimeout(DRAIN_CHECK_MS);
    await written();
    await this.feed.posted.catch(() => {});
  }

  #fail(error: unknown): void {
    if (this.active) this.settings.logger.error(lossLine(this.#opening.conversation, error));
    void this.leave();
  }
}
