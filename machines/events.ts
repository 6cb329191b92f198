import type { ModelFailure, ResponseStop } from '../src/messages/draft.ts';
import type { CallFacts, SettledStatus } from './context.ts';

/** Everything the machine can be told. Each is a fact: none says what should happen next. */
export type TurnMachineEvent =
  | { type: 'prepared'; contextTokens: number }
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
      /** The request held results that the result guard has not yet admitted. */
      staged?: boolean;
    }
  | {
      type: 'request.failed';
      attempt: number;
      failure: ModelFailure;
      tokens: number;
      retryAfterMs?: number;
      /** Words or calls had arrived. */
      partial?: boolean;
    }
  | { type: 'call.made'; attempt: number; call: CallFacts }
  | { type: 'call.asked' | 'call.passed' | 'call.approved' | 'call.denied'; attempt: number; id: string }
  | { type: 'call.settled'; attempt: number; id: string; status: SettledStatus; endsTurn?: boolean }
  | { type: 'round.built'; timeMs: number; repeated: boolean; answerMismatch?: boolean }
  | { type: 'round.committed'; contextTokens: number; sessionContinues: boolean }
  | { type: 'round.dropped' }
  | { type: 'session.ready'; tokens?: number }
  | { type: 'backoff.elapsed' }
  | { type: 'finalized' }
  | { type: 'stop' }
  /** The agent is closing. `behindParked` is set for a turn that is queued behind one that parked. */
  | { type: 'close'; behindParked?: boolean }
  /** Nothing more can be stored. */
  | { type: 'store.lost'; superseded: boolean };

export type EventOf<Type extends TurnMachineEvent['type']> = TurnMachineEvent & { type: Type };
