import { textOf } from '../messages/blocks.ts';
import type { ToolCall } from '../messages/blocks.ts';
import { copyJson } from '../messages/json.ts';
import { toCallResult } from '../tools/call-request.ts';
import type { Outcome } from '../tools/outcome.ts';
import type { ToolEvent } from '../agent/events.ts';

export interface Audience {
  hears(type: ToolEvent['type']): boolean;
  emit(event: ToolEvent): void;
}

interface Subject {
  call: ToolCall;
  parent?: string;
}

// Listeners get copies, so that none can change what runs or what is stored.

export function announceStart(events: Audience, { call, parent }: Subject): void {
  if (!events.hears('tool:started')) return;
  events.emit({ type: 'tool:started', callId: call.id, name: call.name, parent, input: copyJson(call.input) });
}

export function announceOutcome(events: Audience, { call, parent }: Subject, outcome: Outcome, late = false): void {
  const type = late ? 'tool:result_dropped' : outcome.isError ? 'tool:failed' : 'tool:completed';
  if (!events.hears(type)) return;
  const about = { callId: call.id, name: call.name, parent };
  const { content, refused } = toCallResult(outcome);
  if (type !== 'tool:failed') return events.emit({ type, ...about, content });
  const { input, unparseableInput } = call;
  events.emit({ type, ...about, error: textOf(content), refused, input: copyJson(input), unparseableInput });
}
