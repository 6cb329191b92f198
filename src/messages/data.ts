/** Two ways to let a host look at the engine's data without being able to change it. */

function isData(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
}

/** Copies arrays and plain objects. Strings are shared, which makes it far cheaper than `structuredClone`. */
export function copyData<Value>(value: Value): Value {
  if (!isData(value)) return value;
  if (Array.isArray(value)) return value.map(copyData) as Value;
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = copyData(copy[key]);
  return copy as Value;
}

/** Freezes arrays and plain objects. What is frozen already is skipped, so a new context costs only what changed. */
export function freezeData<Value>(value: Value): Value {
  if (!isData(value) || Object.isFrozen(value)) return value;
  for (const inner of Object.values(Object.freeze(value))) freezeData(inner);
  return value;
}
