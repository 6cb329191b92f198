import type { Store, Write } from '../../stores/store.ts';
import type { Edge } from './edge.ts';
import type { PausePoint } from './step-options.ts';

/** The rig's store as one process sees it: its writes can be held or failed, and after a crash nothing answers. */
export function heldStore(edge: Edge): Store {
  const { rig } = edge;
  let current: { write: Write; failures: number; landsAnyway: boolean; landed: boolean } | undefined;

  async function ask<Value>(operation: () => Promise<Value>): Promise<Value> {
    await edge.alive();
    return rig.job(operation).finally(() => edge.alive());
  }

  async function begin(write: Write): Promise<NonNullable<typeof current>> {
    const { state } = edge;
    edge.see({ type: 'write', write, state });
    await edge.alive();
    await rig.pause('write', state === 'boundary.ready' ? undefined : (state as PausePoint));
    await edge.alive();
    const [failure] = rig.failures.due('write');
    return { write, failures: failure?.times ?? 0, landsAnyway: failure?.landed ?? false, landed: false };
  }

  async function write(conversation: string, given: Write): Promise<void> {
    const isRetry = current?.write.owner === given.owner && current.write.serial === given.serial;
    const attempt = (current = isRetry && current ? current : await begin(given));
    const fails = attempt.failures-- > 0;
    try {
      if (!fails || attempt.landsAnyway) {
        await ask(async () => {
          await rig.store.write(conversation, given);
          // This is true even of a process that died meanwhile.
          if (!attempt.landed) rig.observe({ type: 'written', write: attempt.write }, edge.turn?.id, edge.child);
          attempt.landed = true;
        });
      }
      if (fails) throw new Error('The stepper failed this write');
    } catch (error) {
      edge.see({ type: 'writeFailed', write: attempt.write });
      throw error;
    }
    // At the boundary the journal already holds every result, so it is the acknowledgement that waits.
    if (edge.state === 'boundary.ready') await rig.pause('boundary.ready');
    await edge.alive();
  }

  const { store } = rig;
  return {
    write,
    claim: (...args) => ask(() => store.claim(...args)),
    history: (...args) => ask(() => store.history(...args)),
    peek: (...args) => ask(() => store.peek(...args)),
    attachment: (...args) => ask(() => store.attachment(...args)),
    audit: (...args) => ask(() => store.audit(...args)),
    conversations: (...args) => ask(() => store.conversations(...args)),
    async close() {},
  };
}
