/** The result guard's record. The history is never touched: a verdict changes only what is sent. */
import type { ToolResult } from '../messages/blocks.ts';
import type { ConversationState } from './live-context.ts';
import type { Change } from './write-queue.ts';

/** A batch that holds only the engine's own refusals can't be the cause of anything, and is admitted at once. */
export function stage(state: ConversationState, position: number, results: ToolResult[]): Change {
  const staged = { verdict: 'staged', position, results } as const;
  if (results.every(({ refused }) => refused)) return { audit: [staged, { verdict: 'admitted', position }] };
  return { audit: [staged], state: { ...state, staged: position } };
}

/** The write of the state under which a request was accepted, which decides the batch that it held. */
export function accepted({ staged: position, ...state }: ConversationState): Change {
  if (position === undefined) return { state };
  return { state, audit: [{ verdict: state.withheld?.includes(position) ? 'withheld' : 'admitted', position }] };
}
