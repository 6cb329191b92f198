import type { TurnMachineEvent } from '../../machines/events.ts';
import type { Stopwatch } from '../clock.ts';
import type { Usage } from '../messages/draft.ts';
import type { CompiledSchema } from '../tools/schema.ts';
import type { Conversation } from '../conversation/conversation.ts';
import type { Emitter } from '../agent/emitter.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { InputFact } from '../conversation/journal.ts';
import type { Settings } from '../agent/settings.ts';
import type { Work } from '../agent/turn.ts';

/** What the parts of one turn's driver share. */
export interface TurnScope {
  readonly turnId: string;
  readonly settings: Settings;
  readonly conversation: Conversation;
  readonly events: Emitter<TurnEvent>;
  /** The schema of the answer that the host asked for. */
  readonly output: CompiledSchema | undefined;
  readonly stopwatch: Stopwatch;
  readonly savedResult: Settings['savedResult'];
  /** The turn belongs to a process that is gone, and is only being settled. */
  readonly settleOnly: boolean;
  /** The machine has ordered a halt. Whatever awaited something checks this before it begins anything. */
  halted: boolean;
  /** Whether the host has subscribed to snapshots. */
  watched: boolean;
  /** Every attempt's tokens so far. */
  usage: Usage;
  /** Begins a request or a call, inside whatever the host has wrapped around such work. */
  around<Result>(work: Work, begin: () => Result): Result;
  tell(event: TurnMachineEvent): void;
}

/** A turn's place in its agent's queue. */
export interface Seat {
  /** Makes the conversation ours and settles what was left in it. Resolves to the input that is to be stored. */
  open(): Promise<InputFact[]>;
  /** The turn's steers, for a write: those that still wait for a round, or those that a stop silenced. */
  takeSteers(mode: 'steer' | 'silent'): InputFact[];
  stored(steers: readonly InputFact[]): void;
  stopped(): void;
  /** Called just before the result resolves. */
  leave(): void;
}
