/** All that passes through Temporal. It is ids, names and counters: content goes by the store's mailbox. */
import type { StateValue } from 'xstate';
import type { Command } from '../../machines/commands.ts';
import type { TurnContext, TurnInput } from '../../machines/context.ts';
import type { TurnMachineEvent } from '../../machines/events.ts';
import type { Wake } from '../driver/queue.ts';

export const WORKFLOW = 'turnwrightConversation';
export const REQUESTS_SIGNAL = 'requests';
export const SNAPSHOT_QUERY = 'snapshot';
export const TURNS_QUERY = 'turns';

/** Something that a host wants done. It is offered to workers until one answers it. A send's id is its turn's. */
export type Request =
  | { type: 'send'; id: string }
  | { type: 'steer' | 'stop' | 'decide'; id: string; turn: string }
  | { type: 'wake'; id: string; wake: Wake };

/** A snapshot of the turn machine as JSON. */
export interface RemoteSnapshot {
  status: 'active' | 'done' | 'error' | 'stopped';
  value: StateValue;
  context: TurnContext;
}

/** What a worker tells the workflow, in the order that it happened. */
export type Report =
  | { type: 'started'; turn: string; input: TurnInput }
  | { type: 'event'; turn: string; event: TurnMachineEvent }
  /** The turn's result is in the mailbox. */
  | { type: 'ended'; turn: string }
  | { type: 'answered'; request: string };

/** One stay of a conversation on one worker. */
export interface SessionAddress {
  id: string;
  /** The task queue that only that worker polls. */
  queue: string;
  deadAfterMs: number;
}

export interface Opening {
  conversation: string;
  /** The last session left turns unfinished. */
  resume: boolean;
  /** The turns that an earlier session took, and that have not ended as far as the workflow knows. */
  taken: string[];
  snapshots: Record<string, RemoteSnapshot>;
}

interface Delivery {
  session: string;
  requests: Request[];
}

export interface Orders extends Delivery {
  /** Set in a session's first orders. */
  opening?: Opening;
  commands: { turn: string; commands: Command[] }[];
}

/** Why a session is over: nothing is left to do, only approvals are awaited, or the worker can't go on. */
export type SessionEnd = { type: 'idle'; wake?: Wake } | { type: 'parked' } | { type: 'lost' };

export interface Reply {
  reports: Report[];
  end?: SessionEnd;
}

export interface Activities {
  /** Names the worker that it runs on. */
  locate(this: void): Promise<Omit<SessionAddress, 'id'>>;
  /** Applies the requests, carries out the commands, and returns as soon as there is something to report. */
  perform(this: void, orders: Orders): Promise<Reply>;
  /** Applies requests that came while `perform` was waiting, which is also what reports on them. */
  deliver(this: void, delivery: Delivery): Promise<void>;
}
