/** Checks values against plain JSON Schema, in bounded time whoever wrote the schema. */
import { format, Validator } from '@cfworker/json-schema';
import type { SchemaDraft } from '@cfworker/json-schema';
import type { JsonObject } from '../messages/json.ts';
import type { Problem } from '../messages/texts/refusals.ts';
import { checkLimit } from './check-limit.ts';
import { MANY_VALUES } from './input-size.ts';
import { nodesOf, patternsOf } from './json-schema.ts';
import type { Matcher } from './patterns.ts';

/** `values` is how many the value holds. Throws if it takes too long. */
export type Validate = (value: unknown, values: number) => Problem[];

/** Errors that only say that something inside them failed. */
const WRAPPERS = new Set(['properties', 'items', 'prefixItems', 'allOf', '$ref', 'false']);

/** With one of these, even a small value can take for ever. */
const MAY_BE_SLOW = ['pattern', 'patternProperties', 'uniqueItems', '$ref', '$dynamicRef', '$recursiveRef'];
const LEAST_MS = 1000;
const VALUES_PER_MS = 100;

export async function createValidator(schema: JsonObject, dialect: string): Promise<Validate> {
  const copy = structuredClone(schema);
  const nodes = [...nodesOf(copy)];
  const mayBeSlow = nodes.some((node) => MAY_BE_SLOW.some((keyword) => keyword in node));
  const draft = draftOf(dialect);
  const watched = checkLimit.watched(copy);
  const [thorough, hasty] = [new Validator(watched, draft, false), new Validator(watched, draft, true)];
  // A format is a hint. Asserting it would refuse a local time, or a URL on localhost.
  for (const node of nodes) delete node.format;

  const patterned = nodes.filter((node) => patternsOf(node).length > 0);
  const prepare = patterned.length > 0 ? takeOverPatterns(patterned, await import('./patterns.ts')) : undefined;

  return (value, values) => {
    const many = values > MANY_VALUES;
    const run = (): ReturnType<Validator['validate']> => {
      prepare?.(value);
      return (many ? hasty : thorough).validate(checkLimit.watched(value));
    };
    const { errors } = mayBeSlow || many ? checkLimit.within(LEAST_MS + Math.ceil(values / VALUES_PER_MS), run) : run();
    const telling = errors.filter(({ keyword }) => !WRAPPERS.has(keyword));
    return (telling.length > 0 ? telling : errors).map(({ instanceLocation, error }) => ({
      path: decodeURI(instanceLocation).split('/').slice(1).join('.'),
      message: error,
    }));
  };
}

function draftOf(dialect: string): SchemaDraft {
  if (dialect.includes('draft-04')) return '4';
  return /draft-0[67]/.test(dialect) ? '7' : '2020-12';
}

/**
 * The library would run patterns itself, with backtracking. A `pattern` becomes a format, which it lets us check.
 * `patternProperties` has no such hook, so the returned function lists a value's matching keys in `properties`.
 */
function takeOverPatterns(
  nodes: readonly JsonObject[],
  { matcherOf }: { matcherOf: (pattern: string) => Matcher },
): (value: unknown) => void {
  const listers = nodes.flatMap((node) => {
    const { pattern, patternProperties, properties } = node;
    delete node.pattern;
    delete node.patternProperties;
    if (typeof pattern === 'string') format[(node.format = `pattern ${pattern}`)] = matcherOf(pattern);
    if (!patternProperties) return [];
    const listed = new Map(Object.entries(properties ?? {}));
    const rules = Object.entries(patternProperties).map(([source, form]) => ({ matches: matcherOf(source), form }));
    return (keys: ReadonlySet<string>): void => {
      const forms = new Map(listed);
      for (const { matches, form } of rules)
        for (const key of keys) if (matches(key)) forms.set(key, { allOf: [forms.get(key) ?? true, form] });
      node.properties = Object.fromEntries(forms);
    };
  });
  return (value) => {
    if (listers.length === 0) return;
    const keys = new Set(keysIn(value));
    for (const list of listers) list(keys);
  };
}

function keysIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return [...(Array.isArray(value) ? [] : Object.keys(value)), ...Object.values(value).flatMap(keysIn)];
}
