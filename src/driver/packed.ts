/** Events and results on their way through a store, which holds only JSON. */
import { parseJson } from '../messages/json.ts';

export function packed<Value extends object>(value: Value): Value {
  const copy = { ...value } as Record<string, unknown>;
  const { error, result, output, value: progress } = copy;
  if (error instanceof Error)
    copy.error = { ...Object.fromEntries(Object.entries(error)), name: error.name, message: error.message };
  if (result) copy.result = packed(result);
  if (output !== undefined) copy.output = asJson(output);
  if (progress !== undefined) copy.value = asJson(progress);
  return copy as Value;
}

export function unpacked<Value extends object>(value: Value): Value {
  const { error, result } = value as { error?: unknown; result?: object };
  if (result) return { ...value, result: unpacked(result) };
  if (typeof error !== 'object' || error === null || error instanceof Error) return value;
  return { ...value, error: Object.assign(new Error((error as Error).message), error) };
}

/** A host's own value may be anything. */
function asJson(value: unknown): unknown {
  try {
    return parseJson(JSON.stringify(value));
  } catch {
    return undefined;
  }
}
