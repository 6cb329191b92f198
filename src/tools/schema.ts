import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { copyJson, isJsonObject, wellFormed } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import { messageOf } from '../messages/quote.ts';
import type { Problem } from '../messages/texts/refusals.ts';
import { countValues, MANY_VALUES } from './input-size.ts';
import { assertUsable, follow, isOnlyObjects, offered, withoutPatterns } from './json-schema.ts';
import type { Schema } from './tool.ts';
import type { Validate } from './validator.ts';

type Standard = StandardSchemaV1 & StandardJSONSchemaV1;

export type Checked = { value: unknown; problems?: undefined } | { problems: Problem[] };

/** Either kind of schema, behind one face. */
export interface CompiledSchema {
  json: JsonObject;
  /** The same, in the form that providers take for a tool. */
  offered: JsonObject;
  /** Rejects if the value would cost too much to check. */
  check(value: unknown): Promise<Checked>;
}

/** Hosts make many agents from the same tools, and converting a schema costs more than the rest of an agent. */
const compiled = new WeakMap<Schema, CompiledSchema>();

/** Throws a `TypeError` that names `field` if the schema can't be written as JSON Schema. */
export function compileSchema(field: string, schema: Schema): CompiledSchema {
  try {
    const result =
      compiled.get(schema) ??
      ('~standard' in schema ? fromStandard(schema as Standard) : fromJsonSchema(schema as JsonObject));
    compiled.set(schema, result);
    return result;
  } catch (error) {
    throw new TypeError(`${field}: ${messageOf(error)}`, { cause: error });
  }
}

/** What JSON has in place of the types that it lacks. */
const COERCED_FROM: Record<string, JsonObject> = {
  date: { type: 'string', format: 'date-time' },
  bigint: { type: 'string', pattern: '^-?[0-9]+$' },
};

/** zod has no JSON Schema for a date or a bigint, even one that it makes from a string. Any other could never pass. */
function unrepresentable({ zodSchema }: { zodSchema: { _zod: { def: { type: string; coerce?: boolean } } } }): unknown {
  const { type, coerce } = zodSchema._zod.def;
  return coerce && COERCED_FROM[type] ? { ...COERCED_FROM[type] } : 'throw';
}

function fromStandard({ '~standard': standard }: Standard): CompiledSchema {
  if (!isJsonObject(standard.jsonSchema)) throw new Error(`this ${standard.vendor} schema can't give JSON Schema`);
  const json = normalised(
    standard.jsonSchema.input({
      target: 'draft-2020-12',
      ...(standard.vendor === 'zod' && { libraryOptions: { unrepresentable } }),
    }),
  );
  let validateShape: Validate | undefined;
  return {
    json,
    offered: offered(json),
    async check(value) {
      const values = countValues(value);
      // A Standard Schema can't be told to stop at the first problem. Its patterns have lost their flags in `json`.
      if (values > MANY_VALUES) {
        validateShape ??= await validatorFor(withoutPatterns(json));
        const problems = validateShape(value, values);
        if (problems.length > 0) return { problems };
      }
      const result = await standard.validate(value);
      if (!result.issues) return { value: result.value };
      const problems = result.issues.map(({ path = [], message }) => ({
        path: Array.from(path, (step) => String(typeof step === 'object' ? step.key : step)).join('.'),
        message,
      }));
      return { problems };
    },
  };
}

function fromJsonSchema(schema: JsonObject): CompiledSchema {
  const json = normalised(schema);
  assertUsable(json);
  let validator: Promise<Validate> | undefined;
  return {
    json,
    offered: offered(json),
    async check(value) {
      const values = countValues(value);
      const validate = await (validator ??= validatorFor(json, schema.$schema));
      const problems = validate(value, values);
      return problems.length > 0 ? { problems } : { value };
    },
  };
}

let library: Promise<typeof import('./validator.ts')> | undefined;

/** It is loaded on first use, since most hosts bring schemas that validate themselves. */
async function validatorFor(schema: JsonObject, dialect?: unknown): Promise<Validate> {
  return (await (library ??= import('./validator.ts'))).createValidator(schema, String(dialect));
}

/** Plain JSON, with a root that only points at a definition replaced by that definition, and a union's type said. */
function normalised(schema: JsonObject): JsonObject {
  const { $schema: _, ...json } = wellFormed(copyJson(schema));
  const { $ref, ...rest } = json;
  const root =
    typeof $ref === 'string' && $ref.startsWith('#/') ? { ...(follow(json, $ref) as JsonObject), ...rest } : json;
  return root.type === undefined && isOnlyObjects(root, root) ? { type: 'object', ...root } : root;
}
