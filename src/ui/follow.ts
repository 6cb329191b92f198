/** Streams a turn to the page until it ends or waits for the page, wherever it runs. */
import type { UIMessageChunk } from 'ai';
import type { ActiveTurn } from '../agent/active.ts';
import type { TurnEvent } from '../agent/events.ts';
import { sleep } from '../platform/tasks.ts';
import { endingChunks, WAITING } from './endings.ts';
import type { Reply } from './reply.ts';
import type { Shift } from './shift.ts';
import { streamOf } from './stream.ts';

/** Between tries at a turn that another instance is about to pick up. */
const PICK_UP_MS = 50;

export interface Following {
  /** Undefined for a message that the page goes on with. */
  messageId: string | undefined;
  /** Makes the reply, and shows in it whatever comes before the events. */
  open(write: (chunk: UIMessageChunk) => void): Reply;
  /** Undefined for a turn that is over. */
  events: AsyncIterator<TurnEvent> | undefined;
  /** The same turn, if another agent may be running it. A turn of this agent's is parked only by this handler. */
  active?: ActiveTurn;
}

/** Releases the shift when the stream ends. */
export function follow(shift: Shift, following: Following): Response {
  return streamOf(async (write, left) => {
    write({ type: 'start', messageId: following.messageId });
    const reply = following.open(write);
    const ending = await relay(shift, reply, following, left).catch((error: unknown) => {
      if (!shift.server.closed) shift.server.report(error);
      return endingChunks({ status: 'failed', stopReason: shift.server.closed ? 'parked' : 'error' });
    });
    shift.release();
    reply.finish();
    ending.forEach(write);
  });
}

async function relay(
  shift: Shift,
  reply: Reply,
  { events, active }: Following,
  left: AbortSignal,
): Promise<UIMessageChunk[]> {
  if (!events) return [{ type: 'finish' }];
  const leave = (): void => void events?.return?.();
  for (const signal of [left, shift.over.signal]) signal.addEventListener('abort', leave);
  for (;;) {
    if (left.aborted || shift.over.signal.aborted) leave();
    const ending = await tell(reply, events);
    if (ending) return ending;
    if (!active || left.aborted || shift.server.closed)
      return endingChunks({ status: 'stopped', stopReason: 'parked' });

    // Its owner has died or been deployed away. This instance goes on with it, unless another is first.
    if (!(await shift.resume())) await sleep(PICK_UP_MS);
    reply.orphaned();
    events = active[Symbol.asyncIterator]();
  }
}

/** Gives the stream's last chunks, or nothing if the turn is unfinished and nobody is running it. */
async function tell(reply: Reply, events: AsyncIterator<TurnEvent>): Promise<UIMessageChunk[] | undefined> {
  for await (const event of { [Symbol.asyncIterator]: () => events }) {
    if (event.type === 'end') return event.result.stopReason === 'parked' ? undefined : endingChunks(event.result);
    reply.hear(event);
    if (event.type === 'waiting') return WAITING;
  }
  return undefined;
}
