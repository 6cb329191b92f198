import type { Ending, Spent } from '../src/messages/ending.ts';
import type { CutOffCause } from '../src/messages/texts/refusals.ts';
import type { Remedy } from '../src/messages/remedies.ts';
import type { RepairCause } from './repair.ts';

/** The result that a call gets in place of running, or of finishing. */
export type Substitute =
  /** The one that it had in a process that is gone. */
  | 'journaled'
  /** It started in such a process. */
  | 'unknown'
  /** Its turn is being wound up. */
  | 'abandoned'
  | 'denied'
  /** The call that made it has failed. */
  | 'interrupted'
  /** It would make words private that are already on their way out. */
  | 'too_late';

/** Everything the machine can ask of a driver. The comment on each names the event that answers it. */
export type Command =
  /** Wait for the conversation, and store the input: `prepared`. */
  | { type: 'prepare' }
  /** `response.ended` or `request.failed`. */
  | { type: 'request'; attempt: number; model: number }
  /** Report the journal's response as if it had just arrived: `response.ended`. */
  | { type: 'replay'; attempt: number; toRun: boolean }
  /** Journal the response, which is being kept, and with it any remedies that were on trial. */
  | { type: 'keep'; cured: RepairCause | undefined }
  /** Forget the attempt that is being retried. */
  | { type: 'discard' }
  /** Give the round's words their dispositions. */
  | { type: 'route'; suppress: boolean }
  /** Put a call through the gate, marker and all if `marked`: `call.passed`, `call.asked` or `call.settled`. */
  | { type: 'judge'; id: string; marked: boolean; ifRefused?: Substitute }
  /** `call.settled`. */
  | { type: 'run'; id: string }
  /** `call.settled`. */
  | { type: 'settle'; id: string; as: Substitute }
  /** Tell the host that a call waits for its decision: `call.approved` or `call.denied`. */
  | { type: 'ask'; id: string }
  /** Tell the host that nothing goes on until it has decided. */
  | { type: 'announceWait' }
  /** `grace.elapsed`. */
  | { type: 'giveGrace'; ms: number }
  /** Refuse every call of the round. */
  | { type: 'refuseAll'; cause: CutOffCause }
  /** Make the results ready for storing: `round.built`. */
  | { type: 'build'; cutOff: CutOffCause | null }
  /** Store the round, then the notice of its mistake and the waiting steers, if so told: `round.committed`. */
  | {
      type: 'commit';
      spent: Spent;
      ending: Ending | null;
      correction: 'call' | 'answer' | null;
      withSteers: boolean;
    }
  /** `session.ready`. */
  | { type: 'resume' }
  /** Forget the remedies that were on trial. */
  | { type: 'undoRepair' }
  /** Close the session and compile the context afresh, with a remedy on trial: `session.ready` or `request.failed`. */
  | {
      type: 'restart';
      attempt: number;
      model: number;
      /** `summaries` is how many tries a summary may take. */
      repair?: { remedy: Remedy; onTop: boolean; summaries: number };
    }
  /** Find what the provider objects to: `diagnosed`. */
  | { type: 'diagnose'; model: number; onTop: boolean; blameTools: boolean }
  /** Show later requests a notice in place of the message that the provider won't take. */
  | { type: 'withholdMessage'; because: 'rejected' | 'refused'; evenIfRead: boolean }
  /** `backoff.elapsed`. */
  | { type: 'wait'; failures: number; retryAfterMs: number | undefined }
  /** Close the connection, abort every signal, and begin nothing more. */
  | { type: 'halt'; because: 'stopped' | 'parked' | 'lost' }
  /** Give up the open round, with this notice to account for it: `round.dropped`. */
  | { type: 'drop'; notice: 'interrupted' | 'refused' | 'failed' | null }
  /** Make the last posts and the last write, or else leave both to whoever resumes the turn: `finalized`. */
  | { type: 'finalize'; park: boolean; withReceipt: boolean }
  /** Give the host its result. */
  | { type: 'finish' }
  /** Trace an event that changed nothing. */
  | { type: 'ignore'; event: string };

export type CommandOf<Type extends Command['type']> = Command & { type: Type };

const SURVIVORS = new Set<Command['type']>([
  'prepare',
  'discard',
  'withholdMessage',
  'commit',
  'drop',
  'finalize',
  'finish',
  'ignore',
]);

/** A `halt` cancels every other command, begun or not. These begin no request, call or post. */
export function survivesHalt(command: Command): boolean {
  return SURVIVORS.has(command.type);
}
