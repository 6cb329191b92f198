import { Stopwatch } from '../clock.ts';
import type { Clock } from '../clock.ts';
import { messageOf } from '../messages/quote.ts';
import { threwText, timedOutText } from '../messages/texts/results.ts';
import type { Pass } from './gate.ts';
import { errored, outcomeOf, valueOf } from './outcome.ts';
import type { Outcome } from './outcome.ts';
import type { ToolContext } from './tool.ts';

export interface RunningCall {
  /** The call's own time, which stands still while a call that it made awaits approval. */
  stopwatch: Stopwatch | undefined;
  abort(): void;
}

export interface RunOptions {
  context: Omit<ToolContext, 'signal' | 'untimed'>;
  name: string;
  clock: Clock;
  /** Called with the tool's outcome. After a timeout it is called with that, and again if the tool ever returns. */
  report: (outcome: Outcome, output?: unknown) => void;
  /** Called before the tool is, which may stop the turn as its first act. */
  track: (running: RunningCall) => void;
  /** Whether the tool will answer its signal at once, with its own account of the timeout. */
  reportsTimeout: () => boolean;
}

/** Runs a call that the gate has passed. Whatever the tool does, this never rejects. */
export async function runTool({ tool, input }: Pass, options: RunOptions): Promise<void> {
  const { name, clock, report, track, reportsTimeout, context } = options;
  const { timeoutMs } = tool;
  const controller = new AbortController();
  const stopwatch = timeoutMs === undefined ? undefined : new Stopwatch(clock);
  const cancelTimeout = stopwatch?.at(timeoutMs ?? 0, () => {
    if (!reportsTimeout()) report(errored(timedOutText(name, timeoutMs ?? 0)));
    controller.abort(new DOMException(`${name} timed out`, 'TimeoutError'));
  });
  track({
    stopwatch,
    abort() {
      cancelTimeout?.();
      controller.abort();
    },
  });
  const untimed: ToolContext['untimed'] = (waiting) => {
    stopwatch?.pause();
    return waiting.finally(() => stopwatch?.resume());
  };
  let outcome: Outcome;
  let returned: unknown;
  try {
    returned = await tool.run(input, Object.assign(context, { signal: controller.signal, untimed }));
    outcome = outcomeOf(returned);
  } catch (error) {
    outcome = errored(threwText(name, messageOf(error)));
  }
  cancelTimeout?.();
  report(outcome, valueOf(returned));
}
