/** The two fates of a round, its commit and its drop, and the one way in which a turn adds to the history. */
import type { CommandOf } from '../../machines/commands.ts';
import { storing } from '../conversation/inbox.ts';
import type { PendingMessage } from '../conversation/inbox.ts';
import { record, TURN_SCOPES } from '../conversation/journal.ts';
import { stage } from '../conversation/result-guard.ts';
import type { Change } from '../conversation/write-queue.ts';
import { textOf } from '../messages/blocks.ts';
import type { ToolResult } from '../messages/blocks.ts';
import { copyData } from '../messages/data.ts';
import { totalTokens } from '../messages/draft.ts';
import { wellFormed } from '../messages/json.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import * as notices from '../messages/texts/notices.ts';
import { READ_RESULT } from '../messages/texts/results.ts';
import { wholeText } from '../messages/transcript.ts';
import { ModelError } from '../models/model-error.ts';
import { capped, spillKey } from '../tools/spill.ts';
import { readAnswer } from './answer.ts';
import { Calls } from './calls.ts';
import { awaited } from './cancellation.ts';
import type { Task } from './cancellation.ts';
import type { Round } from './round.ts';
import { openCalls } from './turn-state.ts';
import type { TurnState } from './turn-state.ts';

/** Puts the open round into the form in which it will be stored and sent. */
export function* build(turn: TurnState, { cutOff }: CommandOf<'build'>): Task {
  const { round } = openCalls(turn);
  // If the commit fails, the journal must already hold all that it would have stored.
  yield turn.conversation.flushed();
  const response = round.message();
  const published = turn.poster.shown(turn.conversation.context.length);
  response.published = published === wholeText(response) || published;
  const messages: Message[] = response.content.length > 0 ? [response] : [];
  if (round.calls.length > 0) messages.push({ role: 'user', kind: 'results', content: yield* spill(turn, round) });
  else if (cutOff) messages.push(notice(notices.unnamedBlockNotice(cutOff)));
  round.built = { messages: wellFormed(messages), cutOff };

  const schema = round.calls.length === 0 ? turn.output : undefined;
  turn.tally.answer = schema && (yield* awaited(readAnswer(round.response.blocks, schema)));
  turn.send({
    type: 'round.built',
    tokens: totalTokens(turn.meter.total),
    callerOutOfTokens: turn.caller?.outOfTokens,
    timeMs: turn.stopwatch.elapsed,
    repeated: turn.settings.policy.limits.repeats !== undefined && round.repeats(turn.conversation.context.messages),
    answerMismatch: !!turn.tally.answer?.problems,
  });
}

/** The one write of a round. */
export function* commit(turn: TurnState, { spent, ending, correction, withSteers }: CommandOf<'commit'>): Task {
  const { conversation, settings, tally } = turn;
  const { round } = openCalls(turn);
  const { providerStop, miswritten } = round.response;
  const { messages, cutOff } = round.built;
  const [, results] = messages;
  if (correction === 'call') messages.push(notice(notices.miswrittenCallNotice(miswritten)));
  if (correction === 'answer')
    messages.push(wellFormed(notice(notices.correctionNotice(tally.answer?.problems ?? []))));
  const steers = (withSteers && turn.place?.steers('steer')) || [];
  const { state, length } = conversation.context;
  const seconds = [...round.records.values()].findLast(({ outcome }) => outcome?.wakeInSeconds !== undefined)?.outcome
    ?.wakeInSeconds;
  const { origin, channel, data } = turn;
  const wake =
    seconds === undefined
      ? []
      : [record({ type: 'wake', origin, seconds, at: Date.now() + seconds * 1000, channel, data })];
  const change: Change = {
    ...(settings.resultGuard && results?.kind === 'results' && stage(state, length + 1, results.content)),
    clear: ['round'],
    journal: [
      record({
        type: 'progress',
        rounds: spent.rounds,
        usage: turn.meter.total,
        byModel: turn.meter.byModel,
        spent,
        ending: ending ?? undefined,
        providerStop,
      }),
      ...wake,
    ],
  };
  if (!(yield* append(turn, [messages, steers], change))) return;

  turn.open = undefined;
  tally.rounds = spent.rounds;
  turn.poster.live = undefined;
  tally.wakeInSeconds = seconds ?? tally.wakeInSeconds;
  if (steers.length > 0) turn.poster.steered();
  if (cutOff) settings.logger.warn(notices.cutOffLogLine(settings.name, cutOff, providerStop, round.calls));
  const { requests } = turn;
  if (ending) return turn.send({ type: 'round.committed', contextTokens: 0, sessionContinues: false });
  turn.send({ type: 'round.committed', sessionContinues: requests.extend(), ...requests.measure() });
}

/** The notice and the clearing of its round are one write, so the agent is told exactly once. */
export function* drop(turn: TurnState, command: CommandOf<'drop'>): Task {
  const { conversation, settings, poster, requests } = turn;
  const { state, length } = conversation.context;
  requests.close();
  if (command.notice !== 'interrupted' && command.notice !== 'failed') poster.takeBack();
  const shownText = poster.shown(length);
  const round = giveUpRound(turn);
  const calls = round?.accounts() ?? [];
  const account = { words: round?.segments ?? [], posted: poster.posted(length), calls };
  const text =
    command.notice &&
    notices.droppedNotice(
      command.notice,
      account,
      requests.error instanceof ModelError ? requests.error.summary : undefined,
    );
  const callIds = round?.calls.map(({ id }) => id);
  const shown = { text: shownText, calls: (command.notice !== 'refused' && round?.shownCalls('dropped')) || [] };
  const facts = { ...(callIds?.length && { callIds }), ...((shown.text || shown.calls.length > 0) && { shown }) };
  const told = text ? [wellFormed({ ...notice(text), ...facts })] : [];
  // The notice quotes these, so the provider may refuse it just as it would have refused them.
  const quoted = settings.resultGuard ? calls.flatMap(({ result }) => result ?? []) : [];
  const change = { ...(quoted.length > 0 && stage(state, length, quoted)), clear: TURN_SCOPES };
  if (yield* append(turn, [told, []], change)) turn.send({ type: 'round.dropped' });
}

/** Gives up the open round, or the part of one that had arrived, and tells the host what became of it. */
export function giveUpRound(turn: TurnState): Round | undefined {
  const partial = turn.open ? undefined : turn.requests.takePartial();
  const calls = partial ? new Calls(turn, partial) : turn.open;
  turn.open = undefined;
  if (!calls) return undefined;
  const { round } = calls;
  calls.giveUp();
  turn.poster.route(round, { position: turn.conversation.context.length, suppress: true });
  turn.tally.dropped = copyData({ content: round.response.blocks, calls: round.accounts() });
  return round;
}

/** Adds the engine's messages and then the host's, and then any more. Gives whether they were stored. */
export function* append(
  turn: TurnState,
  [first, pending, last = []]: [Message[], PendingMessage[], Message[]?],
  change: Change,
): Task<boolean> {
  const input = storing(pending);
  const messages = [...first, ...input.messages, ...last];
  const clear = [...(change.clear ?? []), ...input.clear];
  if (!(yield turn.conversation.write({ ...change, messages, clear, attachments: input.attachments }))) return false;
  for (const each of pending) each.status = 'stored';
  if (messages.length > 0) turn.events.emit({ type: 'stored', messages });
  return true;
}

/** The round's results. One that is over the inline cap is saved whole, and only its start is shown. */
function* spill({ conversation, settings }: TurnState, round: Round): Task<ToolResult[]> {
  const results = round.results();
  const cap = settings.inlineCap;
  const large = results.filter(
    ({ content, refused, toolName }) => !refused && toolName !== READ_RESULT && textOf(content).length > cap,
  );
  if (large.length === 0) return results;
  const attachments = large.map(({ toolUseId, content }) => ({ key: spillKey(toolUseId), text: textOf(content) }));
  const saved = yield* awaited(conversation.tryWrite({ attachments }));
  return results.map((result) => (large.includes(result) ? capped(result, cap, saved) : result));
}
