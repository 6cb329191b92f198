/** Gives a turn's events from its start to its end, through any change of owner. */
import type { TurnEvent } from '../agent/events.ts';
import type { TurnFact } from '../conversation/journal.ts';
import { randomUUID } from '../platform/uuid.ts';
import { remainingEvents, storedEvents } from './catch-up.ts';
import type { Reply } from './control.ts';
import { unpacked } from './packed.ts';
import type { TurnQueue } from './queue.ts';
import { ask, beforeAskingAgain, standingOf } from './reach.ts';

/** How far a follower has got. */
class Follower {
  /** Of the first message that it has yet to hear of. */
  position: number;
  /** It has heard of a request whose round is not stored. */
  inRound = false;
  ended = false;
  readonly #onEvent: (event: TurnEvent) => void;

  constructor(position: number, onEvent: (event: TurnEvent) => void) {
    this.position = position;
    this.#onEvent = onEvent;
  }

  give(events: readonly TurnEvent[]): void {
    for (const event of events) {
      if (event.type === 'stored') this.position += event.messages.length;
      if (event.type === 'request' || event.type === 'stored' || event.type === 'retry')
        this.inRound = event.type === 'request';
      this.ended ||= event.type === 'end';
      this.#onEvent(unpacked(event));
    }
  }
}

/** A turn that nobody is running ends as parked. */
export async function follow(
  queue: TurnQueue,
  turn: TurnFact,
  onEvent: (event: TurnEvent) => void,
  signal?: AbortSignal,
): Promise<void> {
  const follower = new Follower(turn.position, onEvent);
  for (let tries = 0; !signal?.aborted; tries++) {
    const owned = await followOwner(queue, turn.id, follower, signal);
    if (follower.ended || signal?.aborted) return;
    // Its owner died in mid-round, and what follows starts again from the last commit.
    if (follower.inRound) follower.give([{ type: 'retry', error: undefined }]);
    const standing = await standingOf(queue, turn.id);
    if (!owned || !standing.unfinished)
      return follower.give(await remainingEvents(queue.settings, turn, follower.position, standing));
    await beforeAskingAgain(tries);
  }
}

/** Resolves to false if the conversation has no owner. */
async function followOwner(queue: TurnQueue, turn: string, follower: Follower, signal?: AbortSignal): Promise<boolean> {
  // Events wait behind the read of the history that comes before them.
  let inOrder = Promise.resolve();
  const pass = async (reply: Reply): Promise<void> => {
    if ('stored' in reply) follower.give(await storedEvents(queue.settings, follower.position, reply.stored));
    else if ('events' in reply) follower.give(reply.events);
  };
  const hear = (reply: Reply): boolean => {
    inOrder = inOrder.then(() => pass(reply));
    inOrder.catch(() => {});
    return 'absent' in reply || ('events' in reply && reply.events.some(({ type }) => type === 'end'));
  };
  const owned = await ask(queue, { request: { type: 'watch', id: randomUUID(), turn }, hear, signal });
  await inOrder;
  return owned;
}
