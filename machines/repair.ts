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
import type { Remedy } from '../src/messages/remedies.ts';
import type { TurnContext } from './context.ts';
import type { TurnMachineEvent } from './events.ts';

type Rung = Remedy | 'diagnose';

const LAST_RESORTS = ['withholdResults', 'withholdUnanswered', 'diagnose', 'summarizeAll', 'withholdAll'] as const;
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
  /** What is being tried, and where on the ladder to look for the next. */
  trying: Rung;
  next: number;
  /** Whether what was tried before stays underneath it. */
  onTop: boolean;
  requests: number;
  /** A diagnosis has found that some request is accepted. */
  curable: boolean;
}

const MOST_REQUESTS = 6;
/** Two tries at a summary, and the request that uses it. */
const SUMMARY_REQUESTS = 3;
/** A cut aims below this share of the budget, and another waits for the rest, so that the cache isn't broken each round. */
const LOW_WATER = 0.75;

export function isAboutSize(cause: RepairCause): boolean {
  return LADDERS[cause] === SHORTER;
}

/** How many requests may yet be spent on remedies, leaving enough for a diagnosis. */
export function allowance({ cause, requests, curable }: Pick<Repair, 'cause' | 'requests' | 'curable'>): number {
  if (curable) return MOST_REQUESTS;
  return MOST_REQUESTS - requests - (isAboutSize(cause) ? 1 : 2);
}

function causeOf({ policy, repair }: TurnContext, event: TurnMachineEvent): RepairCause | undefined {
  if (event.type === 'response.ended') return event.stop === 'refusal' ? 'refusal' : undefined;
  if (event.type === 'diagnosed')
    return event.culprit === 'tools' ? 'tool_rejected' : event.culprit === 'history' ? repair?.cause : undefined;
  if (event.type === 'request.failed') {
    if (event.failure === 'transient') return event.suspectMedia ? 'server_error' : undefined;
    const cause = event.failure in LADDERS ? (event.failure as RepairCause) : undefined;
    return cause && isAboutSize(cause) && !policy.compacts ? undefined : cause;
  }
  if (!('contextTokens' in event)) return undefined;
  const { contextTokens = 0, sinceCut = Infinity, window = Infinity } = event;
  const budget = Math.min(policy.contextBudget ?? Infinity, window);
  const over = repair
    ? contextTokens > budget * LOW_WATER
    : contextTokens > budget && sinceCut >= budget * (1 - LOW_WATER);
  return over && (repair?.cause ?? 'over_budget') === 'over_budget' ? 'over_budget' : undefined;
}

/** The repair as it would stand with its next step begun, or nothing if the event calls for none or none is left. */
export function nextRepair(context: TurnContext, event: TurnMachineEvent): Repair | undefined {
  const reported = causeOf(context, event);
  if (!reported) return undefined;
  const { repair } = context;
  // A new complaint means that the last was cured. But after a guess, it may be the guess that is complained of.
  const informative = event.type !== 'request.failed' || repair?.cause !== 'rejected';
  const movesOn = !!repair && reported !== repair.cause && informative && !repair.earlier.includes(reported);
  const cause = repair && !movesOn ? repair.cause : reported;
  const earlier = repair ? [...repair.earlier, ...(movesOn ? [repair.cause] : [])] : [];
  const requests = cause === 'over_budget' || repair?.cause === 'over_budget' ? 0 : (repair?.requests ?? 0);
  const state = { cause, earlier, requests, curable: event.type === 'diagnosed' || repair?.curable === true };

  const available: readonly Rung[] = [...(('remedies' in event && event.remedies) || []), 'resend'];
  const ladder: readonly Rung[] = LADDERS[cause];
  const from = repair && !movesOn && !(event.type === 'diagnosed' && event.culprit === 'tools') ? repair.next : 0;
  const at = ladder.findIndex(
    (rung, index) => index >= from && (rung === 'diagnose' ? !state.curable : available.includes(rung)),
  );
  const rung = ladder[at];
  if (!rung) return undefined;
  // An error may name only the first of several, so what it names is removed for as long as it names more.
  const named = (tried: Rung | undefined): boolean => tried === 'dropNamedMedia' || tried === 'dropNamedTools';
  const onTop = (movesOn && event.type !== 'diagnosed') || (named(rung) && named(repair?.trying));
  const cost = rung === 'summarize' ? SUMMARY_REQUESTS : 1;
  if (rung === 'diagnose' || (ladder.includes('diagnose') && cost > allowance(state)))
    return { ...state, trying: 'diagnose', next: at, onTop };
  return { ...state, trying: rung, next: named(rung) ? at : at + 1, onTop, requests: requests + 1 };
}
