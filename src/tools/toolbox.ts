import { z } from 'zod';
import type { ToolSpec } from '../models/model.ts';
import { functionOption, parseOptions } from '../options.ts';
import { isJsonObject } from '../messages/json.ts';
import { quote } from '../messages/quote.ts';
import { READ_RESULT } from '../messages/texts/results.ts';
import { closed } from './json-schema.ts';
import { compileSchema } from './schema.ts';
import type { CompiledSchema } from './schema.ts';
import { readResult } from './spill.ts';
import type { Schema, Tool } from './tool.ts';

/** Tools by name. */
export type Tools = Record<string, Tool>;

export interface CheckedTool {
  definition: Tool;
  schema: CompiledSchema;
  spec: ToolSpec;
}

/** An agent's tools, checked. */
export interface Toolbox {
  byName: ReadonlyMap<string, CheckedTool>;
  allowed: ReadonlySet<string> | undefined;
  /** What the model is offered: the allowed tools. */
  specs: ToolSpec[];
}

const LEGAL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
export const NO_ARGUMENTS: Schema = { type: 'object', properties: {}, additionalProperties: false };

export const schemaOption = z.custom<Schema>(
  (value) => Object(value) === value && !Array.isArray(value),
  'expected a Standard Schema or a JSON Schema',
);

const isToolSet = (value: unknown): boolean => isJsonObject(value) && typeof value.run !== 'function';

export const toolsOption = z.custom<Tools | Tools[]>(
  (value) => [value].flat().every(isToolSet),
  'expected an object of tools by name',
);

const fieldsOption = z
  .record(z.string(), z.json().optional())
  .refine(
    (fields) => !['name', 'input_schema', 'inputSchema', 'parameters'].some((field) => field in fields),
    "a tool's name and schema are its key and its input",
  );

const toolOptions = z.strictObject({
  description: z.string(),
  input: schemaOption.optional(),
  run: functionOption(),
  external: z.boolean().optional(),
  role: z.enum(['skip', 'think', 'send', 'script']).optional(),
  needsApproval: z.union([z.boolean(), functionOption()]).optional(),
  idempotent: z.boolean().optional(),
  alone: z.boolean().optional(),
  lane: z.string().min(1).optional(),
  sharesLane: z.boolean().optional(),
  timeoutMs: z.number().positive().optional(),
  providerFields: z
    .strictObject({ anthropic: fieldsOption, openai: fieldsOption, aiSdk: fieldsOption })
    .partial()
    .optional(),
});

/** The last toolbox made from a set of tools, and all that went into it. */
const toolboxes = new WeakMap<Tools, { ingredients: unknown[]; toolbox: Toolbox }>();

/** Agents with the same tools share one toolbox, so that an idle one costs nothing for each tool. */
export function toolboxOf(
  owner: string,
  sets: readonly Tools[],
  allowedNames: readonly string[] | undefined,
  inlineCap: number,
): Toolbox {
  const [first = {}] = sets;
  const named = sets.flatMap((set) => Object.entries(set));
  const ingredients = [inlineCap, allowedNames?.length, ...(allowedNames ?? []), ...named.flat()];
  const last = toolboxes.get(first);
  const same =
    last?.ingredients.length === ingredients.length && last.ingredients.every((each, at) => each === ingredients[at]);
  if (same) return last.toolbox;
  const toolbox = createToolbox(
    owner,
    named,
    allowedNames,
    inlineCap === Infinity ? {} : { [READ_RESULT]: readResult(inlineCap) },
  );
  toolboxes.set(first, { ingredients, toolbox });
  return toolbox;
}

/** `builtIn` tools are always allowed, and are offered only beside others. */
function createToolbox(
  owner: string,
  named: readonly [string, Tool][],
  allowedNames: readonly string[] | undefined,
  builtIn: Tools,
): Toolbox {
  const byName = new Map<string, CheckedTool>();
  const allowed = allowedNames && new Set(allowedNames);
  const specs: ToolSpec[] = [];
  const add = (name: string, definition: Tool): void => {
    if (!LEGAL_NAME.test(name)) {
      throw new TypeError(`${owner}: tools: the name ${quote(name, 140)} must be 1 to 128 letters, digits, "_" or "-"`);
    }
    if (byName.has(name)) throw new TypeError(`${owner}: tools.${name}: another tool has this name`);
    const checked = checkedTool(`${owner}: tools.${name}`, name, definition);
    byName.set(name, checked);
    if (allowed?.has(name) !== false) specs.push(checked.spec);
  };
  for (const [name, definition] of named) add(name, definition);
  for (const name of allowedNames ?? []) {
    if (!byName.has(name) && !Object.hasOwn(builtIn, name)) {
      throw new TypeError(`${owner}: allowedTools: there is no tool named ${quote(name, 140)}`);
    }
  }
  for (const [name, definition] of specs.length > 0 ? Object.entries(builtIn) : []) {
    allowed?.add(name);
    add(name, definition);
  }
  return { byName, allowed, specs };
}

function checkedTool(owner: string, name: string, definition: Tool): CheckedTool {
  const { input = NO_ARGUMENTS, description, providerFields } = parseOptions(owner, toolOptions, definition);
  const schema = compileSchema(`${owner}: input`, input);
  if (schema.json.type !== 'object')
    throw new TypeError(`${owner}: input: the schema must describe an object, or a union of objects`);
  const isStrict = Object.values(providerFields ?? {}).some((fields) => fields?.strict === true);
  const inputSchema = isStrict ? closed(schema.offered) : schema.offered;
  const spec = {
    name,
    description: description.toWellFormed(),
    inputSchema,
    ...(providerFields && { providerFields }),
  };
  return { definition, schema, spec };
}

/**
 * Whether a reader may not see a call by this name. A name that no tool has may be a private one misspelt, and a script
 * holds the arguments of whatever it calls.
 */
export function isPrivateCall({ byName }: Toolbox, name: string): boolean {
  const isPrivate = (role: Tool['role']): boolean => role === 'skip' || role === 'think';
  const role = byName.get(name)?.definition.role;
  if (byName.has(name) && role !== 'script') return isPrivate(role);
  return [...byName.values()].some(({ definition }) => isPrivate(definition.role));
}
