import { fileURLToPath } from 'node:url';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { z } from 'zod';
import { functionOption, objectWith, parseOptions } from '../options.ts';
import { lossLine, safeLogger, Stay } from '../remote/index.ts';
import type { Agent, Logger, Outcome } from '../remote/index.ts';
import type { Activities } from './protocol.ts';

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
  /** `(settings) => Worker.create({ ...settings, connection })`. */
  createWorker: (settings: WorkerSettings) => Promise<TemporalWorker>;
  /** Default `turnwright`. Each kind of agent needs its own. */
  taskQueue?: string;
  /** How long a worker may be silent before another is given its conversations. Default 30 seconds. */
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

/** Runs conversations' workflows, and the turns that Temporal places on this process. Resolves once it is polling. */
export async function startWorker(options: TurnWorkerOptions): Promise<TurnWorker> {
  const parsed = parseOptions('startWorker', workerOptions, options);
  const { agent, createWorker, taskQueue, deadAfterMs, graceMs } = parsed;
  const logger = safeLogger(parsed.logger ?? console);
  const beatMs = Math.floor(deadAfterMs / BEATS_PER_DEATH);
  const shuttingDown = (): boolean => worker.getState() !== 'RUNNING';

  async function keep(stay: Stay, context: Context): Promise<Outcome> {
    const { cancellationSignal } = context;
    const beat = (): void => {
      context.heartbeat(stay.owed);
      // If Temporal has taken us for dead, its next try waits in line behind us, so a turn that is running goes on.
      const unwanted = cancellationSignal.aborted && (stay.waits || context.cancellationDetails?.cancelRequested);
      if (unwanted || shuttingDown()) stay.leave();
    };
    const pulse = setInterval(beat, beatMs);
    cancellationSignal.addEventListener('abort', beat);
    if (shuttingDown()) stay.leave();
    try {
      return await stay.run();
    } catch (error) {
      context.heartbeat(stay.owed);
      throw error;
    } finally {
      clearInterval(pulse);
    }
  }

  const activities: Activities = {
    deadAfterMs: async () => deadAfterMs,
    async stay(conversation, requests) {
      const context = Context.current();
      const { attempt, heartbeatDetails = [], workflowExecution } = context.info;
      const owed = attempt > 1 ? (heartbeatDetails as string[]) : undefined;
      const assignment = { conversation, requests, bell: String(workflowExecution?.runId), owed, graceMs };
      try {
        return await keep(new Stay(agent(conversation), assignment), context);
      } catch (error) {
        logger.error(lossLine(conversation, error));
        // Temporal keeps an activity's failure, and this one may quote anything.
        throw ApplicationFailure.retryable("The conversation can't go on here. The worker's log says why");
      }
    },
  };
  const worker = await createWorker({
    taskQueue,
    workflowsPath,
    activities,
    maxConcurrentActivityTaskExecutions: MOST_ACTIVITIES,
    maxHeartbeatThrottleInterval: beatMs,
    stickyQueueScheduleToStartTimeout: beatMs,
  });
  const done = worker.run();
  return { done, close: () => (shuttingDown() || worker.shutdown(), done) };
}
