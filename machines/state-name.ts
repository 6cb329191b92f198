import type { StateValue } from 'xstate';

/** A snapshot's `value` as one name, such as `streaming` or `boundary.ready`. */
export function stateName(value: StateValue): string {
  if (typeof value === 'string') return value;
  return Object.entries(value)
    .map(([name, inner]) => (inner ? `${name}.${stateName(inner)}` : name))
    .join();
}
