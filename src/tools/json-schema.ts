/** What it takes to read the JSON Schemas that hosts and servers really write. */
import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';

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
const HOLDS_NAMES = new Set([
  'properties',
  'patternProperties',
  'dependentSchemas',
  'dependencies',
  '$defs',
  'definitions',
]);

/** A schema and every schema inside it. */
export function* nodesOf(node: unknown): Generator<JsonObject> {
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
  for (const node of nodesOf(schema)) {
    const { $ref, $id } = node;
    if (typeof $ref === 'string' && $ref.startsWith('#/')) follow(schema, $ref);
    for (const pattern of patternsOf(node)) regExpOf(pattern);
    if (ids.has($id)) throw new Error(`the id ${JSON.stringify($id)} is used twice`);
    if ($id !== undefined) ids.add($id);
  }
}

/** A schema, and each that describes the same value through its unions and references. */
function branchesOf(root: JsonObject): Set<JsonObject> {
  const branches = new Set([root]);
  for (const { $ref, allOf, anyOf, oneOf } of branches) {
    const target = typeof $ref === 'string' && $ref.startsWith('#/') ? follow(root, $ref) : undefined;
    for (const branch of [target, allOf, anyOf, oneOf].flat().filter(isJsonObject)) branches.add(branch);
  }
  return branches;
}

/**
 * A tool's schema as the model is shown it; calls are checked against the schema as it was. Providers reject a whole
 * request for one schema with a union at its top, with no `properties`, or with a tuple in an older draft's form.
 */
export function offered(whole: JsonObject): JsonObject {
  const copy = structuredClone(whole);
  const { allOf: _all, anyOf: _any, oneOf: _one, not: _not, ...schema } = copy;
  const forms = new Map<string, unknown[]>();
  for (const { properties } of branchesOf(copy)) {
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

/** Many patterns in use, such as `[\w-.]`, are legal only in the lenient syntax. Throws if it is legal in neither. */
export function regExpOf(pattern: string): RegExp {
  try {
    return RegExp(pattern, 'u');
  } catch {
    return RegExp(pattern);
  }
}

export function patternsOf({ pattern, patternProperties }: JsonObject): string[] {
  return [...(typeof pattern === 'string' ? [pattern] : []), ...Object.keys(patternProperties ?? {})];
}

export function withoutPatterns(schema: JsonObject): JsonObject {
  const copy = structuredClone(schema);
  for (const node of nodesOf(copy)) delete node.pattern;
  return copy;
}
