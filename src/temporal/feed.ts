import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type { TurnEvent } from '../agent/events.ts';
import { persistently } from '../conversation/write-queue.ts';
import { systemClock } from '../clock.ts';
import type { MailItem, Mailbox } from '../stores/shared.ts';
import { boxes, pack } from './mail.ts';
import type { TurnUpdate } from './mail.ts';

/** Deltas that come this close together share one write. */
const GATHER_MS = 25;
const EVENTS_KEEP_MS = 3_600_000;
const OUTCOMES_KEEP_MS = 7 * 24 * 3_600_000;

/** Posts one session's events and results for its clients, in order. Once a post has failed, no later one is made. */
export class Feed {
  /** Resolves once all that was added is posted. */
  posted: Promise<void> = Promise.resolve();
  readonly #mailbox: Mailbox;
  readonly #onFailure: (error: unknown) => void;
  #items: MailItem[] = [];
  /** The last of `#items`, while more events can join it. */
  #open: { turn: string; events: TurnEvent[] } | undefined;

  constructor(mailbox: Mailbox, onFailure: (error: unknown) => void) {
    this.#mailbox = mailbox;
    this.#onFailure = onFailure;
  }

  event(turn: string, event: TurnEvent): void {
    if (this.#open?.turn !== turn) {
      const events: TurnEvent[] = [];
      void this.add(boxes.turn(turn), { events } satisfies TurnUpdate, EVENTS_KEEP_MS);
      this.#open = { turn, events };
    }
    this.#open.events.push(pack(event));
  }

  add(box: string, body: unknown, keepMs = OUTCOMES_KEEP_MS): Promise<void> {
    this.#open = undefined;
    if (this.#items.push({ id: randomUUID(), box, body, keepMs }) === 1) {
      this.posted = Promise.all([this.posted, setTimeout(GATHER_MS)]).then(() => this.#post());
      this.posted.catch(this.#onFailure);
    }
    return this.posted;
  }

  #post(): Promise<void> {
    const items = this.#items;
    this.#items = [];
    this.#open = undefined;
    return persistently(systemClock, () => this.#mailbox.post(items));
  }
}
