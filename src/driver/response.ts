/** What becomes of a response: it is reported to the machine, which has it kept or discarded. */
import type { CommandOf } from '../../machines/commands.ts';
import { record } from '../conversation/journal.ts';
import { accepted } from '../conversation/result-guard.ts';
import { noUsage, totalTokens } from '../messages/draft.ts';
import type { Usage } from '../messages/draft.ts';
import { trackProviderCalls } from '../messages/replay.ts';
import type { Response } from '../messages/response.ts';
import { callInReasoning, writtenCall } from '../messages/written-calls.ts';
import { recoveredToolbox } from './before-request.ts';
import type { Task } from './cancellation.ts';
import type { Round } from './round.ts';
import { openCalls } from './turn-state.ts';
import type { TurnState } from './turn-state.ts';

/** Tells listeners and the machine about the open round's response. */
export function* report(turn: TurnState, attempt: number, usage: Usage = noUsage()): Task {
  const calls = openCalls(turn);
  const { round } = calls;
  const { blocks, stop, providerStop, refusalCategory, openBlock, miswritten } = round.response;
  const { providerCalls, length: position } = turn.conversation.context;
  calls.attempt = attempt;
  turn.tally.providerStop = providerStop;
  turn.tally.refusalCategory = refusalCategory;
  yield turn.events.emit({ type: 'response', message: round.message(), providerStop, usage, position });
  turn.poster.retell(position);
  const pending = new Set(providerCalls);
  trackProviderCalls(pending, blocks);
  turn.send({
    type: 'response.ended',
    attempt,
    stop,
    calls: round.calls.map(({ id }) => calls.facts(id)),
    tokens: totalTokens(usage),
    hasWords: round.segments.length > 0,
    miswritten: miswritten !== undefined,
    openBlock,
    providerBusy: pending.size > 0,
    remedies: stop === 'refusal' && turn.settings.resultGuard ? turn.requests.remedies() : undefined,
  });
}

/** Reports the journal's response as if it had just arrived. */
export function* replay(turn: TurnState, { attempt, toRun }: CommandOf<'replay'>): Task {
  const { offered } = openCalls(turn).round.response;
  const toolbox = offered && (yield* recoveredToolbox(turn, offered, toRun));
  if (toolbox) turn.requests.use({ ...turn.requests.offer, toolbox });
  yield* report(turn, attempt);
}

/** Journals the response. That the provider gave one also proves the remedies, and clears the results, before it. */
export function keep(turn: TurnState, { cured }: CommandOf<'keep'>): void {
  const { conversation, meter, events, requests } = turn;
  const { response } = openCalls(turn).round;
  const { state } = conversation.context;
  const trial = requests.repairs.take(cured);
  const growth = requests.growth(state.growth);
  void conversation.write({
    ...accepted({ ...state, ...trial?.edits, growth }),
    attachments: trial?.attachments,
    journal: [record({ type: 'response', response, usage: meter.total, byModel: meter.byModel, at: Date.now() })],
  });
  for (const event of trial?.events ?? []) events.emit(event);
}

/** Forgets an attempt that another will replace. */
export function discard(turn: TurnState): void {
  const { open, conversation, poster, events, requests } = turn;
  const round = open?.round ?? requests.takePartial();
  turn.open = undefined;
  open?.giveUp();
  for (const { id } of open?.round.calls ?? []) conversation.context.callIds.add(id);
  if (round) poster.route(round, { position: undefined, suppress: true });
  poster.live = undefined;
  events.emit({ type: 'retry', error: requests.error });
}

/** A call that the model wrote as text. */
export function miswrittenIn(
  { output, toolbox: { specs } }: TurnState,
  { calls, segments, response }: Round,
): Response['miswritten'] {
  // A structured answer may look like anything, and is never published.
  if (calls.length > 0 || specs.length === 0 || output) return undefined;
  const hidden = response.blocks.flatMap(
    (block) => (block.type === 'thinking' && callInReasoning(block.thinking)) || [],
  );
  const tool = writtenCall([...segments, ...hidden].join('\n'), (name) => specs.some((spec) => spec.name === name));
  return tool === undefined ? undefined : { tool };
}

export function route(turn: TurnState, { suppress }: CommandOf<'route'>): void {
  const { round } = openCalls(turn);
  // A structured answer is data for the host, right or wrong, and not speech.
  const isAnswer = turn.output !== undefined && round.calls.length === 0;
  if (suppress) turn.poster.takeBack();
  turn.poster.route(round, { position: turn.conversation.context.length, suppress: suppress || isAnswer });
}
