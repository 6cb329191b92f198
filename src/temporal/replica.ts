import type { Command } from '../../machines/commands.ts';
import type { CallFacts, TurnInput } from '../../machines/context.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import { guards } from '../../machines/guards.ts';
import type { Relay } from '../driver/driver.ts';
import type { TurnRun } from '../driver/turn.ts';
import type { Report } from './protocol.ts';

/**
 * A turn on its worker. The turn's own actor hears each event first, so that a stop takes effect at once and
 * subscribers see real snapshots. But the turn does nothing until the workflow's machine has issued the same command.
 */
export class Replica implements Relay<TurnMachineEvent, Command> {
  /** The name of its machine in the workflow. */
  readonly id: string;
  readonly run: TurnRun;
  readonly windingUp: boolean;
  /** The ids of the calls whose tools are running. */
  readonly running = new Set<string>();
  readonly #input: TurnInput;
  #report: ((report: Report) => void) | undefined;
  /** Events that came before the start. Undefined after it. */
  #early: TurnMachineEvent[] | undefined = [];
  readonly #held: Command[] = [];

  constructor(run: TurnRun, input: TurnInput, report: (report: Report) => void) {
    this.windingUp = input.recovery?.windingUp === true;
    this.id = this.windingUp ? `${run.id}:winding-up` : run.id;
    this.run = run;
    this.#input = input;
    this.#report = report;
    run.events.on('tool:started', ({ callId }: { callId: string }) => this.running.add(callId));
  }

  get onlyAwaitsApproval(): boolean {
    const { snapshot } = this.run.driver;
    const { context } = snapshot;
    // A recovered call that is still at the gate may have been decided.
    const judging = context.round.calls.some(({ status }) => status === 'judging');
    const waiting = this.#held.length === 0 && !judging && snapshot.matches('waiting_for_tools');
    return waiting && guards.onlyAwaitsApproval({ context, event: { type: 'close' } });
  }

  hear(event: TurnMachineEvent | undefined): void {
    if (!event) {
      this.#report?.({ type: 'started', turn: this.id, input: this.#input });
      for (const early of this.#early ?? []) this.#pass(early);
      this.#early = undefined;
    } else if (this.#early) this.#early.push(event);
    else {
      if (event.type === 'call.settled') this.running.delete(event.id);
      this.#pass(event);
    }
  }

  hold(command: Command): void {
    this.#held.push(command);
    if (!this.#report) queueMicrotask(() => this.release());
  }

  carryOut(commands: Command[]): void {
    if (JSON.stringify(commands) !== JSON.stringify(this.#held.splice(0, commands.length)))
      throw new Error("the workflow's machine and this worker's disagree; are two versions polling one task queue?");
    this.run.driver.carryOut(commands);
  }

  /** The session is over, so the turn winds down by itself and the workflow hears no more of it. */
  release(): void {
    this.#report = undefined;
    this.run.driver.carryOut(this.#held.splice(0));
  }

  /** A name that no tool has is the model's or a script's own text, so it stays out of Temporal. */
  #pass(event: TurnMachineEvent): void {
    const { byName } = this.run.settings.toolbox;
    const known = (call: CallFacts): CallFacts => (byName.has(call.name) ? call : { ...call, name: '' });
    if (event.type === 'response.ended') event = { ...event, calls: event.calls.map(known) };
    else if (event.type === 'call.made') event = { ...event, call: known(event.call) };
    this.#report?.({ type: 'event', turn: this.id, event });
  }
}
