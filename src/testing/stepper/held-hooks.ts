import type { Hooks, RequestChanges } from '../../agent/hooks.ts';
import { textOf } from '../../messages/blocks.ts';
import { isJsonObject } from '../../messages/json.ts';
import { hookFailedText } from '../../messages/texts/results.ts';
import type { Model } from '../../models/model.ts';
import { outcomeOf } from '../../tools/outcome.ts';
import type { Edge } from './edge.ts';
import type { HeldTools } from './held-tools.ts';
import type { HookName } from './trace.ts';

/** The host's hooks, each of which a step can hold or fail. The tools and models that they bring are held too. */
export function heldHooks(edge: Edge, hooks: Hooks, tools: HeldTools, scripted: (id: string) => Model): Hooks {
  const { rig } = edge;
  const { beforeRequest, beforeCall, afterCall } = hooks;

  async function call<Value>(name: HookName, hook: () => Value | Promise<Value>): Promise<Value> {
    const fails = rig.failingHooks.due(name).length > 0;
    edge.see({ type: name });
    await rig.pause(name);
    await edge.alive();
    if (fails) throw new Error('The stepper failed this hook');
    return rig.job(hook);
  }

  function contained(changes: RequestChanges): RequestChanges {
    const sets = changes.tools && [changes.tools].flat();
    if (sets) rig.brought.set(edge.child, Object.assign({}, rig.brought.get(edge.child), ...sets));
    return {
      ...changes,
      tools: sets?.map((set) => tools.wrap(set)),
      model: changes.model && scripted(changes.model.id),
    };
  }

  const held: Hooks = { ...hooks };
  if (typeof beforeRequest === 'function')
    held.beforeRequest = async (facts) => {
      const changes = await call('beforeRequest', () => beforeRequest(facts));
      return isJsonObject(changes) ? contained(changes) : changes;
    };
  if (typeof beforeCall === 'function') held.beforeCall = (facts) => call('beforeCall', () => beforeCall(facts));
  if (typeof afterCall === 'function')
    held.afterCall = async (facts) => {
      const { callId, name, content } = facts;
      let text = hookFailedText(name);
      try {
        const replacement = await call('afterCall', () => afterCall(facts));
        text = textOf(replacement === undefined ? content : outcomeOf(replacement).content);
        return replacement;
      } finally {
        edge.see({ type: 'reviewed', callId, text });
      }
    };
  return held;
}
