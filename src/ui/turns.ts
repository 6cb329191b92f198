/** What each request does to its conversation. */
import type { ActiveTurn } from '../agent/active.ts';
import type { TurnEvent } from '../agent/events.ts';
import type { Input } from '../agent/input.ts';
import type { Turn } from '../agent/turn.ts';
import { deferred } from '../deferred.ts';
import { sleep } from '../platform/tasks.ts';
import { toolResult } from '../tools/outcome.ts';
import type { Call } from './calls.ts';
import { RESTARTING, SERVER_FAULT } from './endings.ts';
import { follow } from './follow.ts';
import type { ToolPart } from './import.ts';
import { idOf, replyId } from './messages.ts';
import type { InputEntry, RoundEntry } from './messages.ts';
import { Reply } from './reply.ts';
import { Refusal } from './request.ts';
import type { UserMessage } from './request.ts';
import { isRemote } from './shift.ts';
import type { ChatAgent, Shift } from './shift.ts';

const LOOK_AGAIN_MS = 250;
const CHANGED = 'The conversation has changed elsewhere. Reload it.';

/** A message that the store lacks is new whatever was asked, since its first sending may have failed. */
export async function say(
  shift: Shift,
  type: 'send' | 'edit' | 'regenerate',
  message: UserMessage,
  data: unknown,
): Promise<Response> {
  const { agent } = shift;
  const transcript = await agent.transcript();
  const known = transcript.findLast(
    (entry): entry is InputEntry => entry.kind === 'input' && idOf(entry) === message.id,
  );
  if (!known) return send(shift, message, data);
  if (known.state === 'waiting') throw new Refusal(409, 'That message is waiting for an earlier answer to end.');
  // The same request has come twice.
  if (type === 'send') return rejoin(shift, await pickUp(shift), message.id);

  await (await agent.active())?.stop();
  if (type === 'edit') {
    await agent.rewind(known.position);
    return send(shift, message, data);
  }
  const from = known.position + 1;
  // Not from the transcript, which leaves out a round that was all private.
  const next = (await agent.history({ from })).findIndex((later) => later.kind !== 'notice' || later.shown);
  if (next >= 0) await agent.rewind(from + next);
  return followOwn(shift, agent.retry({ data }), message.id);
}

async function send(shift: Shift, { id, content }: UserMessage, data: unknown): Promise<Response> {
  const { agent } = shift;
  const { turn, inLine } = sendTo(agent, content, id, data);
  const events = turn[Symbol.asyncIterator]();
  shift.hear(turn);
  // Before its own message, a turn tells of winding up the one that was parked.
  const stored = (async (): Promise<boolean> => {
    for (let step; !(step = await events.next()).done;)
      if (step.value.type === 'stored' && step.value.messages.some((each) => each.kind === 'input' && each.id === id))
        return true;
    return false;
  })();
  void inLine
    .then(() => denyWhatWaits(agent, turn))
    .catch((error: unknown) => shift.server.closed || shift.server.report(error));

  // So a page that gets a 200 knows that the store has its message.
  if (!(await Promise.race([stored, inLine.then(() => true)])))
    throw shift.server.closed ? new Refusal(503, RESTARTING) : new Refusal(500, SERVER_FAULT);
  const next = async (): Promise<IteratorResult<TurnEvent>> =>
    (await stored) ? events.next() : { value: { type: 'end', result: await turn.result } };
  return follow(shift, {
    messageId: replyId(id),
    open: (write) => new Reply(write),
    events: { ...events, next },
  });
}

type Sent = Pick<Turn, 'id' | 'result' | typeof Symbol.asyncIterator>;

/** `inLine` resolves if the message has to wait behind another agent's turn. */
function sendTo(
  agent: ChatAgent,
  content: Input,
  messageId: string,
  data: unknown,
): { turn: Sent; inLine: Promise<void> } {
  const { promise: inLine, resolve } = deferred();
  if (!isRemote(agent)) {
    agent.on('queue', (queue) => queue.matches('waiting_in_line') && resolve());
    return { turn: agent.send(content, { messageId, data }), inLine };
  }
  const behind = (other: { id: string } | undefined): unknown => other && other.id !== turn.id && resolve();
  const unsubscribe = agent.on('turn', (begun) => (unsubscribe(), behind(begun)));
  const turn = agent.send(content, { messageId, data });
  // If the store is failing, the turn's result says so.
  agent.active().then(behind, () => {});
  return { turn, inLine };
}

/**
 * A parked turn's approvals lapse when the next turn winds it up. A live one's would keep the new message waiting, and
 * so would those of a turn that is parked between workers.
 */
async function denyWhatWaits(agent: ChatAgent, own: Sent): Promise<void> {
  let over = false;
  void own.result.then(() => (over = true));
  do {
    const active = await agent.active();
    if (active?.id === own.id) return;
    for await (const event of active ?? [])
      if (event.type === 'waiting' && !over)
        for (const { callId } of event.approvals) await active?.deny(callId, 'The user sent a new message instead.');
  } while (isRemote(agent) && (await sleep(LOOK_AGAIN_MS, true)) && !over);
}

function followOwn(shift: Shift, turn: Sent, inputId: string): Response {
  shift.hear(turn);
  return follow(shift, {
    messageId: replyId(inputId),
    open: (write) => new Reply(write),
    events: turn[Symbol.asyncIterator](),
  });
}

/** The conversation's turn. One that a deploy or a crash left goes on here. */
export async function pickUp(shift: Shift): Promise<ActiveTurn | undefined> {
  const found = await shift.agent.active();
  const resumed = await shift.resume();
  return found ?? (resumed ? shift.agent.active() : undefined);
}

/** Streams the last reply from its start, since `useChat` replaces its copy. */
export async function rejoin(shift: Shift, active: ActiveTurn | undefined, inputId?: string): Promise<Response> {
  const transcript = await shift.agent.transcript();
  const at = transcript.findLastIndex((entry) => entry.kind === 'input' && entry.state === 'stored');
  const lastId = transcript[at] && idOf(transcript[at] as InputEntry);
  if (inputId !== undefined && inputId !== lastId) throw new Refusal(409, CHANGED);
  return follow(shift, {
    messageId: replyId(lastId),
    open: (write) => new Reply(write).catchUp(transcript.slice(at + 1)),
    events: active?.[Symbol.asyncIterator](),
    active,
  });
}

/** Gives the page's decisions to the calls that still wait, and goes on with its message from that step. */
export async function answer(shift: Shift, parts: ToolPart[]): Promise<Response> {
  const { agent } = shift;
  const active = await agent.active();
  const transcript = await agent.transcript();
  const byId = new Map(parts.map((part) => [part.toolCallId, part]));
  const at = transcript.findLastIndex(
    (entry) => entry.kind === 'round' && entry.calls.some(({ callId }) => byId.has(callId)),
  );
  const round = transcript[at] as RoundEntry | undefined;
  const since = transcript.slice(Math.max(at, 0));
  if (!round || since.some((entry) => entry.kind === 'input' && entry.state === 'stored'))
    throw new Refusal(409, CHANGED);

  for (const call of round.calls) {
    const part = byId.get(call.callId);
    if (active && part) await decide(active, call, part);
  }
  // A decision that another instance took may have been left there by a crash.
  await shift.resume();
  const calls = parts.map((part) => asShown(part, round));
  return follow(shift, {
    messageId: undefined,
    open: (write) => new Reply(write, { position: round.position, text: round.text, calls }).catchUp(since),
    events: active?.[Symbol.asyncIterator](),
    active,
  });
}

/** The store says what each call waits for, so a page can neither answer for the server's tools nor change an input. */
function decide(
  active: ActiveTurn,
  { callId, status }: Call,
  { state, approval, output, preliminary, errorText }: ToolPart,
): Promise<boolean> | undefined {
  if (status === 'awaiting_approval' && state === 'approval-responded' && approval?.id === callId)
    return approval.approved === true ? active.approve(callId) : active.deny(callId, approval.reason);
  if (status !== 'awaiting_answer') return undefined;
  if (state === 'output-error') return active.answer(callId, toolResult(errorText, { isError: true }));
  return state === 'output-available' && !preliminary ? active.answer(callId, output) : undefined;
}

/** A call that the page has yet to decide stays as it is. Any other is brought up to date. */
function asShown({ toolCallId: callId, toolName: name, input, state }: ToolPart, round: RoundEntry): Call {
  const stored = round.calls.find((call) => call.callId === callId);
  const undecided = state === 'approval-requested' || state === 'input-available';
  return {
    callId,
    name,
    input,
    ...stored,
    status: undecided && stored?.status.startsWith('awaiting') ? stored.status : 'pending',
  };
}
