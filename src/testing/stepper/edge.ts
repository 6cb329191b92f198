import type { Agent } from '../../agent/agent.ts';
import type { Turn } from '../../agent/turn.ts';
import type { SteppedAgent } from './process.ts';
import type { Rig } from './rig.ts';
import type { Sighting, StateName } from './trace.ts';

/** What the stand-ins for one process's store and tools know of that process. */
export interface Edge {
  readonly rig: Rig;
  /** For a sub-agent: its conversation. */
  readonly child: string | undefined;
  readonly turn: Turn | undefined;
  /** The state of the machine that is at work, which may be that of an unfinished turn being settled. */
  readonly state: StateName | undefined;
  /** Adds to the trace, unless the process has crashed. */
  see(sighting: Sighting): void;
  /** A sub-agent with these options, as much in the stepper's hands as its parent. */
  spawn(options: SteppedAgent, conversation: string): Agent;
  onCrash(release: () => unknown): void;
  /** Never resolves after a crash. */
  alive(): Promise<void>;
}
