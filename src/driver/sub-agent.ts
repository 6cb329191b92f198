/**
 * A sub-agent's call is a conversation of its own in the parent's store, named by the call's key. So the tool is
 * idempotent: run again after a crash or a park, it resumes that conversation or reads how it ended.
 */
import type { TurnResult } from '../agent/result.ts';
import type { Settings } from '../agent/settings.ts';
import type { Turn } from '../agent/turn.ts';
import type { ConversationState } from '../conversation/live-context.ts';
import type { InputMessage } from '../messages/messages.ts';
import { answerIn, noAnswerText, tooDeepText } from '../messages/texts/sub-agents.ts';
import type { Store } from '../stores/store.ts';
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

/** How the child's turn ended. One that its process left half ended, or that never began, has no result. */
interface End {
  result?: TurnResult;
  answered?: boolean;
}

export async function runSubAgent(
  child: Child,
  task: InputMessage,
  { key, signal }: ToolContext,
  parent: Delegation,
): Promise<unknown> {
  const { scope } = parent;
  const above = scope.settings;
  if (above.depth >= DEEPEST) return toolResult(tooDeepText(DEEPEST), { isError: true });
  const settings = { ...child.settings(withoutLine(above.store), key, above), depth: above.depth + 1 };
  const queue: TurnQueue = new TurnQueue(settings, (run) => parent.attach(run, child.announce(queue, run)));

  let isLeft = false;
  const leave = (graceMs: number): void => {
    isLeft = true;
    scope.outlast(queue.close({ graceMs }));
  };
  let run: TurnRun | undefined;
  const halt = (): void => {
    // Whoever resumes the parent will resume the child.
    if (scope.haltedBecause === 'parked' || scope.haltedBecause === 'lost') return leave(0);
    if (run) queue.stop(run);
    scope.outlast(queue.close());
  };

  async function runToEnd(): Promise<End> {
    await parent.adopt(key);
    const { state, length } = await settings.store.peek(key);
    const { lastTurn }: ConversationState = state;
    if (lastTurn) {
      const result = lastTurn.result as TurnResult;
      parent.meter.addAll(result.usageByModel);
      return { result, answered: lastTurn.answered };
    }
    if (queue.closed) return {};
    if (length > 0) run = await queue.resume();
    else if (!parent.outOfTokens) run = queue.send(task, { data: scope.data });
    return run ? { result: await run.result, answered: run.outcome.answered } : {};
  }

  parent.whenParking(leave);
  signal.addEventListener('abort', halt);
  if (signal.aborted) halt();
  const { result, answered } = await runToEnd().finally(() => signal.removeEventListener('abort', halt));
  if (isLeft && (!result || result.stopReason === 'parked')) return parent.parked();
  parent.ended();
  // A steer that came too late must not start a turn that nobody waits for.
  scope.outlast(queue.close());

  const history = await settings.store.history(key);
  if (answered) return answerIn(history);
  const ending = signal.aborted ? { stopReason: 'timeout' } : (result ?? unfinishedBecause(parent));
  // A turn that lost its store could not add its last round to the history.
  const unstored = run?.lost && result?.dropped?.calls;
  return toolResult(noAnswerText(ending, history, unstored), { isError: true });
}

function unfinishedBecause({ outOfTokens }: Delegation): { stopReason: string; limit?: string } {
  return outOfTokens ? { stopReason: 'limit', limit: 'tokens' } : { stopReason: 'unknown' };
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
