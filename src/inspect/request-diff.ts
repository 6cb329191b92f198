/** Says what a request holds as a change to an earlier one, so that a trace grows with the conversation and no faster. */
import type { ModelContext } from '../models/model.ts';
import { partsOf } from './parts.ts';
import type { Part, Source } from './parts.ts';
import type { FactOf } from './trace.ts';

export type Sent = Pick<ModelContext, 'system' | 'tools' | 'messages'>;

export interface Change extends Pick<FactOf<'request'>, 'same' | 'rest'> {
  added: Part[];
}

/** A copy of the list, since the engine's own goes on growing. */
export function sourcesOf({ tools, system, messages }: Sent): Source[] {
  return ([] as Source[]).concat(tools, system ?? [], messages);
}

export function changeBetween(before: readonly Source[], after: readonly Source[]): Change {
  // What hasn't changed keeps its identity, so most requests end here, with nothing read but what they add.
  let [shared, same] = [0, 0];
  for (let source; (source = after[shared]) && source === before[shared]; shared++)
    same += typeof source === 'object' && 'content' in source ? source.content.length : 1;

  const old = before.slice(shared).flatMap(partsOf).map(keyOf);
  const places = new Map(old.map((key, index) => [key, index] as const).reverse());
  const change: Change = { same: 0, rest: [], added: [] };
  let expected = 0;
  for (const part of after.slice(shared).flatMap(partsOf)) {
    const key = old.length > 0 ? keyOf(part) : '';
    // Of several equal parts, the one that continues the run is meant.
    const place = old[expected] === key ? expected : places.get(key);
    const last = change.rest.at(-1);
    if (place === undefined) {
      change.added.push(part);
      if (typeof last === 'number') change.rest[change.rest.length - 1] = last + 1;
      else change.rest.push(1);
      continue;
    }
    if (place === expected && last === undefined) change.same++;
    else if (place === expected && typeof last === 'object') last[1]++;
    else change.rest.push([same + place, 1]);
    expected = place + 1;
  }
  return { ...change, same: same + change.same };
}

const keyOf = (part: Part): string => JSON.stringify(part);
