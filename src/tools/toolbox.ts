import { z } from 'zod';
import type { ToolSpec } from '../models/model.ts';
import { functionOption, parseOptions } from '../options.ts';
import { wellFormed } from '../rounds/json.ts';
import { quote } from '../rounds/quote.ts';
import { compileSchema } from './schema.ts';
import type { CompiledSchema } from './schema.ts';
import type { Schema, Tool } from './tool.ts';

/** Tools by name. */
export type Tools = Record<string, Tool>;

export interface CheckedTool {
  definition: Tool;
  schema: CompiledSchema;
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
    const schema = checkedSchema(`createAgent: tools.${name}`, definition);
    byName.set(name, { definition, schema });
    if (allowed?.has(name) !== false)
      specs.push({ name, description: wellFormed(definition.description), inputSchema: schema.json });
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

function checkedSchema(owner: string, definition: Tool): CompiledSchema {
  const { input = NO_ARGUMENTS } = parseOptions(owner, toolOptions, definition);
  const schema = compileSchema(`${owner}: input`, input);
  if (schema.json.type !== 'object') throw new TypeError(`${owner}: input: the schema must describe an object`);
  return schema;
}
