/** How a turn begins: with its first write, or from what its last owner left. */
import type { Recovery } from '../../machines/context.ts';
import type { PendingMessage } from '../conversation/inbox.ts';
import type { JournalRecord } from '../stores/store.ts';
import { record, TURN_SCOPES, WAKE_SCOPE } from '../conversation/journal.ts';
import type { UnfinishedTurn } from '../conversation/journal.ts';
import { firstUnread } from '../messages/cut.ts';
import { totalTokens } from '../messages/draft.ts';
import { notice } from '../messages/messages.ts';
import { CONTINUE_NOTICE, outputNotice } from '../messages/texts/notices.ts';
import type { Task } from './cancellation.ts';
import { append } from './commit.ts';
import type { TurnState } from './turn-state.ts';
import type { TurnSetup } from './turn.ts';

/** Stores the input and journals the turn, with its `stop` if one has come already. */
export function* firstWrite(
  turn: TurnState,
  { retry, followUps, notices = [] }: TurnSetup,
  input: PendingMessage[],
  stop: JournalRecord[],
): Task {
  const { id, channel, data, conversation } = turn;
  const { messages, from, length } = conversation.context;
  const output = turn.output?.json;
  const position = length;
  // A retry is the turn of whatever is still unanswered.
  turn.position = retry ? from + firstUnread(messages) : length;
  if (retry && length + input.length === 0) throw new Error('agent.retry: the conversation is empty');
  const journal = [
    record({
      type: 'turn',
      id,
      followUps,
      channel,
      position,
      output,
      data,
      nested: turn.settings.depth > 0 || undefined,
    }),
    ...stop,
  ];
  // A request can't end with the model's own words.
  const prompted =
    retry && input.length === 0 && messages.at(-1)?.kind === 'response' ? [notice(CONTINUE_NOTICE)] : notices;
  const opening = output ? [notice(outputNotice(output))] : prompted;
  yield* append(turn, [[], input, opening], { clear: [...TURN_SCOPES, WAKE_SCOPE], journal });
}

/** Sets the turn's meter to what the journal had counted, and gives what its machine starts from. */
export function recoveryOf(
  { progress, open }: UnfinishedTurn,
  { meter, settings }: Pick<TurnState, 'meter' | 'settings'>,
  windingUp: boolean,
): Recovery {
  const counted = open ?? progress;
  meter.addAll(counted && (counted.byModel ?? { [settings.model.id]: counted.usage }));
  for (const fact of open?.facts ?? []) if (fact.type === 'settled') meter.addAll(fact.spent);
  const { rounds = 0, spent, ending } = progress ?? {};
  return { rounds, tokens: totalTokens(meter.total), spent, ending, openRound: !!open, windingUp };
}
