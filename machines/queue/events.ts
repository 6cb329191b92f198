import type { StopReason } from '../../src/messages/ending.ts';
import type { FollowUp } from './commands.ts';

/** How things stand for the job at the front of the queue. */
export interface JobFacts {
  /** The origin of its turn. Null for a job that has none, such as storing a stopped turn's message. */
  origin: string | null;
  /** What the host wants if another agent is at work. Null for a turn that the engine starts. */
  ifBusy: 'wait' | 'reject' | 'takeOver' | null;
  /** For a follow-up that is resumed: the counts that it had reached. */
  followUps?: Record<FollowUp, number>;
  /** A job behind it asks to take the conversation over. */
  takeOverWaits: boolean;
  /** How far its messages have got. */
  messages: 'unwritten' | 'journaled' | 'stored';
  /** `released` is after a rest, in which another owner may have come. `busy` is behind one. `lost` is by a failure. */
  ownership: 'held' | 'released' | 'busy' | 'superseded' | 'lost';
  /** The journal holds an earlier owner's turn. */
  unfinished: boolean;
  /** Its turn has been stopped or parked meanwhile. */
  halted: boolean;
}

/** What a conversation's last owner left in the journal. */
export interface RecoveryFacts {
  /** A turn or a message. */
  work: boolean;
  /** `ours` is the one that this agent has been waiting for. */
  wake: { ours: boolean; inSeconds: number } | null;
}

/** Everything the queue chart can be told. Each is a fact: none says what should happen next. */
export type QueueEvent =
  /** Something has joined the queue. */
  | { type: 'queued'; takeOver?: boolean }
  | { type: 'resume' }
  | { type: 'close'; park?: { graceMs: number } }
  /** The host stopped a turn, which may have ended long ago. */
  | { type: 'turn.stopped'; origin: string }
  /** `waiting` says that a turn has joined the queue meanwhile. */
  | ({ type: 'found'; ownership: JobFacts['ownership']; waiting: boolean } & RecoveryFacts)
  /** Our place has come to be first, or has been taken out of the line. */
  | { type: 'line.moved'; removed: boolean }
  | ({ type: 'checked' } & JobFacts)
  /** Nothing waits. `unwritten` says that a stop or a message is known only to this process. */
  | { type: 'emptied'; unwritten: boolean }
  | { type: 'wound.up' }
  | {
      type: 'turn.ended';
      origin: string;
      stopReason: StopReason;
      /** The model had finished, and nothing of its last response was cut. */
      answered: boolean;
      /** A stop came, even if only after the last commit. */
      stopped: boolean;
      /** Words were held that the agent could post by addressing them. */
      unaddressed: boolean;
      /** Another job is waiting, and will show the agent every notice anyway. */
      waiting: boolean;
      wakeInSeconds?: number;
    }
  | { type: 'job.done' }
  | { type: 'yielded'; kind: FollowUp }
  | { type: 'wake.elapsed' }
  | { type: 'rewritten' };

export type QueueEventOf<Type extends QueueEvent['type']> = QueueEvent & { type: Type };
