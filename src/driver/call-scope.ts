import type { CommandOf } from '../../machines/commands.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import type { Settings } from '../agent/settings.ts';
import type { Work } from '../agent/turn.ts';
import type { Stopwatch } from '../clock.ts';
import type { Conversation } from '../conversation/conversation.ts';
import type { CallFact } from '../conversation/journal.ts';
import type { Meter } from '../messages/meter.ts';
import type { Toolbox } from '../tools/toolbox.ts';
import type { Cancellation, Task } from './cancellation.ts';
import type { Awaitable } from './deadlock.ts';

/** What a sub-agent's turn needs of the call that it answers. */
export interface Caller {
  /** An agent above it has reached its limit of tokens. */
  readonly outOfTokens: boolean;
  /** Resolves to whether each agent above it still owns its conversation. */
  holds(): Promise<boolean>;
  /** One of the turn's calls has been decided or settled. */
  movedOn(callId: string): void;
}

/** What calls need of the turn that they are in, or of the host that makes one outside any turn. */
export interface CallScope extends Awaitable {
  readonly id: string;
  /** The host's own JSON. */
  readonly data: unknown;
  readonly settings: Settings;
  readonly conversation?: Conversation;
  /** Set for a sub-agent's turn. */
  readonly caller?: Caller;
  /** The tools that the latest request offered. */
  readonly toolbox: Toolbox;
  readonly events: { emit(event: TurnEvent): void };
  /** Cancels all that belongs to the latest request: the request itself, its calls, and any wait after it. */
  readonly attempt: Cancellation;
  readonly haltedBecause?: CommandOf<'halt'>['because'];
  readonly stopwatch: Stopwatch;
  /** Every request's tokens, a sub-agent's included. */
  readonly meter: Meter;
  readonly savedResult: Settings['savedResult'];
  /** Resolves to whether the fact is journaled. */
  note(fact: CallFact): Promise<boolean>;
  /** Keeps the turn from ending before this has. */
  outlast(work: Promise<unknown>): void;
  /** Tells the host that a call waits for its decision. */
  ask(approval: PendingApproval): void;
  /** Starts a request or a call, inside whatever the host has wrapped around such work. */
  begin(work: Work, task: Task): void;
  send(event: TurnMachineEvent): void;
}
