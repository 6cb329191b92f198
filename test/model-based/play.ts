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

/** Who was asked, and for a repair, what the request went without. */
function requestsIn(trace, { holds = {} }) {
  let [state, known] = ['', []];
  return trace.flatMap(({ type, request, ...seen }) => {
    if (type === 'state') state = seen.state;
    if (type === 'result') known = Object.keys(holds);
    if (type !== 'request') return [];
    if (state !== 'streaming') return `${state === 'diagnosing' ? 'probe' : 'summary'} by ${request.model}`;
    const lacks = known.filter((name) => !JSON.stringify(request.body).includes(holds[name]));
    return [request.model, ...lacks].join(' without ');
  });
}

async function seenBy(stepper, world) {
  const { result } = stepper;
  const trace = stepper.trace.filter(({ child }) => !child);
  return {
    states: trace.flatMap((each) => (each.type === 'state' ? each.state : [])),
    history: (await stepper.history()).flatMap(rowsOf),
    requests: requestsIn(trace, world),
    runs: trace.flatMap((each) => (each.type === 'run' ? each.name : [])),
    posts: stepper.posts.map(({ text }) => text),
    waits: trace.filter(({ event }) => event?.type === 'waiting').length,
    messageRejected: trace.some((each) => each.result?.error?.message.includes("message can't be sent")),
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
    deepStrictEqual(await seenBy(stepper, world), oracle.seen);
  }
  await stepper.verify();
  return stepper;
}
