import type { ResponseStop } from '../src/messages/draft.ts';
import type { MarkerKind } from '../src/messages/markers.ts';
import type { CutOffCause } from '../src/messages/texts/refusals.ts';
import type { Role } from '../src/speech/route.ts';

/** Why a turn ended. */
export type StopReason =
  | 'end_turn'
  | 'tool_ended'
  | 'max_tokens'
  | 'context_window'
  | 'refusal'
  | 'unknown'
  | 'limit'
  | 'stopped'
  | 'parked'
  | 'superseded'
  | 'error';

/** A key of `limits` that ends a turn, or `pauses` for a provider that paused too many times in a row. */
export type LimitName = 'rounds' | 'tokens' | 'timeMs' | 'repeats' | 'answers' | 'pauses';

/** Why the turn ends, once that is decided. */
export interface Ending {
  reason: StopReason;
  /** Which limit, when the reason is `limit`. */
  limit?: LimitName;
}

/** The host's settings that guards read. A limit that is absent is off. */
export interface TurnPolicy {
  limits: Partial<Record<LimitName, number>>;
  /** How many calls may run at once. */
  concurrency: number;
  /** Further attempts on one model after a transient failure. */
  retries: number;
  /** A provider that asks for a longer wait than this is not retried. */
  longestWaitMs: number;
  fallbacks: number;
  /** Whether a strategy can shorten the context, and the size in tokens past which it should. */
  compacts: boolean;
  contextBudget?: number;
  wordsWaitFor: readonly Role[];
}

/** What the machine knows of a call. Its arguments and result stay with the driver. */
export interface CallFacts {
  id: string;
  name: string;
  role?: Role;
  marker?: MarkerKind;
  alone?: boolean;
  lane?: string;
  sharesLane?: boolean;
  idempotent?: boolean;
  /** The call that made it, when the model didn't. */
  parent?: string;
  /** How far it had got, by the journal of a process that is gone. */
  journaled?: 'asked' | 'started' | 'settled';
}

/** `failed` started and gave an error, `refused` never started, and `unknown` started in a process that died. */
export type SettledStatus = 'finished' | 'failed' | 'refused' | 'unknown';

/** One call of the open round, and how far it has got. */
export interface CallState extends CallFacts {
  status: 'judging' | 'awaiting_approval' | 'queued' | 'running' | SettledStatus;
}

/** What a turn that was left unfinished had done. */
export interface Recovery {
  rounds: number;
  tokens: number;
  /** Set if its last round was committed. */
  ending?: Ending;
  /** Its journal holds a response that was never committed. */
  openRound: boolean;
  /** Close the books on it and run nothing, because a new turn is waiting. */
  settleOnly: boolean;
}

/** What an actor of `turnMachine` starts from: the policy, and what a dead process left. */
export interface TurnInput {
  policy?: Partial<TurnPolicy>;
  recovery?: Recovery;
}

/** Small JSON: no text, arguments or results. */
export interface TurnContext {
  policy: TurnPolicy;
  /** Counts requests. An event about an earlier one is stale. */
  attempt: number;
  /** Which model is in use: 0, or a fallback's place after it. */
  model: number;
  /** Attempts on that model that have failed in a row. */
  failures: number;
  /** Times in a row that the provider has called the context too long. */
  overflows: number;
  /** What must happen to the context before the next request. */
  compact: 'over_budget' | 'too_long' | null;
  withheld: boolean;
  /** What the turn has used of each limit. */
  spent: Record<LimitName, number>;
  /** The latest round. */
  round: RoundState;
  /** A round from the journal is waiting to be replayed. */
  replaying: boolean;
  settleOnly: boolean;
  stopRequested: boolean;
  ending: Ending | null;
}

export interface RoundState {
  stop: ResponseStop | null;
  cutOff: CutOffCause | null;
  calls: CallState[];
  /** The provider is waiting to finish a call to one of its own tools. */
  providerBusy: boolean;
  routed: boolean;
  toolEnded: boolean;
  /** Its commit has been ordered. */
  committing: boolean;
  /** The host asked for structured output, and this whole answer doesn't match its schema. */
  answerRejected: boolean;
}

export const NO_ROUND: RoundState = {
  stop: null,
  cutOff: null,
  calls: [],
  providerBusy: false,
  routed: false,
  toolEnded: false,
  committing: false,
  answerRejected: false,
};

export const DEFAULT_POLICY = {
  limits: { rounds: 100, answers: 3, pauses: 10 },
  concurrency: 8,
  retries: 3,
  longestWaitMs: 300_000,
  fallbacks: 0,
  compacts: false,
  wordsWaitFor: ['script', 'send'],
} satisfies TurnPolicy;

export function initialContext({ policy, recovery }: TurnInput = {}): TurnContext {
  return {
    policy: { ...DEFAULT_POLICY, ...policy },
    attempt: 0,
    model: 0,
    failures: 0,
    overflows: 0,
    compact: null,
    withheld: false,
    spent: {
      rounds: recovery?.rounds ?? 0,
      tokens: recovery?.tokens ?? 0,
      timeMs: 0,
      repeats: 0,
      answers: 0,
      pauses: 0,
    },
    round: NO_ROUND,
    replaying: recovery?.openRound ?? false,
    settleOnly: recovery?.settleOnly ?? false,
    stopRequested: false,
    ending: recovery?.ending ?? null,
  };
}
