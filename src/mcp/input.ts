import { isJsonObject } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { compileSchema } from '../tools/schema.ts';
import type { Schema } from '../tools/tool.ts';

/** Each of these can admit a key that `properties` doesn't list. */
const ADMITS_MORE =
  /^((additional|pattern|unevaluated)Properties|propertyNames|(all|any|one)Of|if|dependen(cies|tSchemas)|\$ref)$/;

/** A server's schema as a tool's `input`. Throws if it can't be compiled. */
export function inputOf(listed: JsonObject): Schema {
  const schema = closed(combinesObjects(listed) ? listed : withClosedDefinitions(listed));
  compileSchema('inputSchema', schema);
  return schema;
}

/**
 * Most servers list their parameters and silently drop any other, so `dry_run` for `dryRun` would make a real edit.
 * An object that lists its keys and says nothing of others is therefore taken to have no others.
 */
function closed<Node>(node: Node): Node {
  if (!isJsonObject(node)) return node;
  if (isJsonObject(node.items)) return { ...node, items: closed(node.items) };
  if (isNullable(node)) return { ...node, anyOf: node.anyOf.map(closed) };
  if (!isJsonObject(node.properties)) return node;
  const listed = node.properties;
  const open =
    Object.keys(listed).length === 0 ||
    Object.keys(node).some((keyword) => ADMITS_MORE.test(keyword)) ||
    (Array.isArray(node.required) && node.required.some((key: string) => !Object.hasOwn(listed, key)));
  return { ...node, properties: eachClosed(listed), ...(!open && { additionalProperties: false }) };
}

function eachClosed(schemas: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(schemas).map(([name, schema]) => [name, closed(schema)]));
}

/** Python servers put every nested object here. */
function withClosedDefinitions(root: JsonObject): JsonObject {
  return isJsonObject(root.$defs) ? { ...root, $defs: eachClosed(root.$defs) } : root;
}

/** One form or `null`, as generators write an optional value. */
function isNullable(node: JsonObject): node is { anyOf: unknown[] } {
  const { anyOf, properties } = node;
  return !properties && Array.isArray(anyOf) && anyOf.filter((form) => form?.type !== 'null').length === 1;
}

/** Whether two parts of a schema may describe one object, so that a definition needn't list all of its keys. */
function combinesObjects(node: unknown): boolean {
  if (Array.isArray(node)) return node.some(combinesObjects);
  if (!isJsonObject(node)) return false;
  const { properties, $ref, allOf, anyOf, oneOf, not, if: condition, dependentSchemas } = node;
  if (allOf || not || condition || dependentSchemas || (properties && ($ref || anyOf || oneOf))) return true;
  const forms = [anyOf, oneOf].flat().filter(isJsonObject);
  return forms.filter((form) => form.$ref || form.properties).length > 1 || Object.values(node).some(combinesObjects);
}
