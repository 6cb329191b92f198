import { z } from 'zod';
import { queuedIn, queueOf } from '../agent/agent.ts';
import type { Agent } from '../agent/agent.ts';
import type { Turn } from '../agent/turn.ts';
import { objectWith, parseOptions } from '../options.ts';
import { RequestLog } from './request-log.ts';
import { newKey, Tracer } from './tracer.ts';
import type { Origin, Sink } from './tracer.ts';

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
  readonly #keys = new WeakMap<Turn, string>();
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
    const origin = this.#originOf(agent.name, agent);
    const offTurn: () => void = agent.on('turn', (turn) => (this.#stopped ? offTurn() : this.#trace(turn, origin)));
    const { activity } = this.#sink;
    if (!activity) return;
    const offQueue: () => void = agent.on('queue', (snapshot) =>
      this.#stopped ? offQueue() : activity.queueMoved(agent, snapshot),
    );
  }

  /** A sub-agent that isn't watched itself is known only by the name of its tool. */
  #originOf(name: string, agent?: Agent): Origin {
    const conversation = agent && queueOf(agent)?.settings.conversation;
    return {
      about: { agent: name, conversation, recording: this.#recording },
      sink: this.#sink,
      requests: new RequestLog(this.#sink),
      queued: (turn) => agent && queuedIn(agent).find(({ id }) => id === turn.id)?.message,
      adopt: (turn, tool) => this.#keys.get(turn) ?? this.#trace(turn, this.#originOf(tool)),
    };
  }

  #trace(turn: Turn, origin: Origin): string {
    const tracer = new Tracer(turn, origin);
    this.#keys.set(turn, tracer.key);
    tracer.start();
    return tracer.key;
  }
}
