import type { ToolCall } from './blocks.ts';
import type { DraftCall } from './draft.ts';
import { isJsonObject, parseJson } from './json.ts';
import { RESPONSE_LIMITS } from './limits.ts';

/** What a marked call gave in place of one whole JSON object. Every kind but `null` is refused. */
export type MarkerKind =
  | 'empty'
  | 'not_json'
  | 'array'
  | 'number'
  | 'string'
  | 'boolean'
  | 'object'
  | 'too_large'
  | 'too_deep'
  | 'null';

type Arguments = Pick<ToolCall, 'input' | 'unparseableInput' | 'inexact'>;

/** The one rule that turns raw argument text into input or a marker. It parses strictly and repairs nothing. */
export function readArguments({ arguments: text, whole }: DraftCall, stoppedCleanly: boolean): Arguments {
  if (whole && text === '' && stoppedCleanly) return { input: {} };
  const input = whole && text.length <= RESPONSE_LIMITS.argumentCharacters ? parseJson(text) : undefined;
  if (!isJsonObject(input) || nestsTooDeeply(input)) return { input: {}, unparseableInput: text };
  const inexact = inexactPaths(input, text);
  return inexact.length > 0 ? { input, inexact } : { input };
}

export function markerKind(marker: string): MarkerKind {
  if (marker.length > RESPONSE_LIMITS.argumentCharacters) return 'too_large';
  if (!marker.trim()) return 'empty';
  const value = parseJson(marker);
  if (value === undefined) return 'not_json';
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (isJsonObject(value)) return nestsTooDeeply(value) ? 'too_deep' : 'object';
  return typeof value as 'number' | 'string' | 'boolean';
}

function nestsTooDeeply(value: unknown, depth = 1): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return (
    depth > RESPONSE_LIMITS.argumentDepth || Object.values(value).some((inner) => nestsTooDeeply(inner, depth + 1))
  );
}

const LONG_INTEGER = /(?<![\d.])-?\d{16,}(?![\d.eE])/g;

/** Only the text tells an id that lost digits from a quantity such as 6.02e23, so it is read when a number is suspect. */
export function inexactPaths(input: unknown, text: string): string[] {
  const paths: string[] = [];
  const path: string[] = [];
  let writtenAsIntegers: Set<number> | undefined;
  const visit = (value: unknown): void => {
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      writtenAsIntegers ??= new Set(text.match(LONG_INTEGER)?.map(Number));
      if (writtenAsIntegers.has(value) || !Number.isFinite(value)) paths.push(path.join('.'));
    } else if (typeof value === 'object' && value !== null) {
      for (const [key, inner] of Object.entries(value)) {
        path.push(key);
        visit(inner);
        path.pop();
      }
    }
  };
  visit(input);
  return paths;
}
