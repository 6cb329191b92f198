import { readJournal } from '../conversation/journal.ts';
import type { Order } from '../driver/control.ts';
import { noteWaitFor } from '../driver/deadlock.ts';
import { follow } from '../driver/follow.ts';
import { approvals, order } from '../driver/orders.ts';
import type { TurnQueue } from '../driver/queue.ts';
import { parseOptions } from '../options.ts';
import type { PendingApproval, TurnEvent } from './events.ts';
import { answerOf, denial, steerOptions, toMessage } from './input.ts';
import type { Input } from './input.ts';
import type { TurnResult } from './result.ts';
import { buffered } from './turn.ts';

/**
 * A conversation's running or parked turn, whoever owns it. Iterating it gives its events from its start, and they end
 * with `end`. Each promise resolves once its effect is stored.
 */
export interface ActiveTurn extends AsyncIterable<TurnEvent> {
  readonly id: string;
  /** Its `stopReason` is `parked` if nobody is running the turn. It rejects if the store can't be read. */
  readonly result: Promise<TurnResult>;
  /** Resolves once the turn has ended. */
  stop(this: void): Promise<void>;
  /** If the turn has ended, the message starts one here. */
  steer(this: void, input: Input, options?: { participant?: string }): Promise<void>;
  approvals(this: void): Promise<PendingApproval[]>;
  /** Each resolves to false unless that call was waiting. A parked turn goes on in this agent. */
  approve(this: void, callId: string): Promise<boolean>;
  deny(this: void, callId: string, reason?: string): Promise<boolean>;
  answer(this: void, callId: string, content: unknown): Promise<boolean>;
}

export type Controls = Pick<ActiveTurn, 'stop' | 'steer' | 'approve' | 'deny' | 'answer'>;

/** `give` takes an order to the turn, and resolves to whether it took effect. */
export function controlsOver(give: (order: Order) => Promise<boolean>, channel?: string): Controls {
  return {
    async stop() {
      await give({ type: 'stop' });
    },
    async steer(input, options = {}) {
      const { participant } = parseOptions('turn.steer', steerOptions, options);
      await give({ type: 'steer', message: toMessage('turn.steer', input, { participant, channel }) });
    },
    approve: (callId) => give({ type: 'decide', callId, decision: { approved: true } }),
    deny: async (callId, reason) => give({ type: 'decide', callId, decision: denial(reason) }),
    answer: async (callId, content) => give({ type: 'decide', callId, decision: answerOf(content) }),
  };
}

export async function activeTurn(queue: TurnQueue): Promise<ActiveTurn | undefined> {
  const { store, conversation } = queue.settings;
  await queue.begun;
  const { unfinished } = readJournal((await store.peek(conversation)).journal);
  if (!unfinished) return undefined;
  const { turn } = unfinished;
  return {
    id: turn.id,
    get result() {
      noteWaitFor({ queue: queue.settings });
      return new Promise<TurnResult>((resolve, reject) => {
        follow(queue, turn, (event) => (event.type === 'end' ? resolve(event.result) : undefined)).catch(reject);
      });
    },
    ...controlsOver((given) => order(queue, turn, given), turn.channel),
    approvals: () => approvals(queue, turn),
    [Symbol.asyncIterator]() {
      const watching = new AbortController();
      return buffered((give) => ({ done: follow(queue, turn, give, watching.signal), cancel: () => watching.abort() }));
    },
  };
}
