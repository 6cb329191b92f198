import { AsyncResource } from 'node:async_hooks';
import { createActor, toObserver } from 'xstate';
import type { Actor, InspectionEvent, Observer, Subscription } from 'xstate';
import { directActions } from '../../machines/actions.ts';
import { survivesHalt } from '../../machines/commands.ts';
import type { Command } from '../../machines/commands.ts';
import type { TurnInput } from '../../machines/context.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import { turnMachine } from '../../machines/turn.ts';
import type { TurnMachine, TurnSnapshot } from '../../machines/turn.ts';
import { guarded } from '../agent/emitter.ts';
import type { Settings } from '../agent/settings.ts';

const orders = new WeakMap<object, (command: Command) => void>();
// An actor that is not a driver's, such as one that a host makes from a snapshot's machine, orders nothing.
const directMachine = turnMachine.provide({ actions: directActions((actor) => orders.get(actor) ?? (() => {})) });

/** Carries out a turn's commands. */
export interface Performer {
  /** True once a `halt` has been performed. */
  readonly halted: boolean;
  perform(command: Command): void | Promise<void>;
  /** Told of an error that no command expects. */
  fault(error: unknown): void;
}

/** Stands between a driver and its performer when the machine also runs elsewhere, as it does in a Temporal workflow. */
export interface Relay {
  /** Hears of each event before the machine does, and of the start as undefined. */
  hear(event: TurnMachineEvent | undefined): void;
  /** Takes every command but `halt`. None is performed until it is passed to `carryOut`. */
  hold(command: Command): void;
}

/**
 * Runs one turn's machine, and hands its commands to a performer: in order, only after subscribers have seen the
 * snapshot that issued them, and not at all if a stop has overtaken them.
 */
export class Driver {
  readonly #actor: Actor<TurnMachine>;
  readonly #settings: Settings;
  readonly #performer: Performer;
  readonly #relay: Relay | undefined;
  /** A turn works in its sender's async context, whichever turn ran before it and whoever approves its calls. */
  readonly origin = new AsyncResource('turnwright.turn');
  readonly #commands: Command[] = [];
  #halt: Command | undefined;
  #sending = false;
  #performing = false;

  constructor(settings: Settings, input: TurnInput, performer: Performer) {
    this.#settings = settings;
    this.#performer = performer;
    this.#relay = settings.relay?.(performer, input);
    const machine = settings.machine === turnMachine ? directMachine : settings.machine;
    this.#actor = createActor(machine, { input, inspect: settings.inspect });
    const order = (command: Command): void => {
      if (command.type === 'halt') this.#halt ??= command;
      else if (this.#relay) this.#relay.hold(command);
      else this.#commands.push(command);
    };
    this.#actor.on('*', order);
    orders.set(this.#actor, order);
    // Only a machine that a host has altered can throw.
    this.#actor.subscribe({ error: (error) => performer.fault(error) });
  }

  get snapshot(): TurnSnapshot {
    return this.#actor.getSnapshot();
  }

  start(): void {
    this.#step(undefined);
  }

  /** Events that come before `start` wait for it. Those that come after the end are lost. */
  tell(event: TurnMachineEvent): void {
    if (this.snapshot.status === 'active') this.#step(event);
  }

  /** Performs commands that the relay held. */
  carryOut(commands: readonly Command[]): void {
    this.#commands.push(...commands);
    this.#drain();
  }

  subscribe(given: ((snapshot: TurnSnapshot) => unknown) | Observer<TurnSnapshot>): Subscription {
    const observer = toObserver(given);
    const { logger } = this.#settings;
    return this.#actor.subscribe({
      next: guarded(logger, 'a subscriber', (snapshot) => observer.next?.(snapshot)),
      error: guarded(logger, 'a subscriber', (error) => observer.error?.(error)),
      complete: guarded<void>(logger, 'a subscriber', () => observer.complete?.()),
    });
  }

  inspect(inspector: (event: InspectionEvent) => unknown): Subscription {
    return this.#actor.system.inspect(guarded(this.#settings.logger, 'an inspector', inspector));
  }

  #step(event: TurnMachineEvent | undefined): void {
    // A subscriber's event joins the actor's mailbox, and the step that is under way deals with what it leads to.
    const fromSubscriber = this.#sending;
    this.#sending = true;
    this.#relay?.hear(event);
    if (event) this.#actor.send(event);
    else this.#actor.start();
    if (fromSubscriber) return;
    this.#sending = false;

    // A halt waits for nothing, not even for the command whose listener caused it.
    const halt = this.#halt;
    this.#halt = undefined;
    if (halt) this.#perform(halt);
    this.#drain();
  }

  #drain(): void {
    if (this.#performing) return;
    this.#performing = true;
    for (let command; (command = this.#commands.shift());) {
      if (!this.#performer.halted || survivesHalt(command)) this.#perform(command);
    }
    this.#performing = false;
  }

  #perform(command: Command): void {
    try {
      this.origin
        .runInAsyncScope(() => this.#performer.perform(command))
        ?.catch((error: unknown) => this.#performer.fault(error));
    } catch (error) {
      this.#performer.fault(error);
    }
  }
}
