// Only a script's thread uses it. This makes a missing package fail when the host starts, not in the middle of a turn.
import 'quickjs-emscripten';
import { z } from 'zod';
import { parseOptions } from '../options.ts';
import { toolResult } from '../tools/outcome.ts';
import type { Tool } from '../tools/tool.ts';
import type { ScriptLimits } from './messages.ts';
import { reportOf } from './report.ts';
import { runScript } from './run.ts';

/** The limits on scripts. */
export interface CodeExecutionOptions {
  /** Time spent running. Waiting for a tool or for approval doesn't count. Default 10 seconds. */
  timeMs?: number;
  /** All of the sandbox's memory, from 16 to 2,048. Default 128. */
  memoryMb?: number;
  /** Output past this is dropped, and the script goes on. Default 100,000. */
  outputCharacters?: number;
  /** Calls to the agent's tools. Default 200. */
  calls?: number;
  /** No script starts while this many are running or waiting in the process, whichever agents they belong to. Default 32. */
  scriptsAtOnce?: number;
}

const optionsSchema = z.strictObject({
  timeMs: z.number().positive().default(10_000),
  memoryMb: z.int().min(16).max(2048).default(128),
  outputCharacters: z.int().positive().default(100_000),
  calls: z.int().nonnegative().default(200),
  scriptsAtOnce: z.int().positive().default(32),
});

const input = z.object({ code: z.string().describe('The body of an async JavaScript function.') });

const NESTED = "Nothing was done: a script can't start another script. Put that code in this one.";

/** Each has a thread and its memory. A queue in place of a refusal would deadlock a script that waits for a sub-agent's. */
let scriptsAlive = 0;

/** A tool, usually named `code_execution`, that runs the model's JavaScript with no access but the agent's other tools. */
export function codeExecution(options: CodeExecutionOptions = {}): Tool<{ code: string }> {
  const { scriptsAtOnce, ...limits } = parseOptions('codeExecution', optionsSchema, options);
  return {
    description: describe(limits),
    role: 'script',
    input,
    async run({ code }, context) {
      // It would get limits of its own.
      if (context.insideScript) return toolResult(NESTED, { isError: true });
      if (scriptsAlive >= scriptsAtOnce) return toolResult(crowded(scriptsAtOnce), { isError: true });
      scriptsAlive++;
      try {
        const run = await runScript(code, limits, context);
        return toolResult(reportOf(run, limits), { isError: run.ending.how !== 'returned' });
      } finally {
        scriptsAlive--;
      }
    },
  };
}

function crowded(limit: number): string {
  return `Nothing was done: the host is at its limit of ${limit} scripts at once. Try again, or call the tools directly.`;
}

function describe({ timeMs, memoryMb, outputCharacters, calls }: ScriptLimits): string {
  return [
    'Run JavaScript in a sandbox. You see only what it passes to console.log and what it returns.',
    'Call your other tools with `await tools["name"]({ ...arguments })`, side by side with Promise.all if you like.',
    "A call gives the tool's result as a string (use JSON.parse if it is JSON), and throws if the tool fails or is refused.",
    'There are no imports, timers, files or network, and nothing is kept from one script to the next.',
    `Limits: ${timeMs} ms of running time, ${memoryMb} MB, ${calls} tool calls, ${outputCharacters} characters of output.`,
  ].join(' ');
}
