/** The trace format: JSON Lines. Each recording opens with a header, and every other record belongs to one turn. */
import { z } from 'zod';

export const TRACE_TYPE = 'turnwright-trace';
export const TRACE_VERSION = 1;

/** Longer texts are cut, which keeps every line far below `LONGEST_LINE`. */
export const LONGEST_TEXT = 8000;
export const LONGEST_LINE = 2 ** 20;

export function headerLine(): string {
  return JSON.stringify({ type: TRACE_TYPE, version: TRACE_VERSION, at: Date.now() });
}

const text = z.string();
const count = z.number().int().nonnegative();

export const traceFact = z.discriminatedUnion('type', [
  z.object({ type: z.literal('turn'), id: text, agent: text }),
  z.object({
    type: z.literal('step'),
    event: text,
    /** Absent from a turn's first step. */
    from: text.optional(),
    to: text,
    guard: text.optional(),
    /** The guards that were tried first and didn't hold. */
    passed: z.array(text).optional(),
    why: text,
    incident: z.enum(['stop', 'cut-off', 'refusal', 'retry', 'failure', 'limit', 'recovery']).optional(),
    /** This step settled how the turn would end. */
    decides: z.boolean().optional(),
    /** The turn's `stopReason`, on the step that ends it. */
    ends: text.optional(),
    call: text.optional(),
    attempt: count,
    rounds: count,
  }),
  z.object({
    type: z.literal('message'),
    kind: z.enum(['input', 'notice']),
    text,
    participant: text.optional(),
    channel: text.optional(),
  }),
  z.object({ type: z.literal('response'), model: text, stop: text, position: count.optional() }),
  z.object({ type: z.literal('thinking'), text }),
  z.object({ type: z.literal('segment'), text }),
  z.object({
    type: z.literal('words'),
    text,
    disposition: z.enum(['published', 'private', 'held', 'suppressed', 'failed']),
    channel: text.optional(),
    position: count.optional(),
  }),
  z.object({
    type: z.literal('call'),
    id: text,
    name: text.optional(),
    parent: text.optional(),
    /** JSON, or the raw text if `marked`. */
    input: text.optional(),
    marked: z.boolean().optional(),
    verdict: z
      .enum(['asked', 'started', 'finished', 'failed', 'refused', 'never_started', 'interrupted', 'unknown', 'late'])
      .optional(),
    result: text.optional(),
  }),
  z.object({ type: z.literal('retry'), error: text.optional() }),
  z.object({ type: z.literal('end'), status: text, stopReason: text, tokens: count, error: text.optional() }),
]);

/** `turn` tells turns apart within a trace, which their ids don't: a resumed turn keeps its id. */
export const traceStamp = z.object({ turn: text, at: z.number().min(0).max(8.64e15) });

export type TraceFact = z.output<typeof traceFact>;
export type FactOf<Type extends TraceFact['type']> = Extract<TraceFact, { type: Type }>;

/** One line of a trace. */
export type TraceRecord = TraceFact & z.output<typeof traceStamp>;
