import { basename } from 'node:path';
import { z } from 'zod';
import { safeLogger } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import { objectWith, parseOptions } from '../options.ts';
import { Activity } from './activity.ts';
import { Backlog } from './backlog.ts';
import { followFile } from './follow.ts';
import { serve } from './server.ts';
import { parseAgents, Watcher } from './watcher.ts';
import type { Agents } from './watcher.ts';

/** Where a viewer listens, and how much it holds. */
export interface ViewerOptions {
  /** On 127.0.0.1. Default: any that is free. */
  port?: number;
  /** How much of the trace is held, in megabytes. Past that the oldest ended turns are forgotten. Default 32. */
  keepMb?: number;
}

/** A page that is being served. It keeps the process alive until it is closed. */
export interface Viewer {
  /** Holds the token, so whoever has it can read everything in the trace. */
  readonly url: string;
  close(): Promise<void>;
}

/** A viewer that follows running agents. */
export interface LiveViewer extends Viewer {
  /** Adds agents, from their next turn on. */
  watch(agents: Agents): void;
}

const viewerOptions = z.strictObject({
  port: z.number().int().min(0).max(65_535).default(0),
  keepMb: z.number().positive().max(256).default(32),
});

/** Serves a page that follows the agents' turns, from the next one on. */
export async function startViewer(agents: Agents = [], options: ViewerOptions = {}): Promise<LiveViewer> {
  const { port, keepMb } = parseOptions('startViewer', viewerOptions, options);
  const activity = new Activity();
  const backlog = new Backlog(keepMb * 1e6, () => activity.now());
  const watcher = new Watcher('viewer.watch', {
    write: (record) => backlog.push(record),
    holds: (turn) => backlog.holds(turn),
    system: true,
    activity,
  });
  watcher.watch(parseAgents('startViewer', agents));
  const viewer = await serveUntil(() => watcher.stop(), backlog, port);
  return { ...viewer, watch: (more) => watcher.watch(more) };
}

const traceArguments = viewerOptions.extend({
  path: z.string().min(1),
  logger: objectWith<Logger>('a logger', 'warn', 'error').optional(),
});

/** Serves a page that shows a trace file, and follows it as it grows. `logger` is told if it stops being readable. */
export async function viewTrace(path: string, options: ViewerOptions & { logger?: Logger } = {}): Promise<Viewer> {
  const { port, keepMb, logger = console } = parseOptions('viewTrace', traceArguments, { ...options, path });
  const backlog = new Backlog(keepMb * 1e6);
  const stop = await followFile(path, backlog, (problem) => safeLogger(logger).warn(`[turnwright] ${problem}`));
  return serveUntil(stop, backlog, port, basename(path));
}

/** Stops the backlog's source when the server closes, or fails to start. */
async function serveUntil(stop: () => void, ...settings: Parameters<typeof serve>): Promise<Viewer> {
  try {
    const server = await serve(...settings);
    return {
      url: server.url,
      close() {
        stop();
        return server.close();
      },
    };
  } catch (error) {
    stop();
    throw error;
  }
}
