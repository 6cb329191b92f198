/** What it takes to read the JSON Schemas that hosts and servers really write. */
import type { SchemaDraft } from '@cfworker/json-schema';
import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import type { Problem } from '../messages/texts/refusals.ts';

/** Follows a reference of the form `#/a/b`. Throws if it leads nowhere. */
export function follow(root: JsonObject, reference: string): unknown {
  const steps = decodeURIComponent(reference).split('/').slice(1);
  const target = steps.reduce<unknown>(
    (at, step) => (at as JsonObject | undefined)?.[step.replaceAll('~1', '/').replaceAll('~0', '~')],
    root,
  );
  if (target === undefined) throw new Error(`the reference ${JSON.stringify(reference)} leads nowhere`);
  return target;
}

const HOLDS_DATA = new Set(['const', 'enum', 'default', 'examples']);
const HOLDS_NAMES = new Set(['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions']);

/** A schema and every schema inside it. */
function* nodesOf(node: unknown): Generator<JsonObject> {
  if (Array.isArray(node)) for (const inner of node) yield* nodesOf(inner);
  if (!isJsonObject(node)) return;
  yield node;
  for (const [keyword, inner] of Object.entries(node)) {
    if (!HOLDS_DATA.has(keyword)) yield* nodesOf(HOLDS_NAMES.has(keyword) ? Object.values(inner ?? {}) : inner);
  }
}

/** Throws for what would make every check fail. */
export function assertUsable(schema: JsonObject): void {
  const ids = new Set<unknown>();
  for (const { $ref, $id, pattern } of nodesOf(schema)) {
    if (typeof $ref === 'string' && $ref.startsWith('#/')) follow(schema, $ref);
    if (typeof pattern === 'string' && !compilesAsUnicode(pattern)) RegExp(pattern);
    if (ids.has($id)) throw new Error(`the id ${JSON.stringify($id)} is used twice`);
    if ($id !== undefined) ids.add($id);
  }
}

/**
 * A tool's schema as the model is shown it; calls are checked against the schema as it was. Providers reject a whole
 * request for one schema with a union at its top, with no `properties`, or with a tuple in an older draft's form.
 */
export function offered(whole: JsonObject): JsonObject {
  const { allOf, anyOf, oneOf, not: _, ...schema } = structuredClone(whole);
  const forms = new Map<string, unknown[]>();
  for (const { properties } of [schema, allOf, anyOf, oneOf].flat().filter(isJsonObject)) {
    for (const [key, form] of Object.entries(properties ?? {})) forms.set(key, [...(forms.get(key) ?? []), form]);
  }
  schema.properties = Object.fromEntries(
    [...forms].map(([key, all]) => [key, all.length > 1 ? { anyOf: all } : all[0]]),
  );
  for (const node of nodesOf(schema)) {
    if (!Array.isArray(node.items)) continue;
    Object.assign(node, { prefixItems: node.items, items: node.additionalItems ?? true });
    delete node.additionalItems;
  }
  return schema;
}

/** Errors that only say that something inside them failed. */
const WRAPPERS = new Set(['properties', 'items', 'prefixItems', 'allOf', '$ref', 'false']);

let library: Promise<typeof import('@cfworker/json-schema')> | undefined;

/** The validator is loaded on first use, since most hosts bring schemas that validate themselves. */
export async function validatorFor(schema: JsonObject, dialect: unknown): Promise<(value: unknown) => Problem[]> {
  const { Validator, format } = await (library ??= import('@cfworker/json-schema'));
  const copy = structuredClone(schema);
  for (const node of nodesOf(copy)) {
    // A format is a hint. Asserting it would refuse a local time, or a URL on localhost.
    delete node.format;
    const { pattern } = node;
    if (typeof pattern !== 'string' || compilesAsUnicode(pattern)) continue;
    // The validator compiles patterns strictly, and many in use, such as `[\w-.]`, are legal only in the lenient syntax.
    format[(node.format = `pattern ${pattern}`)] = (text) => new RegExp(pattern).test(text);
    delete node.pattern;
  }
  const validator = new Validator(copy, draftOf(String(dialect)), false);
  return (value) => {
    const { errors } = validator.validate(value);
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

function compilesAsUnicode(pattern: string): boolean {
  try {
    return RegExp(pattern, 'u').unicode;
  } catch {
    return false;
  }
}
