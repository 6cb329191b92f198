import type { Step } from '../stepper/steps.ts';

/**
 * Cuts a failing path down for as long as it still fails without a run of its steps, any two of them, or one block of
 * a response, or with a plain step for one that was put off. `failing` resolves to the failure, if there is one.
 */
export async function shrink<Failure extends { steps: Step[] }>(
  failure: Failure,
  failing: (steps: Step[]) => Promise<Failure | undefined>,
): Promise<Failure> {
  for (const steps of smaller(failure.steps)) {
    const simpler = await failing(steps);
    if (simpler) return shrink(simpler, failing);
  }
  return failure;
}

function* smaller(steps: readonly Step[]): Iterable<Step[]> {
  for (let size = steps.length; size > 0; size--) {
    for (let start = steps.length - size; start >= 0; start--) yield steps.toSpliced(start, size);
  }
  for (let second = 2; second < steps.length; second++) {
    for (let first = 0; first < second - 1; first++) yield steps.toSpliced(second, 1).toSpliced(first, 1);
  }
  for (const [index, [name, when]] of steps.entries()) {
    if ((name !== 'stop' && name !== 'close' && name !== 'crash') || !when?.at) continue;
    for (let later = index + 1; later <= steps.length; later++)
      yield steps.toSpliced(later, 0, [name]).toSpliced(index, 1);
  }
  for (const [index, [name, script]] of steps.entries()) {
    if (name !== 'respond' && name !== 'respondInPart') continue;
    const { blocks = [] } = script;
    for (const at of blocks.keys()) yield steps.with(index, [name, { ...script, blocks: blocks.toSpliced(at, 1) }]);
  }
}
