import type { TurnEvent } from '../agent/events.ts';
import { inputScope, WAKE_SCOPE } from '../conversation/journal.ts';
import type { Leftovers } from '../conversation/journal.ts';
import { persistently } from '../conversation/write-queue.ts';
import { obey } from '../driver/control.ts';
import type { Reply } from '../driver/control.ts';
import type { TurnQueue } from '../driver/queue.ts';
import type { TurnRun } from '../driver/turn.ts';
import type { Mailbox } from '../stores/shared.ts';
import { compileSchema } from '../tools/schema.ts';
import { boxes, receiptKey } from './mail.ts';
import type { Report, Request, Send, Source } from './mail.ts';
import { snapshotOf } from './reports.ts';
import type { Reports } from './reports.ts';

/** The stay that requests are applied to. */
export interface IntakeHost {
  queue: TurnQueue;
  mailbox: Mailbox;
  reports: Reports;
  /** What the journal held when the stay began. */
  left: Leftovers;
  follow(run: TurnRun): void;
  /** The stay lasts until the work is done, and fails if it does. */
  track(work: Promise<unknown>): void;
}

/** What the store knows of a request. */
export interface Found {
  request: Request;
  /** It took effect in an earlier stay. */
  done: boolean;
  /** For a steer: that of its turn. */
  source?: Source;
}

type Of<Type> = Request & { type: Type };

/** Resolves at a turn's next event of one of these types. */
function next({ events }: TurnRun, ...types: TurnEvent['type'][]): Promise<TurnEvent> {
  return new Promise((resolve) => {
    const stop = events.on('*', (event: TurnEvent) => types.includes(event.type) && (stop(), resolve(event)));
  });
}

/**
 * Carries out clients' requests. One is answered only once its effect is stored, and until then it is offered to every
 * stay. It is looked up and applied under one claim, so its receipt keeps it from taking effect twice.
 */
export class Intake {
  readonly answered: string[] = [];
  /** The turns with no message that have not begun. The journal has no place for them to wait in. */
  readonly retries = new Set<TurnRun>();
  readonly #host: IntakeHost;
  readonly #seen = new Set<string>();
  readonly #journaled: Set<string>;

  constructor(host: IntakeHost) {
    const { unfinished, inputs } = host.left;
    const { lastTurn } = host.queue.conversation.context.state;
    this.#host = host;
    this.#journaled = new Set([unfinished?.turn, lastTurn, ...inputs].flatMap((each) => each?.id ?? []));
  }

  /** Leaves out those that this stay has seen, and those that an earlier one answered. */
  async find(ids: readonly string[]): Promise<Found[]> {
    const fresh = ids.filter((id) => !this.#seen.has(id) && this.#seen.add(id));
    const { clock } = this.#host.queue.settings;
    const found = await Promise.all(fresh.map((id) => persistently(clock, () => this.#find(id))));
    for (const [index, id] of fresh.entries()) if (!found[index]) this.answered.push(id);
    return found.filter((each) => each !== undefined);
  }

  apply(found: Found): void {
    const { mailbox, queue } = this.#host;
    const { id } = found.request;
    const answer = async (answered: boolean): Promise<void> => {
      if (!answered) return;
      await persistently(queue.settings.clock, () => mailbox.discard(boxes.request(id)));
      this.answered.push(id);
    };
    this.#host.track(this.#carryOut(found).then(answer));
  }

  async #find(id: string): Promise<Found | undefined> {
    const { mailbox, queue, reports, left } = this.#host;
    const { store, conversation } = queue.settings;
    const [request] = (await mailbox.read(boxes.request(id))) as Request[];
    if (!request) return undefined;
    const { type, turn } = request;
    const message = type === 'send' ? turn : id;
    const key = type === 'decide' ? receiptKey(id) : inputScope(message);
    const done = this.#journaled.has(message) || (await store.attachment(conversation, key)) !== undefined;
    if (type !== 'steer' || reports.runs.has(turn) || left.unfinished?.turn.id === turn) return { request, done };
    const posted = (await mailbox.read(boxes.replies(turn))) as Report[];
    return { request, done, source: posted.find((report) => 'began' in report)?.began };
  }

  /** It takes effect in this tick. Resolves to false if that could not be stored. */
  async #carryOut({ request, done, source }: Found): Promise<boolean> {
    const { queue, reports } = this.#host;
    const run = reports.runs.get(request.turn);
    switch (request.type) {
      case 'send':
        return done || this.#send(request);
      case 'steer': {
        if (done) return true;
        const { channel, data } = run ?? source ?? {};
        queue.steer({ id: request.turn, data }, { ...request.message, channel }, request.id);
        return this.#stored();
      }
      case 'stop':
        return run ? this.#obey(run, request) : this.#stopEnded(request);
      case 'decide':
        if (done || !run?.open?.pendingApprovals().some(({ callId }) => callId === request.callId))
          return this.#reply(request, { done });
        // This shares a write with the decision.
        void queue.conversation.write({ attachments: [{ key: receiptKey(request.id), text: '' }] });
        return this.#obey(run, request);
      default:
        return this.#snapshot(request, run);
    }
  }

  async #send({ turn: id, message, output, channel, data, rejectIfBusy }: Send & { turn: string }): Promise<boolean> {
    const { queue, reports } = this.#host;
    const busy = rejectIfBusy && [...reports.runs.values()].some((run) => run.queue);
    const schema = output && compileSchema('agent.send: output', output);
    const run = queue.send(message, { id, output: schema, channel, data, ifBusy: busy ? 'reject' : 'wait' });
    this.#host.follow(run);
    if (!message) {
      this.retries.add(run);
      const { type } = await next(run, 'request', 'end');
      this.retries.delete(run);
      if (type === 'request') return true;
    } else if (!busy && (await this.#stored())) return true;
    // Its result answers for it.
    const { stopReason } = await run.result;
    await reports.posted();
    return stopReason !== 'parked' && stopReason !== 'superseded';
  }

  async #obey(run: TurnRun, request: Of<'stop' | 'decide'>): Promise<boolean> {
    const reply = await new Promise<Reply>((resolve) => obey(this.#host.queue, run, request, resolve));
    if ('absent' in reply) return false;
    await this.#host.queue.conversation.flushed();
    return this.#reply(request, reply);
  }

  async #stopEnded(request: Of<'stop'>): Promise<boolean> {
    const { queue, reports, left } = this.#host;
    reports.lateResult(request.turn, { status: 'stopped', stopReason: 'stopped' });
    // Any turn of this stay has cleared that wake-up already.
    const wakes = left.wake?.origin === request.turn && !queue.running;
    if (wakes && !(await queue.conversation.write({ clear: [WAKE_SCOPE] }))) return false;
    return this.#reply(request, { done: true });
  }

  async #snapshot(request: Request, run: TurnRun | undefined): Promise<boolean> {
    const { queue, left } = this.#host;
    const resuming = run?.queue && !queue.running && left.unfinished?.turn.id === run.id;
    if (resuming) await next(run, 'waiting', 'request', 'tool:started', 'end');
    const begun = run && (resuming || run === queue.running || !run.queue);
    return this.#reply(request, { snapshot: begun ? snapshotOf(run) : undefined });
  }

  /** Whether the write that this tick's changes share has landed. */
  #stored(): Promise<boolean> {
    return this.#host.queue.conversation.write({});
  }

  async #reply({ id }: Request, body: object): Promise<true> {
    const { reports } = this.#host;
    reports.add(boxes.replies(id), body);
    await reports.posted();
    return true;
  }
}
