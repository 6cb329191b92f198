import { createAgent } from 'turnwright';
import { logging, onDisk } from '../durability/setup.ts';
import { resultsOf, viaAnthropic } from '../harness.ts';
import { standIn } from '../stand-in/start.ts';

export const call = (name, input = {}) => ({ call: name, input });
export const delegate = call('child', { task: 'Do it.' });
export const says = (...blocks) => ({ blocks });

/** A parent on SQLite and its child, each with a stand-in of its own. The child's `deploy` and `pay` log to `runs`. */
export async function family(scripts, { child: own = {}, parent = {}, asTool = {}, first = [delegate] } = {} as any) {
  const [childApi, runs] = [await standIn(...scripts), []];
  const child = createAgent({
    model: viaAnthropic(childApi, { model: 'claude-haiku-5' }),
    ...own,
    tools: {
      deploy: logging(runs, () => 'deployed'),
      pay: logging(runs, () => 'paid', { needsApproval: true }),
      ...own.tools,
    },
  });
  const tools = { child: child.asTool({ description: 'Help.', ...asTool }), ...parent.tools };
  const world = await onDisk([says(...first)], { ...parent, tools });
  return { ...world, child, childApi, runs, results: async () => resultsOf(await world.history()) };
}
