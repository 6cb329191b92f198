import { z } from 'zod';
import { partsOf, queuedIn } from '../agent/agent.ts';
import type { Agent } from '../agent/agent.ts';
import { objectWith, parseOptions } from '../options.ts';
import { shown } from './parts.ts';
import { RequestLog } from './request-log.ts';
import { newKey, traceTurn } from './tracer.ts';
import type { Sink } from './tracer.ts';

const agent = objectWith<Agent>('an agent', 'on', 'send');

/** One agent or several. */
export type Agents = Agent | readonly Agent[];

export function parseAgents(owner: string, given: Agents): Agent[] {
  return parseOptions(owner, z.object({ agents: z.array(agent) }), { agents: [given].flat() }).agents;
}

/** Gives a sink the trace of every turn that its agents start, a record at a time. It keeps no idle agent alive. */
export class Watcher {
  readonly #owner: string;
  readonly #sink: Sink;
  readonly #watched = new WeakSet<Agent>();
  readonly #recording = newKey();
  #stopped = false;

  constructor(owner: string, sink: Sink) {
    this.#owner = owner;
    this.#sink = { ...sink, write: (record) => this.#stopped || sink.write(record) };
  }

  watch(agents: Agents): void {
    for (const each of parseAgents(this.#owner, agents)) if (!this.#watched.has(each)) this.#listenTo(each);
  }

  stop(): void {
    this.#stopped = true;
  }

  #listenTo(agent: Agent): void {
    this.#watched.add(agent);
    const sink = this.#sink;
    const requests = new RequestLog(sink);
    const about = { agent: agent.name, conversation: partsOf(agent)?.settings.conversation, recording: this.#recording };
    const offTurn: () => void = agent.on('turn', (turn) => {
      if (this.#stopped) return offTurn();
      const queued = queuedIn(agent).find(({ id }) => id === turn.id);
      traceTurn(turn, { ...about, input: queued && shown(queued.message.content) }, sink, requests);
    });
    const { activity } = sink;
    if (!activity) return;
    const offQueue: () => void = agent.on('queue', (snapshot) =>
      this.#stopped ? offQueue() : activity.queueMoved(agent, snapshot),
    );
  }
}
