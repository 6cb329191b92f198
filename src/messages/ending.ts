/** Why a turn ended. */
export type StopReason =
  | 'end_turn'
  | 'tool_ended'
  | 'hook_ended'
  | 'max_tokens'
  | 'context_window'
  | 'refusal'
  | 'unknown'
  | 'limit'
  | 'stopped'
  | 'parked'
  | 'busy'
  | 'superseded'
  | 'error';

/** A key of `limits` that ends a turn, or `pauses` for a provider that paused too many times in a row. */
export type LimitName = 'rounds' | 'tokens' | 'timeMs' | 'repeats' | 'answers' | 'refusedRounds' | 'pauses';

/** What a turn has used of each limit. */
export type Spent = Record<LimitName, number>;

/** Why the turn ends, once that is decided. */
export interface Ending {
  reason: StopReason;
  /** Which limit, when the reason is `limit`. */
  limit?: LimitName;
}
