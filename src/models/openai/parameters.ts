import { isJsonObject, type JsonObject } from '../../messages/json.ts';

/** llama.cpp takes an empty schema for an object, and rejects `true`. */
const ANY_VALUE = { description: 'Any value.' };

const HOLDS_SCHEMAS = /^(items|prefixItems|additionalProperties|contains|(all|any|one)Of|not|if|then|else)$/;
const HOLDS_NAMED_SCHEMAS = /^(properties|patternProperties|dependentSchemas|\$defs|definitions)$/;

const written = new WeakMap<JsonObject, unknown>();

/** A tool's schema, with `items` in every array. OpenAI rejects a whole request for one that has none. */
export function parametersOf(schema: JsonObject): unknown {
  if (!written.has(schema)) written.set(schema, withItems(schema));
  return written.get(schema);
}

function withItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withItems);
  if (!isJsonObject(schema)) return schema;
  const copy = mapValues(schema, (inner, keyword) => {
    if (HOLDS_NAMED_SCHEMAS.test(keyword) && isJsonObject(inner)) return mapValues(inner, withItems);
    return HOLDS_SCHEMAS.test(keyword) ? withItems(inner) : inner;
  });
  if ([copy.type].flat().includes('array') && Object.keys(copy.items ?? {}).length === 0) {
    copy.items = Array.isArray(copy.prefixItems) && !copy.items ? { anyOf: copy.prefixItems } : ANY_VALUE;
  }
  return copy;
}

function mapValues(object: JsonObject, change: (value: unknown, key: string) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
