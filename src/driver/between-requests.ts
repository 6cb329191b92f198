/** What the machine has done before it asks again: a wait, a new session, a remedy or a diagnosis. */
import type { CommandOf } from '../../machines/commands.ts';
import { record } from '../conversation/journal.ts';
import { totalTokens } from '../messages/draft.ts';
import { ModelError } from '../models/model-error.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import type { SideScope } from './side-requests.ts';
import { charge } from './turn-state.ts';
import type { TurnState } from './turn-state.ts';

export function wait(turn: TurnState, { failures, retryAfterMs = 0 }: CommandOf<'wait'>): void {
  const { clock, retry } = turn.settings;
  const ceiling = Math.min(retry.baseMs * 2 ** (failures - 1), retry.maxMs);
  // Jitter comes on top of `retry-after` too, or every agent that was told the same time would return together.
  const delay = Math.max(retryAfterMs, ceiling / 2) + (Math.random() * ceiling) / 2;
  turn.attempt.onCancel(clock.after(delay, () => turn.send({ type: 'backoff.elapsed' })));
}

export function* restart(turn: TurnState, { attempt, model, repair }: CommandOf<'restart'>): Task {
  const { requests } = turn;
  const { scope, spent } = aside(turn, model, 'summary');
  yield turn.conversation.flushed();
  if (!repair) return turn.send({ type: 'session.ready' });
  try {
    yield requests.repairs.apply(scope, requests.audience, repair);
  } catch (error) {
    if (!(error instanceof ModelError)) throw error;
    turn.settings.logger.warn(`[turnwright] a summary failed: ${error.message}`);
    requests.error = error;
    const { failure, retryAfterMs } = error;
    return turn.send({ type: 'request.failed', attempt, failure, retryAfterMs, ...spent });
  }
  turn.send({ type: 'session.ready', ...spent, ...(!requests.repairs.firstError && requests.measure()) });
}

export function* diagnose(turn: TurnState, command: CommandOf<'diagnose'>): Task {
  const { requests } = turn;
  const { scope, spent } = aside(turn, command.model, 'diagnosis');
  const culprit = yield* awaited(
    requests.repairs.diagnose(scope, requests.audience, command).catch(() => 'unknown' as const),
  );
  turn.send({ type: 'diagnosed', culprit, tokens: spent.tokens, remedies: requests.remedies() });
}

export function withholdMessage(turn: TurnState, { because, evenIfRead }: CommandOf<'withholdMessage'>): void {
  const { conversation, events, tally, meter, requests } = turn;
  const error = requests.repairs.firstError;
  const state = requests.repairs.withoutMessages(requests.audience, { all: because === 'refused', orTurn: evenIfRead });
  if (!state) return;
  // With the ending, or a crash would let the turn be resumed without its message.
  const ending = { reason: because === 'refused' ? 'refusal' : 'error' } as const;
  const progress = record({
    type: 'progress',
    rounds: tally.rounds,
    usage: meter.total,
    byModel: meter.byModel,
    ending,
  });
  void conversation.write({ state, journal: [progress] });
  if (error)
    requests.error = new ModelError(
      error.failure,
      `The message can't be sent, and is left out from now on. ${error.summary}`,
      error,
    );
  events.emit({ type: 'repaired', remedies: ['withholdMessage'], error });
}

/** Closes the session, and gives what a request beside the conversation needs. */
function aside(
  turn: TurnState,
  model: number,
  purpose: 'summary' | 'diagnosis',
): { scope: SideScope; spent: { tokens: number; requests: number } } {
  const { settings, attempt } = turn;
  turn.requests.turnTo(model);
  const spent = { tokens: 0, requests: 0 };
  const count: SideScope['count'] = (usage, asked, ending) => {
    charge(turn, asked, usage, purpose, ending);
    spent.tokens += totalTokens(usage);
    spent.requests++;
  };
  return { scope: { settings, signal: attempt.signal, count }, spent };
}
