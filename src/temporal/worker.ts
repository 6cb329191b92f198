import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Context } from '@temporalio/activity';
import { z } from 'zod';
import type { Agent } from '../agent/agent.ts';
import { safeLogger } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import { functionOption, objectWith, parseOptions } from '../options.ts';
import type { Activities, Opening, Orders, Reply } from './protocol.ts';
import { lossLine, Session } from './session.ts';

/** The file that holds the workflow, for Temporal's `bundleWorkflowCode` and `runReplayHistory`. */
export const workflowsPath = fileURLToPath(new URL('workflow.js', import.meta.url));

/** The options of Temporal's `Worker.create` that turnwright sets. */
export interface WorkerSettings {
  taskQueue: string;
  activities: object;
  workflowsPath?: string;
  maxConcurrentActivityTaskExecutions?: number;
  maxHeartbeatThrottleInterval?: number;
  stickyQueueScheduleToStartTimeout?: number;
  shutdownGraceTime?: number;
}

/** The part of Temporal's `Worker` that turnwright uses. */
export interface TemporalWorker {
  run(): Promise<void>;
  shutdown(): void;
  getState(): string;
}

/** The options of `startWorker`. */
export interface TurnWorkerOptions {
  /** Makes a new agent for that conversation, on a store with a mailbox. It is closed when it runs out of work. */
  agent: (conversation: string) => Agent;
  /** `(settings) => Worker.create({ ...settings, connection })`. It is called twice. */
  createWorker: (settings: WorkerSettings) => Promise<TemporalWorker>;
  /** Default `turnwright`. Each kind of agent needs its own. */
  taskQueue?: string;
  /** How long a worker may be silent before its conversations move to another. Default 30 seconds. */
  deadAfterMs?: number;
  /** How long running tools get to finish when the worker shuts down. Default 30 seconds. */
  graceMs?: number;
  logger?: Logger;
}

/** A worker that is polling. */
export interface TurnWorker {
  /** Resolves once the worker has shut down, by `close()` or a signal. Rejects if Temporal's worker fails. */
  readonly done: Promise<void>;
  /** Lets running tools finish, and hands every conversation to the other workers. */
  close(): Promise<void>;
}

export const taskQueueOption = z.string().min(1).max(200).default('turnwright');

const workerOptions = z.strictObject({
  agent: functionOption<TurnWorkerOptions['agent']>(),
  createWorker: functionOption<TurnWorkerOptions['createWorker']>(),
  taskQueue: taskQueueOption,
  deadAfterMs: z.int().min(1000).max(3_600_000).default(30_000),
  graceMs: z.int().min(0).max(3_600_000).default(30_000),
  logger: objectWith<Logger>('a logger', 'warn', 'error').optional(),
});

/** A busy conversation holds one activity, which mostly waits. */
const MOST_ACTIVITIES = 10_000;
const BEATS_PER_DEATH = 4;
const LOST: Reply = { reports: [], end: { type: 'lost' } };

interface Guest {
  session: Session;
  /** Runs between two `perform`s, in case the workflow never comes back. */
  watchdog?: NodeJS.Timeout;
}

/** Runs conversations' workflows, and the turns that they pin to this process. Resolves once it is polling. */
export async function startWorker(options: TurnWorkerOptions): Promise<TurnWorker> {
  const { agent, createWorker, taskQueue, deadAfterMs, graceMs, logger } = parseOptions(
    'startWorker',
    workerOptions,
    options,
  );
  const ownQueue = `${taskQueue}@${randomUUID()}`;
  const beatMs = Math.floor(deadAfterMs / BEATS_PER_DEATH);
  const guests = new Map<string, Guest>();
  let emptied = (): void => {};
  const shuttingDown = (): boolean => shared.getState() !== 'RUNNING';

  function admit(id: string, opening: Opening): void {
    try {
      guests.set(id, { session: new Session(agent(opening.conversation), opening, graceMs) });
    } catch (error) {
      // An activity's failure would be kept in the workflow's history, and this one may quote anything.
      safeLogger(logger ?? console).error(lossLine(opening.conversation, error));
    }
  }

  function dismiss(id: string): void {
    if (guests.delete(id) && guests.size === 0) emptied();
  }

  async function perform(orders: Orders): Promise<Reply> {
    const { session: id, opening } = orders;
    if (opening && !shuttingDown()) admit(id, opening);
    const guest = guests.get(id);
    if (!guest) return LOST;
    const { session } = guest;
    const context = Context.current();
    clearTimeout(guest.watchdog);
    const pulse = setInterval(() => context.heartbeat(), beatMs);
    const abandon = (): void => session.abandon();
    context.cancellationSignal.addEventListener('abort', abandon);
    const reply = await session.perform(orders);
    context.cancellationSignal.removeEventListener('abort', abandon);
    clearInterval(pulse);
    if (reply.end) dismiss(id);
    else guest.watchdog = setTimeout(() => void session.leave().then(() => dismiss(id)), 2 * deadAfterMs).unref();
    return reply;
  }

  const { locate, deliver }: Omit<Activities, 'perform'> = {
    locate: async () => ({ queue: ownQueue, deadAfterMs }),
    deliver: async ({ session, requests }) => guests.get(session)?.session.deliver(requests),
  };
  const shared = await createWorker({
    taskQueue,
    workflowsPath,
    activities: { locate },
    stickyQueueScheduleToStartTimeout: beatMs,
  });
  const own = await createWorker({
    taskQueue: ownQueue,
    activities: { perform, deliver },
    maxConcurrentActivityTaskExecutions: MOST_ACTIVITIES,
    maxHeartbeatThrottleInterval: beatMs,
    // Our own grace runs out first, so that the activity still gets to say that the session is over.
    shutdownGraceTime: graceMs + deadAfterMs,
  }).catch(async (error: unknown) => {
    // Temporal frees a worker only by running it.
    const running = shared.run();
    shared.shutdown();
    await running;
    throw error;
  });

  async function handOver(): Promise<void> {
    stop(shared);
    await Promise.all([...guests.values()].map(({ session }) => session.leave()));
    // Each workflow learns of it from its next `perform`. After a signal none is polled for, and they time out instead.
    if (guests.size > 0 && own.getState() === 'RUNNING') await new Promise<void>((resolve) => (emptied = resolve));
    stop(own);
  }
  const running = [shared.run(), own.run()];
  const done = Promise.race(running)
    .then(handOver, handOver)
    .then(() => Promise.all(running))
    .then(() => {});
  return { done, close: () => (stop(shared), done) };
}

function stop(worker: TemporalWorker): void {
  if (worker.getState() === 'RUNNING') worker.shutdown();
}
