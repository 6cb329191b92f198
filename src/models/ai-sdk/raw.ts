/**
 * Provider packages pass over events that they can't place, and then report the call as complete: Anthropic's turns
 * arguments that came out of order into `{}`. So the raw events of the two common dialects are checked as well.
 */
import { isJsonObject } from '../../messages/json.ts';

interface RawEvent {
  // The Messages API.
  delta?: { partial_json?: unknown; stop_details?: unknown };
  incomplete?: unknown;
  content_block?: { type?: unknown };
  // Chat Completions.
  choices?: { delta?: { tool_calls?: { function?: { arguments?: unknown } }[] } }[];
}

/** How many characters of calls' arguments an event carries. */
export function argumentsIn(raw: unknown): number {
  const { delta, choices } = (raw ?? {}) as RawEvent;
  let characters = lengthOf(delta?.partial_json);
  for (const call of choices?.[0]?.delta?.tool_calls ?? []) characters += lengthOf(call.function?.arguments);
  return characters;
}

/** Whether an event closes a block that the provider itself calls incomplete. */
export function isIncomplete(raw: unknown): boolean {
  return (raw as RawEvent | undefined)?.incomplete === true;
}

/** Whether an event says that the model declined what it had begun, and that another takes over. */
export function isHandover(raw: unknown): boolean {
  return (raw as RawEvent | undefined)?.content_block?.type === 'fallback';
}

export function stopDetailsIn(raw: unknown): unknown {
  return (raw as RawEvent | undefined)?.delta?.stop_details;
}

/** The output limit in a request. It need not be the one we asked for: a package may add a thinking budget, or a default. */
export function limitIn(body: unknown): unknown {
  return isJsonObject(body) ? (body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens) : undefined;
}

function lengthOf(text: unknown): number {
  return typeof text === 'string' ? text.length : 0;
}
