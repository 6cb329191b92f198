import { dateAndTime, outcomeOf } from './format.ts';
import type { TraceRecord } from '../trace.ts';
import type { Turn } from './turn.ts';
import { waitOf } from './wait.ts';

/** What has been read of each turn's records, so that a running one isn't read afresh at every change. */
const read = new WeakMap<Turn, { records: number; terms: Set<string>; text: string }>();

/** A test for the turns that hold every word of a query, in anything that their rows, steps or errors show. */
export function matcher(query: string): (turn: Turn) => boolean {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return () => true;
  return (turn) => {
    const wait = waitOf(turn);
    const now = [turn.cause?.text, outcomeOf(turn)[1], wait && `waiting ${wait.text}`].join(' ').toLowerCase();
    const past = pastOf(turn);
    return words.every((word) => now.includes(word) || past.includes(word));
  };
}

function pastOf(turn: Turn): string {
  const known = read.get(turn) ?? { records: 0, terms: new Set(), text: '' };
  read.set(turn, known);
  for (const term of turn.records.slice(known.records).flatMap(termsOf)) {
    if (!term || known.terms.has(term)) continue;
    known.terms.add(term);
    known.text += ` ${term.toLowerCase()}`;
  }
  known.records = turn.records.length;
  return known.text;
}

function termsOf(record: TraceRecord): (string | false | undefined)[] {
  switch (record.type) {
    case 'turn':
      return [record.agent, record.id, dateAndTime(record.at)];
    case 'step':
      return [record.to, record.event, record.guard, record.incident, record.ends];
    case 'call': {
      const { name, verdict, external, result } = record;
      const isError = verdict === 'failed' || verdict === 'refused';
      return [name, verdict === 'asked' && !external && 'approval', isError && result];
    }
    case 'decision':
      return [record.kind];
    case 'retry':
      return [record.error];
    case 'end':
      return [record.status, record.stopReason, record.error];
    default:
      return [];
  }
}
