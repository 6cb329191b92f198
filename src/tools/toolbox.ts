import { z } from 'zod';
import type { ToolSpec } from '../models/model.ts';
import { functionOption, parseOptions } from '../options.ts';
import type { JsonObject } from '../rounds/json.ts';
import { quote } from '../rounds/quote.ts';
import { offered } from './json-schema.ts';
import { compileSchema } from './schema.ts';
import type { CompiledSchema } from './schema.ts';
import type { Schema, Tool } from './tool.ts';

/** Tools by name. */
export type Tools = Record<string, Tool>;

export interface CheckedTool {
  definition: Tool;
  schema: CompiledSchema;
  /** What the model is shown, but for the name. */
  spec: Omit<ToolSpec, 'name'>;
}

/** An agent's tools, checked. */
export interface Toolbox {
  byName: ReadonlyMap<string, CheckedTool>;
  allowed: ReadonlySet<string> | undefined;
  /** What the model is offered: the allowed tools. */
  specs: ToolSpec[];
}

const LEGAL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const NO_ARGUMENTS: Schema = { type: 'object', properties: {}, additionalProperties: false };

export const schemaOption = z.custom<Schema>(
  (value) => Object(value) === value && !Array.isArray(value),
  'expected a Standard Schema or a JSON Schema',
);

const toolOptions = z.strictObject({
  description: z.string(),
  input: schemaOption.optional(),
  run: functionOption(),
  role: z.enum(['skip', 'think', 'send', 'script']).optional(),
  needsApproval: z.union([z.boolean(), functionOption()]).optional(),
  idempotent: z.boolean().optional(),
  alone: z.boolean().optional(),
  timeoutMs: z.number().positive().optional(),
});

/** `builtIn` tools are always allowed, and are offered only beside others. */
export function createToolbox(
  sets: readonly Tools[],
  allowedNames: readonly string[] | undefined,
  builtIn: Tools,
): Toolbox {
  const byName = new Map<string, CheckedTool>();
  const allowed = allowedNames && new Set(allowedNames);
  const specs: ToolSpec[] = [];
  const add = (name: string, definition: Tool): void => {
    if (!LEGAL_NAME.test(name)) {
      throw new TypeError(
        `createAgent: tools: the name ${quote(name, 140)} must be 1 to 128 letters, digits, "_" or "-"`,
      );
    }
    if (byName.has(name)) throw new TypeError(`createAgent: tools.${name}: another tool has this name`);
    const checked = checkedTool(name, definition);
    byName.set(name, checked);
    if (allowed?.has(name) !== false) specs.push({ name, ...checked.spec });
  };
  for (const set of sets) for (const [name, definition] of Object.entries(set)) add(name, definition);
  for (const name of allowedNames ?? []) {
    if (!byName.has(name) && !Object.hasOwn(builtIn, name)) {
      throw new TypeError(`createAgent: allowedTools: there is no tool named ${quote(name, 140)}`);
    }
  }
  for (const [name, definition] of specs.length > 0 ? Object.entries(builtIn) : []) {
    allowed?.add(name);
    add(name, definition);
  }
  return { byName, allowed, specs };
}

/** Hosts make many agents from the same tools, so each tool, and each schema, is dealt with once. */
const checkedTools = new WeakMap<Tool, CheckedTool>();
const offeredSchemas = new WeakMap<CompiledSchema, JsonObject>();

function checkedTool(name: string, definition: Tool): CheckedTool {
  const known = checkedTools.get(definition);
  if (known) return known;
  const owner = `createAgent: tools.${name}`;
  const { input = NO_ARGUMENTS, description } = parseOptions(owner, toolOptions, definition);
  const schema = compileSchema(`${owner}: input`, input);
  if (schema.json.type !== 'object') throw new TypeError(`${owner}: input: the schema must describe an object`);
  const inputSchema = offeredSchemas.get(schema) ?? offered(schema.json);
  const checked = { definition, schema, spec: { description: description.toWellFormed(), inputSchema } };
  offeredSchemas.set(schema, inputSchema);
  checkedTools.set(definition, checked);
  return checked;
}
