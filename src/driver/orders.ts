/** Has an order carried out on a turn, once: by its owner, or here if it has none. */
import type { PendingApproval } from '../agent/events.ts';
import { inputScope } from '../conversation/journal.ts';
import type { TurnFact } from '../conversation/journal.ts';
import { randomUUID } from '../platform/uuid.ts';
import { obey } from './control.ts';
import type { Order, Reply } from './control.ts';
import { unlessBusy } from './operations.ts';
import type { TurnQueue } from './queue.ts';
import { ask, beforeAskingAgain, standingOf } from './reach.ts';
import { isAnothersToResume } from './recovery.ts';
import { journaledRound } from './transcript.ts';

type Request = Order & { id: string; turn: string };
type Steer = Request & { type: 'steer' };

/** From the journal, which has each request for a decision before the host hears of it. */
export async function approvals(queue: TurnQueue, turn: Pick<TurnFact, 'id'>): Promise<PendingApproval[]> {
  await queue.conversation.flushed();
  const { unfinished, length } = await standingOf(queue, turn.id);
  return (unfinished && journaledRound(unfinished, length)?.round.pendingApprovals()) ?? [];
}

/** Resolves to false if the order came too late. */
export async function order(queue: TurnQueue, turn: TurnFact, given: Order): Promise<boolean> {
  const request: Request = { ...given, id: randomUUID(), turn: turn.id };
  const { store, conversation } = queue.settings;
  for (let tries = 0; ; tries++) {
    let done: boolean | undefined;
    const hear = (reply: Reply): true => {
      done = outcomeOf(reply);
      return true;
    };
    const owned = await ask(queue, { request, hear });
    if (done !== undefined) return done;

    const { unfinished } = await standingOf(queue, turn.id);
    // An owner may have stored a steer, and died before it could say so.
    if (request.type === 'steer' && (await store.attachment(conversation, inputScope(request.id))) !== undefined)
      return true;
    if (!unfinished) return request.type === 'steer' && startTurn(queue, turn, request);
    if (!owned) done = await takeUp(queue, turn, request);
    if (done !== undefined) return done;
    await beforeAskingAgain(tries);
  }
}

function outcomeOf(reply: Reply): boolean | undefined {
  return 'done' in reply ? reply.done : undefined;
}

function assertOpen(queue: TurnQueue): void {
  if (queue.closed) throw new Error('The agent is closed');
}

/** Nobody is running the turn, so this agent does. Undefined if another got there first. */
async function takeUp(queue: TurnQueue, turn: TurnFact, request: Request): Promise<boolean | undefined> {
  assertOpen(queue);
  if (request.type === 'steer') return leaveSteer(queue, turn, request);
  if (request.type === 'decide' && !(await approvals(queue, turn)).some(({ callId }) => callId === request.callId))
    return false;
  if (isAnothersToResume(queue, turn))
    throw new Error("A sub-agent's turn is stopped and decided through its parent's");
  const run = await queue.resume();
  if (run?.id !== turn.id) return undefined;
  const reply = await new Promise<Reply>((resolve) => obey(queue, run, request, resolve));
  if (run.lost && queue.conversation.ownership !== 'superseded') throw run.lost.error;
  return outcomeOf(reply);
}

/** A steer decides nothing, so a parked turn stays parked. */
function leaveSteer(queue: TurnQueue, { data }: TurnFact, { id, message, turn }: Steer): Promise<true | undefined> {
  const { inbox, conversation } = queue;
  return unlessBusy(queue, async () => {
    if (inbox.leftovers.unfinished?.turn.id !== turn) return undefined;
    if (await inbox.leave({ type: 'input', id, message, data, mode: 'steer', turn })) return true;
    throw conversation.lost?.error;
  });
}

async function startTurn(queue: TurnQueue, { id: turn, data }: TurnFact, { id, message }: Steer): Promise<true> {
  assertOpen(queue);
  const pending = queue.steer({ id: turn, data }, message, id);
  await queue.begun;
  await pending.writing;
  return true;
}
