import type { ToolEvent } from '../agent/events.ts';
import { textOf } from '../messages/blocks.ts';
import type { Outcome } from '../tools/outcome.ts';
import type { CallRecord } from './round.ts';

export function about({ call, parent, private: isPrivate }: CallRecord): {
  callId: string;
  name: string;
  parent?: string;
} {
  return { callId: call.id, name: call.name, parent, ...(isPrivate && { private: true }) };
}

export function startEvent(record: CallRecord): ToolEvent {
  return { type: 'tool:started', ...about(record), input: record.call.input };
}

export function outcomeEvent(
  record: CallRecord,
  outcome: Outcome,
  { late = false, output }: { late?: boolean; output?: unknown } = {},
): ToolEvent {
  const { input, unparseableInput } = record.call;
  const { content, isError, refused = false } = outcome;
  if (late) return { type: 'tool:result_dropped', ...about(record), content };
  if (!isError) return { type: 'tool:completed', ...about(record), content, output };
  return { type: 'tool:failed', ...about(record), error: textOf(content), refused, input, unparseableInput };
}
