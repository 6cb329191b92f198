import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { Content, ToolCall } from '../messages/blocks.ts';
import type { JsonObject } from '../messages/json.ts';
import type { ProviderFields } from '../models/model.ts';
import type { Role } from '../speech/route.ts';

/** A Standard Schema that can give JSON Schema (zod, ArkType, ...), or plain JSON Schema. */
export type Schema = (StandardSchemaV1 & StandardJSONSchemaV1) | object;

/** The value that a schema yields. */
export type Infer<Given> = Given extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<Given> : JsonObject;

/** A call as a host or a tool makes it. A `ToolCall` from `agent.infer()` is one, marker included. */
export type CallRequest = Pick<ToolCall, 'name'> &
  Partial<Pick<ToolCall, 'id' | 'input' | 'unparseableInput' | 'inexact'>>;

/** What a caller other than the model gets back: what the model would have read. */
export interface CallResult {
  content: string | Content[];
  isError: boolean;
  /** The call never started. */
  refused: boolean;
}

/** What a tool's `run` gets beside its input. */
export interface ToolContext {
  /** Aborts when the turn is stopped or the call times out. */
  signal: AbortSignal;
  callId: string;
  /** The same for every run of this call, even after a crash. Pass it to services that deduplicate. */
  key: string;
  /** What the host passed to `send` as `data`. */
  data: unknown;
  /** A `script` tool made this call, or made a call that led to it. */
  insideScript: boolean;
  /** The whole text of an earlier call's result that passed the inline cap. */
  savedResult: (callId: string) => Promise<string | undefined>;
  /** Awaits something, such as a turn at a shared resource, without using up `timeoutMs`. */
  untimed: <Value>(waiting: Promise<Value>) => Promise<Value>;
  /** Tells the host's listeners how far the call has got. The model is not told. */
  progress: (value: unknown) => void;
  /** Calls another of the agent's tools through the gate. It never rejects. */
  callTool: (call: string | CallRequest, input?: object) => Promise<CallResult>;
}

/** Something that the model can call. `tool()` makes one with its input type inferred. */
export interface Tool<Input = unknown> {
  description: string;
  /** Must describe an object, or a union of objects. Without one the tool takes no arguments. */
  input?: Schema;
  /** Returns text, JSON, an array of text, image and file blocks, nothing, or a `toolResult()`. */
  run(input: Input, context: ToolContext): unknown;
  /** The host runs it: a call waits for `turn.answer`. `tool()` supplies a `run` that is never called. */
  external?: boolean;
  /** What a call means for the words written beside it. */
  role?: Role;
  /** Whether a call waits for `turn.approve`. */
  needsApproval?: boolean | { check(input: Input, context: { data: unknown }): boolean | Promise<boolean> }['check'];
  /** Running a call twice does no more than running it once, so one that a crash interrupted may run again. */
  idempotent?: boolean;
  /** No other call runs while this one does. */
  alone?: boolean;
  /** A round's calls in one lane run one at a time, in written order. Other calls run beside them. */
  lane?: string;
  /** Its calls may run beside others that share the lane, as reads may. They still take turns with the rest. */
  sharesLane?: boolean;
  timeoutMs?: number;
  /** More fields for its definition, such as `{ anthropic: { defer_loading: true } }`. */
  providerFields?: ProviderFields;
}

/** Defines a tool, with the type of `run`'s input inferred from the schema. It is checked when an agent is created. */
export function tool<const Given extends Schema = JsonObject>(
  definition: Omit<Tool<Infer<Given>>, 'run' | 'external'> & { input?: Given } & (
      | { run: (input: Infer<Given>, context: ToolContext) => unknown; external?: false }
      | { external: true; run?: undefined }
    ),
): Tool<Infer<Given>> {
  return definition.external ? { ...definition, run: definition.run ?? runByHost } : definition;
}

export function runByHost(): never {
  throw new Error('An external tool is run by the host');
}

/** The key under which a sub-agent's tool holds its agent's options, and under which its context leads to the parent's turn. */
export const DELEGATION = Symbol.for('turnwright.delegation');
