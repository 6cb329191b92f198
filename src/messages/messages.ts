import type { Content, ResponseBlock, TextBlock, ToolResult } from './blocks.ts';
import type { ShownRound } from './transcript.ts';

/** What the host sent or steered in. */
export interface InputMessage {
  role: 'user';
  kind: 'input';
  content: Content[];
  /** Who spoke, where several people share a conversation. */
  participant?: string;
  channel?: string;
  /** The host's own name for it. Not sent to the model. */
  id?: string;
}

/** What the engine tells the agent. It starts no turn. */
export interface NoticeMessage {
  role: 'user';
  kind: 'notice';
  content: TextBlock[];
  /** The calls of a dropped round, so that their ids are never used again. Not sent to the model. */
  callIds?: string[];
  /** What a reader had been shown of that round. */
  shown?: ShownRound;
}

/** The first half of a round. */
export interface ResponseMessage {
  role: 'assistant';
  kind: 'response';
  content: ResponseBlock[];
  /** The `provider` and `id` of the model that wrote it. */
  provider: string;
  model: string;
  /** A digest of what preceded its signed thinking, when it has any. */
  prefix?: string;
  /** The provider's count of this response and all the context before it. */
  tokens?: number;
  /** Those of its words that a reader may see, or true for all. Absent where nobody recorded that. */
  published?: string | true;
  /** The ids of its calls that a reader may not see. */
  privateCalls?: string[];
}

/** The second half of a round: one result for each call of the response before it, in call order. */
export interface ResultsMessage {
  role: 'user';
  kind: 'results';
  content: ToolResult[];
}

/** One row of a conversation's history. It is plain JSON. */
export type Message = InputMessage | NoticeMessage | ResponseMessage | ResultsMessage;

export function notice(text: string): NoticeMessage {
  return { role: 'user', kind: 'notice', content: [{ type: 'text', text }] };
}
