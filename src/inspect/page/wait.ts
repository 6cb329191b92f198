import type { Call } from './round.ts';
import type { Turn } from './turn.ts';

export interface Wait {
  /** Follows "Waiting". */
  text: string;
  since: number;
}

const MOST_NAMED = 3;

const WAITS = new Map([
  ['preparing', 'for the conversation'],
  ['streaming', 'for the model'],
  ['backoff', 'to retry'],
  ['restarting', 'for a new session'],
  ['diagnosing', 'for a diagnosis of the rejected request'],
  ['boundary.ready', 'for the store'],
  ['boundary.committing', 'for the store'],
  ['dropped', 'for the store'],
  ['finalizing', 'for its last posts and write'],
]);

export const isExternal = ({ verdicts }: Call): boolean => verdicts.at(-1)?.external === true;

/** The calls that wait for the host, those of sub-agents included. */
export function askedIn(turn: Turn): Call[] {
  return turn.running ? [...turn.asked, ...turn.children.flatMap(askedIn)] : [];
}

/** What a running turn is waiting for. */
export function waitOf(turn: Turn): Wait | undefined {
  const step = turn.steps.at(-1);
  if (!step || !turn.running) return undefined;
  const asked = askedIn(turn);
  const started = (): Call[] =>
    [...step.round.calls.values()].filter(({ verdicts }) => verdicts.at(-1)?.verdict === 'started');
  const calls = asked.length > 0 ? asked : WAITS.has(step.to) ? [] : started();
  const [first] = calls;
  if (!first) return { text: WAITS.get(step.to) ?? `in ${step.to}`, since: step.at };
  const [answers, approvals] = [asked.filter(isExternal), asked.filter((call) => !isExternal(call))];
  const decisions = [
    ...(approvals.length > 0 ? [`approval of ${namesOf(approvals)}`] : []),
    ...(answers.length > 0 ? [`an answer to ${namesOf(answers)}`] : []),
  ];
  return { text: `for ${decisions.join(' and ') || namesOf(calls)}`, since: first.verdicts.at(-1)?.at ?? step.at };
}

function namesOf(calls: Call[]): string {
  const names = calls.slice(0, MOST_NAMED).map(({ name = 'a call' }) => name);
  return names.join(', ') + (calls.length > MOST_NAMED ? ` and ${calls.length - MOST_NAMED} more` : '');
}
