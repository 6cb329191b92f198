import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { closestNames } from '../tools/dropped-keys.ts';
import { follow } from '../tools/json-schema.ts';
import { compileSchema } from '../tools/schema.ts';
import type { Schema } from '../tools/tool.ts';

interface Issue {
  path: string[];
  message: string;
}

/** Each of these can admit a key that `properties` doesn't list. */
const ADMITS_MORE = ['additionalProperties', 'patternProperties', 'unevaluatedProperties', 'propertyNames'];
/** The model is told of no more than this. */
const MOST_ISSUES = 50;

/**
 * A server's schema as a tool's `input`. Throws if it can't be compiled.
 * Most servers list their parameters and silently drop any other, so `dry_run` for `dryRun` would make a real edit.
 * An object that lists its keys and says nothing of others is therefore taken to have no others.
 */
export function inputOf(listed: JsonObject): Schema {
  const compiled = compileSchema('inputSchema', listed);
  const shapeOf = shapesIn(listed);
  const validate = async (value: unknown): Promise<{ value: unknown } | { issues: Issue[] }> => {
    const { problems = [] } = await compiled.check(value);
    const issues = problems.map(({ path, message }) => ({ path: [path], message }));
    for (const issue of unknownKeys(value, [listed], shapeOf, [])) if (issues.push(issue) > MOST_ISSUES) break;
    return issues.length > 0 ? { issues } : { value };
  };
  return { '~standard': { version: 1, vendor: 'turnwright', validate, jsonSchema: { input: () => compiled.json } } };
}

/** What the schemas that may describe an object or array say of it together. */
interface Shape {
  parts: JsonObject[];
  /** Set if there are no others. */
  keys?: Set<string>;
}

type ShapeOf = (nodes: readonly unknown[], type: string) => Shape;

function* unknownKeys(value: unknown, nodes: readonly unknown[], shapeOf: ShapeOf, path: string[]): Generator<Issue> {
  if (typeof value !== 'object' || value === null || nodes.length === 0) return;
  const type = Array.isArray(value) ? 'array' : 'object';
  const { parts, keys } = shapeOf(nodes, type);
  for (const [key, inner] of Object.entries(value)) {
    if (keys?.has(key) === false) {
      const [near] = closestNames(key, [...keys], 1);
      yield { path: [...path, key], message: `there is no such key (did you mean ${near}?)` };
    } else if (typeof inner === 'object') {
      const within = parts.flatMap((part) => schemaAt(part, type, key) || []);
      yield* unknownKeys(inner, within, shapeOf, [...path, key]);
    }
  }
}

/** Each shape is worked out once, since a long list has the same one for every item. */
function shapesIn(root: JsonObject): ShapeOf {
  const ids = new Map<unknown, number>();
  const shapes = new Map<string, Shape>();
  const idOf = (node: unknown): number => ids.get(node) ?? ids.set(node, ids.size).size - 1;
  return (nodes, type) => {
    const id = `${type} ${nodes.map(idOf).join()}`;
    const shape = shapes.get(id) ?? combined(nodes, type, root);
    shapes.set(id, shape);
    return shape;
  };
}

/** A key is known if any part of any of the schemas has room for it. */
function combined(nodes: readonly unknown[], type: string, root: JsonObject): Shape {
  const parts = [...partsOf(nodes, root)].filter((part) => admits(part, type));
  const forms = [nodes, ...parts.map(({ anyOf = [], oneOf = [] }) => [anyOf, oneOf].flat())].flat();
  if (forms.some((form) => isFree(form, type, root))) return { parts: [] };
  const keys = new Set(parts.flatMap(({ properties }) => Object.keys(properties ?? {})));
  const isClosed =
    type === 'object' &&
    keys.size > 0 &&
    !parts.some((part) => ADMITS_MORE.some((keyword) => part[keyword])) &&
    parts.flatMap(({ required }) => (Array.isArray(required) ? required : [])).every((key) => keys.has(key));
  return isClosed ? { parts, keys } : { parts };
}

/** The schemas, and those that they refer to or are combined from. */
function partsOf(nodes: readonly unknown[], root: JsonObject): Set<JsonObject> {
  const parts = new Set(nodes.filter(isJsonObject));
  for (const {
    $ref,
    allOf,
    anyOf,
    oneOf,
    if: condition,
    then,
    else: otherwise,
    dependentSchemas,
    dependencies,
  } of parts) {
    const target = typeof $ref === 'string' && /^#(\/|$)/.test($ref) && follow(root, $ref);
    const dependent = Object.values({ ...(dependencies as object), ...(dependentSchemas as object) });
    for (const part of [target, allOf, anyOf, oneOf, condition, then, otherwise, dependent].flat())
      if (isJsonObject(part)) parts.add(part);
  }
  return parts;
}

function admits({ type: types }: JsonObject, type: string): boolean {
  return types === undefined || [types].flat().includes(type);
}

/** It takes any object or array at all, as `{}` does. */
function isFree(form: unknown, type: string, root: JsonObject): boolean {
  const describes = (part: JsonObject): boolean =>
    !admits(part, type) ||
    Object.keys(part.properties ?? {}).length > 0 ||
    ['required', 'items', 'prefixItems', 'enum', 'const'].some((keyword) => keyword in part) ||
    isJsonObject(part.additionalProperties);
  return form !== false && ![...partsOf([form], root)].some(describes);
}

function schemaAt(part: JsonObject, type: string, key: string): unknown {
  const { properties, additionalProperties, items, prefixItems = items } = part;
  if (type === 'array') return Array.isArray(prefixItems) ? prefixItems[Number(key)] : items;
  return isJsonObject(properties) && Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
}
