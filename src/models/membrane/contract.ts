/** The part of `@animalabs/membrane` that the adapter uses. It is typed here so that nothing needs the package. */
import type { JsonObject } from '../../messages/json.ts';

/** A `Membrane` instance. */
export interface Membrane {
  streamYielding(request: MembraneRequest, options: MembraneStreamOptions): MembraneStream;
}

export interface MembraneRequest {
  messages: MembraneMessage[];
  assistantParticipant?: string;
  system?: string;
  config: { model: string; maxTokens: number; temperature?: number; thinking?: MembraneThinking };
  tools?: { name: string; description: string; inputSchema: { type: 'object' } }[];
  toolMode?: 'native' | 'xml';
  stopSequences?: string[];
  cacheTtl?: '5m' | '1h';
  providerParams?: JsonObject;
}

/** membrane's own `config.thinking`. */
export interface MembraneThinking {
  enabled: boolean;
  budgetTokens?: number;
  type?: 'enabled' | 'adaptive';
  display?: 'summarized' | 'omitted';
}

interface MembraneStreamOptions {
  retry?: false;
  idleTimeoutMs?: number;
  emitTokens?: boolean;
  emitToolInputDeltas?: boolean;
}

/** Its events are left open, since each release adds some. `MembraneEvent` lists those that we read. */
export interface MembraneStream extends AsyncIterable<{ type: string }> {
  provideToolResults(results: MembraneResult[], options?: { injectedMessages?: MembraneMessage[] }): void;
  cancel(): void;
}

export interface MembraneMessage {
  participant: string;
  content: MembraneBlock[];
  cacheBreakpoint?: boolean;
}

export type MembraneContent =
  | { type: 'text'; text: string; rawItem?: unknown }
  | { type: 'image'; source: { type: 'base64'; data: string; mediaType: string } };

export interface MembraneCall {
  id: string;
  name: string;
  /** When the model wrote something else, older versions put that here whatever it was. */
  input: JsonObject;
  unparseableInput?: string;
  rawXml?: string;
}

export interface MembraneResult {
  toolUseId: string;
  toolName?: string;
  content: string | MembraneContent[];
  isError?: boolean;
}

export type MembraneBlock =
  | MembraneContent
  | { type: 'thinking'; thinking: string; signature?: string }
  | { type: 'redacted_thinking'; data: string }
  | ({ type: 'tool_use' } & MembraneCall)
  | ({ type: 'tool_result' } & MembraneResult);

export interface TokensEvent {
  type: 'tokens';
  content: string;
  meta: { type: 'text' | 'thinking' | 'tool_call' | 'tool_result' };
}

export interface BlockEvent {
  type: 'block';
  event: { event: string; block: { type: string; toolId?: string; toolName?: string; input?: unknown } };
}

/** Counted over the whole stream. */
export interface MembraneUsage {
  inputTokens?: number;
  outputTokens?: number;
  cacheReadTokens?: number;
  cacheCreationTokens?: number;
}

/** A response has ended, and the stream waits for its results. */
interface ToolCallsEvent {
  type: 'tool-calls';
  calls: MembraneCall[];
  context: { accumulated: string; roundContent?: MembraneBlock[] };
}

/** XML mode: a response has ended in a block that membrane won't dispatch. It is about to answer that and go on. */
interface ToolAttemptEvent {
  type: 'tool-attempt';
  rawXml: string;
  context: { accumulated: string };
}

/** A response has ended, and the stream with it. Its content and text cover every round of the stream. */
export interface CompleteEvent {
  type: 'complete';
  response: {
    content: MembraneBlock[];
    rawAssistantText: string;
    stopReason: string;
    details?: { stop?: { triggeredSequence?: string; providerReason?: string } };
    raw?: {
      response?: { stop_reason?: string; stop_details?: unknown; incomplete_details?: { reason?: string } | null };
    };
  };
}

export type EndEvent = ToolCallsEvent | ToolAttemptEvent | CompleteEvent;

export type MembraneEvent =
  | TokensEvent
  | BlockEvent
  | EndEvent
  | { type: 'usage'; usage: MembraneUsage }
  | { type: 'aborted'; reason: string; message?: string }
  | { type: 'error'; error: unknown };
