/**
 * A sub-agent's call is a conversation of its own in the parent's store, named by the call's key. So the tool is
 * idempotent: run again after a crash or a park, it resumes that conversation or reads how it ended.
 */
import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import type { TurnResult } from '../agent/result.ts';
import type { Settings } from '../agent/settings.ts';
import type { Turn } from '../agent/turn.ts';
import type { ConversationState } from '../conversation/live-context.ts';
import { totalTokens } from '../messages/draft.ts';
import type { InputMessage } from '../messages/messages.ts';
import { Meter } from '../messages/meter.ts';
import { effectsOf } from '../messages/texts/notices.ts';
import { subAgentEndedText } from '../messages/texts/results.ts';
import { shownRounds } from '../messages/transcript.ts';
import type { Store } from '../stores/store.ts';
import type { Decision } from '../tools/gate.ts';
import { toolResult } from '../tools/outcome.ts';
import type { ToolContext } from '../tools/tool.ts';
import type { Delegation } from './delegation.ts';
import { TurnQueue } from './queue.ts';
import type { TurnRun } from './turn.ts';

/** Agents that can call each other would otherwise do so without end. */
const DEEPEST = 5;

/** The child agent's part. */
export interface Child {
  settings(store: Store, conversation: string, parent: Settings): Settings;
  /** Tells the child's own listeners of its turn, and gives its handle. */
  announce(queue: TurnQueue, run: TurnRun): Turn;
}

export async function runSubAgent(
  child: Child,
  task: InputMessage,
  { key, signal }: ToolContext,
  parent: Delegation,
): Promise<unknown> {
  const { settings: above, data, meter } = parent.scope;
  if (above.depth >= DEEPEST)
    return toolResult(`Nothing was done: sub-agents can be nested only ${DEEPEST} deep.`, { isError: true });
  const own = child.settings(withoutLine(above.store), key, above);
  const tokens = Math.min(
    own.policy.limits.tokens ?? Infinity,
    (above.policy.limits.tokens ?? Infinity) - totalTokens(meter.total),
  );
  const limits = { ...own.policy.limits, ...(tokens < Infinity && { tokens }) };
  const settings: Settings = { ...own, depth: above.depth + 1, policy: { ...own.policy, limits } };

  const spent = new Meter();
  spent.countIn(meter);
  const queue: TurnQueue = new TurnQueue(settings, (run) => {
    run.meter.countIn(spent);
    follow(run, parent);
    parent.announce(child.announce(queue, run));
  });
  let run: TurnRun | undefined;
  const leave = (graceMs: number): Promise<void> => queue.close({ graceMs });
  const halt = (): void => {
    if (run && parent.isStopped) queue.stop(run);
    parent.scope.outlast(parent.isStopped ? queue.close() : leave(0));
  };
  parent.onPark = (graceMs) => parent.scope.outlast(leave(graceMs));
  signal.addEventListener('abort', halt);
  try {
    if (!(await parent.scope.adopt(key))) throw new Error('The store failed');
    run = queue.closed ? undefined : await queue.resume();
    const { state, length } = await settings.store.peek(key);
    if (!run && length === 0 && !queue.closed) run = queue.send(task, { data });
    const { lastTurn }: ConversationState = state;
    const result = run ? await run.result : (lastTurn?.result as TurnResult | undefined);
    if (!result || result.stopReason === 'parked') return await parent.parked();
    if (!run) spent.addAll(result.usageByModel);
    parent.spent = spent.byModel;
    return await outcomeOf(settings, result);
  } finally {
    signal.removeEventListener('abort', halt);
    parent.withdraw();
  }
}

/** Passes up what the parent's host must hear: tokens, and calls that wait for it. */
function follow(run: TurnRun, parent: Delegation): void {
  const on = <Type extends TurnEvent['type']>(type: Type, hear: (event: TurnEvent & { type: Type }) => void): unknown =>
    run.events.on(type, hear);
  on('usage', (event) => parent.report(event));
  on('approval', ({ type: _type, ...approval }) => parent.relay(approval, decider(run, approval)));
  on('waiting', ({ canPark }) => parent.waits(canPark));
  // The child's own listeners can decide its calls too.
  for (const type of ['tool:started', 'tool:failed'] as const) on(type, ({ callId }) => parent.withdraw(callId));
}

function decider(run: TurnRun, { callId }: PendingApproval): (decision: Decision) => void {
  return (decision) => void run.open?.decide(callId, decision);
}

/** Only a whole answer is a success. */
async function outcomeOf(
  { store, conversation }: Settings,
  { stopReason, limit, error }: TurnResult,
): Promise<unknown> {
  const history = await store.history(conversation);
  if (stopReason === 'end_turn') return [...shownRounds(history, () => false).values()].at(-1)?.text;
  return toolResult(
    subAgentEndedText(limit ? `${stopReason} (${limit})` : stopReason, error?.message, effectsOf(history)),
    { isError: true },
  );
}

/** Whoever owns the parent owns its children, so they wait in no line of their own. */
function withoutLine(store: Store): Store {
  return {
    claim: (...args) => store.claim(...args),
    write: (...args) => store.write(...args),
    history: (...args) => store.history(...args),
    peek: (...args) => store.peek(...args),
    attachment: (...args) => store.attachment(...args),
    audit: (...args) => store.audit(...args),
    conversations: (...args) => store.conversations(...args),
    async close() {},
  };
}
