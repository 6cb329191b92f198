/** What the viewer tells its page. */
import type { TraceRecord } from './trace.ts';

/** What a page asks for first. */
export interface About {
  /** The name of the trace file. Absent when the viewer watches agents. */
  file?: string;
  /** The first line of a trace that the page saves. */
  header: string;
}

/** What a page gets each time that it asks. */
export interface Batch {
  /** Records are numbered from 0 in the order that they came. This is the number to ask for next. */
  next: number;
  /** Whether more are waiting. */
  more: boolean;
  /** A request that has `seen` this is held until something changes. */
  revision: number;
  /** How many times turns have been let go. A page that knows of fewer is told which are still `held`. */
  sweeps: number;
  held?: string[];
  /** Whether any were let go to make room. */
  trimmed: boolean;
  /** The viewer's clock, which the page's may not agree with. */
  at: number;
  problem?: string;
  /** Absent when the viewer shows a file. */
  now?: Now;
  records: TraceRecord[];
}

/** A block of a response that is still arriving. */
export interface Arriving {
  kind: 'text' | 'thinking' | 'tool:input';
  call?: string;
  name?: string;
  text: string;
}

export interface Queue {
  agent: string;
  /** Of the queue chart. */
  state: string;
  /** The first few of `count`. */
  waiting: { steer: boolean; text: string }[];
  count: number;
}

export interface Now {
  /** By turn. */
  arriving: Record<string, Arriving[]>;
  /** Of the agents that are not idle. */
  queues: Queue[];
}
