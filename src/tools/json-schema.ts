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

/** Whether every value that fits a schema is an object, as with a union of objects. */
export function isOnlyObjects(node: unknown, root: JsonObject): boolean {
  return demands(node, root, ({ type }) => type === 'object');
}

/** Whether the schema itself makes a demand, or one of its parts does, or all of its alternatives. */
function demands(
  node: unknown,
  root: JsonObject,
  makesIt: (part: JsonObject) => boolean,
  known = new Map<unknown, boolean>(),
): boolean {
  if (!isJsonObject(node) || known.has(node)) return known.get(node) ?? false;
  known.set(node, false);
  const { $ref, allOf, anyOf, oneOf } = node;
  const inner = (part: unknown): boolean => demands(part, root, makesIt, known);
  const found =
    makesIt(node) ||
    [targetOf(root, $ref), allOf].flat().some(inner) ||
    [anyOf, oneOf].some((forms) => Array.isArray(forms) && forms.every(inner));
  known.set(node, found);
  return found;
}

function targetOf(root: JsonObject, reference: unknown): unknown {
  return typeof reference === 'string' && reference.startsWith('#/') ? follow(root, reference) : undefined;
}

/** A schema, and each that describes the same value through its unions and references. */
function branchesOf(root: JsonObject): Set<JsonObject> {
  const branches = new Set([root]);
  for (const { $ref, allOf, anyOf, oneOf } of branches) {
    for (const branch of [targetOf(root, $ref), allOf, anyOf, oneOf].flat().filter(isJsonObject)) branches.add(branch);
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
  const branches = branchesOf(copy);
  const forms = new Map<string, Map<string, unknown>>();
  for (const { properties } of branches) {
    for (const [key, form] of Object.entries(properties ?? {}))
      forms.set(key, (forms.get(key) ?? new Map<string, unknown>()).set(JSON.stringify(form), form));
  }
  schema.properties = Object.fromEntries(
    [...forms].map(([key, all]) => [key, all.size > 1 ? { anyOf: [...all.values()] } : [...all.values()][0]]),
  );
  if (branches.size > 1) Object.assign(schema, whatUnionsSay(copy, [...forms.keys()]));
  for (const node of nodesOf(schema)) {
    if (!Array.isArray(node.items)) continue;
    Object.assign(node, { prefixItems: node.items, items: node.additionalItems ?? true });
    delete node.additionalItems;
  }
  return schema;
}

/** What one list of parameters would lose: the keys that every form needs, and which go together. */
function whatUnionsSay(root: JsonObject, keys: readonly string[]): JsonObject {
  const needs = (node: unknown, key: string): boolean =>
    demands(node, root, ({ required }) => Array.isArray(required) && required.includes(key));
  const required = [...new Set([root.required ?? [], keys.filter((key) => needs(root, key))].flat())];
  const forms = [root.anyOf, root.oneOf]
    .flat()
    .filter(isJsonObject)
    .map((form) => {
      const { properties = {} } = (targetOf(root, form.$ref) ?? form) as {
        properties?: Record<string, JsonObject | undefined>;
      };
      const listed = Object.entries(properties).map(([key, inner]) => {
        const fixed = inner?.const === undefined ? '' : `: ${JSON.stringify(inner.const)}`;
        return `${key}${needs(form, key) ? '' : '?'}${fixed}`;
      });
      return listed.join(', ');
    });
  const said = `Give one of these sets of parameters: ${forms.map((form) => `{ ${form} }`).join(' or ')}`;
  return {
    ...(required.length > 0 && { required }),
    ...(forms.length > 1 &&
      forms.every(Boolean) && { description: [root.description, said].filter(Boolean).join('\n') }),
  };
}

/** Providers' strict modes need each object to say that it has no other keys. zod leaves that unsaid. */
export function closed(schema: JsonObject): JsonObject {
  const copy = structuredClone(schema);
  for (const node of nodesOf(copy)) if (node.properties) node.additionalProperties ??= false;
  return copy;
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
