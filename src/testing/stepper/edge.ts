import type { Turn } from '../../agent/turn.ts';
import type { Rig } from './rig.ts';
import type { Sighting, StateName } from './trace.ts';

/** What the stand-ins for one process's store and tools know of that process. */
export interface Edge {
  readonly rig: Rig;
  readonly turn: Turn | undefined;
  /** The state of the machine that is at work, which may be that of an unfinished turn being settled. */
  readonly state: StateName | undefined;
  /** Adds to the trace, unless the process has crashed. */
  see(sighting: Sighting): void;
  onCrash(release: () => unknown): void;
  /** Never resolves after a crash. */
  alive(): Promise<void>;
}
