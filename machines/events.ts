import type { ModelFailure, ResponseStop } from '../src/messages/draft.ts';
import type { Remedy } from '../src/messages/remedies.ts';
import type { CallFacts, SettledStatus } from './context.ts';

/** How large the context is. Counting costs time, so it is 0 where nothing bounds it. */
export interface ContextFacts {
  contextTokens: number;
  /** The count past which the server has been seen to drop history by itself. */
  window?: number;
  /** How many of those tokens have come since it was last shortened. */
  sinceCut?: number;
  /** Those that would change the next request. */
  remedies?: Remedy[];
}

/** What a diagnosis finds that the provider objects to. It is `unknown` if even the plainest request fails. */
export type Culprit = 'history' | 'message' | 'tools' | 'unknown';

/** Everything the machine can be told. Each is a fact: none says what should happen next. */
export type TurnMachineEvent =
  | ({ type: 'prepared' } & ContextFacts)
  | {
      type: 'response.ended';
      attempt: number;
      stop: ResponseStop;
      calls: CallFacts[];
      tokens: number;
      hasWords?: boolean;
      /** In place of a call it holds one written as text, or the server refused the call that it held. */
      miswritten?: boolean;
      /** An XML block of calls was left open. */
      openBlock?: boolean;
      providerBusy?: boolean;
      remedies?: Remedy[];
    }
  | {
      type: 'request.failed';
      attempt: number;
      failure: ModelFailure;
      tokens: number;
      retryAfterMs?: number;
      /** Words or calls had arrived. */
      partial?: boolean;
      /** It is a 5xx, and the context holds media that this model has never accepted. */
      suspectMedia?: boolean;
      remedies?: Remedy[];
      /** How many requests a summary made before it failed. */
      requests?: number;
    }
  /** The host's hook ends the turn instead of the request. */
  | { type: 'request.declined'; attempt: number }
  | { type: 'diagnosed'; culprit: Culprit; tokens: number; remedies?: Remedy[] }
  | { type: 'call.made'; attempt: number; call: CallFacts }
  | { type: 'call.asked' | 'call.passed' | 'call.approved' | 'call.denied'; attempt: number; id: string }
  /** An external call was approved, and has yet to be answered. */
  | { type: 'call.cleared'; attempt: number; id: string }
  /** A call's sub-agent only waits for the host, or with null is at work. */
  | { type: 'call.delegated'; attempt: number; id: string; waiting: 'parkable' | 'held' | null }
  | { type: 'call.settled'; attempt: number; id: string; status: SettledStatus; endsTurn?: boolean }
  | {
      type: 'round.built';
      timeMs: number;
      repeated: boolean;
      answerMismatch?: boolean;
      /** The turn's so far, its sub-agents' included. */
      tokens?: number;
      /** It is a sub-agent's turn, and an agent above it has reached its limit. */
      callerOutOfTokens?: boolean;
    }
  | ({ type: 'round.committed'; sessionContinues: boolean } & ContextFacts)
  | { type: 'round.dropped' }
  | ({ type: 'session.ready'; tokens?: number; requests?: number } & Partial<ContextFacts>)
  | { type: 'backoff.elapsed' }
  | { type: 'finalized' }
  | { type: 'stop' }
  /** The agent is closing. */
  | { type: 'close' }
  /** The agent is closing, and another is to go on with the turn. Running tools get this long to finish. */
  | { type: 'park'; graceMs: number }
  | { type: 'grace.elapsed' }
  /** Nothing more can be stored. */
  | { type: 'store.lost'; superseded: boolean; busy?: boolean };

export type EventOf<Type extends TurnMachineEvent['type']> = TurnMachineEvent & { type: Type };
