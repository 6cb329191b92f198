/** Says how a turn ended, in our own words. An error's own may hold a key, a path or the provider's text. */
import type { FinishReason, UIMessageChunk } from 'ai';
import type { TurnResult } from '../agent/result.ts';
import type { ModelFailure } from '../messages/draft.ts';
import type { StopReason } from '../messages/ending.ts';
import type { ModelError } from '../models/model-error.ts';

/** The `metadata` of an assistant message whose stream has ended. */
export interface ChatMetadata {
  /** `waiting` is for an approval or a browser-side tool. After `parked`, `resumeStream()` picks the turn up. */
  stopReason: StopReason | 'waiting';
  /** Why the answer is not whole, in words for the reader. */
  cause?: string;
}

export const SERVER_FAULT = 'Something went wrong on the server. Try again.';
export const RESTARTING = 'The server is restarting. Try again in a moment.';
const TOO_LONG = 'The conversation is too long for the model. Start a new one.';

const CAUSES: Record<StopReason, string | undefined> = {
  end_turn: undefined,
  tool_ended: undefined,
  hook_ended: undefined,
  max_tokens: 'The answer reached its length limit, and was cut off.',
  context_window: TOO_LONG,
  refusal: 'The model declined to answer.',
  unknown: 'The answer ended for an unknown reason, and may be incomplete.',
  limit: 'The assistant reached the limit on work for one message. Send another to go on.',
  stopped: 'Stopped.',
  parked: 'The server is restarting. The answer goes on when you reconnect.',
  busy: 'The assistant is busy with another message.',
  superseded: 'The conversation was deleted, or taken over elsewhere.',
  error: SERVER_FAULT,
};

const FAILURES: Record<ModelFailure, string> = {
  transient: "The model's provider is overloaded or can't be reached. Try again in a moment.",
  out_of_credit: "The server's account with the model's provider is out of credit.",
  bad_call: 'The model wrote a call that its provider refused. Try again.',
  context_too_long: TOO_LONG,
  request_too_large: TOO_LONG,
  media_rejected: "The model's provider would not accept an image or a file.",
  thinking_rejected: "The model's provider would not accept the conversation.",
  tool_rejected: "The model's provider would not accept one of the server's tools.",
  content_flagged: "The provider's content filter declined the conversation.",
  rejected: "The model's provider would not accept the request.",
  fatal: "The model's provider refused the server's account, model or settings.",
};

const BY_STATUS: Partial<Record<number, string>> = {
  401: "The model's provider did not accept the server's API key.",
  429: "The server has reached its rate limit with the model's provider. Try again in a moment.",
};

const FINISH_REASONS: Partial<Record<StopReason, FinishReason>> = {
  max_tokens: 'length',
  context_window: 'length',
  refusal: 'content-filter',
};

export const WAITING: UIMessageChunk[] = [
  { type: 'finish', finishReason: 'tool-calls', messageMetadata: { stopReason: 'waiting' } satisfies ChatMetadata },
];

export function endingChunks({
  status,
  stopReason,
  error,
}: Pick<TurnResult, 'status' | 'stopReason' | 'error'>): UIMessageChunk[] {
  // An error that has come from another process has its fields, but not its class.
  const { failure, status: http = 0 } = (error ?? {}) as Partial<ModelError>;
  const failed = failure && ((failure !== 'out_of_credit' && BY_STATUS[http]) || FAILURES[failure]);
  const cause = failed || CAUSES[stopReason];
  const messageMetadata: ChatMetadata = { stopReason, cause };
  // The page reads nothing after an error.
  if (status === 'failed' || stopReason === 'parked')
    return [
      { type: 'message-metadata', messageMetadata },
      { type: 'error', errorText: cause ?? SERVER_FAULT },
    ];
  return [{ type: 'finish', finishReason: FINISH_REASONS[stopReason] ?? (cause ? 'other' : 'stop'), messageMetadata }];
}
