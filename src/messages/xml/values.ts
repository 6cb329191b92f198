import { isJsonObject, type JsonObject, parseJson } from '../json.ts';

/**
 * The JSON text of a call's arguments, typed by its tool's schema. A value read as JSON goes in as it was written,
 * so a number keeps its digits. A repeated parameter is a repeated key, which the engine refuses.
 */
export function argumentsJson(values: readonly (readonly [string, string])[], schema: JsonObject = {}): string {
  const shapes = variants(schema, schema);
  const fields = values.map(([name, value]) => {
    const declared = shapes.flatMap((shape) => variants(propertyOf(shape, name), schema));
    return `${JSON.stringify(name)}:${valueJson(value, new Set(declared.flatMap(typesOf)))}`;
  });
  return `{${fields.join(',')}}`;
}

function valueJson(value: string, types: ReadonlySet<unknown>): string {
  const onlyText = types.size === 1 && types.has('string');
  const parsed = onlyText ? undefined : parseJson(value);
  const isJson = parsed !== undefined && (!types.has('string') || prefersJson(parsed, types));
  return isJson ? value.trim() : JSON.stringify(value.replace(/^\r?\n|\r?\n$/g, ''));
}

/** Where text would do too, JSON wins only as another declared type that holds it exactly. */
function prefersJson(parsed: unknown, types: ReadonlySet<unknown>): boolean {
  if (typeof parsed !== 'number') return typeof parsed !== 'string' && types.has(typeOf(parsed));
  if (Math.abs(parsed) > Number.MAX_SAFE_INTEGER) return false;
  return types.has('number') || (types.has('integer') && Number.isInteger(parsed));
}

function typeOf(value: unknown): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

function typesOf(schema: JsonObject): unknown[] {
  if (schema.type !== undefined) return [schema.type].flat();
  if ('const' in schema) return [typeOf(schema.const)];
  return Array.isArray(schema.enum) ? schema.enum.map(typeOf) : [];
}

function propertyOf({ properties, additionalProperties }: JsonObject, name: string): unknown {
  return isJsonObject(properties) && Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
}

/** A schema, and every schema that it refers to or combines. */
function variants(schema: unknown, root: JsonObject): JsonObject[] {
  const found = new Set([schema]);
  for (const next of found) {
    if (!isJsonObject(next)) continue;
    for (const inner of [next.anyOf, next.oneOf, next.allOf].flat()) found.add(inner);
    if (typeof next.$ref === 'string') found.add(referredTo(next.$ref, root));
  }
  return [...found].filter(isJsonObject);
}

function referredTo(reference: string, root: JsonObject): unknown {
  const keys = reference.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  return keys.slice(1).reduce<unknown>((at, key) => (at as JsonObject | undefined)?.[key], root);
}
