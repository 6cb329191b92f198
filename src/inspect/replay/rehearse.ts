import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../messages/quote.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';
import { createStepper } from '../../testing/stepper/stepper.ts';
import { take } from '../../testing/stepper/steps.ts';
import type { Plan } from './plan.ts';

/** A stepper keeps every request whole, and a live viewer's would do that in its host's process. */
const MOST_TRIED = { requests: 120, steps: 1000 };

export function isTooLongToTry({ steps }: Plan): boolean {
  const requests = steps.filter(({ step }) => step[0] === 'respond');
  return steps.length > MOST_TRIED.steps || requests.length > MOST_TRIED.requests;
}

/**
 * Plays a plan as its test will, and says how it departs from the trace if it does. A turn can depend on much that no
 * trace holds, so only trying tells. Nothing of the host's runs: every model, tool and store is the stepper's own.
 */
export async function rehearse({ setup, steps, states, ending }: Plan): Promise<string | undefined> {
  const { tools, verdicts, fallbacks, options } = setup;
  try {
    const stepper = createStepper({
      ...options,
      tools: Object.fromEntries(Array.from(tools, ([name, tool]) => [name, { ...tool, run() {} }])),
      fallbacks: Array.from({ length: fallbacks }, () => scriptedModel()),
      ...(verdicts.size > 0 && { hooks: { beforeCall: ({ callId }) => verdicts.get(callId) } }),
    });
    for (const { step } of steps) await take(stepper, step);
    const seen: string[] = stepper.trace.flatMap((each) => (each.type === 'state' ? each.state : []));
    const at = [...states, undefined].findIndex((state, index) => state !== seen[index]);
    if (at >= 0) return `state ${at + 1} is ${seen[at] ?? 'missing'}, where the trace has ${states[at] ?? 'none'}`;
    const { status, stopReason } = stepper.result ?? {};
    if (ending && !isDeepStrictEqual({ status, stopReason }, ending)) return `it ends as ${status} (${stopReason})`;
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
