/** What an agent does with the work that a conversation's last owner left in the journal. */
import type { RecoveryFacts } from '../../machines/queue/events.ts';
import { WAKE_SCOPE } from '../conversation/journal.ts';
import type { Leftovers, TurnFact } from '../conversation/journal.ts';
import { compileSchema } from '../tools/schema.ts';
import type { Job } from './jobs.ts';
import { unlessBusy } from './operations.ts';
import type { TurnQueue } from './queue.ts';
import { borrowedPlace } from './turn-state.ts';
import type { TurnRun, TurnSetup } from './turn.ts';

/** A sub-agent's turn goes on only inside the call that it answers. */
export function isAnothersToResume({ settings }: TurnQueue, turn: TurnFact | undefined): boolean {
  return !!turn?.nested && settings.depth === 0;
}

/** What is left, as the chart needs to know it. */
export function recoveryFacts(queue: TurnQueue, { unfinished, inputs, wake }: Leftovers): RecoveryFacts {
  if (isAnothersToResume(queue, unfinished?.turn)) return { work: false, wake: null };
  return {
    work: (unfinished !== undefined || inputs.length > 0) && !(unfinished?.turn.nested && queue.settings.depth === 0),
    wake: wake ? { ours: wake.origin === queue.last?.origin, inSeconds: (wake.at - Date.now()) / 1000 } : null,
  };
}

/** The unfinished turn, and then each message that waited. */
export function jobsFor(queue: TurnQueue, { unfinished, inputs, wake }: Leftovers): Job[] {
  // The host's own schema died with its process, so a resumed turn's answer is checked against the JSON Schema.
  const schema = (output: object | undefined): TurnSetup['output'] =>
    output && compileSchema('agent.resume: output', output);
  const jobs = inputs.map((fact): Job => {
    const setup = { id: fact.id, channel: fact.message.channel, output: schema(fact.output), data: fact.data };
    const run = fact.mode === 'send' ? queue.newRun(setup) : undefined;
    return { message: queue.inbox.adopt(fact), run, ifBusy: 'wait' };
  });
  if (!unfinished) return jobs;
  const setup = { unfinished, wake, origin: wake?.origin, output: schema(unfinished.turn.output) };
  return [{ run: queue.newRun(setup), followUps: unfinished.turn.followUps }, ...jobs];
}

/** Stores what is known of the unfinished turn, running nothing. The turn that waits for this hears its events. */
export async function windUp(queue: TurnQueue, waiting: TurnRun | undefined): Promise<void> {
  const run = queue.newRun({ unfinished: queue.inbox.takeUnfinished(), windingUp: true, events: waiting?.events });
  run.start(borrowedPlace(Promise.resolve([])));
  await run.result;
}

/** If another agent is at work, its turn has cleared the wake-up already. */
export async function eraseWake(queue: TurnQueue, origin: string): Promise<void> {
  const { inbox, conversation } = queue;
  await unlessBusy(
    queue,
    async () => (await inbox.peek()).wake?.origin === origin && conversation.write({ clear: [WAKE_SCOPE] }),
  );
}
