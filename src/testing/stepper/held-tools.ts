import type { StandardSchemaV1 } from '@standard-schema/spec';
import { textOf } from '../../messages/blocks.ts';
import { copyJson, isJsonObject } from '../../messages/json.ts';
import { outcomeOf, toolResult } from '../../tools/outcome.ts';
import { compileSchema } from '../../tools/schema.ts';
import type { CompiledSchema } from '../../tools/schema.ts';
import { DELEGATION } from '../../tools/tool.ts';
import type { Schema, Tool, ToolContext } from '../../tools/tool.ts';
import { NO_ARGUMENTS } from '../../tools/toolbox.ts';
import type { Tools } from '../../tools/toolbox.ts';
import type { Edge } from './edge.ts';
import type { SteppedAgent } from './process.ts';
import type { GivenOutcome } from './step-options.ts';

/** A call that the engine has started, and that waits for `settle` before the host's tool is entered. */
export interface StartedCall {
  callId: string;
  name: string;
  input: unknown;
  signal: AbortSignal;
}

/** The host's tools, each of which holds its calls until a step settles them. */
export class HeldTools {
  readonly waiting = new Map<StartedCall, (outcome: GivenOutcome | undefined) => void>();
  /** The calls that have not returned, settled or not, with the id of their turn. */
  readonly running = new Map<StartedCall, string | undefined>();
  readonly #edge: Edge;
  /** What each schema was given, by the value that it yielded. */
  readonly #given = new Map<unknown, unknown>();

  constructor(edge: Edge) {
    this.#edge = edge;
  }

  /** Whatever isn't a tool is left as it is, for `createAgent` to refuse. */
  wrap(tools: Tools): Tools {
    if (!isJsonObject(tools)) return tools;
    const held = (name: string, tool: Tool): Tool => (typeof tool?.run === 'function' ? this.#held(name, tool) : tool);
    return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, held(name, tool)]));
  }

  #held(name: string, tool: Tool): Tool {
    const { needsApproval, input = NO_ARGUMENTS } = tool;
    return {
      ...tool,
      input: this.watched(input),
      needsApproval:
        typeof needsApproval === 'function'
          ? (...args) => this.#edge.rig.job(() => needsApproval(...args))
          : needsApproval,
      run: (value, context) => this.#run(name, tool, value, context),
    };
  }

  async #run(name: string, tool: Tool, input: unknown, context: ToolContext): Promise<unknown> {
    const { callId, signal } = context;
    const call = { callId, name, input, signal };
    const child = (tool as { [DELEGATION]?: SteppedAgent })[DELEGATION];
    // A sub-agent starts at once, since its own requests and calls are held.
    const settled = child
      ? undefined
      : new Promise<GivenOutcome | undefined>((settle) => this.waiting.set(call, settle));
    this.running.set(call, this.#edge.turn?.id);
    this.#edge.see({ type: 'run', callId, name, input, given: this.#given.get(input) ?? copyJson(input) });
    try {
      const outcome = settled && (await settled);
      this.waiting.delete(call);
      if (outcome && 'throws' in outcome) throw new Error(outcome.throws);
      let value: unknown;
      if (child)
        value = await this.#edge
          .spawn(child, context.key)
          .asTool({ description: tool.description })
          .run(input as { task: string }, context);
      else value = outcome ? toolResult(outcome.result, outcome) : await this.#runReal(tool, input, context);
      this.#edge.see({ type: 'returned', callId, text: textOf(outcomeOf(value).content) });
      return value;
    } finally {
      this.running.delete(call);
    }
  }

  #runReal(tool: Tool, input: unknown, context: ToolContext): Promise<unknown> {
    return this.#edge.rig.job((awaitStep) => {
      const callTool: ToolContext['callTool'] = (request, given) => {
        const call = typeof request === 'string' ? { name: request, input: given } : request;
        this.#edge.see({ type: 'call', parent: context.callId, name: call?.name, input: call?.input ?? {} });
        return awaitStep(context.callTool(request, given));
      };
      return tool.run(input, { ...context, callTool });
    });
  }

  /** The same schema, whose checks a step waits for. One that can't be used is left for the engine to refuse. */
  watched(schema: Schema): Schema {
    let compiled: CompiledSchema;
    try {
      compiled = compileSchema('schema', schema);
    } catch {
      return schema;
    }
    const validate = (input: unknown): Promise<StandardSchemaV1.Result<unknown>> =>
      this.#edge.rig.job(async () => {
        const given = copyJson(input);
        const checked = await compiled.check(input);
        if (checked.problems)
          return { issues: checked.problems.map(({ path, message }) => ({ path: [path], message })) };
        this.#given.set(checked.value, given);
        return checked;
      });
    return { '~standard': { version: 1, vendor: 'turnwright', validate, jsonSchema: { input: () => compiled.json } } };
  }
}
