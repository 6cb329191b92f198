import { ModelError } from '../models/model-error.ts';
import type { Model } from '../models/model.ts';
import { segmentsOf } from '../messages/blocks.ts';
import { cutPoint, inputsOf, keptInputs, taskLength, unreadBefore } from '../messages/cut.ts';
import { addUsage } from '../messages/draft.ts';
import { copyJson, wellFormed } from '../messages/json.ts';
import { notice } from '../messages/messages.ts';
import type { Message } from '../messages/messages.ts';
import { compactedNotice } from '../messages/texts/notices.ts';
import { withheld } from '../messages/replay.ts';
import { estimateTokens } from '../messages/size.ts';
import { retiredIdKey } from '../conversation/conversation.ts';
import { Draft } from './draft.ts';
import { WatchedSession } from './session.ts';
import { withhold } from '../conversation/result-guard.ts';
import type { TurnState } from './turn-state.ts';
import type { StrategyJob } from '../conversation/strategies.ts';
import { callIdsOf } from '../conversation/live-context.ts';

interface CompactionJob {
  model: Model;
  cause: 'over_budget' | 'too_long';
  /** Where in the history the running turn began. */
  turnStart: number;
  signal: AbortSignal;
}

/** Keeping half leaves room to grow, so that the cache isn't broken again on the next round. */
const SHARE_KEPT = 0.5;
/** Steers are kept beside that. With no bound, enough of them would force a cut on every round. */
const SHARE_FOR_STEERS = 0.25;

/** Shortens the context and remembers the result. Resolves to false if there was nothing to cut. */
export async function compact(scope: TurnState, job: CompactionJob): Promise<boolean> {
  const { conversation, settings } = scope;
  const { context } = conversation;
  const { budget = Infinity, strategy } = settings.context ?? {};
  const { compaction, staged } = context.state;
  const earlierLead = compaction?.lead ?? [];
  const turnWasCut = job.turnStart < context.from;
  const tokens = context.tokens();
  // The task always stays. Where that is what fills the budget, a cut waits until there is enough else to be worth one.
  const taskTokens = turnWasCut ? estimateTokens(inputsOf(earlierLead).slice(0, compaction?.task)) : 0;
  if (job.cause === 'over_budget' && tokens - taskTokens < budget * SHARE_KEPT) return false;

  const messages = context.sent();
  // The budget is in the provider's tokens and the cut is made by estimate, so it is applied as a ratio.
  const share = SHARE_KEPT * Math.min(1, budget / tokens);
  const cut = cutPoint(messages, share);
  if (cut === 0 || !strategy) return false;

  const from = context.from + cut;
  // Results that have had no verdict could get the summary refused, and then the next one, for ever.
  const unjudged = staged !== undefined && staged < from;
  const { audit, state = context.state } = unjudged ? withhold(context.state) : {};
  const leaving = messages
    .slice(0, cut)
    .map((message, index) => (context.from + index === staged ? withheld(message) : message));
  const summary = await strategy({
    messages: copyJson([...earlierLead, ...leaving]),
    signal: job.signal,
    ask: (request) => ask(scope, job, request),
  });
  job.signal.throwIfAborted();

  // The agent must not lose what it was asked to do in the turn that it is in the middle of.
  const thisTurn = turnWasCut ? [...earlierLead, ...leaving] : leaving.slice(job.turnStart - context.from);
  const task = (turnWasCut ? compaction?.task : undefined) ?? taskLength(thisTurn);
  const room = estimateTokens(unreadBefore(messages, cut)) + SHARE_FOR_STEERS * Math.min(budget, tokens);
  const lead = [wellFormed(notice(compactedNotice(summary))), ...keptInputs(thisTurn, task, room)];
  const stillWithheld = state.withheld?.filter((position) => position >= from);
  await conversation.write({
    state: { ...state, compaction: { from, at: context.length, lead, task }, withheld: stillWithheld },
    audit,
    attachments: leaving.flatMap(callIdsOf).map((id) => ({ key: retiredIdKey(id), text: '' })),
  });
  return true;
}

async function ask(scope: TurnState, job: CompactionJob, request: Parameters<StrategyJob['ask']>[0]): Promise<string> {
  const { signal } = job;
  signal.throwIfAborted();
  const { system, prompt, model = job.model } = request;
  const messages: Message[] = [
    { role: 'user', kind: 'input', content: [{ type: 'text', text: prompt.toWellFormed() }] },
  ];
  const session = new WatchedSession(scope.settings, model, { name: scope.settings.name, system, tools: [], messages });
  const draft = new Draft();
  const close = (): void => session.close();
  signal.addEventListener('abort', close);
  try {
    const { stop, providerStop } = await session.ask(draft);
    const text = segmentsOf(draft.blocks).join('\n');
    if (stop !== 'clean' || !text)
      throw new ModelError('fatal', 'The summary did not arrive whole', { detail: providerStop });
    return text;
  } finally {
    signal.removeEventListener('abort', close);
    close();
    scope.tally.usage = addUsage(scope.tally.usage, draft.takeCounts());
  }
}
