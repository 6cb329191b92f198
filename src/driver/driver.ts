import { createActor, toObserver } from 'xstate';
import type { AnyActor, AnyStateMachine, InspectionEvent, Observer, Subscription } from 'xstate';
import { guarded, Listeners } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import { freezeData } from '../messages/data.ts';
import type { AsyncScope } from '../platform/async-context.ts';

interface Commanding {
  status: string;
  value: unknown;
  context: { commands: readonly { type: string }[] };
}

type CommandIn<Snapshot extends Commanding> = Snapshot['context']['commands'][number];

export interface DriverOptions<Command> {
  input: unknown;
  logger: Logger;
  perform(command: Command): void;
  /** Only a machine that a host has altered can throw. */
  onError(error: unknown): void;
  inspect?: (event: InspectionEvent) => void;
  /** The async context in which all of it happens, whoever sends the event. */
  scope?: AsyncScope;
}

/** Runs one actor, and has the commands in its snapshots performed: in order, and only once subscribers have seen them. */
export class Driver<Snapshot extends Commanding, Event extends { type: string }> {
  readonly #actor: AnyActor;
  readonly #options: DriverOptions<CommandIn<Snapshot>>;
  readonly #commands: CommandIn<Snapshot>[] = [];
  readonly #halts: CommandIn<Snapshot>[] = [];
  #subscribers: Listeners<Snapshot> | undefined;
  #inspectors: Listeners<InspectionEvent> | undefined;
  #taken: readonly unknown[] = [];
  #shown: Snapshot | undefined;
  #sending = false;
  #performing = false;

  constructor(machine: AnyStateMachine, options: DriverOptions<CommandIn<Snapshot>>) {
    const { input, inspect } = options;
    this.#options = options;
    this.#actor = createActor(machine, { input, inspect: inspect && ((event) => inspect(frozenInspection(event))) });
    this.#actor.subscribe({
      next: (snapshot) => this.#take(snapshot as Snapshot),
      error: (error) => options.onError(error),
    });
  }

  get snapshot(): Snapshot {
    return this.#actor.getSnapshot() as Snapshot;
  }

  /** The snapshot as a host may have it. */
  get frozenSnapshot(): Snapshot {
    return frozen(this.snapshot);
  }

  get watched(): boolean {
    return this.#subscribers !== undefined;
  }

  start(): void {
    this.send(undefined);
  }

  /** Events that come before the start wait for it. Those that come after the end are lost. */
  send(event: Event | undefined): void {
    if (event && this.snapshot.status !== 'active') return;
    const { scope } = this.#options;
    if (scope) scope.runInAsyncScope(this.#step, undefined, event);
    else this.#step(event);
  }

  subscribe(given: ((snapshot: Snapshot) => unknown) | Observer<Snapshot>): Subscription {
    const observer = toObserver(given);
    const { logger } = this.#options;
    const remove = (this.#subscribers ??= new Listeners(logger, 'a subscriber')).add((next) => observer.next?.(next));
    const ending = this.#actor.subscribe({
      error: guarded(logger, 'a subscriber', (error) => observer.error?.(error)),
      complete: guarded<void>(logger, 'a subscriber', () => observer.complete?.()),
    });
    return {
      unsubscribe() {
        remove();
        ending.unsubscribe();
      },
    };
  }

  inspect(inspector: (event: InspectionEvent) => unknown): Subscription {
    if (!this.#inspectors) this.#actor.system.inspect((event) => this.#inspectors?.call(frozenInspection(event)));
    return { unsubscribe: (this.#inspectors ??= new Listeners(this.#options.logger, 'an inspector')).add(inspector) };
  }

  readonly #step = (event: Event | undefined): void => {
    // A subscriber's event joins the actor's mailbox, and the step that is under way deals with what it leads to.
    const fromSubscriber = this.#sending;
    this.#sending = true;
    if (event) this.#actor.send(event);
    else this.#actor.start();
    if (fromSubscriber) return;
    this.#sending = false;

    // A halt waits for nothing, not even for the command whose listener caused it.
    for (let halt; (halt = this.#halts.shift());) this.#options.perform(halt);
    this.#drain();
  };

  #take(snapshot: Snapshot): void {
    const { commands } = snapshot.context;
    const taken = this.#taken;
    this.#taken = commands;
    let index = 0;
    for (const command of commands) {
      // The list is the last event's, if no transition took this one.
      if (command === taken[index++]) continue;
      if (command.type === 'halt') this.#halts.push(command);
      else this.#commands.push(command);
    }
    if (snapshot !== this.#shown) this.#subscribers?.call(frozen((this.#shown = snapshot)));
  }

  #drain(): void {
    if (this.#performing) return;
    this.#performing = true;
    for (let command; (command = this.#commands.shift());) this.#options.perform(command);
    this.#performing = false;
  }
}

/** Freezing has a price, so it is paid only for what a host is shown. */
function frozen<Snapshot extends Commanding>(snapshot: Snapshot): Snapshot {
  freezeData(snapshot.context);
  freezeData(snapshot.value);
  freezeData((snapshot as { output?: unknown }).output);
  return Object.freeze(snapshot);
}

function frozenInspection(inspected: InspectionEvent): InspectionEvent {
  if ('event' in inspected) freezeData(inspected.event);
  if ('snapshot' in inspected) frozen(inspected.snapshot as unknown as Commanding);
  return inspected;
}
