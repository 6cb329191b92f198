import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { systemClock } from '../clock.ts';
import { parseJson } from '../messages/json.ts';
import type { JsonObject } from '../messages/json.ts';
import type { CallResult, ToolContext } from '../tools/tool.ts';
import { RESULT_CHARACTERS_PER_MB } from './messages.ts';
import type { Ending, FromThread, ScriptLimits, ToThread } from './messages.ts';

export interface ScriptCall {
  name: string;
  status: 'finished' | 'failed' | 'refused' | 'open';
}

export interface ScriptRun {
  ending: Ending;
  output: string;
  outputCut: boolean;
  calls: ScriptCall[];
}

declare const WebAssembly: { Module: new (bytes: Uint8Array) => object };

const here = createRequire(import.meta.url);
let compiled: object | undefined;

/** Compiled once and shared by every thread. It holds code only: each thread has its own memory. */
function quickJsModule(): object {
  const inQuickJs = createRequire(here.resolve('quickjs-emscripten'));
  return new WebAssembly.Module(readFileSync(inQuickJs.resolve('@jitl/quickjs-wasmfile-release-sync/wasm')));
}

/** Room for QuickJS to reach its own stack limit first, which a script can catch. */
const THREAD_STACK_MB = 64;
const SHORTEST_CHECK_MS = 20;

/**
 * Runs a script in a thread of its own, which can be ended at any instruction and never holds up the host.
 * Rejects only if `signal` aborts.
 */
export function runScript(code: string, limits: ScriptLimits, { signal, callTool }: ToolContext): Promise<ScriptRun> {
  signal.throwIfAborted();
  const thread = new Worker(here.resolve('#script-thread'), {
    workerData: { limits, wasmModule: (compiled ??= quickJsModule()) },
    env: {},
    execArgv: [],
    resourceLimits: { stackSizeMb: THREAD_STACK_MB },
  });
  const send = (message: ToThread): void => thread.postMessage(message);
  const run: Omit<ScriptRun, 'ending'> = { output: '', outputCut: false, calls: [] };
  let released = false;
  let backlog = Promise.resolve();
  let stopWatching = (): void => {};
  let resultsLeft = limits.memoryMb * RESULT_CHARACTERS_PER_MB;

  return new Promise((resolve, reject) => {
    const release = (): void => {
      stopWatching();
      signal.removeEventListener('abort', abort);
      released = true;
      void thread.terminate();
    };
    const abort = (): void => (release(), reject(signal.reason));
    const end = (ending: Ending): void => (release(), resolve({ ...run, ending }));
    const call = async ({ id, name, input }: FromThread & { type: 'call' }): Promise<void> => {
      const made: ScriptCall = { name, status: 'open' };
      run.calls.push(made);
      const parsed = parseJson(input) as JsonObject | undefined;
      const { content, isError, refused } = await callTool(
        parsed ? { name, input: parsed } : { name, unparseableInput: input },
      );
      made.status = refused ? 'refused' : isError ? 'failed' : 'finished';
      const text = asText(content);
      if ((resultsLeft -= text.length) < 0) end({ how: 'limit', limit: 'results' });
      else send({ type: 'result', id, text, isError, refused });
    };
    const hear = (message: FromThread): void => {
      switch (message.type) {
        case 'ready':
          stopWatching = whenBusyFor(thread, limits.timeMs, () => end({ how: 'limit', limit: 'time' }));
          return send({ type: 'start', code });
        case 'output':
          run.output += message.text;
          run.outputCut = message.cut;
          return;
        case 'call':
          return void call(message);
        case 'ended':
          return end(message.ending);
      }
    };
    signal.addEventListener('abort', abort);
    // Node hands over a thread's messages in one go. Checking a call can be slow, so the host gets a turn after each.
    thread.on('message', (message: FromThread) => {
      backlog = backlog.then(async () => {
        if (!released) hear(message);
        if (message.type === 'call') await setImmediate();
      });
    });
    thread.on('error', ({ message }) => end({ how: 'broke', error: message }));
  });
}

/**
 * Counts only the time that the thread works. So waiting for a tool or a person is free, and a loop that runs
 * beside such a wait is not. Returns a function that cancels.
 */
function whenBusyFor(thread: Worker, ms: number, callback: () => void): () => void {
  const busy = (): number => thread.performance.eventLoopUtilization().active;
  const until = busy() + ms;
  const check = (): void => {
    const left = until - busy();
    if (left <= 0) callback();
    else cancel = systemClock.after(Math.max(left, SHORTEST_CHECK_MS), check);
  };
  let cancel = systemClock.after(ms, check);
  return () => cancel();
}

function asText(content: CallResult['content']): string {
  if (typeof content === 'string') return content;
  return content
    .map((block) =>
      block.type === 'text' ? block.text : `[${block.type === 'image' ? 'An image' : 'A file'} was left out.]`,
    )
    .join('\n');
}
