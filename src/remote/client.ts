import { z } from 'zod';
import type { ActiveTurn } from '../agent/active.ts';
import { createAgent, queueOf } from '../agent/agent.ts';
import type { Agent } from '../agent/agent.ts';
import { assertEvent } from '../agent/events.ts';
import { sendOptions, toMessage } from '../agent/input.ts';
import type { Input } from '../agent/input.ts';
import type { SendOptions } from '../agent/options.ts';
import { guarded } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import { systemClock } from '../clock.ts';
import { isShared } from '../conversation/line.ts';
import { persistently } from '../conversation/write-queue.ts';
import type { TurnQueue } from '../driver/queue.ts';
import { messageOf } from '../messages/quote.ts';
import type { Model } from '../models/model.ts';
import { objectWith, parseOptions } from '../options.ts';
import { randomUUID } from '../platform/uuid.ts';
import type { SharedStore } from '../stores/shared.ts';
import { compileSchema } from '../tools/schema.ts';
import { boxes } from './mail.ts';
import { Requests } from './requests.ts';
import type { Supervisor } from './requests.ts';
import { followTurn, remoteControls } from './turn.ts';
import type { RemoteTurn } from './turn.ts';

/** One conversation, whose turns run on workers. Any number of processes may hold one for it at once. */
export interface RemoteConversation extends Pick<Agent, 'history' | 'transcript' | 'rewind'> {
  /** Returns at once, and queues if a turn is running. Listeners added in this tick miss nothing. */
  send(input: Input, options?: SendOptions): RemoteTurn;
  /** A turn with no new message. It stops a turn that only awaits approval. */
  retry(options?: Omit<SendOptions, 'participant' | 'messageId'>): RemoteTurn;
  /** The running or parked turn, with what it has done so far. A decision continues it on a worker. */
  active(): Promise<ActiveTurn | undefined>;
  /** The turns that have not ended, the running one first. Each replays its recent events, unless it was already held. */
  turns(): Promise<RemoteTurn[]>;
  /** Hears of each turn that starts from now on, whoever started it. Returns a function that unsubscribes. */
  on(type: 'turn', listener: (turn: RemoteTurn) => unknown): () => void;
  /** Stops listening. Turns go on, and here their results resolve as `parked`. The store and client stay open. */
  close(): Promise<void>;
}

export const clientOptions = z.strictObject({
  store: objectWith<SharedStore>('a store', 'peek', 'history').refine(
    isShared,
    'expected a store with a mailbox, such as postgresStore()',
  ),
  conversation: z.string().min(1).max(100_000).default('main'),
  logger: objectWith<Logger>('a logger', 'warn', 'error').optional(),
});

const NO_MODEL: Model = {
  provider: 'none',
  id: 'none',
  open() {
    throw new Error("A remote agent's turns run on its workers");
  },
};

/** It does no IO. */
export function clientOf(supervisor: Supervisor, options: z.output<typeof clientOptions>): RemoteConversation {
  const { store, conversation } = options;
  const { mailbox } = store;
  // It does what takes only the store.
  const reader = createAgent({ ...options, model: NO_MODEL });
  const queue = queueOf(reader) as TurnQueue;
  const { logger } = queue.settings;
  const requests = new Requests(supervisor, mailbox, conversation);
  const held = new Map<string, RemoteTurn>();

  function hold(id: string, sent?: Promise<void>): RemoteTurn {
    const known = held.get(id);
    if (known) return known;
    const turn = followTurn(requests, queue, id, sent);
    held.set(id, turn);
    void turn.result.then(() => held.delete(id));
    return turn;
  }

  function start(owner: string, given: SendOptions, input?: Input): RemoteTurn {
    if (requests.closed) throw new Error(`${owner}: the agent is closed`);
    const { signal, output, ifBusy, data, messageId, ...from } = parseOptions(owner, sendOptions, given);
    const id = randomUUID();
    const send = {
      message: input === undefined ? undefined : toMessage(owner, input, { ...from, id: messageId }),
      output: output && compileSchema(`${owner}: output`, output).json,
      channel: from.channel,
      data,
      rejectIfBusy: ifBusy === 'reject',
    };
    const turn = hold(id, requests.make({ type: 'send', id: randomUUID(), turn: id, ...send }));
    const stop = (): void => void turn.stop();
    if (signal?.aborted) stop();
    signal?.addEventListener('abort', stop);
    void turn.result.then(() => signal?.removeEventListener('abort', stop));
    return turn;
  }

  async function journaledTurns(): Promise<string[]> {
    const { unfinished, inputs } = await queue.inbox.peek();
    const sent = inputs.filter(({ mode }) => mode === 'send');
    return [...(unfinished ? [unfinished.turn] : []), ...sent].map(({ id }) => id);
  }

  return {
    send: (input, given = {}) => start('agent.send', given, input ?? []),
    retry: (given = {}) => start('agent.retry', given),
    async active() {
      await requests.made();
      const active = await reader.active();
      return active && Object.assign(active, remoteControls(requests, logger, active.id));
    },
    async turns() {
      // A turn moves from the mailbox to the journal, so in this order none is missed.
      const waiting = (await requests.waiting()).flatMap(({ type, turn }) => (type === 'send' ? turn : []));
      return [...new Set([...(await journaledTurns()), ...waiting])].map((id) => hold(id));
    },
    on(type, listener) {
      assertEvent('agent.on', { turn: 1 }, type);
      const box = boxes.turns(conversation);
      const hear = guarded(logger, 'a "turn" listener', listener);
      const unsubscribed = new AbortController();
      let last: string | undefined;
      // A turn is announced again each time that it is resumed.
      const onTurn = (body: unknown): void => {
        const { turn } = body as { turn: string };
        if (turn !== last) hear(hold(turn));
        last = turn;
      };
      requests
        .inOrder(() => persistently(systemClock, () => mailbox.end(box)))
        .then((after) => requests.follow(box, onTurn, { after, signal: unsubscribed.signal }))
        .catch((error: unknown) => logger.error(`[turnwright] agent.on failed: ${messageOf(error)}`));
      return () => unsubscribed.abort();
    },
    history: (range) => reader.history(range),
    transcript: () => reader.transcript(),
    async rewind(position) {
      const turns = await journaledTurns();
      await reader.rewind(position);
      // It ends any that no worker was running, and their clients need a result.
      await Promise.all(turns.map((turn) => requests.make({ type: 'stop', id: randomUUID(), turn })));
    },
    async close() {
      await Promise.all([requests.close(), reader.close()]);
    },
  };
}
