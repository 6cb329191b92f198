import { z } from 'zod';
import type { Agent } from '../agent/agent.ts';
import { objectWith, parseOptions } from '../options.ts';
import { traceTurn } from './tracer.ts';

const agent = objectWith<Agent>('an agent', 'on', 'send');

/** One agent or several. */
export type Agents = Agent | readonly Agent[];

export function parseAgents(owner: string, given: Agents): Agent[] {
  return parseOptions(owner, z.object({ agents: z.array(agent) }), { agents: [given].flat() }).agents;
}

/** Gives a sink the trace of every turn that its agents start, a line at a time. It keeps no agent alive. */
export class Watcher {
  readonly #owner: string;
  readonly #watched = new WeakSet<Agent>();
  #sink: ((line: string) => void) | undefined;

  constructor(owner: string, sink: (line: string) => void) {
    this.#owner = owner;
    this.#sink = sink;
  }

  watch(agents: Agents): void {
    for (const each of parseAgents(this.#owner, agents)) {
      if (this.#watched.has(each)) continue;
      this.#watched.add(each);
      const off: () => void = each.on('turn', (turn) =>
        this.#sink ? traceTurn(each.name, turn, (line) => this.#sink?.(line)) : off(),
      );
    }
  }

  stop(): void {
    this.#sink = undefined;
  }
}
