import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { sendOptions } from '../agent/input.ts';
import type { Agent } from '../agent/agent.ts';
import { guarded, safeLogger } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import { assertEvent } from '../agent/events.ts';
import { toMessage } from '../agent/input.ts';
import type { Input } from '../agent/input.ts';
import { persistently } from '../conversation/write-queue.ts';
import type { SendOptions } from '../agent/options.ts';
import { systemClock } from '../clock.ts';
import { objectWith, parseOptions } from '../options.ts';
import { messageOf } from '../messages/quote.ts';
import type { SharedStore } from '../stores/shared.ts';
import { compileSchema } from '../tools/schema.ts';
import { boxes, mailboxOf } from './mail.ts';
import { Line } from './line.ts';
import type { TemporalClient } from './line.ts';
import { TURNS_QUERY } from './protocol.ts';
import { followTurn } from './remote-turn.ts';
import type { RemoteTurn } from './remote-turn.ts';
import { taskQueueOption } from './worker.ts';

/** The options of `remoteAgent`. */
export interface RemoteAgentOptions {
  /** Temporal's `Client`. */
  client: TemporalClient;
  /** The store that the workers' agents use. */
  store: SharedStore;
  /** Default `main`. */
  conversation?: string;
  /** Default `turnwright`. */
  taskQueue?: string;
  logger?: Logger;
}

/** One conversation, whose turns run on workers. Any number of processes may hold one for it at once. */
export interface RemoteAgent extends Pick<Agent, 'history'> {
  readonly workflowId: string;
  /** Returns at once, and queues if a turn is running. Listeners added in this tick miss nothing. */
  send(input: Input, options?: SendOptions): RemoteTurn;
  /** The turns that have not ended, the running one first. Each replays its recent events, unless it was already held. */
  turns(): Promise<RemoteTurn[]>;
  /** Hears of each turn that starts from now on, whoever started it. Returns a function that unsubscribes. */
  on(type: 'turn', listener: (turn: RemoteTurn) => unknown): () => void;
  /** Stops listening. Turns go on, and here their results resolve as `parked`. The store and client stay open. */
  close(): Promise<void>;
}

const remoteOptions = z.strictObject({
  client: z.custom<TemporalClient>(
    (value) => typeof (value as Partial<TemporalClient> | undefined)?.workflow?.signalWithStart === 'function',
    "expected Temporal's Client",
  ),
  store: objectWith<SharedStore>('a store', 'peek', 'history'),
  conversation: z.string().min(1).max(100_000).default('main'),
  taskQueue: taskQueueOption,
  logger: objectWith<Logger>('a logger', 'warn', 'error').optional(),
});

/** Throws a `TypeError` that names the field if an option is wrong. It does no IO. */
export function remoteAgent(options: RemoteAgentOptions): RemoteAgent {
  const { client, store, conversation, taskQueue, ...rest } = parseOptions('remoteAgent', remoteOptions, options);
  const mailbox = mailboxOf('remoteAgent', store);
  const logger = safeLogger(rest.logger ?? console);
  const line = new Line(client, store, taskQueue, conversation);
  const held = new Map<string, RemoteTurn>();

  function hold(id: string, from: Parameters<typeof followTurn>[3] = {}): RemoteTurn {
    const known = held.get(id);
    if (known) return known;
    const turn = followTurn(line, logger, id, from);
    held.set(id, turn);
    void turn.result.then(() => held.delete(id));
    return turn;
  }

  return {
    workflowId: line.workflowId,
    send(input, given = {}) {
      if (line.closed) throw new Error('agent.send: the agent is closed');
      const { signal, output: schema, ...from } = parseOptions('agent.send', sendOptions, given);
      const message = toMessage('agent.send', input, from);
      const output = schema && compileSchema('agent.send: output', schema).json;
      const id = randomUUID();
      const turn = hold(id, { channel: from.channel, sent: line.request({ type: 'send', id }, { message, output }) });
      const stop = (): void => void turn.stop();
      if (signal?.aborted) stop();
      signal?.addEventListener('abort', stop);
      void turn.result.then(() => signal?.removeEventListener('abort', stop));
      return turn;
    },
    turns: async () => ((await line.query<string[]>(TURNS_QUERY)) ?? []).map((id) => hold(id)),
    on(type, listener) {
      assertEvent('agent.on', { turn: 1 }, type);
      const box = boxes.conversation(conversation);
      const hear = guarded(logger, 'a "turn" listener', listener);
      const unsubscribed = new AbortController();
      let last: unknown;
      // A turn is announced again each time that it is resumed.
      const onTurn = (id: unknown): void => {
        if (id !== last) hear(hold(id as string));
        last = id;
      };
      line
        .inOrder(() => persistently(systemClock, () => mailbox.end(box)))
        .then((after) => line.follow(box, onTurn, { after, signal: unsubscribed.signal }))
        .catch((error: unknown) => logger.error(`[turnwright] agent.on failed: ${messageOf(error)}`));
      return () => unsubscribed.abort();
    },
    history: (range) => store.history(conversation, range),
    close: () => line.close(),
  };
}
