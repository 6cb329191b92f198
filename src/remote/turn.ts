import { controlsOver } from '../agent/active.ts';
import type { ActiveTurn, Controls } from '../agent/active.ts';
import { assertEvent, TURN_EVENTS } from '../agent/events.ts';
import type { TurnEvent } from '../agent/events.ts';
import { iterate } from '../agent/turn.ts';
import type { Turn } from '../agent/turn.ts';
import { Emitter } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import type { Order } from '../driver/control.ts';
import { approvals } from '../driver/orders.ts';
import { unpacked } from '../driver/packed.ts';
import type { TurnQueue } from '../driver/queue.ts';
import { messageOf } from '../messages/quote.ts';
import { randomUUID } from '../platform/uuid.ts';
import { bareResult, boxes } from './mail.ts';
import type { Ending, RemoteSnapshot, RemoteTurnResult, Report } from './mail.ts';
import type { Requests } from './requests.ts';
import { Seam } from './seam.ts';

/** An `ActiveTurn` that runs on some worker, and is followed for as long as it takes. */
export interface RemoteTurn<Output = unknown> extends ActiveTurn, Pick<Turn, 'on'> {
  /** Never rejects. It waits through restarts and approvals. */
  readonly result: Promise<RemoteTurnResult<Output>>;
  /** It asks a worker. Undefined before the turn starts. */
  getSnapshot(this: void): Promise<RemoteSnapshot | undefined>;
}

/** Each order waits for a worker. Only a decision, and a stop of a turn that is not `over`, wait for its answer too. */
export function remoteControls(requests: Requests, logger: Logger, turn: string, over = () => false): Controls {
  async function give(order: Order): Promise<boolean> {
    const request = { ...order, id: randomUUID(), turn };
    if (order.type === 'decide' && over()) return false;
    if (order.type !== 'steer' && !over()) return (await requests.ask<{ done: boolean }>(request)).done;
    await requests.make(request);
    return true;
  }
  /** A host that has come from `Turn` may not await these, and a failure must not end its process. */
  const logged = ([name, control]: [string, (...args: never[]) => Promise<unknown>]): [string, unknown] => [
    name,
    (...args: never[]) => {
      const done = control(...args);
      done.catch((error: unknown) => logger.error(`[turnwright] turn.${name} failed: ${messageOf(error)}`));
      return done;
    },
  ];
  return Object.fromEntries(Object.entries(controlsOver(give)).map(logged)) as Controls;
}

/** Follows a turn's reports. If `sent` rejects, the turn never reached a supervisor. */
export function followTurn(requests: Requests, reader: TurnQueue, id: string, sent?: Promise<void>): RemoteTurn {
  const { logger } = reader.settings;
  const events = new Emitter<TurnEvent>(logger);
  const seam = new Seam((event) => events.emit(unpacked(event)));
  let last: Ending | undefined;

  async function outcome(): Promise<RemoteTurnResult> {
    try {
      await sent;
    } catch (error) {
      last = { result: bareResult({ status: 'failed', stopReason: 'error', error: error as Error }) };
    }
    last ??= await requests.follow<Ending>(boxes.replies(id), (body, finish) => {
      const report = body as Report;
      if ('result' in report) finish(report);
      else if ('events' in report) for (const event of report.events) seam.hear(event);
      else seam.resumed();
    });
    const result = unpacked(last?.result ?? bareResult({ status: 'stopped', stopReason: 'parked', incomplete: true }));
    events.emit({ type: 'end', result });
    return result;
  }

  const controls = remoteControls(requests, logger, id, () => last !== undefined);
  const turn: RemoteTurn = {
    id,
    result: outcome(),
    ...controls,
    on(type, listener) {
      assertEvent('turn.on', TURN_EVENTS, type);
      return events.on(type, listener);
    },
    approvals: () => approvals(reader, { id }),
    async getSnapshot() {
      const request = { type: 'snapshot', id: randomUUID(), turn: id } as const;
      return (last ?? (await requests.ask<{ snapshot?: RemoteSnapshot }>(request))).snapshot ?? last?.snapshot;
    },
    [Symbol.asyncIterator]: () => iterate(turn),
  };
  return turn;
}
