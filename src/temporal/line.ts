import { createHash } from 'node:crypto';
import { persistently } from '../conversation/write-queue.ts';
import { systemClock } from '../clock.ts';
import type { MailItem, SharedStore } from '../stores/shared.ts';
import { boxes } from './mail.ts';
import type { RequestBody } from './mail.ts';
import { REQUESTS_SIGNAL, WORKFLOW } from './protocol.ts';
import type { Request } from './protocol.ts';

/** The part of Temporal's `Client` that turnwright uses. */
export interface TemporalClient {
  workflow: {
    signalWithStart(
      workflow: string,
      options: { workflowId: string; taskQueue: string; args: [string]; signal: string; signalArgs: [Request[]] },
    ): Promise<unknown>;
    getHandle(workflowId: string): {
      query<Answer, Args extends unknown[]>(name: string, ...args: Args): Promise<Answer>;
    };
  };
}

interface Batch {
  requests: Request[];
  items: MailItem[];
  sent: Promise<void>;
}

const REQUESTS_PER_SIGNAL = 1000;
/** Longer than any outage of the workers. An item is normally discarded as soon as its request is answered. */
const REQUESTS_KEEP_MS = 90 * 24 * 3_600_000;

/** A client's line to one conversation: ids go by Temporal, and content by the mailbox. */
export class Line {
  readonly workflowId: string;
  readonly store: SharedStore;
  readonly conversation: string;
  closed = false;
  readonly #client: TemporalClient;
  readonly #taskQueue: string;
  readonly #following = new Set<() => void>();
  #gathering: Batch | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(client: TemporalClient, store: SharedStore, taskQueue: string, conversation: string) {
    const plain = /^[\w.:@-]{1,200}$/.test(conversation);
    const name = plain ? conversation : `#${createHash('sha256').update(JSON.stringify(conversation)).digest('hex')}`;
    this.workflowId = `${taskQueue}/${name}`;
    this.store = store;
    this.conversation = conversation;
    this.#client = client;
    this.#taskQueue = taskQueue;
  }

  /** Resolves once Temporal has the request. Requests keep their order, and those of one tick travel together. */
  async request(request: Request, body?: RequestBody): Promise<void> {
    if (this.closed) throw new Error('the agent is closed');
    if (!this.#gathering || this.#gathering.requests.length === REQUESTS_PER_SIGNAL) {
      const batch: Batch = { requests: [], items: [], sent: this.inOrder(() => this.#send(batch)) };
      this.#gathering = batch;
    }
    this.#gathering.requests.push(request);
    if (body)
      this.#gathering.items.push({ id: request.id, box: boxes.request(request.id), body, keepMs: REQUESTS_KEEP_MS });
    return this.#gathering.sent;
  }

  /** Runs after the requests so far, and before any later one. */
  inOrder<Value>(work: () => Promise<Value>): Promise<Value> {
    this.#gathering = undefined;
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }

  /** Reads a box until `onBody` finishes. Resolves to undefined if the line closes first, and rejects if `sent` does. */
  async follow<Value>(
    box: string,
    onBody: (body: unknown, finish: (value: Value) => void) => void,
    { sent, after = 0, signal }: { sent?: Promise<void>; after?: number; signal?: AbortSignal },
  ): Promise<Value | undefined> {
    await sent;
    if (this.closed || signal?.aborted) return undefined;
    return new Promise((resolve) => {
      const finish = (value?: Value): void => {
        this.#following.delete(finish);
        unfollow();
        resolve(value);
      };
      const unfollow = this.store.mailbox.follow(box, after, (body) => onBody(body, finish));
      this.#following.add(finish);
      signal?.addEventListener('abort', () => finish());
    });
  }

  /** Resolves to undefined if nothing was ever sent to the conversation. */
  async query<Answer>(name: string, ...args: string[]): Promise<Answer | undefined> {
    await this.#last;
    try {
      return await this.#client.workflow.getHandle(this.workflowId).query<Answer, string[]>(name, ...args);
    } catch (error) {
      if (error instanceof Error && error.name === 'WorkflowNotFoundError') return undefined;
      throw error;
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const finish of this.#following) finish();
    await this.#last;
  }

  async #send(batch: Batch): Promise<void> {
    if (this.#gathering === batch) this.#gathering = undefined;
    const { requests, items } = batch;
    const { mailbox } = this.store;
    if (items.length > 0) await persistently(systemClock, () => mailbox.post(items));
    try {
      await this.#client.workflow.signalWithStart(WORKFLOW, {
        workflowId: this.workflowId,
        taskQueue: this.#taskQueue,
        args: [this.conversation],
        signal: REQUESTS_SIGNAL,
        signalArgs: [requests],
      });
    } catch (error) {
      // The host is told that these failed, so a signal that did get through should find nothing to act on.
      await Promise.allSettled(items.map(({ box }) => mailbox.discard(box)));
      throw error;
    }
  }
}
