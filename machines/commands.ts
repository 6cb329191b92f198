import type { CutOffCause } from '../src/messages/texts/refusals.ts';
import type { Ending, TurnContext } from './context.ts';

/** Everything the machine can ask of a driver. The comment on each names the event that answers it. */
export type Command =
  /** Settle an unfinished turn and store the input: `prepared`. */
  | { type: 'prepare' }
  /** `response.ended` or `request.failed`. */
  | { type: 'request'; attempt: number; model: number }
  /** Report the journal's response as if it had just arrived: `response.ended`. */
  | { type: 'replay'; attempt: number }
  /** Journal the response, which is being kept. */
  | { type: 'keep' }
  /** Forget the attempt that is being retried. */
  | { type: 'discard' }
  /** Decide what becomes of the round's words. */
  | { type: 'route' }
  /** Put a call through the gate, marker and all if `marked`: `call.passed`, `call.asked` or `call.settled`. */
  | { type: 'judge'; id: string; marked: boolean }
  /** `call.settled`. */
  | { type: 'run'; id: string }
  /** Give a call its result without running it: `call.settled`. */
  | { type: 'settle'; id: string; as: 'journaled' | 'unknown' | 'abandoned' | 'denied' }
  /** Refuse every call of the round. */
  | { type: 'refuseAll'; cause: CutOffCause }
  /** Make the results ready for storing: `round.built`. */
  | { type: 'build'; cutOff: CutOffCause | null }
  /** Store the round, and after it what was wrong with its answer and the waiting steers, if so ordered: `round.committed`. */
  | { type: 'commit'; rounds: number; ending: Ending | null; withCorrection: boolean; withSteers: boolean }
  /** `session.ready`. */
  | { type: 'resume' }
  /** Have the result guard withhold the staged results. */
  | { type: 'withhold' }
  /** Close the session and compile the context afresh: `session.ready` or `request.failed`. */
  | { type: 'restart'; attempt: number; model: number; compact: TurnContext['compact'] }
  /** `backoff.elapsed`. */
  | { type: 'wait'; failures: number; retryAfterMs: number | undefined }
  /** Close the connection, abort every signal, and begin nothing more. */
  | { type: 'halt'; because: 'stopped' | 'parked' | 'lost' }
  /** Write the notice that accounts for the open round: `round.dropped`. */
  | { type: 'drop'; because: 'stopped' | 'refusal' | 'error' }
  | { type: 'finish' }
  /** Trace an event that changed nothing. */
  | { type: 'ignore'; event: string };

const SURVIVORS = new Set<Command['type']>(['prepare', 'discard', 'commit', 'drop', 'finish', 'ignore']);

/** A `halt` overtakes every other command that has not been carried out yet. These begin no request, call or post. */
export function survivesHalt(command: Command): boolean {
  return SURVIVORS.has(command.type);
}
