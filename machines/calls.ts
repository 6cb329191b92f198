/** The rules for the calls of one round: what each needs first, and which may start. */
import type { Command } from './commands.ts';
import type { CallFacts, CallState } from './context.ts';

export function isOpen({ status }: CallState): boolean {
  return status === 'judging' || status === 'awaiting_approval' || status === 'queued' || status === 'running';
}

export function isRefusablyMarked({ marker }: CallFacts): boolean {
  return marker !== undefined && marker !== 'null';
}

/** A call from the journal runs again only if it never started or is idempotent, and never when winding up. */
export function firstStep(call: CallFacts, marked: boolean, windingUp: boolean): Command {
  const { id, journaled } = call;
  if (journaled === 'settled') return { type: 'settle', id, as: 'journaled' };
  if (journaled === 'started') {
    // Whatever the gate says now, a call that started in a dead process can't be told that nothing was done.
    const mayRepeat = call.idempotent && !windingUp;
    return mayRepeat ? { type: 'judge', id, marked, ifRefused: 'unknown' } : { type: 'settle', id, as: 'unknown' };
  }
  if (windingUp && !marked) return { type: 'settle', id, as: journaled === 'denied' ? 'denied' : 'abandoned' };
  return { type: 'judge', id, marked };
}

/** The open calls that are at work, as opposed to waiting for the host, for their turn or for calls of their own. */
export function working(calls: readonly CallState[]): CallState[] {
  return calls.filter(
    ({ id, status, waiting }) =>
      status === 'judging' || (status === 'running' && !waiting && !calls.some(({ parent }) => parent === id)),
  );
}

export function awaitsHost({ status, waiting }: CallState): boolean {
  return status === 'awaiting_approval' || (status === 'running' && !!waiting);
}

/** A recovered call that was waiting for the host, and is only on its way back to doing so. */
export function isBackToWait({ status, journaled, relaying, waiting }: CallState): boolean {
  if (relaying) return waiting === undefined;
  return status === 'judging' && (journaled === 'asked' || journaled === 'denied');
}

/** Whether a process that resumed the round would lose nothing: no call that has begun would be left unknown. */
export function canBeLeft(calls: readonly CallState[]): boolean {
  return calls.every(({ status, idempotent, waiting }) => status !== 'running' || (idempotent && waiting !== 'held'));
}

/** The queued calls that may start now. */
export function startable(calls: readonly CallState[], concurrency: number): CallState[] {
  // The calls that tools make come after the model's own.
  if (calls.at(-1)?.parent === undefined) return nextInLine(calls, calls, concurrency);
  const own = calls.filter(({ parent }) => parent === undefined);
  // A call that is waiting for its own calls gives up its place to them, or they could never start.
  const nested = calls.filter(({ parent }) => parent !== undefined);
  const callers = new Set(nested.map(({ parent }) => parent));
  const working = calls.filter(({ id }) => !callers.has(id));
  const first = nextInLine(nested, working, concurrency);
  const aloneIsDue = nested.some(({ alone, status }) => alone && (status === 'queued' || status === 'running'));
  return aloneIsDue ? first : [...first, ...nextInLine(own, own, concurrency, [...first, ...nested.filter(isRunning)])];
}

/**
 * Calls start in written order. Only one that awaits approval or its lane may be overtaken.
 * `elsewhere` are running calls that hold their lanes and take up none of this line's room.
 */
function nextInLine(
  line: readonly CallState[],
  rivals: readonly CallState[],
  concurrency: number,
  elsewhere: readonly CallState[] = [],
): CallState[] {
  const running = rivals.filter(isRunning);
  if (running.length >= concurrency) return [];
  const inLanes = line.filter((call) => call.lane !== undefined && isOpen(call));
  const starting: CallState[] = [];
  for (const call of line) {
    if (call.status === 'judging') break;
    if (call.status !== 'queued') continue;
    if (call.lane !== undefined && waitsForLane(call, inLanes, [...running, ...elsewhere])) continue;
    if (running.length >= (call.alone ? 1 : concurrency) || running.some(({ alone }) => alone)) break;
    running.push(call);
    starting.push(call);
  }
  return starting;
}

/** Order holds only among one caller's calls: waiting behind another's could mean waiting for one's own caller. */
function waitsForLane(call: CallState, open: readonly CallState[], running: readonly CallState[]): boolean {
  const clashes = (other: CallState): boolean => other.lane === call.lane && !(other.sharesLane && call.sharesLane);
  const first = open.find((other) => other === call || (other.parent === call.parent && clashes(other)));
  return first !== call || running.some(clashes);
}

function isRunning({ status }: CallState): boolean {
  return status === 'running';
}
