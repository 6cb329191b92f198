/** The trace format: JSON Lines. Each recording opens with a header, and every other record belongs to one turn. */
import { z } from 'zod';
import { clip } from '../messages/quote.ts';

export const TRACE_TYPE = 'turnwright-trace';
const TRACE_VERSION = 2;
/** Version 2 only added records and fields. */
export const READABLE_VERSIONS: readonly unknown[] = [1, TRACE_VERSION];

/** Longer texts are cut, which keeps every line below `LONGEST_LINE`. */
export const LONGEST_TEXT = 8000;
/** What the model was sent is kept at more length, since system prompts and results often pass the other. */
export const LONGEST_PART = 64_000;
export const LONGEST_LINE = 2 ** 20;
/** Far more than any context window holds. */
const MOST_PARTS = 2 ** 22;

export function headerLine(): string {
  return JSON.stringify({ type: TRACE_TYPE, version: TRACE_VERSION, at: Date.now() });
}

export function bounded(text: string, limit: number): string {
  const start = clip(text, limit);
  return start === text ? text : `${start} [cut by the recorder: ${text.length} characters in all]`;
}

export const wasCut = (text: string): boolean =>
  text.length > LONGEST_TEXT && /… \[cut by the recorder: \d+ characters in all]$/.test(text);

const text = z.string();
const count = z.number().int().nonnegative();

export const traceFact = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('turn'),
    id: text,
    agent: text,
    conversation: text.optional(),
    /** Tells one recorder from another, and so a process from the one that followed it. */
    recording: text.optional(),
    /** Those of the agent's settings that guards read, where they are not the defaults. */
    policy: z
      .object({
        /** 0 is a limit that is off. */
        limits: z.record(text, z.number()),
        concurrency: count,
        retries: count,
        fallbacks: count,
        compacts: z.boolean(),
      })
      .partial()
      .optional(),
  }),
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
    /** How the response ended or the request failed, in the engine's words. */
    outcome: text.optional(),
    /** The call's result asked for the turn to end. */
    endsTurn: z.boolean().optional(),
    /** Of the tool whose call it settles. */
    role: z.enum(['skip', 'think', 'send', 'script']).optional(),
    attempt: count,
    rounds: count,
  }),
  z.object({
    type: z.literal('message'),
    /** A turn that ends while it is `queued` leaves its input for the queue to store. */
    kind: z.enum(['input', 'notice', 'queued']),
    text,
    participant: text.optional(),
    channel: text.optional(),
  }),
  /** A tool, the system prompt or a block of a message, which the next `request` is the first to hold. */
  z.object({
    type: z.literal('part'),
    kind: z.enum(['tool', 'system', 'input', 'notice', 'words', 'thinking', 'call', 'result', 'error', 'other']),
    /** Of the tool, or of whoever spoke. */
    name: text.optional(),
    /** Absent from a system prompt that was not to be kept. */
    text: text.optional(),
    schema: text.optional(),
  }),
  /** What is sent, as a change to what an earlier request sent. */
  z.object({
    type: z.literal('request'),
    id: text,
    provider: text,
    model: text,
    /** The id of that request. Without one, every part is new. */
    base: text.optional(),
    /** How many parts at the start are the same. */
    same: count.max(MOST_PARTS),
    /** What follows them: a count of new parts, or the start and length of a run of the earlier request's. */
    rest: z
      .array(z.union([count, z.tuple([count, count])]))
      .refine(
        (runs) => runs.reduce<number>((sum, run) => sum + (typeof run === 'number' ? run : run[1]), 0) <= MOST_PARTS,
        'too many parts',
      ),
  }),
  z.object({
    type: z.literal('usage'),
    model: text,
    /** `turn`, or what a request beside the conversation was for. */
    purpose: text,
    inputTokens: count,
    outputTokens: count,
    cacheReadTokens: count,
    cacheWriteTokens: count,
  }),
  /** Something that changed what is sent or what runs, and the guard that chose it if one did. */
  z.object({
    type: z.literal('decision'),
    kind: z.enum(['repair', 'compaction', 'hook']),
    text,
    guard: text.optional(),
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
    /** It is the host's to answer, not to approve. */
    external: z.boolean().optional(),
    result: text.optional(),
  }),
  /** A call is answered by a sub-agent, whose records have `child` as their turn. */
  z.object({ type: z.literal('child'), call: text, child: text }),
  z.object({ type: z.literal('retry'), error: text.optional() }),
  z.object({ type: z.literal('end'), status: text, stopReason: text, tokens: count, error: text.optional() }),
]);

/** `turn` tells turns apart within a trace, which their ids don't: a resumed turn keeps its id. */
export const traceStamp = z.object({ turn: text, at: z.number().min(0).max(8.64e15) });

export type TraceFact = z.output<typeof traceFact>;
export type FactOf<Type extends TraceFact['type']> = Extract<TraceFact, { type: Type }>;

/** One line of a trace. */
export type TraceRecord = TraceFact & z.output<typeof traceStamp>;
export type RecordOf<Type extends TraceFact['type']> = Extract<TraceRecord, { type: Type }>;
