import { getStateNodes } from 'xstate/graph';
import { z } from 'zod';
import { turnMachine } from '../../../machines/turn.ts';
import { isJsonObject } from '../../messages/json.ts';
import type { ScriptedResponse } from '../stand-in/script.ts';
import type { ResultOptions } from '../../tools/outcome.ts';
import { HOOKS, MOMENTS_BESIDE_STATES } from './trace.ts';
import type { Moment } from './trace.ts';

/** Puts a step off until the `nth` time (default 1) from now that a moment comes. It is then taken from inside it. */
export interface When {
  at?: Moment;
  nth?: number;
}

const PAUSE_POINTS = [
  'preparing',
  'boundary.ready',
  'boundary.committing',
  'dropped',
  'write',
  'post',
  ...HOOKS,
] as const;

/** A state that waits for the store, or any write, a post or a hook. */
export type PausePoint = (typeof PAUSE_POINTS)[number];

/** The write is the first after the moment `at`, or else the `nth` from now, counting one that is held. */
export interface WriteFailure extends When {
  /** How many of its attempts fail. By default all do. */
  times?: number;
  /** The store applies it, and only the acknowledgement is lost. */
  landed?: boolean;
}

/** What a call gives in place of running its tool: a result, or the message of an error to throw. */
export type GivenOutcome = ({ result: unknown } & ResultOptions) | { throws: string };

const states = getStateNodes(turnMachine.root).flatMap(({ type, path }) => (type === 'compound' ? [] : path.join('.')));
const nth = z.int().positive().default(1);

export const whenOptions = z.strictObject({ at: z.enum([...states, ...MOMENTS_BESIDE_STATES]).optional(), nth });
export const pauseOptions = z.strictObject({ point: z.enum(PAUSE_POINTS), nth });
export const hookOptions = z.strictObject({ hook: z.enum(HOOKS), nth });
export const failureOptions = whenOptions.extend({
  times: z.int().positive().optional(),
  landed: z.boolean().default(false),
});
const BLOCK_KINDS = ['text', 'thinking', 'redacted', 'native', 'call'];
const block = z.custom(
  (given) => typeof given === 'string' || (isJsonObject(given) && BLOCK_KINDS.some((kind) => kind in given)),
  `expected text, or an object with one of ${BLOCK_KINDS.join(', ')}`,
);
const anything = z.unknown().optional();

/** A misspelt field would otherwise play as an empty answer. */
export const scriptOptions = z.strictObject({
  blocks: z.array(block).optional(),
  stop: anything,
  usage: anything,
  deltaSize: anything,
  error: anything,
  end: anything,
  outOfOrder: anything,
  chunks: anything,
  status: anything,
  headers: anything,
  body: anything,
  container: anything,
} satisfies Record<keyof ScriptedResponse, z.ZodType>);

export const outcomeOptions = z
  .union([z.object({ throws: z.string() }), z.object({ result: z.unknown() }).refine((given) => 'result' in given)], {
    error: 'expected { result } or { throws }',
  })
  .optional();
