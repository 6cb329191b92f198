import type { IncomingHttpHeaders } from 'node:http';
import type { z } from 'zod';
import type { JsonObject } from '../../messages/json.ts';
import type { ScriptedResponse } from './script.ts';

/** What a dialect is given of a request. */
export interface Received {
  headers: IncomingHttpHeaders;
  /** Empty when what came was not a JSON object. */
  body: JsonObject;
  /** What the model is shown: the body, with all that its thread holds in place of `thread`. */
  shown: JsonObject;
}

/** One API as the stand-in speaks it. */
export interface Dialect {
  /** How its path ends. */
  path: string;
  ping: string;
  /** Throws a `Rejection` where the real API would answer with an error. Otherwise returns what plays a script. */
  accept(request: Received): (script: ScriptedResponse) => Iterable<JsonObject | string>;
  frame(event: JsonObject | string): string;
  errorBody(status: number, message: string, code?: string): JsonObject;
}

export class Rejection extends Error {
  readonly status: number;
  readonly code: string | undefined;

  constructor(message: string, status = 400, code?: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** The adapters know these words, so an agent fails at once and doesn't repair its way around a test's mistake. */
export function beyondRepair(message: string): string {
  return `The stand-in rejects this request. ${message}`;
}

export function demand(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Rejection(otherwise);
}

/** A `tool_choice` needs tools, and the one that it names. */
export function demandChosen(chosen: string | undefined, tools: readonly JsonObject[] = []): void {
  demand(
    tools.some(({ name }) => name === (chosen ?? name)),
    `tool_choice: the request has no ${chosen ? `tool named ${chosen}` : 'tools'}`,
  );
}

export function shaped<Schema extends z.ZodType>(schema: Schema, value: unknown, at = 'body'): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `${[at, ...path].join('.')}: ${message}`);
  throw new Rejection(problems.join('; '));
}

export function dataFrame(event: JsonObject | string): string {
  return `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`;
}
