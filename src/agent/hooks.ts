import type { Content } from '../messages/blocks.ts';
import type { Usage } from '../messages/draft.ts';
import type { Model, ToolChoice } from '../models/model.ts';
import type { BeforeCall } from '../tools/gate.ts';
import type { Tools } from '../tools/toolbox.ts';

/** The three places where a host takes part in a turn. A stop waits for none, and none can change a call's arguments. */
export interface Hooks {
  /** Before each request, a retried one too. If it throws the turn fails, and nothing is sent. */
  beforeRequest?: (request: RequestFacts) => RequestChanges | void | Promise<RequestChanges | void>;
  /** In the gate, after the schema, whoever makes the call. If it throws the call is refused. */
  beforeCall?: BeforeCall;
  /** Before a result is stored or shown. What it returns replaces the content. If it throws the result is withheld. */
  afterCall?: (result: ResultFacts) => unknown;
}

/** What `beforeRequest` is told. */
export interface RequestFacts {
  /** How many rounds the turn has stored. */
  round: number;
  usage: Usage;
  data: unknown;
  signal: AbortSignal;
}

/** Each takes the place of the agent's option for one request, and for the calls of its response. */
export interface RequestChanges {
  system?: string;
  tools?: Tools | readonly Tools[];
  allowedTools?: readonly string[];
  toolChoice?: ToolChoice;
  /** Its fallbacks are still the agent's. */
  model?: Model;
  /** Shown at the end of this request, and not stored. */
  notice?: string;
  /** Ends the turn, with `stopReason: 'hook_ended'`. */
  stop?: boolean;
}

/** What `afterCall` is told. */
export interface ResultFacts {
  name: string;
  callId: string;
  /** As the model wrote it. */
  input: unknown;
  content: string | Content[];
  isError: boolean;
  data: unknown;
}
