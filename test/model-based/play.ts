import { deepStrictEqual } from 'node:assert';
import { createStepper } from 'turnwright/testing';
import { Oracle } from './oracle.ts';

const VERDICTS = Object.entries({
  'cut by max_tokens': 'cut off at the output limit',
  'cut by context_window': 'context window',
  'cut by unknown': 'unknown reason',
  marked: 'must be',
  denied: 'denied approval',
  abandoned: 'left unfinished',
  unknown: 'the process died',
  error: 'may have taken effect',
});

function rowsOf({ kind, content }) {
  if (kind === 'notice') return /^\[.*?]/.exec(content[0].text)[0];
  if (kind !== 'results') return kind;
  return content.map((result) => {
    const [verdict] = VERDICTS.find(([, phrase]) => result.content.includes(phrase)) ?? ['ok'];
    return `${result.toolName}: ${verdict}`;
  });
}

async function seenBy(stepper) {
  const { trace, result } = stepper;
  return {
    states: trace.flatMap((each) => (each.type === 'state' ? each.state : [])),
    history: (await stepper.history()).flatMap(rowsOf),
    requests: stepper.requests.map(({ model, tools }) => (tools.length > 0 ? model : `summary by ${model}`)),
    runs: trace.flatMap((each) => (each.type === 'run' ? each.name : [])),
    posts: stepper.posts.map(({ text }) => text),
    result: result && { status: result.status, stopReason: result.stopReason, rounds: result.rounds },
  };
}

const neverContinuing = (model) => ({ ...model, open: (context) => ({ ...model.open(context), extend: () => false }) });

/** Plays a path through a real agent. Throws if it ever differs from the oracle, or if an invariant breaks. */
export async function play({ world, groups }, machine, inspect = (_event) => {}) {
  let actor;
  const watch = (event) => {
    actor = event.actorRef;
    inspect(event);
  };
  const wrapModel = world.sessionsContinue === false ? neverContinuing : undefined;
  const stepper = createStepper({ ...world.agent, machine, inspect: watch }, { wrapModel });
  const oracle = new Oracle(world.agent, world);
  for (const steps of groups) {
    for (const [name, ...args] of steps) await (name === 'stray' ? actor.send(...args) : stepper[name](...args));
    oracle.play(steps);
    deepStrictEqual(await seenBy(stepper), oracle.seen);
  }
  await stepper.verify();
  return stepper;
}
