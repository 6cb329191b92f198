/** The result guard's three writes. The history is never touched: a verdict changes only what is sent. */
import type { ToolResult } from '../messages/blocks.ts';
import type { Change } from './write-queue.ts';
import type { ConversationState } from './live-context.ts';

/** A batch that holds only the engine's own refusals can't be the cause of anything, and is admitted at once. */
export function stage(state: ConversationState, position: number, results: ToolResult[]): Change {
  const staged = { verdict: 'staged', position, results } as const;
  if (results.every(({ refused }) => refused)) return { audit: [staged, { verdict: 'admitted', position }] };
  return { audit: [staged], state: { ...state, staged: position } };
}

export function admit({ staged: position, ...state }: ConversationState): Change {
  return position === undefined ? {} : { state, audit: [{ verdict: 'admitted', position }] };
}

export function withhold({
  staged: position,
  ...state
}: ConversationState): Pick<Change, 'audit'> & { state?: ConversationState } {
  if (position === undefined) return {};
  return {
    state: { ...state, withheld: [...(state.withheld ?? []), position] },
    audit: [{ verdict: 'withheld', position }],
  };
}
