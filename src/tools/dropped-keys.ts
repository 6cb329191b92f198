import { distance } from 'fastest-levenshtein';
import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { follow } from './json-schema.ts';

export interface DroppedKey {
  path: string;
  near: string | undefined;
}

/** The names most like a misspelt one, nearest first. */
export function closestNames(name: string, names: readonly string[], count: number): string[] {
  const misspelt = name.slice(0, 200).toLowerCase();
  return names
    .map((candidate) => ({ candidate, apart: distance(misspelt, candidate.toLowerCase()) }))
    .sort((a, b) => a.apart - b.apart)
    .slice(0, count)
    .map(({ candidate }) => candidate);
}

/**
 * The keys that the model wrote and validation silently removed. A key that is missing from the validated value
 * but declared by the schema was not dropped: the schema's own transform consumed it.
 */
export function droppedKeys(written: unknown, validated: unknown, schema: JsonObject): DroppedKey[] {
  const dropped: DroppedKey[] = [];
  const visit = (value: unknown, result: unknown, nodes: () => unknown[], path: string): void => {
    if (typeof value !== 'object' || value === null || value === result) return;
    // The schema is walked only where a key is missing, which is rare.
    let found: JsonObject[] | undefined;
    const shapes = (): JsonObject[] => (found ??= nodes().flatMap((node) => shapesFor(value, node, schema)));
    const kept = typeof result === 'object' && result !== null ? (result as JsonObject) : {};
    for (const [key, inner] of Object.entries(value)) {
      const survived = Object.hasOwn(kept, key);
      if (!survived && isDropped(key, shapes(), result === undefined)) {
        const unused = shapes().flatMap((shape) => Object.keys(declared(shape) ?? {}));
        const [near] = closestNames(
          key,
          unused.filter((name) => !Object.hasOwn(value, name)),
          1,
        );
        dropped.push({ path: path + key, near });
      } else {
        visit(
          inner,
          survived ? kept[key] : undefined,
          () => shapes().map((shape) => schemaAt(shape, key)),
          `${path}${key}.`,
        );
      }
    }
  };
  visit(written, validated, () => [schema], '');
  return dropped;
}

function declared(shape: JsonObject): JsonObject | undefined {
  return isJsonObject(shape.properties) ? shape.properties : undefined;
}

/** Validators guard against prototype pollution by dropping these, even from a record. */
const DANGEROUS = new Set(['__proto__', 'constructor', 'prototype']);

/**
 * We can't tell which of a union's branches matched, so a key is safe only if all that could have take it. Where a
 * transform has `moved` the whole value, nothing shows what survived, and one branch that takes it is enough.
 */
function isDropped(key: string, shapes: readonly JsonObject[], moved: boolean): boolean {
  if (key === '__proto__') return true;
  const drops = (shape: JsonObject): boolean => {
    if (shape.type === 'array') return Array.isArray(shape.prefixItems) && !schemaAt(shape, key);
    const properties = declared(shape);
    if (properties && Object.hasOwn(properties, key)) return false;
    return (!moved && DANGEROUS.has(key)) || (properties !== undefined && !shape.additionalProperties);
  };
  return moved ? shapes.length > 0 && shapes.every(drops) : shapes.some(drops);
}

function schemaAt(shape: JsonObject, key: string): unknown {
  if (shape.type === 'array') return (shape.prefixItems as unknown[] | undefined)?.[Number(key)] ?? shape.items;
  return declared(shape)?.[key] ?? shape.additionalProperties;
}

/** The schemas that could have matched a value, with references followed and unions spread out. */
function shapesFor(value: object, node: unknown, root: JsonObject): JsonObject[] {
  if (!isJsonObject(node)) return [];
  if (typeof node.$ref === 'string') return shapesFor(value, follow(root, node.$ref), root);
  const spread = (branches: unknown[]): JsonObject[] => branches.flatMap((branch) => shapesFor(value, branch, root));
  if (Array.isArray(node.allOf)) {
    const parts = spread(node.allOf);
    return [
      Object.assign({}, ...parts, { properties: Object.assign({}, ...parts.map(declared)) as unknown }) as JsonObject,
    ];
  }
  const branches = node.anyOf ?? node.oneOf;
  return Array.isArray(branches) ? spread(branches).filter((shape) => couldMatch(value as JsonObject, shape)) : [node];
}

function couldMatch(value: JsonObject, shape: JsonObject): boolean {
  const required = Array.isArray(shape.required) ? (shape.required as string[]) : [];
  return required.every((key) => {
    const property = declared(shape)?.[key];
    const choices = isJsonObject(property) ? ('const' in property ? [property.const] : property.enum) : undefined;
    return Object.hasOwn(value, key) && (!Array.isArray(choices) || choices.includes(value[key]));
  });
}
