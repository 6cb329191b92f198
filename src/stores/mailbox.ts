import type { Store } from './store.ts';

/** Carries content between processes that don't own a conversation, so that it never has to pass through Temporal. */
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
  /** JSON. */
  body: unknown;
  /** It may be deleted after this long. */
  keepMs: number;
}

/** A store that workers and their clients can share. */
export interface SharedStore extends Store {
  readonly mailbox: Mailbox;
}
