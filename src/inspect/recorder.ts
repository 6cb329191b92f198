import { appendFileSync, closeSync, fchmodSync, fstatSync, openSync, readSync } from 'node:fs';
import { setImmediate as nextTask } from 'node:timers/promises';
import { z } from 'zod';
import { safeLogger } from '../callbacks.ts';
import type { Logger } from '../callbacks.ts';
import { objectWith, parseOptions } from '../options.ts';
import { messageOf } from '../messages/quote.ts';
import { headerLine, TRACE_TYPE } from './trace.ts';
import type { TraceRecord } from './trace.ts';
import { parseAgents, Watcher } from './watcher.ts';
import type { Agents } from './watcher.ts';

/** What `recordTrace` takes. */
export interface RecorderOptions {
  /** Told if a write fails. Default `console`. */
  logger?: Logger;
  /** Whether the file holds the system prompt. Default false. */
  system?: boolean;
}

/** A trace file that is being written. */
export interface Recorder {
  /** Adds agents, from their next turn on. */
  watch(agents: Agents): void;
  /** Writes what is waiting and closes the file. Rejects if any write failed. */
  close(): Promise<void>;
}

const FLUSH_MS = 20;
const FLUSH_CHARACTERS = 2 ** 16;

const recorderArguments = z.strictObject({
  path: z.string().min(1),
  system: z.boolean().default(false),
  logger: objectWith<Logger>('a logger', 'warn', 'error').optional(),
});

/** Appends a trace of the agents' turns to a file that only this user can read. It holds private words and results. */
export function recordTrace(agents: Agents, path: string, options: RecorderOptions = {}): Recorder {
  const { system, logger: given = console } = parseOptions('recordTrace', recorderArguments, { ...options, path });
  const logger = safeLogger(given);
  const first = parseAgents('recordTrace', agents);
  const file = openTrace(path);
  let waiting = '';
  let timer: NodeJS.Timeout | undefined;
  let failure: Error | undefined;
  let closing: Promise<void> | undefined;

  // Writes are synchronous, so what waits in memory is bounded however slow the disk is, and an exit loses none of it.
  const flush = (): void => {
    clearTimeout(timer);
    timer = undefined;
    process.off('exit', flush);
    try {
      if (waiting) appendFileSync(file, waiting);
    } catch (error) {
      watcher.stop();
      failure = new Error(`recording to ${path} has stopped: ${messageOf(error)}`, { cause: error });
      logger.error(`[turnwright] ${failure.message}`);
    }
    waiting = '';
  };
  const write = (record: TraceRecord): void => {
    waiting += `${JSON.stringify(record)}\n`;
    if (waiting.length >= FLUSH_CHARACTERS) flush();
    else if (!timer) {
      timer = setTimeout(flush, FLUSH_MS);
      process.on('exit', flush);
    }
  };
  const watcher = new Watcher('recorder.watch', { write, system });
  const close = async (): Promise<void> => {
    // The caller may have heard of a turn's end just before we do.
    await nextTask();
    watcher.stop();
    flush();
    closeSync(file);
    if (failure) throw failure;
  };
  watcher.watch(first);
  return { watch: (more) => watcher.watch(more), close: () => (closing ??= close()) };
}

function openTrace(path: string): number {
  let file: number | undefined;
  try {
    file = openSync(path, 'a+', 0o600);
    if (!fstatSync(file).isFile()) throw new Error('it is not a regular file');
    const opening = Buffer.alloc(256);
    const size = readSync(file, opening, { position: 0 });
    if (size > 0 && !/^\s*\{\s*"type":\s*"([\w-]+)"/.exec(opening.toString())?.includes(TRACE_TYPE))
      throw new Error('it holds something other than a trace, and was left as it is');
    fchmodSync(file, 0o600);
    // The newline ends any line that a crash tore.
    appendFileSync(file, `${size > 0 ? '\n' : ''}${headerLine()}\n`);
    return file;
  } catch (error) {
    if (file !== undefined) closeSync(file);
    throw new Error(`recordTrace: can't record to ${path}: ${messageOf(error)}`, { cause: error });
  }
}
