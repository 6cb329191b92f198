import type { ToolResult } from '../messages/blocks.ts';
import type { JsonObject } from '../messages/json.ts';
import type { Message } from '../messages/messages.ts';

/**
 * Where conversations are kept. A store holds JSON and interprets none of it. It hands back equal values, in order,
 * and an unknown conversation reads as empty. Callers don't change what they pass in or get back.
 */
export interface Store {
  /** Takes ownership of a conversation, creating it if need be. Every earlier owner's writes fail from now on. */
  claim(conversation: string): Promise<Claim>;
  /**
   * Applies all of a write or none of it, durably. Rejects with `SupersededError` unless `write.owner` is the newest.
   * A write whose `serial` this owner has already reached is acknowledged and changes nothing.
   */
  write(conversation: string, write: Write): Promise<void>;
  /** The messages from position `from` (0 is the first) on. It costs only what it returns. */
  history(conversation: string, range?: { from?: number; limit?: number }): Promise<Message[]>;
  /** Where a conversation stands, without taking it. */
  peek(conversation: string): Promise<Standing>;
  attachment(conversation: string, key: string): Promise<string | undefined>;
  audit(conversation: string): Promise<AuditRecord[]>;
  /** The conversations that have been claimed, by name. Only a `SharedStore` is bound by `page`. */
  conversations(page?: ConversationPage): Promise<ConversationSummary[]>;
  close(): Promise<void>;
}

/** A conversation as of one moment, without its messages. */
export interface Standing {
  /** How many messages the history holds. */
  length: number;
  /** The last `state` written, or `{}`. */
  state: JsonObject;
  /** The records not yet cleared, oldest first. */
  journal: JournalRecord[];
}

/** What a new owner gets: its number, and how the conversation stood at that moment. */
export interface Claim extends Standing {
  /** Greater than that of every earlier claim on this conversation. */
  owner: number;
}

/** One change to a conversation, which a store applies whole or not at all. */
export interface Write {
  owner: number;
  /** Counts this owner's writes, from 1. */
  serial: number;
  /** The history is cut to this many messages, before `messages` are appended. Only a `SharedStore` is given it. */
  truncate?: number;
  /** Appended to the history. */
  messages?: readonly Message[];
  /** When each of `messages` was first stored, if that was not now. Null if nobody knows. */
  times?: readonly (number | null)[];
  /** Scopes whose journal records are removed, before `journal` is appended. */
  clear?: readonly string[];
  journal?: readonly JournalRecord[];
  /** Replaces the conversation's state. */
  state?: JsonObject;
  /** Text kept beside the history and read by key. A repeated key replaces the earlier text. */
  attachments?: readonly Attachment[];
  /** Appended to the audit. */
  audit?: readonly AuditRecord[];
}

/** One fact about unfinished work. Only the engine reads `fact`. */
export interface JournalRecord {
  /** Records of one scope are cleared together. */
  scope: string;
  fact: JsonObject;
}

/** Text that is kept beside the history, such as the whole of a large result. */
export interface Attachment {
  key: string;
  text: string;
}

/**
 * One step of the result guard, about the results, or the notice that quotes them, at `position` in the history.
 * Or the conversation of a sub-agent that was called there, or the messages that a rewind removed from there on.
 */
export type AuditRecord =
  | { verdict: 'staged'; position: number; results: ToolResult[] }
  | { verdict: 'admitted' | 'withheld'; position: number }
  | { verdict: 'delegated'; position: number; conversation: string }
  | { verdict: 'rewound'; position: number; messages: Message[] };

/** Which conversations to list: at most `limit` of those that begin with `prefix` and sort after `after`. */
export interface ConversationPage {
  prefix?: string;
  after?: string;
  limit?: number;
}

/** One entry of `store.conversations()`. */
export interface ConversationSummary {
  conversation: string;
  /** How many messages its history holds. */
  length: number;
  /** Whether its journal holds anything, which means that a turn is running or was left unfinished. */
  unfinished: boolean;
  /** When its history last changed, or else when it was created, in milliseconds since 1970. A `SharedStore` gives it. */
  updatedAt?: number;
}

/** Another agent or process has taken the conversation. */
export class SupersededError extends Error {
  override readonly name = 'SupersededError';

  constructor(conversation: string) {
    super(`Conversation ${JSON.stringify(conversation)} was taken over by another agent or process`);
  }
}

/** Another agent or process is at work in the conversation, and the host chose not to wait. */
export class BusyError extends Error {
  override readonly name = 'BusyError';

  constructor(conversation: string) {
    super(`Conversation ${JSON.stringify(conversation)} is busy with another turn`);
  }
}
