import { Validator } from '@cfworker/json-schema';
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { copyJson, isJsonObject, wellFormed } from '../rounds/json.ts';
import type { JsonObject } from '../rounds/json.ts';
import { messageOf } from '../rounds/quote.ts';
import type { Problem } from '../rounds/refusals.ts';
import type { Schema } from './tool.ts';

type Standard = StandardSchemaV1 & StandardJSONSchemaV1;

export type Checked = { value: unknown; problems?: undefined } | { problems: Problem[] };

/** Either kind of schema, behind one face. */
export interface CompiledSchema {
  json: JsonObject;
  check(value: unknown): Promise<Checked>;
}

/** Hosts make many agents from the same tools, and converting a schema costs more than the rest of an agent. */
const compiled = new WeakMap<Schema, CompiledSchema>();

/** Throws a `TypeError` that names `field` if the schema can't be written as JSON Schema. */
export function compileSchema(field: string, schema: Schema): CompiledSchema {
  try {
    const result =
      compiled.get(schema) ?? ('~standard' in schema ? fromStandard(schema as Standard) : fromJsonSchema(schema));
    compiled.set(schema, result);
    return result;
  } catch (error) {
    throw new TypeError(`${field}: ${messageOf(error)}`, { cause: error });
  }
}

function fromStandard({ '~standard': standard }: Standard): CompiledSchema {
  if (!isJsonObject(standard.jsonSchema)) throw new Error(`this ${standard.vendor} schema can't give JSON Schema`);
  const { $schema: _, ...json } = standard.jsonSchema.input({ target: 'draft-2020-12' });
  return {
    json: wellFormed(copyJson(json)),
    async check(value) {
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

/** Errors that only say that something inside them failed. */
const WRAPPERS = new Set(['properties', 'items', 'prefixItems', 'allOf', '$ref', 'false']);

function fromJsonSchema(schema: JsonObject): CompiledSchema {
  const { $schema: dialect, ...json } = wellFormed(copyJson(schema));
  const draft = typeof dialect === 'string' && /draft-0[67]/.test(dialect) ? '7' : '2020-12';
  const validator = new Validator(copyJson(json), draft, false);
  return {
    json,
    async check(value) {
      const { valid, errors } = validator.validate(value);
      if (valid) return { value };
      const telling = errors.filter(({ keyword }) => !WRAPPERS.has(keyword));
      const problems = (telling.length > 0 ? telling : errors).map(({ instanceLocation, error }) => ({
        path: decodeURI(instanceLocation).split('/').slice(1).join('.'),
        message: error,
      }));
      return { problems };
    },
  };
}
