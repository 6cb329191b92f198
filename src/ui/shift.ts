import type { Agent } from '../agent/agent.ts';
import type { Turn } from '../agent/turn.ts';
import type { RemoteConversation } from '../remote/index.ts';

/** An agent of this process, or a `remoteAgent`. */
export type ChatAgent = Agent | RemoteConversation;

export function isRemote(agent: ChatAgent): agent is RemoteConversation {
  return 'turns' in agent;
}

/** What a handler's requests share. */
export interface Server {
  /** Those with a request, a turn or a wake-up under way, which a deploy must park. */
  readonly shifts: Set<Shift>;
  readonly closed: boolean;
  report(this: void, error: unknown): void;
}

/** One request's agent, for as long as it has work. That outlasts the request, since a lost connection stops nothing. */
export class Shift {
  readonly agent: ChatAgent;
  readonly server: Server;
  /** Aborts once a deploy has parked the agent. */
  readonly over = new AbortController();
  readonly #turns = new Set<Turn>();
  #serving = true;
  #sleeps = false;
  /** Whether the turn has only the host's decisions open, and closing would lose nothing. */
  #canPark = (): boolean => false;

  constructor(server: Server, agent: ChatAgent) {
    this.agent = agent;
    this.server = server;
    server.shifts.add(this);
    if (isRemote(agent)) return;
    agent.on('turn', (turn) => this.#tend(turn));
    // The timer of a wake-up would keep the process alive after a deploy.
    agent.on('queue', ({ context }) => {
      if (this.#sleeps === (context.wake !== null)) return;
      this.#sleeps = !this.#sleeps;
      this.#rest();
    });
  }

  /** Goes on here with a turn that nobody is running, and says whether there was one. Workers see to their own. */
  async resume(): Promise<boolean> {
    return !isRemote(this.agent) && (await this.agent.resume()) !== undefined;
  }

  /** Reports the error of a turn that was sent to workers. This agent's own turns are all tended. */
  hear({ result }: Pick<Turn, 'result'>): void {
    if (isRemote(this.agent)) void result.then(({ error }) => error && this.server.report(error));
  }

  /** The request has no more use for the agent. */
  release(): void {
    this.#serving = false;
    if (isRemote(this.agent)) void this.agent.close();
    this.#rest();
  }

  async park(graceMs?: number): Promise<void> {
    const { agent } = this;
    await (isRemote(agent) ? agent.close() : agent.close({ park: true, graceMs })).catch(this.server.report);
    this.over.abort();
  }

  #tend(turn: Turn): void {
    this.#turns.add(turn);
    this.server.shifts.add(this);
    if (this.server.closed) void this.park();
    // Without a listener the engine warns that nobody will decide.
    turn.on('approval', () => {});
    turn.on('waiting', ({ approvals, canPark }) => {
      this.#canPark = () => canPark && turn.approvals().length === approvals.length;
      this.#rest();
    });
    turn.on('tool:started', () => (this.#canPark = () => false));
    turn.on('request', () => (this.#canPark = () => false));
    void turn.result.then(({ error }) => {
      if (error) this.server.report(error);
      this.#turns.delete(turn);
      this.#rest();
    });
  }

  /** A decision may take days, and any instance can go on from the store. */
  #rest(): void {
    if (this.#serving) return;
    if (this.#turns.size > 0 || this.#sleeps) this.server.shifts.add(this);
    else this.server.shifts.delete(this);
    if (this.#turns.size > 0 && this.#canPark()) void this.park();
  }
}
