import type { TextBlock, ThinkingBlock } from '../messages/blocks.ts';
import type { DraftBlock, DraftCall, ResponseStop, Usage } from '../messages/draft.ts';
import type { JsonObject } from '../messages/json.ts';
import type { Message } from '../messages/messages.ts';

/** A way to reach a language model. It reports facts, decides nothing and never retries. */
export interface Model {
  /** The wire format, such as `anthropic`. A response's `extra` fields and provider blocks belong to it. */
  readonly provider: string;
  /** The model's own name. */
  readonly id: string;
  /** Whatever else this model puts in front of the history, such as its own tools. Signed thinking is bound to it. */
  readonly preamble?: string;
  /** The provider's published limits. What they rule out is not sent. */
  readonly limits?: ModelLimits;
  /** Called when an agent is created. Throws, naming the tool, if this model can't be offered these tools. */
  checkTools?(tools: readonly ToolSpec[]): void;
  /** Sends nothing: the first request is made by `respond`. */
  open(context: ModelContext): ModelSession;
}

/** What a provider is known not to take. */
export interface ModelLimits {
  /** The longest side of an image, in pixels, in a request that holds this many. */
  imageSide?(images: number): number;
  /** How many images one request may hold. */
  images?: number;
  /** How many bytes of PDFs, as base64, one request may hold. 0 if it can't be sent one. */
  pdfBytes?: number;
  /** Why this tool can't be offered, if it can't. */
  toolProblem?(tool: ToolSpec): string | undefined;
  /** Whether a request can carry this choice. One that it can't is asked for in a notice. */
  takesChoice?: (choice: Exclude<ToolChoice, 'auto'>) => boolean;
}

/** Whether the model may call no tool, must call one, or must call this one. */
export type ToolChoice = 'auto' | 'none' | 'required' | { name: string };

/** A tool as the model is shown it. */
export interface ToolSpec {
  name: string;
  description: string;
  /** JSON Schema, of type `object`. */
  inputSchema: JsonObject;
  providerFields?: ProviderFields;
}

/** More fields for a tool's definition, under the adapter that sends them, in its API's own words. */
export interface ProviderFields {
  anthropic?: JsonObject;
  openai?: JsonObject;
  aiSdk?: JsonObject;
}

/**
 * What a model is shown. The engine has already paired every call with a result, made ids unique and strings
 * well-formed, and removed stale signed thinking, abandoned provider calls, and other providers' blocks and `extra`
 * fields. Text files have become text, so every file is a PDF. Nothing in it is ever changed, so it may be cached by identity.
 */
export interface ModelContext {
  /** The agent's name. */
  name: string;
  system: string | undefined;
  tools: readonly ToolSpec[];
  /** Unset leaves it to the model. */
  toolChoice?: Exclude<ToolChoice, 'auto'>;
  messages: readonly Message[];
  /** Text that ends a response as soon as the model writes it. It is left out of the response. */
  stopSequences?: readonly string[];
}

/** One response at a time, over a context that only grows. A session is never used again after a failure. */
export interface ModelSession {
  /** Makes one request. Rejects, with a `ModelError` where the cause is known, unless a stop reason arrived. */
  respond(sink: ResponseSink): Promise<ResponseEnd>;
  /**
   * Adds the committed round, and any messages after it, for the next `respond`. Sends nothing.
   * Returns false if the session can't continue with exactly these; the engine then opens a new one.
   */
  extend(messages: readonly Message[]): boolean;
  /** Closes any open connection at once, and causes no request. Repeating it is harmless. */
  close(): void;
}

/**
 * Where a session writes a response as it arrives. What it holds when a stop comes is what the agent is told it wrote.
 * Its methods throw a `ModelError` once the response passes a size limit: let that reject `respond`.
 */
export interface ResponseSink {
  /** Starts a block after the others and returns it. Fill it through `append`; its other fields may be set directly. */
  open<Block extends DraftBlock>(block: Block): Block;
  /** Adds to a block's text, thinking or arguments. Text and thinking go straight to the host's listeners. */
  append(block: TextBlock | ThinkingBlock | DraftCall, delta: string): void;
  /** Adds to the last block if that is text, and otherwise starts a text block. */
  text(delta: string): void;
  /** The same for thinking. */
  thinking(delta: string): void;
  /** This response's counts so far. Each replaces the earlier figure. */
  usage(counts: Partial<Usage>): void;
  /** Reports a real event that wrote nothing, so that the response doesn't count as stalled. Never call it for a ping. */
  progress(): void;
  /**
   * Reports that the request was sent, or that bytes of any kind came, a ping's included. Silence is timed from the
   * first call, so a session that can't see every byte never calls it.
   */
  alive?(): void;
}

/** A session's report of how a response ended. */
export interface ResponseEnd {
  stop: ResponseStop;
  /** The provider's own word for it. */
  providerStop: string;
  /** The limit on output tokens that was sent. A response that reaches it is cut off, whatever `stop` says. */
  outputLimit?: number;
  /** Why the provider refused, if it says. */
  refusalCategory?: string;
  /** The stop sequence that ended it, or null if none did. Unset where the provider doesn't tell. */
  stopSequence?: string | null;
  /** The whole response, from a layer that streams for display only. It replaces what the sink holds. */
  blocks?: DraftBlock[];
  /** XML tool mode: a block of calls was left open, whether or not any call in it was named. */
  openBlock?: boolean;
  /**
   * It was cut where a call's name was being written, or could have begun. This is the name so far, or `*` if the
   * server kept back the response's end, which may have been a call to any tool.
   */
  cutName?: string;
}
