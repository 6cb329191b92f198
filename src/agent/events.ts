import type { Content } from '../messages/blocks.ts';
import type { Usage } from '../messages/draft.ts';
import type { JsonObject } from '../messages/json.ts';
import type { Message, ResponseMessage } from '../messages/messages.ts';
import type { Remedy } from '../messages/remedies.ts';
import type { Disposition } from '../speech/route.ts';
import type { TurnResult } from './result.ts';
import type { Turn } from './turn.ts';

interface AboutCall {
  callId: string;
  name: string;
  /** The call that made it, when a tool did. */
  parent?: string;
  /** A reader may not see it: it is, or may hold, a `think` or a `skip`. */
  private?: true;
}

/** A call that is waiting for `turn.approve`, `turn.answer` or `turn.deny`. */
export interface PendingApproval extends AboutCall {
  /** The validated input, which is exactly what will run. */
  input: unknown;
  /** It waits for `turn.answer`, since its tool is the host's to run. */
  external?: true;
}

/** Every call gets exactly one `tool:completed` or `tool:failed`. A call that the gate refuses gets no `tool:started`. */
export type ToolEvent =
  | ({ type: 'tool:started'; input: JsonObject } & AboutCall)
  | ({ type: 'tool:progress'; value: unknown } & AboutCall)
  /** `output` is what `run` returned. It is absent from a round that is read back from the store. */
  | ({ type: 'tool:completed'; content: string | Content[]; output?: unknown } & AboutCall)
  | ({ type: 'tool:failed'; error: string; refused: boolean; input: JsonObject; unparseableInput?: string } & AboutCall)
  /** A result came after its call was stopped or timed out. It is not in history. */
  | ({ type: 'tool:result_dropped'; content: string | Content[] } & AboutCall);

/** Where in the history the round stands, or would have. Undefined for an attempt that was retried. */
type Position = number | undefined;

/** Everything that `turn.on` can hear. */
export type TurnEvent =
  /** A request is about to be sent. `attempt` counts the turn's requests from 1. */
  | { type: 'request'; provider: string; model: string; attempt: number }
  /** Raw deltas, for the operator. They may hold private words. */
  | { type: 'text'; text: string }
  | { type: 'thinking'; text: string }
  /** Words that are safe to show a reader, as soon as they are. `retry` takes back those of its attempt. */
  | { type: 'speech:delta'; text: string }
  /** More of a call's raw arguments arrived. */
  | ({ type: 'tool:input'; delta: string } & AboutCall)
  /** Words that were published. */
  | { type: 'speech'; text: string; channel: string | undefined; position: Position }
  /** Words that were not. */
  | { type: 'thought'; text: string; disposition: Exclude<Disposition, 'published'>; position: Position }
  /** Discard the text of the attempt that was streaming: another follows. */
  | { type: 'retry'; error: Error | undefined }
  /** A response has ended, and nothing in it has run or been stored. */
  | { type: 'response'; message: ResponseMessage; providerStop: string; usage: Usage; position: number }
  /** The provider wouldn't take the context, and from now on is sent it with these changes. */
  | { type: 'repaired'; remedies: (Remedy | 'withholdMessage')[]; error: Error | undefined }
  /** The context was shortened. It now holds the history from position `from` on. */
  | { type: 'compacted'; remedies: Remedy[]; from: number }
  /** A request has ended, however it did. `parent` is set for a sub-agent's: the id of its call. */
  | {
      type: 'usage';
      provider: string;
      model: string;
      usage: Usage;
      purpose: 'turn' | 'summary' | 'diagnosis';
      parent?: string;
      /** For a summary or a diagnosis, which has no other event: how long it took, and why it failed. */
      durationMs?: number;
      error?: Error;
    }
  /** A hook had something to say. */
  | { type: 'hook'; hook: 'beforeRequest'; changed: string[] }
  | { type: 'hook'; hook: 'beforeCall'; callId: string; decision: 'allow' | 'ask' | 'deny' }
  /** A sub-agent's turn is about to start. */
  | { type: 'child'; callId: string; agentName: string; turn: Turn }
  | ({ type: 'approval' } & PendingApproval)
  /** Only the host's decisions are open. With `canPark`, the agent can close and lose nothing. */
  | { type: 'waiting'; approvals: PendingApproval[]; canPark: boolean }
  | ToolEvent
  /** Messages were added to the history: input, a round or notices. */
  | { type: 'stored'; messages: Message[] }
  /** The result is about to resolve. */
  | { type: 'end'; result: TurnResult }
  /** The machine ignored an event, because it was stale or came in a state that has no use for it. */
  | { type: 'ignored'; event: string };

const TOOL_EVENTS = {
  'tool:started': 1,
  'tool:progress': 1,
  'tool:completed': 1,
  'tool:failed': 1,
  'tool:result_dropped': 1,
};

export const AGENT_EVENTS = { turn: 1, queue: 1, ...TOOL_EVENTS } satisfies Record<
  ToolEvent['type'] | 'turn' | 'queue',
  number
>;

export const TURN_EVENTS = {
  '*': 1,
  request: 1,
  text: 1,
  thinking: 1,
  'speech:delta': 1,
  'tool:input': 1,
  waiting: 1,
  speech: 1,
  thought: 1,
  retry: 1,
  response: 1,
  repaired: 1,
  compacted: 1,
  usage: 1,
  hook: 1,
  child: 1,
  approval: 1,
  ...TOOL_EVENTS,
  stored: 1,
  end: 1,
  ignored: 1,
} satisfies Record<TurnEvent['type'] | '*', number>;

/** A listener for a misspelt event would never be called, and for `approval` that leaves a turn waiting for ever. */
export function assertEvent(owner: string, known: object, type: string, advice = ''): void {
  if (Object.hasOwn(known, type)) return;
  throw new TypeError(
    `${owner}: there is no event ${JSON.stringify(type)}, only ${Object.keys(known).join(', ')}${advice}`,
  );
}
