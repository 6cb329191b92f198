import type { InspectionEvent, Observer } from 'xstate';
import type { TurnMachine } from '../../machines/turn.ts';
import type { Clock } from '../clock.ts';
import type { Model } from '../models/model.ts';
import type { RoutingMode } from '../speech/route.ts';
import type { Store } from '../stores/store.ts';
import type { Schema } from '../tools/tool.ts';
import type { Tools } from '../tools/toolbox.ts';
import type { Hooks } from './hooks.ts';
import type { Logger } from '../callbacks.ts';
import type { ContextStrategy } from '../conversation/strategies.ts';

/** What `createAgent` takes. Only `model` is required. */
export interface AgentOptions {
  model: Model;
  /** Tried in order, each once the one before has used up its retries. */
  fallbacks?: readonly Model[];
  /** Default `agent`. */
  name?: string;
  system?: string;
  /** Tools by name, or several such sets. */
  tools?: Tools | readonly Tools[];
  /** Only these are offered and may run. */
  allowedTools?: readonly string[];
  /** Default: a new memory store. */
  store?: Store;
  /** Default `main`. */
  conversation?: string;
  limits?: Limits;
  retry?: RetryOptions;
  speech?: SpeechOptions;
  /**
   * How to shorten a context that the provider calls too long, or that passes `budget` tokens. The default strategy is
   * `summarize()`, and `false` turns shortening off.
   */
  context?: { strategy?: ContextStrategy; budget?: number } | false;
  /** Withhold a batch of results that makes the provider refuse, and try once more. On by default. */
  resultGuard?: boolean;
  hooks?: Hooks;
  logger?: Logger;
  /** xstate's own `inspect` option, for every turn. */
  inspect?: ((event: InspectionEvent) => unknown) | Observer<InspectionEvent>;
  /** For tests: the source of time. */
  clock?: Clock;
  /** For tests: `turnMachine.provide(...)`. */
  machine?: TurnMachine;
}

/** The first six end a turn after the commit that reaches them. Those without a default are off. */
export interface Limits {
  /** Default 100. */
  rounds?: number;
  tokens?: number;
  /** Time spent waiting for approval doesn't count. */
  timeMs?: number;
  /** Rounds in a row that make exactly the same calls. */
  repeats?: number;
  /** Answers that fail the `output` schema. Default 3. */
  answers?: number;
  /** Rounds in a row in which every call was refused. Default 8. */
  refusedRounds?: number;
  /** Calls that run at once. Default 8. */
  concurrency?: number;
  /** Characters of a result that the model is shown at once. Default 24,000. */
  inlineCap?: number;
}

/** How a request that fails in a passing way, or stalls, is tried again. */
export interface RetryOptions {
  /** Further attempts on each model. Default 3. */
  retries?: number;
  /** The wait doubles from `baseMs` (500) to `maxMs` (8,000), and is jittered. */
  baseMs?: number;
  maxMs?: number;
  /** A model whose `retry-after` is longer is given up on. Default 5 minutes. */
  longestWaitMs?: number;
  /** The longest time with no bytes at all, pings included. Default 5 minutes. */
  silenceMs?: number;
  /** The longest time in which a response adds nothing. Default 30 minutes. */
  stallMs?: number;
}

/** The host's chat service, where published words are posted. */
export interface Channels {
  /** The channel that a `#label`, `@person` or id stands for. Without it no target resolves. */
  resolve?(target: string): string | undefined;
  publish(channel: string, text: string): unknown;
}

/** Which of the agent's words are published, and where. */
export interface SpeechOptions {
  /** Default `locus`. */
  routing?: RoutingMode;
  /** Whether words beside a `think` call are published. Default `public`. */
  thinkText?: 'public' | 'private';
  /** A function may return undefined while they aren't available; delivery then waits for the turn's end. */
  channels?: Channels | (() => Channels | undefined);
  /** How long a post may take before it counts as failed. Default 10 seconds. */
  publishTimeoutMs?: number;
  /** How many turns in a row may follow one that ended cleanly. Default 0. */
  autoContinue?: number;
}

/** What `agent.send` takes beside the message. */
export interface SendOptions<Output extends Schema = Schema> {
  /** The turn must end with JSON that matches this schema, which becomes `result.output`. */
  output?: Output;
  /** Aborting it is the same as `turn.stop()`. */
  signal?: AbortSignal;
  /** The channel that the message came from, where unaddressed words go. */
  channel?: string;
  /** Who spoke. The model is shown the name. */
  participant?: string;
  /** The host's own name for the message. The history and the transcript have it as `id`, and the model never does. */
  messageId?: string;
  /** If a turn is running in the conversation: run after it (the default), fail as `busy`, or supersede another agent's. */
  ifBusy?: 'wait' | 'reject' | 'takeOver';
  /** JSON for the host's own use, such as a user's id. Hooks and tools get it, and the model never does. */
  data?: unknown;
}
