/** The AI SDK's tools as ours. They are typed by their shape, so that `ai` isn't needed. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { copyData } from '../../messages/data.ts';
import { isJsonObject, type JsonObject } from '../../messages/json.ts';
import { messageOf } from '../../messages/quote.ts';
import { functionOption, parseOptions } from '../../options.ts';
import { runByHost, type Schema, type Tool, type ToolContext } from '../../tools/tool.ts';
import type { Tools } from '../../tools/toolbox.ts';
import { jsonObjectOption } from '../http/options.ts';
import { resultOf, type ToolOutput } from './tool-output.ts';

/** What `fromAiSdkTools` takes beside the tools. */
export interface AiSdkToolsOptions {
  /** Each tool's `context`, by its name, as in the AI SDK. One that has none here gets the turn's `data`. */
  toolsContext?: Record<string, unknown>;
}

/** What the SDK's `jsonSchema()` and `zodSchema()` make. */
interface SdkSchema {
  jsonSchema: unknown;
  validate?: (value: unknown) => Promise<{ success: true; value: unknown } | { success: false; error: unknown }>;
}

const OWNER = 'fromAiSdkTools';

const toolSchema = z.object({
  description: z.union([z.string(), functionOption<(options: object) => string>()]).optional(),
  inputSchema: z.custom((given) => given !== undefined, "expected one of the AI SDK's tools, which has this"),
  contextSchema: z.unknown().optional(),
  execute: functionOption<(input: unknown, options: object) => unknown>().optional(),
  needsApproval: z.union([z.boolean(), functionOption<(input: unknown, options: object) => boolean>()]).optional(),
  onInputAvailable: functionOption<(options: object) => unknown>().optional(),
  toModelOutput: functionOption<(options: object) => ToolOutput | Promise<ToolOutput>>().optional(),
  isProviderExecuted: z.literal(false, "its provider runs it, so it goes in fromAiSdk's providerTools").optional(),
  id: z.string().optional(),
  args: jsonObjectOption.optional(),
  strict: z.boolean().optional(),
  inputExamples: z.array(jsonObjectOption).optional(),
  providerOptions: jsonObjectOption.optional(),
});

type SdkTool = z.output<typeof toolSchema>;

const argumentsSchema = z.strictObject({
  tools: z.record(z.string(), toolSchema),
  toolsContext: z.record(z.string(), z.unknown()).default({}),
});

/** The AI SDK's tools, as they are, for any model. One with no `execute` is external. */
export function fromAiSdkTools(tools: Record<string, object>, options: AiSdkToolsOptions = {}): Tools {
  const { tools: given, toolsContext } = parseOptions(OWNER, argumentsSchema, { ...options, tools });
  const contexts = new Map(Object.entries(toolsContext));
  return Object.fromEntries(
    Object.entries(given).map(([name, tool]) => [name, toTool(`${OWNER}: tools.${name}`, tool, contexts.get(name))]),
  );
}

function toTool(owner: string, tool: SdkTool, ownContext: unknown): Tool {
  const { description = '', execute, needsApproval, onInputAvailable, toModelOutput } = tool;
  const contextSchema = tool.contextSchema ? schemaOf(tool.contextSchema) : {};

  async function contextFor(data: unknown): Promise<unknown> {
    const given = ownContext ?? data;
    if (!('~standard' in contextSchema)) return given;
    const checked = await (contextSchema as StandardSchemaV1)['~standard'].validate(given);
    if (checked.issues) throw new Error("its context doesn't match its contextSchema");
    return checked.value;
  }

  async function run(input: unknown, { callId: toolCallId, signal, data, progress }: ToolContext): Promise<unknown> {
    const options = { toolCallId, abortSignal: signal, context: await contextFor(data) };
    await onInputAvailable?.(lacking({ ...options, input }, 'messages'));
    signal.throwIfAborted();
    let output = await execute?.(input, lacking(options, 'messages'));
    if (Symbol.asyncIterator in Object(output)) {
      const outputs = output as AsyncIterable<unknown>;
      output = undefined;
      // The last value is the result, which nobody may see before `afterCall` has. So each waits for the next.
      let held: { value: unknown } | undefined;
      for await (output of outputs) {
        signal.throwIfAborted();
        if (held) progress(held.value);
        // A copy, since the generator may go on to write its result into the same object.
        held = { value: copyData(output) };
      }
    }
    return toModelOutput ? resultOf(await toModelOutput({ toolCallId, input, output })) : output;
  }

  return {
    description: typeof description === 'string' ? description : description({ context: ownContext }),
    input: inputOf(owner, tool.inputSchema),
    ...(execute ? { run } : { run: runByHost, external: true }),
    needsApproval:
      typeof needsApproval === 'function'
        ? async (input, { data }) =>
            needsApproval(input, lacking({ context: await contextFor(data) }, 'messages', 'toolCallId'))
        : needsApproval,
    providerFields: fieldsOf(tool),
  };
}

/** A made-up value could turn a tool's own check into a pass, so reading one of these throws. */
function lacking(options: object, ...fields: string[]): object {
  for (const field of fields) {
    Object.defineProperty(options, field, {
      get() {
        throw new Error(`${OWNER} can't give ${field} here`);
      },
    });
  }
  return options;
}

function fieldsOf({ id, args, strict, inputExamples, providerOptions }: SdkTool): Tool['providerFields'] {
  if (id) return { aiSdk: { type: 'provider', id, args } };
  if ((strict ?? inputExamples ?? providerOptions) === undefined) return undefined;
  return {
    aiSdk: { strict, inputExamples, providerOptions },
    ...(strict && { anthropic: { strict }, openai: { strict } }),
  };
}

function inputOf(owner: string, given: unknown): Schema {
  try {
    const schema = schemaOf(given);
    if (!('~standard' in schema) || 'jsonSchema' in (schema['~standard'] as object)) return schema;
    throw new Error("it gives no JSON Schema; wrap it in the AI SDK's zodSchema() or asSchema()");
  } catch (error) {
    throw new TypeError(`${owner}: inputSchema: ${messageOf(error)}`, { cause: error });
  }
}

function schemaOf(given: unknown): Schema {
  if ('~standard' in Object(given)) return given as Schema;
  const { jsonSchema: json, validate } = (typeof given === 'function' ? given() : given) as SdkSchema;
  if (!isJsonObject(json) || typeof json.then === 'function')
    throw new Error('expected a schema whose JSON Schema is at hand');
  if (!validate) return json;
  const standard = async (value: unknown): Promise<StandardSchemaV1.Result<unknown>> => {
    const checked = await validate(value);
    return checked.success ? { value: checked.value } : { issues: issuesOf(checked.error) };
  };
  return {
    '~standard': { version: 1, vendor: 'ai', validate: standard, jsonSchema: { input: (): JsonObject => json } },
  };
}

function issuesOf(error: unknown): StandardSchemaV1.Issue[] {
  const issues = isJsonObject(error) && (error.issues ?? error.cause);
  return Array.isArray(issues) ? issues : [{ message: messageOf(error) }];
}
