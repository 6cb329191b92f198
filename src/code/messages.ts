/** What the host and a script's thread say to each other. */

export interface ScriptLimits {
  timeMs: number;
  memoryMb: number;
  outputCharacters: number;
  calls: number;
}

/** The host keeps every result until the round ends, so together they may be no larger than the script's memory. */
export const RESULT_CHARACTERS_PER_MB = 1_000_000;

export type Ending =
  /** `early` is while calls were open, so code that it didn't await went on. */
  | { how: 'returned'; early: boolean }
  | { how: 'threw'; error: string }
  /** The thread itself failed. */
  | { how: 'broke'; error: string }
  /** It awaits something that nothing will ever settle. */
  | { how: 'stuck' }
  | { how: 'limit'; limit: 'time' | 'memory' | 'calls' | 'arguments' | 'values' | 'results' };

export type FromThread =
  | { type: 'ready' }
  | { type: 'output'; text: string; cut: boolean }
  /** `input` is JSON. */
  | { type: 'call'; id: number; name: string; input: string }
  | { type: 'ended'; ending: Ending };

export type ToThread =
  | { type: 'start'; code: string }
  | { type: 'result'; id: number; text: string; isError: boolean; refused: boolean };
