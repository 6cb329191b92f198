/**
 * An agent runs one turn at a time. So if a turn waits for a host's function, and that function waits for a turn that
 * is queued behind the first, neither ever ends. Asking for a turn's result is taken as waiting for it.
 */
import { AsyncLocalStorage } from 'node:async_hooks';

export interface Awaitable {
  /** The conversation in which it waits its turn. Undefined once it has ended. */
  readonly queue: { store: object; conversation: string } | undefined;
  /** The host's functions that have asked for its result. */
  awaitedBy?: Set<HostWork>;
}

interface HostWork {
  turn: Awaitable;
  /** Whether that turn still waits for it. */
  isOpen(): boolean;
}

const running = new AsyncLocalStorage<HostWork>();

/** Calls a host's function for which a turn will wait. */
export function waitingFor<Value>(work: HostWork, call: () => Value): Value {
  return running.run(work, call);
}

/** Throws if the code that is running could never see this turn end. */
export function noteWaitFor(turn: Awaitable): void {
  const work = running.getStore();
  if (!work || !turn.queue || work.turn === turn) return;
  if (holdsUp(work, turn, new Set())) {
    throw new Error(
      "A tool can't wait for later work in its own agent's conversation, since that starts only after the tool's turn has ended. " +
        "A message that was sent stays queued. Use agent.run() for an answer now, or turn.on('end', …) to hear of it later.",
    );
  }
  (turn.awaitedBy ??= new Set()).add(work);
}

function holdsUp(work: HostWork, turn: Awaitable, seen: Set<HostWork>): boolean {
  if (seen.has(work) || !work.isOpen()) return false;
  seen.add(work);
  const [ours, theirs] = [work.turn.queue, turn.queue];
  const sameQueue = ours?.store === theirs?.store && ours?.conversation === theirs?.conversation;
  return sameQueue || [...(work.turn.awaitedBy ?? [])].some((outer) => holdsUp(outer, turn, seen));
}
