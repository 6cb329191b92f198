import { randomUUID } from 'node:crypto';
import { followUp, NO_STREAK } from '../../machines/follow-up.ts';
import type { Streak } from '../../machines/follow-up.ts';
import { notice } from '../messages/messages.ts';
import type { InputMessage } from '../messages/messages.ts';
import { CONTINUE_NOTICE, wakeNotice } from '../messages/texts/notices.ts';
import { messageOf } from '../messages/quote.ts';
import { compileSchema } from '../tools/schema.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import { Inbox } from '../conversation/inbox.ts';
import type { Letter } from '../conversation/inbox.ts';
import type { InputFact } from '../conversation/journal.ts';
import type { Seat } from '../driver/scope.ts';
import { scopesOf } from '../driver/history-writer.ts';
import type { Settings } from './settings.ts';
import { TurnRun } from '../driver/turn.ts';
import type { TurnSetup } from '../driver/turn.ts';
import { Waiting } from './waiting.ts';
import type { Entry } from './waiting.ts';

/** A turn that the agent has asked for after a wait. */
export interface Wake {
  seconds: number;
  channel: string | undefined;
}

/** The seat of a turn that is being settled inside another's `preparing`. */
const BORROWED_SEAT: Seat = { open: async () => [], takeSteers: () => [], stored() {}, stopped() {}, leave() {} };

/** Runs an agent's turns one at a time, in the order that their messages came. */
export class TurnQueue {
  closed = false;
  /** The wake-up that is being waited for. */
  wake: Wake | undefined;
  readonly #settings: Settings;
  readonly #inbox: Inbox;
  readonly #announce: (run: TurnRun) => void;
  readonly #waiting = new Waiting();
  #current: TurnRun | undefined;
  /** Set while the queue is busy. */
  #idle: { promise: Promise<void>; resolve: () => void } | undefined;
  #cancelWake: (() => void) | undefined;

  constructor(settings: Settings, announce: (run: TurnRun) => void) {
    this.#settings = settings;
    this.#inbox = new Inbox(settings);
    this.#announce = announce;
  }

  /** Resolves when the queue falls idle. Undefined if it is. */
  get busy(): Promise<void> | undefined {
    return this.#idle?.promise;
  }

  send(message: InputMessage, output: CompiledSchema | undefined, id?: string): TurnRun {
    const run = this.#newRun({ id, channel: message.channel, output });
    this.#add({ type: 'input', id: run.turnId, message, output: output?.json, mode: 'send' }, run);
    return run;
  }

  steer(run: Pick<TurnRun, 'turnId'>, message: InputMessage, id: string = randomUUID()): void {
    this.#add({ type: 'input', id, message, mode: 'steer', turn: run.turnId }, undefined);
  }

  wakeUp({ seconds, channel }: Wake): void {
    this.#add(undefined, this.#newRun({ channel, notices: [notice(wakeNotice(seconds))] }));
  }

  /** A turn that is still waiting ends at once. Its message keeps its place, and is stored when that comes. */
  stop(run: TurnRun): void {
    run.stop({ type: 'stop' });
    const entry = this.#waiting.about(run.turnId).find((each) => each.run === run);
    if (!entry?.letter) return;
    entry.run = undefined;
    for (const letter of [entry.letter, ...this.#steersOf(run, 'steer')]) this.#inbox.silence(letter);
    queueMicrotask(() => this.#start(run, undefined));
  }

  async resume(): Promise<TurnRun | undefined> {
    if (this.#idle) return undefined;
    this.#becomeBusy();
    let recovered: Entry[] = [];
    try {
      await this.#inbox.claim();
      if (!this.closed) recovered = this.#recovered();
      this.#waiting.putFirst(recovered);
    } finally {
      // The caller awaits us before it can add listeners, so a microtask would be too soon to start.
      this.#next(setImmediate);
    }
    return (recovered.length > 0 ? this.#current : undefined) ?? recovered.find(({ run }) => run)?.run;
  }

  close(): Promise<void> {
    this.closed = true;
    this.#cancelWake?.();
    this.#current?.stop({ type: 'close' });
    return this.#idle?.promise ?? Promise.resolve();
  }

  #recovered(): Entry[] {
    const { unfinished, inputs } = this.#inbox.takeLeftovers();
    const entries = inputs.map((fact): Entry => {
      const setup = { id: fact.id, channel: fact.message.channel, output: journaledSchema(fact) };
      return { letter: this.#inbox.adopt(fact), run: fact.mode === 'send' ? this.#newRun(setup) : undefined };
    });
    return unfinished
      ? [{ run: this.#newRun({ unfinished, output: journaledSchema(unfinished.turn) }) }, ...entries]
      : entries;
  }

  #add(fact: InputFact | undefined, run: TurnRun | undefined): void {
    const wasIdle = !this.#idle;
    if (wasIdle && fact) void this.#inbox.claim();
    this.#waiting.push({ letter: fact && this.#inbox.add(fact), run });
    if (!wasIdle) return;
    this.#becomeBusy();
    this.#next();
  }

  #becomeBusy(): void {
    let resolve = (): void => {};
    const promise = new Promise<void>((done) => (resolve = done));
    this.#idle = { promise, resolve };
  }

  #next(defer: (start: () => void) => void = queueMicrotask): void {
    this.#current = undefined;
    const { entries } = this.#waiting;
    while (entries[0]?.letter?.gone && !entries[0].run) this.#take(1).forEach((letter) => this.#inbox.forget(letter));
    const [head] = entries;
    if (!head) {
      this.#idle?.resolve();
      this.#idle = undefined;
      return;
    }
    if (this.closed && head.letter && head.run) this.stop(head.run);
    else if (this.closed && head.letter) this.#inbox.silence(head.letter);
    const fact = head.letter?.fact;
    if (fact?.mode === 'silent') return void this.#storeSilently(this.#take(1));

    // Steers that came too late for their turn start the next one together.
    const apart = entries.findIndex(({ letter }) => letter?.fact.mode !== 'steer' || letter.fact.turn !== fact?.turn);
    const letters = this.#take(apart < 0 ? Infinity : Math.max(apart, 1));
    const run = (this.#current = head.run ?? this.#newRun({ channel: fact?.message.channel }));
    this.#cancelWake?.();
    this.wake = undefined;
    defer(() => this.#start(run, this.#seatFor(run, letters, head.streak ?? NO_STREAK)));
  }

  #take(count: number): Letter[] {
    return this.#waiting.take(count).flatMap(({ letter }) => letter ?? []);
  }

  #start(run: TurnRun, seat: Seat | undefined): void {
    run.driver.origin.runInAsyncScope(() => {
      this.#announce(run);
      run.start(seat);
    });
  }

  #steersOf({ turnId }: TurnRun, mode: 'steer' | 'silent'): Letter[] {
    return this.#waiting
      .about(turnId)
      .flatMap(({ letter }) =>
        letter?.fact.turn === turnId && letter.fact.mode === mode && !letter.gone ? letter : [],
      );
  }

  #seatFor(run: TurnRun, letters: Letter[], streak: Streak): Seat {
    const inbox = this.#inbox;
    return {
      open: () => this.#open(letters, run),
      takeSteers: (mode) => this.#steersOf(run, mode).map((letter) => Object.assign(letter, { taken: true }).fact),
      stored: (facts) => {
        const ids = new Set(facts.map(({ id }) => id));
        for (const entry of this.#waiting.about(run.turnId)) {
          if (!entry.letter || !ids.has(entry.letter.fact.id)) continue;
          inbox.forget(entry.letter);
          this.#waiting.remove(entry);
        }
      },
      stopped: () => {
        inbox.stoppedTurn = run.turnId;
        for (const letter of this.#steersOf(run, 'steer')) inbox.silence(letter);
      },
      leave: () => {
        this.#afterTurn(run, streak);
        this.#next();
      },
    };
  }

  /** Makes the conversation ours and settles what its last owner left. Resolves to the messages that are due to be stored. */
  async #open(letters: Letter[], run?: TurnRun): Promise<InputFact[]> {
    const inbox = this.#inbox;
    try {
      await inbox.own(letters);
      const { unfinished, inputs } = inbox.takeLeftovers();
      if (unfinished) {
        const settling = this.#newRun({ unfinished, settleOnly: true, events: run?.events });
        settling.start(BORROWED_SEAT);
        await settling.result;
      }
      return [...inputs, ...letters.flatMap(({ fact, gone }) => (gone ? [] : fact))];
    } finally {
      for (const letter of letters) inbox.forget(letter);
    }
  }

  async #storeSilently(letters: Letter[]): Promise<void> {
    const { conversation } = this.#inbox;
    try {
      const inputs = await this.#open(letters);
      const stored = await conversation.write({
        messages: inputs.map(({ message }) => message),
        clear: scopesOf(inputs),
      });
      if (!stored) throw conversation.lost?.error;
    } catch (error) {
      this.#settings.logger.error(`[turnwright] a stopped turn's input could not be stored: ${messageOf(error)}`);
    }
    this.#next();
  }

  #afterTurn(run: TurnRun, streak: Streak): void {
    const { context } = run.driver.snapshot;
    const { channel, halted } = run;
    if (context.ending?.reason === 'parked') return this.#parkTheRest();
    const { clock, speech, throwAway } = this.#settings;
    if (throwAway) return;
    const canReaddress = speech.routing !== 'locus' && run.speaker.ledger.unrouted.length > 0;
    const queued = this.#waiting.entries.length > 0;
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
    for (const { run } of this.#waiting.take(Infinity)) {
      if (!run) continue;
      run.stop({ type: 'close', behindParked: true });
      this.#start(run, undefined);
    }
  }

  #newRun(setup: TurnSetup): TurnRun {
    return new TurnRun(this.#settings, this.#inbox.conversation, setup);
  }
}

/** The host's own schema died with its process, so a resumed turn's answer is checked against the JSON Schema. */
function journaledSchema({ output }: Pick<InputFact, 'output'>): CompiledSchema | undefined {
  return output && compileSchema('agent.resume: output', output);
}
