/**
 * An agent runs one turn at a time. So if a turn waits for a host's function, and that function waits for a turn that
 * is queued behind the first, neither ever ends. Asking for a turn's result is taken as waiting for it.
 */
import { asyncVariable } from '../platform/async-context.ts';

export interface Awaitable {
  /** The conversation in which it waits its turn. Undefined once it has ended. */
  readonly queue: { store: object; conversation: string } | undefined;
}

interface HostWork {
  turn: Awaitable;
  /** Whether that turn still waits for it. */
  isOpen(): boolean;
}

const running = asyncVariable<HostWork | undefined>();

/** Who has asked for the result of which turn. Whatever holds up a conversation's running turn holds up all its others. */
let waits: { work: HostWork; turn: Awaitable }[] = [];

function shareQueue({ queue: one }: Awaitable, { queue: other }: Awaitable): boolean {
  return one !== undefined && one.store === other?.store && one.conversation === other.conversation;
}

/** Calls a host's function for which a turn will wait. */
export function waitingFor<Value>(work: HostWork, call: () => Value): Value {
  return running.run(work, call);
}

/** A turn's own listeners aren't the tool that sent it, though they run in that tool's async context. */
export function apartFromSender<Value>(call: () => Value): Value {
  return running.getStore() ? running.run(undefined, call) : call();
}

/** Throws if the code that is running could never see this turn end. */
export function noteWaitFor(turn: Awaitable): void {
  const work = running.getStore();
  if (!work || !turn.queue || work.turn === turn) return;
  if (holdsUp(work, turn, new Set())) {
    throw new Error(
      "A tool can't wait for a turn of its own agent, or other work in its conversation, since that starts only after the tool's turn has ended. " +
        "A message that was sent stays queued. Use agent.run() for an answer now, or turn.on('end', …) to hear of it later.",
    );
  }
  waits = [...waits.filter((wait) => wait.turn.queue && wait.work.isOpen()), { work, turn }];
}

function holdsUp(work: HostWork, turn: Awaitable, seen: Set<HostWork>): boolean {
  if (seen.has(work) || !work.isOpen()) return false;
  seen.add(work);
  return (
    shareQueue(work.turn, turn) ||
    waits.some((wait) => shareQueue(wait.turn, work.turn) && holdsUp(wait.work, turn, seen))
  );
}
