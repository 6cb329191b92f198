import { isJsonObject } from '../rounds/json.ts';
import type { JsonObject } from '../rounds/json.ts';
import { compileSchema } from '../tools/schema.ts';
import type { Schema } from '../tools/tool.ts';

/** Each of these can admit a key that `properties` doesn't list. */
const ADMITS_MORE =
  /^((additional|pattern|unevaluated)Properties|propertyNames|(all|any|one)Of|if|dependen(cies|tSchemas)|\$ref)$/;

/** A server's schema as a tool's `input`. Throws if it can't be compiled. */
export function inputOf(listed: JsonObject): Schema {
  const schema = closed(listed);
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
  if (!isJsonObject(node.properties)) return node;
  const listed = node.properties;
  const properties = Object.entries(listed).map(([key, inner]) => [key, closed(inner)] as const);
  const open =
    properties.length === 0 ||
    Object.keys(node).some((keyword) => ADMITS_MORE.test(keyword)) ||
    (Array.isArray(node.required) && node.required.some((key: string) => !Object.hasOwn(listed, key)));
  return { ...node, properties: Object.fromEntries(properties), ...(!open && { additionalProperties: false }) };
}
