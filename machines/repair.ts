/**
 * What to try when a provider won't take the context. History is sent again with every request, so one thing in it
 * that is rejected would fail every later turn.
 *
 * Each cause has a ladder of remedies, least destructive first. A remedy changes what is sent, and is kept only if the
 * next request is accepted. An error that nobody recognises has the longest ladder, and the others end in it, so no
 * list of wordings has to be complete or even right.
 *
 * A ladder can be long, and a failure that nothing cures must be cheap. So before its cost could pass six requests, a
 * diagnosis asks whether the provider accepts anything at all. If it does, some remedy will cure, and the rest are tried.
 */
import { isNamed } from '../src/messages/remedies.ts';
import type { Remedy } from '../src/messages/remedies.ts';
import type { TurnContext } from './context.ts';
import type { ContextFacts, TurnMachineEvent } from './events.ts';

type Rung = Remedy | 'diagnose';

const LAST_RESORTS = [
  'withholdResults',
  'withholdUnanswered',
  'withholdResponse',
  'withholdNew',
  'diagnose',
  'summarizeAll',
  'withholdAll',
  'dropSummary',
] as const;
// Shortening comes before withholding, which would also cure a context that is only too long, and would blind the agent.
const ANYTHING = [
  'dropThinking',
  'dropOldMedia',
  'dropNewMedia',
  'dropAllMedia',
  'trim',
  'summarize',
  'page',
  ...LAST_RESORTS,
] as const;
// A provider's count can be far from our estimate, so one cut may not be enough.
const SHORTER = [
  'trim',
  'summarize',
  'summarize',
  'summarize',
  'page',
  'page',
  'page',
  'dropNewMedia',
  ...LAST_RESORTS,
] as const;

const LADDERS = {
  over_budget: ['trim', 'summarize', 'page'],
  context_too_long: SHORTER,
  request_too_large: SHORTER,
  media_rejected: ['dropNamedMedia', 'dropNewMedia', 'dropAllMedia', 'trim', 'summarize', ...LAST_RESORTS],
  thinking_rejected: ANYTHING,
  tool_rejected: ['dropNamedTools', 'diagnose', ...ANYTHING],
  rejected: ['resend', ...ANYTHING],
  /** A 5xx that outlasts its retries, beside media that the model has never accepted. */
  server_error: ['resend', 'dropNewMedia', 'dropAllMedia'],
  refusal: ['withholdStaged'],
} satisfies Record<string, readonly Rung[]>;

export type RepairCause = keyof typeof LADDERS;

/** How far a repair has got. */
export interface Repair {
  cause: RepairCause;
  /** The causes that it has left behind. */
  earlier: RepairCause[];
  trying: Rung;
  /** Where on the ladder to look for the next rung. */
  next: number;
  /** Whether what was tried before stays underneath this. */
  onTop: boolean;
  requests: number;
  /** A diagnosis has found that some request is accepted. */
  curable: boolean;
}

type Progress = Omit<Repair, 'trying'>;

const MOST_REQUESTS = 6;
/** Enough tries for a summary to close in on a passage that is rejected, and pass over it. */
const MOST_REQUESTS_IF_CURABLE = 12;
/** Two tries at a summary, and the request that uses it. */
const SUMMARY_REQUESTS = 3;
/** A cut aims below this share of the budget, and another waits for the rest, so that the cache isn't broken each round. */
const LOW_WATER = 0.75;

export function isAboutSize(cause: RepairCause): boolean {
  return LADDERS[cause] === SHORTER;
}

/** How many requests may yet be spent on remedies, leaving enough for a diagnosis. */
export function allowance({ cause, requests, curable }: Progress): number {
  if (curable) return MOST_REQUESTS_IF_CURABLE;
  return MOST_REQUESTS - requests - (isAboutSize(cause) ? 1 : 2);
}

/** The repair as it would stand with its next step begun, or nothing if the event calls for none or none is left. */
export function nextRepair(context: TurnContext, event: TurnMachineEvent): Repair | undefined {
  const progress = progressAfter(context, event);
  const remedies = ('remedies' in event && event.remedies) || [];
  return progress && climb(progress, remedies);
}

/** Which ladder the event puts the repair on, and where. */
function progressAfter(context: TurnContext, event: TurnMachineEvent): Progress | undefined {
  const { repair } = context;
  if (event.type === 'diagnosed') {
    if (!repair || event.culprit === 'unknown' || event.culprit === 'message') return undefined;
    return { ...(event.culprit === 'tools' ? switched(repair, 'tool_rejected') : repair), onTop: false, curable: true };
  }
  const cause = causeOf(context, event);
  if (!cause) return undefined;
  if (!repair) return { cause, earlier: [], next: 0, onTop: false, requests: 0, curable: false };
  // A new complaint means that the last was cured. But after a guess, it may be the guess that is complained of.
  const followsGuess = repair.cause === 'rejected' && cause !== 'refusal';
  const isNew = cause !== repair.cause && !repair.earlier.includes(cause) && !followsGuess;
  return { ...(isNew ? switched(repair, cause) : repair), onTop: isNew };
}

function switched(repair: Repair, cause: RepairCause): Progress {
  return { ...repair, cause, earlier: [...repair.earlier, repair.cause], next: 0 };
}

function causeOf(context: TurnContext, event: TurnMachineEvent): RepairCause | undefined {
  if (event.type === 'response.ended') return event.stop === 'refusal' ? 'refusal' : undefined;
  if (event.type !== 'request.failed')
    return 'contextTokens' in event && isOverBudget(context, event) ? 'over_budget' : undefined;
  const { failure, suspectMedia } = event;
  if (failure === 'transient') return suspectMedia ? 'server_error' : undefined;
  if (!hasLadder(failure)) return undefined;
  return isAboutSize(failure) && !context.policy.compacts ? undefined : failure;
}

function hasLadder(name: string): name is RepairCause {
  return name in LADDERS;
}

function isOverBudget({ policy, repair }: TurnContext, facts: Partial<ContextFacts>): boolean {
  const { contextTokens = 0, sinceCut = Infinity, window = Infinity } = facts;
  const budget = Math.min(policy.contextBudget ?? Infinity, window);
  if (repair) return repair.cause === 'over_budget' && contextTokens > budget * LOW_WATER;
  return contextTokens > budget && sinceCut >= budget * (1 - LOW_WATER);
}

/** Takes the next rung that would change the request, or a diagnosis first if that rung can't be afforded. */
function climb(progress: Progress, remedies: readonly Remedy[]): Repair | undefined {
  const { cause, next, requests, curable } = progress;
  const ladder: readonly Rung[] = LADDERS[cause];
  const useful: readonly Rung[] = curable ? [...remedies, 'resend'] : [...remedies, 'resend', 'diagnose'];
  const at = ladder.findIndex((rung, index) => index >= next && useful.includes(rung));
  const rung = ladder[at];
  if (!rung) return undefined;
  const cost = rung === 'summarize' ? SUMMARY_REQUESTS : 1;
  if (rung === 'diagnose' || (ladder.includes('diagnose') && cost > allowance(progress)))
    return { ...progress, trying: 'diagnose' };
  return {
    ...progress,
    trying: rung,
    // An error may name only the first of several, so what it names is removed for as long as it names more.
    next: isNamed(rung) ? at : at + 1,
    // The request that follows a cut to the budget would have been made anyway.
    requests: cause === 'over_budget' ? requests : requests + 1,
  };
}
