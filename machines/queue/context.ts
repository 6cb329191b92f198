import type { FollowUp, QueueCommand } from './commands.ts';

/** The host's settings that the queue's guards read. */
export interface QueuePolicy {
  /** How many turns in a row may follow one whose words were held for want of an address. */
  routingRetries: number;
  /** The same, for one that simply finished. */
  autoContinue: number;
  wakes: boolean;
}

/** Small JSON. The driver holds the waiting messages, of which there can be any number. */
export interface QueueContext {
  policy: QueuePolicy;
  /** The id of the latest turn that is not a follow-up. A stop of it reaches all that follows from it. */
  origin: string | null;
  /** How many follow-ups of each kind have come since. */
  followUps: Record<FollowUp, number>;
  /** The wake-up that the agent has asked for. */
  wake: 'set' | 'due' | null;
  /** Tries in a row at writing what an outage left unwritten. */
  rewrites: number;
  /** What becomes of the agent's turns, once it is closing. */
  closing: 'stop' | 'park' | null;
  /** What the latest event has the driver do. */
  commands: readonly QueueCommand[];
}

export const NO_FOLLOW_UPS = { routing: 0, continue: 0 };

const DEFAULT_POLICY: QueuePolicy = { routingRetries: 0, autoContinue: 0, wakes: true };

export function initialQueueContext(policy: Partial<QueuePolicy> = {}): QueueContext {
  return {
    policy: { ...DEFAULT_POLICY, ...policy },
    origin: null,
    followUps: NO_FOLLOW_UPS,
    wake: null,
    rewrites: 0,
    closing: null,
    commands: [],
  };
}
