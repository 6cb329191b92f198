import type { ToolCall } from '../messages/blocks.ts';
import { copyJson, exactJson } from '../messages/json.ts';
import { readArguments } from '../messages/markers.ts';
import type { Outcome } from './outcome.ts';
import type { CallRequest, CallResult } from './tool.ts';

/** Reads `callTool`'s arguments by the rule for a model's, so that the gate sees one kind of call. */
export function toCall(id: string, request: string | CallRequest, input: unknown): ToolCall {
  const given = typeof request === 'object' && request !== null ? request : { name: request, input };
  const { name, unparseableInput, inexact } = given as CallRequest;
  const text = unparseableInput ?? argumentText(given.input);
  const head = { type: 'tool_use', id, name: String(name) } as const;
  const call = { ...head, ...readArguments({ ...head, arguments: text, whole: unparseableInput === undefined }, true) };
  return inexact ? { ...call, inexact } : call;
}

function argumentText(input: unknown): string {
  try {
    return exactJson(input) ?? '';
  } catch {
    return '(a value that JSON cannot hold)';
  }
}

export function toCallResult({ content, isError = false, refused = false }: Outcome): CallResult {
  return { content: typeof content === 'string' ? content : copyJson(content), isError, refused };
}
