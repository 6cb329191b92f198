import { randomUUID } from 'node:crypto';
import { followUp, NO_STREAK } from '../../machines/follow-up.ts';
import type { Streak } from '../../machines/follow-up.ts';
import { notice } from '../rounds/messages.ts';
import type { InputMessage } from '../rounds/messages.ts';
import { CONTINUE_NOTICE, wakeNotice } from '../rounds/notices.ts';
import { messageOf } from '../rounds/quote.ts';
import { compileSchema } from '../tools/schema.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import { Conversation } from './conversation.ts';
import type { InputFact, Leftovers } from './journal.ts';
import { isSuperseded } from './lease.ts';
import { scopesOf } from './scribe.ts';
import type { Settings } from './settings.ts';
import { TurnRun } from './turn-run.ts';
import type { Seat, TurnSetup } from './turn-run.ts';

/** Something that waits for the conversation: a turn, a steer, or the input of a turn that was stopped early. */
interface Entry {
  /** Absent when the engine starts the turn, which is also why such a turn never takes the conversation from another. */
  input?: InputFact;
  /** The entry's own turn, or for a steer the turn that it hopes to join. */
  run?: TurnRun;
  streak?: Streak;
  journaled?: Promise<boolean>;
}

/** A turn that the agent has asked for after a wait. */
export interface Wake {
  seconds: number;
  channel: string | undefined;
}

const NOTHING_LEFT: Leftovers = { unfinished: undefined, inputs: [] };

/** Runs an agent's turns one at a time, in the order that their messages came. */
export class TurnQueue {
  closed = false;
  /** The wake-up that is being waited for. */
  wake: Wake | undefined;
  readonly #settings: Settings;
  readonly #conversation: Conversation;
  readonly #announce: (run: TurnRun) => void;
  #waiting: Entry[] = [];
  #current: TurnRun | undefined;
  /** Set while the queue is busy. */
  #idle: { promise: Promise<void>; resolve: () => void } | undefined;
  #claiming: Promise<void> = Promise.resolve();
  #leftovers = NOTHING_LEFT;
  #cancelWake: (() => void) | undefined;

  constructor(settings: Settings, announce: (run: TurnRun) => void) {
    this.#settings = settings;
    this.#conversation = new Conversation(settings);
    this.#announce = announce;
  }

  /** Resolves when the queue falls idle. Undefined if it is. */
  get busy(): Promise<void> | undefined {
    return this.#idle?.promise;
  }

  send(message: InputMessage, output: CompiledSchema | undefined, id?: string): TurnRun {
    const run = this.#newRun({ id, channel: message.channel, output });
    this.#add({ input: { type: 'input', id: run.turnId, message, output: output?.json, mode: 'send' }, run });
    return run;
  }

  steer(run: TurnRun | undefined, message: InputMessage, id: string = randomUUID()): void {
    this.#add({ input: { type: 'input', id, message, mode: 'steer' }, run });
  }

  wakeUp({ seconds, channel }: Wake): void {
    this.#add({ run: this.#newRun({ channel, notices: [notice(wakeNotice(seconds))] }) });
  }

  /** A turn that is still waiting ends at once. Its input keeps its place, and is stored when that comes. */
  stop(run: TurnRun): void {
    run.stop({ type: 'stop' });
    const entries = this.#waiting.filter((entry) => entry.run === run);
    if (!entries.some(({ input }) => input?.mode === 'send')) return;
    for (const entry of entries) this.#silence(entry);
    this.#start(run, undefined);
  }

  async resume(): Promise<TurnRun | undefined> {
    if (this.#idle) return undefined;
    this.#becomeBusy();
    try {
      await this.#claim();
    } catch (error) {
      this.#next();
      throw error;
    }
    const { unfinished, inputs } = this.closed ? NOTHING_LEFT : this.#leftovers;
    if (!this.closed) this.#leftovers = NOTHING_LEFT;
    const run = unfinished && this.#newRun({ unfinished, output: journaledSchema(unfinished.turn) });
    const entries = inputs.map((input): Entry => {
      const own =
        input.mode === 'send'
          ? this.#newRun({ id: input.id, channel: input.message.channel, output: journaledSchema(input) })
          : run;
      return { input, run: own, journaled: Promise.resolve(true) };
    });
    this.#waiting.unshift(...(run ? [{ run }] : []), ...entries);
    const first = run ?? entries.find(({ input }) => input?.mode === 'send')?.run;
    // The caller awaits us before it can add listeners, so a microtask would be too soon to start.
    this.#next(setImmediate);
    return first ?? (entries.length > 0 ? this.#current : undefined);
  }

  close(): Promise<void> {
    this.closed = true;
    this.#cancelWake?.();
    this.#current?.stop({ type: 'close' });
    return this.#idle?.promise ?? Promise.resolve();
  }

  #add(entry: Entry): void {
    this.#waiting.push(entry);
    if (this.#idle) return this.#journal(entry);
    this.#becomeBusy();
    if (entry.input) void this.#claim().catch(() => {});
    this.#next();
  }

  #becomeBusy(): void {
    let resolve = (): void => {};
    const promise = new Promise<void>((done) => (resolve = done));
    this.#idle = { promise, resolve };
  }

  #journal(entry: Entry): void {
    const { input } = entry;
    if (!input) return;
    entry.journaled = this.#claiming.then(
      () => this.#conversation.note(input),
      () => false,
    );
  }

  #silence(entry: Entry): void {
    entry.input &&= { ...entry.input, mode: 'silent' };
    entry.run = undefined;
    this.#journal(entry);
  }

  #claim(): Promise<void> {
    return (this.#claiming = this.#conversation.claim().then((leftovers) => {
      this.#leftovers = leftovers;
    }));
  }

  #next(defer: (start: () => void) => void = queueMicrotask): void {
    this.#current = undefined;
    const [head] = this.#waiting;
    if (!head) {
      this.#idle?.resolve();
      this.#idle = undefined;
      return;
    }
    if (this.closed && head.input?.mode === 'send' && head.run) this.stop(head.run);
    else if (this.closed && head.input?.mode === 'steer') this.#silence(head);

    // Steers that came too late for their turn start the next one together.
    const apart = this.#waiting.findIndex(({ input, run }) => input?.mode !== 'steer' || run !== head.run);
    const entries = this.#waiting.splice(0, apart < 0 ? Infinity : Math.max(apart, 1));
    if (head.input?.mode === 'silent') return void this.#storeSilently(head);

    const run =
      head.input?.mode === 'steer' || !head.run ? this.#newRun({ channel: head.input?.message.channel }) : head.run;
    this.#current = run;
    this.#cancelWake?.();
    this.wake = undefined;
    defer(() => this.#start(run, this.#seatFor(run, entries)));
  }

  #start(run: TurnRun, seat: Seat | undefined): void {
    run.driver.origin.runInAsyncScope(() => {
      this.#announce(run);
      run.start(seat);
    });
  }

  #seatFor(run: TurnRun, entries: Entry[]): Seat {
    const steers = (): InputFact[] =>
      this.#waiting.flatMap((entry) => (entry.run === run && entry.input?.mode === 'steer' ? [entry.input] : []));
    return {
      open: () => this.#open(entries, run),
      steers,
      stored: (stored) =>
        (this.#waiting = this.#waiting.filter(({ input }) => !stored.some(({ id }) => id === input?.id))),
      leave: () => {
        this.#afterTurn(run, entries[0]?.streak ?? NO_STREAK);
        this.#next();
      },
    };
  }

  /** Makes the conversation ours and settles what its last owner left. Resolves to the input that is due to be stored. */
  async #open(entries: Entry[], run?: TurnRun): Promise<InputFact[]> {
    const conversation = this.#conversation;
    const own = entries.flatMap(({ input }) => input ?? []);
    const queued = entries[0]?.journaled;
    const journaled = await queued;
    if (!queued) await this.#claiming;
    if (conversation.lost) {
      // Whoever took the conversation also took the input that we had journaled.
      if (own.length === 0 || (journaled && isSuperseded(conversation.lost.error))) throw conversation.lost.error;
      await this.#claim();
    }
    const { unfinished, inputs } = this.#leftovers;
    this.#leftovers = NOTHING_LEFT;
    if (unfinished) {
      const settling = this.#newRun({ unfinished, settleOnly: true, events: run?.events });
      settling.start({ open: async () => [], steers: () => [], stored() {}, leave() {} });
      await settling.result;
    }
    const ours = new Set([...own, ...this.#waiting.flatMap(({ input }) => input ?? [])].map(({ id }) => id));
    return [...inputs.filter(({ id }) => !ours.has(id)), ...own];
  }

  async #storeSilently(entry: Entry): Promise<void> {
    try {
      const inputs = await this.#open([entry]);
      const stored = await this.#conversation.write({
        messages: inputs.map(({ message }) => message),
        clear: scopesOf(inputs),
      });
      if (!stored) throw this.#conversation.lost?.error;
    } catch (error) {
      this.#settings.logger.error(`[turnwright] a stopped turn's input could not be stored: ${messageOf(error)}`);
    }
    this.#next();
  }

  #afterTurn(run: TurnRun, streak: Streak): void {
    const { context } = run.driver.snapshot;
    const { channel, halted } = run;
    if (context.ending?.reason === 'parked') return this.#parkTheRest();
    const { clock, speech, followsUp } = this.#settings;
    if (!followsUp) return;
    const canReaddress = speech.routing !== 'locus' && run.speaker.ledger.unrouted.length > 0;
    const queued = this.#waiting.length > 0;
    const reason = followUp(context, { streak, canReaddress, autoContinue: speech.autoContinue, halted, queued });
    if (reason) {
      const notices = reason === 'continue' ? [notice(CONTINUE_NOTICE)] : [];
      const next = { continue: streak.continue, routing: canReaddress ? streak.routing : 0 };
      next[reason]++;
      this.#waiting.push({ run: this.#newRun({ channel, notices }), streak: next });
    }
    const seconds = run.rounds.wakeInSeconds;
    if (seconds === undefined || halted) return;
    const wake = (this.wake = { seconds, channel });
    this.#cancelWake = clock.after(seconds * 1000, () => this.wakeUp(wake));
  }

  /** What waited behind a parked turn stays in the journal with it. */
  #parkTheRest(): void {
    for (const { input, run } of this.#waiting.splice(0)) {
      if (input?.mode !== 'send' || !run) continue;
      run.stop({ type: 'close', behindParked: true });
      this.#start(run, undefined);
    }
  }

  #newRun(setup: TurnSetup): TurnRun {
    return new TurnRun(this.#settings, this.#conversation, setup);
  }
}

/** The host's own schema died with its process, so a resumed turn's answer is checked against the JSON Schema. */
function journaledSchema({ output }: Pick<InputFact, 'output'>): CompiledSchema | undefined {
  return output && compileSchema('agent.resume: output', output);
}
