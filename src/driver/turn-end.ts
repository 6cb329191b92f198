/** How a turn ends: its last write, and its result. */
import { outputOf } from '../../machines/endings.ts';
import type { TurnOutput } from '../../machines/endings.ts';
import type { TurnResult } from '../agent/result.ts';
import { TURN_SCOPES, WAKE_SCOPE } from '../conversation/journal.ts';
import { copyData } from '../messages/data.ts';
import { wellFormed } from '../messages/json.ts';
import { messageOf } from '../messages/quote.ts';
import type { Task } from './cancellation.ts';
import { packed } from './packed.ts';
import { append } from './commit.ts';
import type { Place } from './turn-state.ts';
import type { TurnRun } from './turn.ts';

export function* lastWrite(turn: TurnRun, place: Place, withReceipt: boolean): Task {
  const notices = withReceipt ? wellFormed(turn.poster.notices()) : [];
  const { state, length } = turn.conversation.context;
  const { stopRequested } = turn.driver.snapshot.context;
  if (stopRequested) turn.tally.wakeInSeconds = undefined;
  const outcome = outputOf(turn.driver.snapshot.context);
  const { speech: _speech, dropped: _dropped, ...result } = resultOf(turn, outcome, '');
  const lastTurn = { id: turn.id, end: length + notices.length, answered: outcome.answered, result: packed(result) };
  const clear = stopRequested ? [...TURN_SCOPES, WAKE_SCOPE] : TURN_SCOPES;
  yield* append(turn, [notices, place.steers('silent')], { clear, state: { ...state, lastTurn } });
}

export function resultOf(
  turn: TurnRun,
  { status, stopReason, limit, answered }: TurnOutput,
  lastWords: string,
): TurnResult {
  const { total: usage, byModel: usageByModel } = turn.meter;
  const { rounds, providerStop, refusalCategory, answer, dropped } = turn.tally;
  const { delivery } = turn.poster.ledger;
  const speech = status === 'failed' ? '' : lastWords;
  const result: TurnResult = copyData({
    status,
    stopReason,
    providerStop,
    speech,
    delivery,
    usage,
    usageByModel,
    rounds,
  });
  if (answered && answer && !answer.problems) result.output = answer.value;
  if (limit) result.limit = limit;
  if (stopReason === 'refusal' && refusalCategory) result.refusalCategory = refusalCategory;
  if (dropped) result.dropped = dropped;
  if (turn.lost && (status === 'failed' || turn.stopped)) result.error = asError(turn.lost.error);
  else if (status === 'failed') result.error = turn.requests.failure();
  return result;
}

function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(messageOf(thrown));
}
