/** What a store needs, beyond keeping conversations, for agents in several processes to share them. */
import type { ConversationPage, ConversationSummary, JournalRecord, Store } from './store.ts';

/** A store through which agents take turns at a conversation, and reach the one whose turn it is. */
export interface SharedStore extends Store {
  readonly line: Line;
  readonly mailbox: Mailbox;
  /** A page costs the same however many other conversations there are. */
  conversations(page?: ConversationPage): Promise<Required<ConversationSummary>[]>;
  /** When each message was stored, in milliseconds since 1970. Null for one from before times were kept. */
  times(conversation: string, range?: { from?: number; limit?: number }): Promise<(number | null)[]>;
  /**
   * Removes all that is kept of a conversation, its mail included, and empties its line. Every earlier owner's writes
   * fail from now on, even once the name is used again.
   */
  delete(conversation: string): Promise<void>;
}

/**
 * Who wants each conversation, in order of arrival. The first in a line may claim it. A place lasts until it is left,
 * or until the store through which it was taken is closed or its process dies. That is noticed at once on the same
 * machine, and within 30 seconds from any other. Each call is safe to repeat, and a store's calls on one line keep their order.
 */
export interface Line {
  /** Takes a place, unless it has one. Resolves to the places that are now in the line. */
  join(conversation: string, place: string, options?: JoinOptions): Promise<Joined>;
  leave(conversation: string, place: string): Promise<void>;
  places(conversation: string): Promise<string[]>;
  /** Calls back soon after any change to the line, a death included, and maybe at other times. Returns a function that stops. */
  watch(conversation: string, onChange: () => void): () => void;
}

/** How to take a place. */
export interface JoinOptions {
  /** If another is ahead: go to the end of the line (the default), stay out of it, or take the place of the first. */
  ifBusy?: 'wait' | 'reject' | 'takeOver';
  /**
   * Appended to the journal, durably and whoever the owner is, if the place ends up behind another. Earlier records of
   * their scopes are removed. The conversation is created if need be.
   */
  journal?: readonly JournalRecord[];
}

/** A line just after a `join`. */
export interface Joined {
  places: string[];
  /** Set if `takeOver` put a living process out of its place. */
  displaced?: boolean;
}

/** Carries control and events between a conversation's owner and other processes. */
export interface Mailbox {
  /** Adds all of the items or none, durably and in order. One whose `id` is already there is left out. */
  post(items: readonly MailItem[]): Promise<void>;
  /** The bodies in a box, oldest first. */
  read(box: string): Promise<unknown[]>;
  discard(box: string): Promise<void>;
  /** The place of a box's last item, or 0. */
  end(box: string): Promise<number>;
  /** Hands over each body after that place, in order and once, through any outage. Returns a function that stops. */
  follow(box: string, after: number, onBody: (body: unknown) => void): () => void;
}

/** One item in a box. */
export interface MailItem {
  /** A UUID. */
  id: string;
  box: string;
  /** The item is deleted with this conversation. */
  conversation?: string;
  /** JSON. */
  body: unknown;
  /** It may be deleted after this long. */
  keepMs: number;
}
