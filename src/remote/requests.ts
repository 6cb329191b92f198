import { systemClock } from '../clock.ts';
import { persistently } from '../conversation/write-queue.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { Mailbox, MailItem } from '../stores/shared.ts';
import { boxes, OUTCOMES_KEEP_MS, requestItem } from './mail.ts';
import type { Request } from './mail.ts';

/** Sees to it that some worker answers each of one conversation's requests. It is given only their ids. */
export interface Supervisor {
  /** Resolves once the ids can't be lost, to the `bell` of the stay that is under way or comes next. */
  submit(requests: string[]): Promise<string>;
  /** The ids that no stay has yet reported as answered, oldest first. */
  unanswered(): Promise<string[]>;
}

interface Batch {
  items: MailItem[];
  sent: Promise<void>;
}

const REQUESTS_PER_BATCH = 1000;

/** A client's requests to one conversation, and its waits for what comes of them. */
export class Requests {
  closed = false;
  readonly #supervisor: Supervisor;
  readonly #mailbox: Mailbox;
  readonly #conversation: string;
  readonly #following = new Set<() => void>();
  #gathering: Batch | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(supervisor: Supervisor, mailbox: Mailbox, conversation: string) {
    this.#supervisor = supervisor;
    this.#mailbox = mailbox;
    this.#conversation = conversation;
  }

  /** Resolves once the request can't be lost. Requests keep their order, and those of one tick travel together. */
  async make(request: Request): Promise<void> {
    if (this.closed) throw new Error('the agent is closed');
    if (!this.#gathering || this.#gathering.items.length === REQUESTS_PER_BATCH) {
      const batch: Batch = { items: [], sent: this.inOrder(() => this.#send(batch)) };
      this.#gathering = batch;
    }
    this.#gathering.items.push(requestItem(this.#conversation, request));
    return this.#gathering.sent;
  }

  /** Makes a request, and resolves to a worker's answer. */
  async ask<Answer>(request: Request): Promise<Answer> {
    const box = boxes.replies(request.id);
    await this.make(request);
    const answer = await this.follow<Answer>(box, (body, finish) => finish(body as Answer));
    if (!answer) throw new Error('the agent was closed before a worker answered');
    return answer;
  }

  /** The requests of any client that still wait for a worker. */
  async waiting(): Promise<Request[]> {
    await this.made();
    const ids = await this.#supervisor.unanswered();
    return (await Promise.all(ids.map((id) => this.#mailbox.read(boxes.request(id))))).flat() as Request[];
  }

  /** Resolves once each request so far has been submitted, or has failed. */
  made(): Promise<void> {
    return this.inOrder(async () => {});
  }

  /** Runs after the requests so far, and before any later one. */
  inOrder<Value>(work: () => Promise<Value>): Promise<Value> {
    this.#gathering = undefined;
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }

  /** Reads a box until `onBody` finishes. Resolves to undefined if the client closes first. */
  async follow<Value>(
    box: string,
    onBody: (body: unknown, finish: (value: Value) => void) => void,
    { after = 0, signal }: { after?: number; signal?: AbortSignal } = {},
  ): Promise<Value | undefined> {
    if (this.closed || signal?.aborted) return undefined;
    return new Promise((resolve) => {
      const finish = (value?: Value): void => {
        this.#following.delete(finish);
        unfollow();
        resolve(value);
      };
      const unfollow = this.#mailbox.follow(box, after, (body) => onBody(body, finish));
      this.#following.add(finish);
      signal?.addEventListener('abort', () => finish());
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const finish of this.#following) finish();
    await this.#last;
  }

  async #send(batch: Batch): Promise<void> {
    if (this.#gathering === batch) this.#gathering = undefined;
    const { items } = batch;
    const ids = items.map(({ id }) => id);
    const post = (mail: MailItem[]): Promise<void> => persistently(systemClock, () => this.#mailbox.post(mail));
    await post(items);
    const bell = await this.#supervisor.submit(ids).catch(async (error: unknown) => {
      // The host is told that these failed, so ids that did get through should lead to nothing.
      await Promise.allSettled(items.map(({ box }) => this.#mailbox.discard(box)));
      throw error;
    });
    const ring = { id: randomUUID(), box: boxes.bell(bell), conversation: this.#conversation };
    // It only saves the wait for the next stay, so the requests stand even if it fails.
    await post([{ ...ring, body: ids, keepMs: OUTCOMES_KEEP_MS }]).catch(() => {});
  }
}
