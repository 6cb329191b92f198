import type { ResponseStop } from '../src/messages/draft.ts';
import type { Ending, LimitName, Spent } from '../src/messages/ending.ts';
import type { MarkerKind } from '../src/messages/markers.ts';
import type { CutOffCause } from '../src/messages/texts/refusals.ts';
import type { Role } from '../src/speech/route.ts';
import type { Command } from './commands.ts';
import type { Repair } from './repair.ts';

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
  /** Whether the context may be shortened, and the size in tokens past which it should. */
  compacts: boolean;
  contextBudget?: number;
  /** The roles whose calls hold a round's words back until they settle, and those that make the words private. */
  wordsWaitFor: readonly Role[];
  privateRoles: readonly Role[];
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
  journaled?: 'asked' | 'denied' | 'started' | 'settled';
  /** By that journal, its sub-agent was waiting for the host. */
  relaying?: true;
}

/** `failed` started and gave an error, `refused` never started, and `unknown` started in a process that died. */
export type SettledStatus = 'finished' | 'failed' | 'refused' | 'unknown';

/** One call of the open round, and how far it has got. */
export interface CallState extends CallFacts {
  status: 'judging' | 'awaiting_approval' | 'queued' | 'running' | SettledStatus;
  /** Set while its sub-agent only waits for the host: whether that could be left for another process. */
  waiting?: 'parkable' | 'held' | null;
}

/** What a turn that was left unfinished had done. */
export interface Recovery {
  rounds: number;
  tokens: number;
  /** The counts behind its other limits. */
  spent?: Partial<Spent>;
  /** Set if its last round was committed. */
  ending?: Ending;
  /** Its journal holds a response that was never committed. */
  openRound: boolean;
  /** Store what is known of it and run nothing, because a new message is waiting. */
  windingUp: boolean;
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
  /** Set from a rejection, or from passing the budget, until a request is accepted. */
  repair: Repair | null;
  /** What `restarting` has yet to do about it. `drop` is a cut whose summary has failed. */
  due: 'remedy' | 'drop' | null;
  spent: Spent;
  /** The latest round. */
  round: RoundState;
  /** A round from the journal is waiting to be replayed. */
  replaying: boolean;
  windingUp: boolean;
  stopRequested: boolean;
  /** The turn is to be parked as soon as its commit has landed. */
  parkRequested: boolean;
  ending: Ending | null;
  /** What the latest event has the driver do. */
  commands: readonly Command[];
}

export type EndingRule = 'onlyWindingUp' | 'finalRound' | 'toolEndedTurn' | 'limitReached';

export interface RoundState {
  stop: ResponseStop | null;
  cutOff: CutOffCause | null;
  calls: CallState[];
  /** The provider is waiting to finish a call to one of its own tools. */
  providerBusy: boolean;
  /** The response, or as much of it as came, holds something that the agent would miss if it vanished. */
  worthTelling: boolean;
  /** It has words, and no call so far makes them private. */
  speaks: boolean;
  routed: boolean;
  /** Nothing goes on until the host has decided. */
  waits: boolean;
  toolEnded: boolean;
  /** Its commit has been ordered. */
  committing: boolean;
  /** Why the model must try again: it wrote a call that isn't one, or an answer that fails the host's schema. */
  mistake: 'call' | 'answer' | null;
  /** Set by the commit if this round is the turn's last. */
  last: { rule: EndingRule; ending: Ending } | null;
}

export const NO_ROUND: RoundState = {
  stop: null,
  cutOff: null,
  calls: [],
  providerBusy: false,
  worthTelling: false,
  speaks: false,
  routed: false,
  waits: false,
  toolEnded: false,
  committing: false,
  mistake: null,
  last: null,
};

export const DEFAULT_POLICY = {
  limits: { rounds: 100, answers: 3, refusedRounds: 8, pauses: 10 },
  concurrency: 8,
  retries: 3,
  longestWaitMs: 300_000,
  fallbacks: 0,
  compacts: true,
  wordsWaitFor: ['script', 'send'],
  privateRoles: ['skip'],
} satisfies TurnPolicy;

export function initialContext({ policy, recovery }: TurnInput = {}): TurnContext {
  return {
    policy: { ...DEFAULT_POLICY, ...policy },
    attempt: 0,
    model: 0,
    failures: 0,
    repair: null,
    due: null,
    spent: {
      timeMs: 0,
      repeats: 0,
      answers: 0,
      refusedRounds: 0,
      pauses: 0,
      ...recovery?.spent,
      rounds: recovery?.rounds ?? 0,
      tokens: recovery?.tokens ?? 0,
    },
    round: NO_ROUND,
    replaying: recovery?.openRound ?? false,
    windingUp: recovery?.windingUp ?? false,
    stopRequested: false,
    parkRequested: false,
    ending: recovery?.ending ?? null,
    commands: [],
  };
}
