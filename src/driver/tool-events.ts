import type { ToolEvent } from '../agent/events.ts';
import { textOf } from '../messages/blocks.ts';
import type { Outcome } from '../tools/outcome.ts';
import type { CallRecord } from './round.ts';

export function startEvent({ call: { id: callId, name, input }, parent }: CallRecord): ToolEvent {
  return { type: 'tool:started', callId, name, parent, input };
}

export function outcomeEvent({ call, parent }: CallRecord, outcome: Outcome, late = false): ToolEvent {
  const { id: callId, name, input, unparseableInput } = call;
  const { content, isError, refused = false } = outcome;
  if (late || !isError) return { type: late ? 'tool:result_dropped' : 'tool:completed', callId, name, parent, content };
  return { type: 'tool:failed', callId, name, parent, error: textOf(content), refused, input, unparseableInput };
}
