import { randomUUID } from 'node:crypto';
import { steerOptions } from '../agent/input.ts';
import { approvalOf } from '../driver/round.ts';
import { Emitter } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import { assertEvent, TURN_EVENTS } from '../agent/events.ts';
import type { PendingApproval, TurnEvent } from '../agent/events.ts';
import { toMessage } from '../agent/input.ts';
import type { Input } from '../agent/input.ts';
import { readJournal } from '../conversation/journal.ts';
import { Round } from '../driver/round.ts';
import { iterate } from '../agent/turn.ts';
import type { Turn } from '../agent/turn.ts';
import { parseOptions } from '../options.ts';
import { messageOf } from '../messages/quote.ts';
import type { Decision } from '../tools/gate.ts';
import { bareResult, boxes, unpack } from './mail.ts';
import type { RemoteTurnResult, TurnUpdate } from './mail.ts';
import type { Line } from './line.ts';
import { SNAPSHOT_QUERY } from './protocol.ts';
import type { RemoteSnapshot } from './protocol.ts';

/** A turn that runs on some worker. Its events and result are those of a `Turn`. */
export interface RemoteTurn<Output = unknown> extends AsyncIterable<TurnEvent>, Pick<Turn, 'id' | 'on'> {
  /** Never rejects. It waits through restarts and approvals, for as long as the turn takes. */
  readonly result: Promise<RemoteTurnResult<Output>>;
  /** Resolves when the turn has ended. The stop takes effect before that, when it reaches the turn's worker. */
  stop(this: void): Promise<void>;
  /** Resolves once the message can no longer be lost. */
  steer(this: void, input: Input, options?: { participant?: string }): Promise<void>;
  /** The calls that are waiting for a decision, by the journal. It needs no worker. */
  approvals(this: void): Promise<PendingApproval[]>;
  /** Resolves to true once the decision is stored, or to false if that call is not waiting. */
  approve(this: void, callId: string): Promise<boolean>;
  deny(this: void, callId: string, reason?: string): Promise<boolean>;
  /** The workflow's machine. Undefined before the turn starts, and once a later turn has ended. */
  getSnapshot(this: void): Promise<RemoteSnapshot | undefined>;
}

/** Follows a turn's box. If `sent` rejects, the turn never reached a workflow. */
export function followTurn(
  line: Line,
  logger: Logger,
  id: string,
  from: { channel?: string; sent?: Promise<void> },
): RemoteTurn {
  const events = new Emitter<TurnEvent>(logger);
  const shown = new Set<string>();
  let ended = false;
  let { channel } = from;

  /** A turn that is resumed announces its open round again. */
  function isRepeat(event: TurnEvent): boolean {
    if (event.type === 'request') shown.clear();
    if (event.type !== 'response' && event.type !== 'approval') return false;
    const key = event.type === 'response' ? '' : JSON.stringify([event.callId, event.input]);
    return shown.size === shown.add(key).size;
  }

  function read(body: unknown, finish: (result: RemoteTurnResult) => void): void {
    const item = body as TurnUpdate;
    if ('events' in item) {
      for (const event of item.events) if (!isRepeat(event)) events.emit(unpack(event));
      return;
    }
    channel ??= item.channel;
    finish(unpack(item.result));
  }

  async function outcome(): Promise<RemoteTurnResult> {
    const known = await line
      .follow(boxes.turn(id), read, from)
      .catch((error: Error) => bareResult({ status: 'failed', stopReason: 'error', error }));
    ended = known !== undefined;
    const result = known ?? bareResult({ status: 'stopped', stopReason: 'parked', incomplete: true });
    events.emit({ type: 'end', result });
    return result;
  }
  const result = outcome();

  /** A host that has come from `Turn` may not await these, and a failure must not end its process. */
  function logged<Value>(owner: string, promise: Promise<Value>): Promise<Value> {
    promise.catch((error: unknown) => logger.error(`[turnwright] ${owner} failed: ${messageOf(error)}`));
    return promise;
  }

  async function decide(callId: string, decision: Decision): Promise<boolean> {
    if (ended) return false;
    const request = randomUUID();
    const sent = line.request({ type: 'decide', id: request, turn: id }, { callId, decision });
    const taken = await line.follow<boolean>(boxes.answer(request), (body, finish) => finish(body === true), { sent });
    if (taken === undefined) throw new Error('the agent was closed before a worker answered');
    return taken;
  }

  async function stop(): Promise<void> {
    if (ended) return;
    await line.request({ type: 'stop', id: randomUUID(), turn: id });
    await result;
    if (!ended) throw new Error('the agent was closed before the turn ended');
  }

  const turn: RemoteTurn = {
    id,
    result,
    on(type, listener) {
      assertEvent('turn.on', TURN_EVENTS, type);
      return events.on(type, listener);
    },
    stop: () => logged('turn.stop', stop()),
    steer(input, options = {}) {
      const { participant } = parseOptions('turn.steer', steerOptions, options);
      const message = toMessage('turn.steer', input, { participant, channel });
      return logged('turn.steer', line.request({ type: 'steer', id: randomUUID(), turn: id }, { message }));
    },
    async approvals() {
      const { unfinished } = readJournal((await line.store.peek(line.conversation)).journal);
      if (unfinished?.turn.id !== id || unfinished.stopped || !unfinished.open) return [];
      const { records } = new Round(unfinished.open.response, unfinished.open.facts);
      return [...records.values()].filter((each) => each.shown && !each.decision && !each.outcome).map(approvalOf);
    },
    approve: (callId) => logged('turn.approve', decide(callId, { approved: true })),
    deny: (callId, reason) =>
      logged('turn.deny', decide(callId, { approved: false, reason: reason && String(reason) })),
    getSnapshot: () => line.query<RemoteSnapshot>(SNAPSHOT_QUERY, id),
    [Symbol.asyncIterator]: () => iterate(turn),
  };
  return turn;
}
