import type { ToolCall } from './blocks.ts';
import type { DraftCall } from './draft.ts';
import { isJsonObject, parseJson } from './json.ts';
import type { JsonObject } from './json.ts';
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
  | 'repeated_key'
  | 'null';

/** Stands for the name of a call that a server may have kept back. No tool can have it. */
export const HIDDEN_NAME = '*';

type Arguments = Pick<ToolCall, 'input' | 'unparseableInput' | 'inexact'>;

/** The one rule that turns raw argument text into input or a marker. It parses strictly and repairs nothing. */
export function readArguments({ arguments: text, whole }: DraftCall, stoppedCleanly: boolean): Arguments {
  if (whole && text === '' && stoppedCleanly) return { input: {} };
  const input = whole && text.length <= RESPONSE_LIMITS.argumentCharacters ? parseJson(text) : undefined;
  if (!isJsonObject(input) || flawOf(input, text)) return { input: {}, unparseableInput: text };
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
  if (isJsonObject(value)) return flawOf(value, marker) ?? 'object';
  return typeof value as 'number' | 'string' | 'boolean';
}

const STRING_OR_KEY = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;

/** Why an object that parsed still can't be taken as what was written. */
function flawOf(value: JsonObject, text: string): 'too_deep' | 'repeated_key' | undefined {
  const keys = keysIn(value, 1);
  if (keys === Infinity) return 'too_deep';
  // Parsing keeps only the last of two equal keys. Every key has a colon, so with no colon to spare none was lost.
  if (text.split(':', keys + 2).length === keys + 1) return undefined;
  let written = 0;
  for (const [, colon] of text.matchAll(STRING_OR_KEY)) if (colon) written++;
  return written > keys ? 'repeated_key' : undefined;
}

/** Infinity past the limit on depth. */
function keysIn(value: unknown, depth: number): number {
  if (typeof value !== 'object' || value === null) return 0;
  if (depth > RESPONSE_LIMITS.argumentDepth) return Infinity;
  const inner = Object.values(value);
  return inner.reduce<number>((sum, each) => sum + keysIn(each, depth + 1), Array.isArray(value) ? 0 : inner.length);
}

const LONG_INTEGER = /(?<![\d.])-?\d{16,}(?:\.0+)?(?![\d.eE])/g;

/** Only the text tells an id that lost digits from a quantity such as 6.02e23, so it is read when a number is suspect. */
export function inexactPaths(input: unknown, text: string): string[] {
  const paths: string[] = [];
  const path: (string | number)[] = [];
  let writtenAsIntegers: Set<number> | undefined;
  const visit = (value: unknown): void => {
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      writtenAsIntegers ??= new Set(text.match(LONG_INTEGER)?.map(Number));
      if (writtenAsIntegers.has(value) || !Number.isFinite(value)) paths.push(path.join('.'));
    } else if (Array.isArray(value)) value.forEach(visitAt);
    else if (isJsonObject(value)) for (const key of Object.keys(value)) visitAt(value[key], key);
  };
  const visitAt = (value: unknown, key: string | number): void => {
    path.push(key);
    visit(value);
    path.pop();
  };
  visit(input);
  return paths;
}
